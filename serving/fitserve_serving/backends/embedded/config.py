"""Reading TF Serving's model config."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from google.protobuf import text_format

from fitserve_core.errors import SetupError
from fitserve_core.wire import protocol
from fitserve_serving.backends.embedded.policy import Policy

_TENSORFLOW_TYPE = 1


class Entry(NamedTuple):
    base_path: Path
    policy: Policy = Policy()
    labels: Mapping[str, int] = {}


Entries = dict[str, Entry]


def read_config_file(path: Path) -> Entries:
    try:
        return entries_of(text_format.Parse(path.read_text("utf-8-sig"), protocol.ModelServerConfig()))
    except OSError as error:
        raise SetupError(f"{path}: {error.strerror}") from None
    except (text_format.ParseError, UnicodeDecodeError, SetupError) as error:
        raise SetupError(f"{path}: {error}") from None


def entries_of(config: protocol.Message) -> Entries:
    """Refuses what TF Serving refuses, so that a config that works here works there."""
    if not config.HasField("model_config_list"):
        raise SetupError("expected a model_config_list, which may be empty")
    entries: Entries = {}
    for model in config.model_config_list.config:
        if not model.name or model.name in entries:
            raise SetupError(f"each model needs a name of its own, got {model.name!r}")
        if not Path(model.base_path).is_absolute():
            raise SetupError(f"{model.name} needs an absolute local base_path, got {model.base_path!r}")
        if model.model_platform != "tensorflow" and (model.model_platform or model.model_type != _TENSORFLOW_TYPE):
            raise SetupError(f'{model.name} needs model_platform: "tensorflow", got {model.model_platform!r}')
        if model.HasField("logging_config"):
            raise SetupError(f"{model.name} has a logging_config; TF Serving logs requests, and this server does not")
        entries[model.name] = Entry(Path(model.base_path), _policy(model), dict(model.version_labels))
    return entries


def _policy(model: protocol.Message) -> Policy:
    policy = model.model_version_policy
    match policy.WhichOneof("policy_choice"):
        case "all":
            return Policy(latest=None)
        case "specific" if not policy.specific.versions:
            raise SetupError(f"{model.name} has a `specific` policy with no versions")
        case "specific":
            return Policy(specific=frozenset(policy.specific.versions))
        case _:
            return Policy(latest=policy.latest.num_versions or 1)
