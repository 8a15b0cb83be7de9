"""Telling the user which extra a command needs."""

from importlib.util import find_spec

from fitserve_core.errors import SetupError

_TRAIN = ["tensorflow", "tensorboard", "matplotlib", "scipy", "sklearn"]
_SERVE = ["flask", "flask_swagger_ui", "granian", "prometheus_client"]
_PACKAGES = {"train": _TRAIN, "serve": _SERVE, "all": [*_TRAIN, *_SERVE, "grpc_health", "grpc_reflection"]}


def require(extra: str, purpose: str) -> None:
    if not all(map(find_spec, _PACKAGES[extra])):
        raise SetupError(f"{purpose} needs the `{extra}` extra. In fitserve's checkout, run: pip install '.[{extra}]'")
