"""TF Serving's model config, derived from what is released."""

from collections.abc import Mapping
from pathlib import PurePath

from google.protobuf import text_format

from fitserve_core.store.release import Release
from fitserve_core.wire import protocol


def served_name(model: str, role: str) -> str:
    """Each role is an entry of its own on the model's folder. Moving a label can make TF Serving reject the file."""
    return model if role == "released" else f"{model}@{role}"


def server_config(releases: Mapping[str, Release], root: PurePath) -> protocol.Message:
    """A ModelServerConfig that pins each role of each model to its version."""
    config = protocol.ModelServerConfig()
    config.model_config_list.SetInParent()
    for model, release in sorted(releases.items()):
        for role, version in release.roles.items():
            entry = config.model_config_list.config.add(
                name=served_name(model, role), base_path=str(root / model), model_platform="tensorflow"
            )
            entry.model_version_policy.specific.versions.append(version)
    return config


def config_file(releases: Mapping[str, Release], root: PurePath) -> bytes:
    text = text_format.MessageToString(server_config(releases, root))
    return f"# Derived from each model's release.json. fitserve overwrites this file.\n{text}".encode()
