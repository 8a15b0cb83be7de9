"""Telling the user which extra a command needs."""

from importlib.util import find_spec

from fitserve_core.errors import SetupError

_TRAIN = ["tensorflow", "tensorboard", "matplotlib", "scipy", "sklearn"]
_SERVE = ["aiohttp", "flask", "flask_swagger_ui", "grpc_health", "grpc_reflection", "prometheus_client", "psutil"]
_PACKAGES = {"train": _TRAIN, "serve": _SERVE, "bucket": ["obstore"], "all": [*_TRAIN, *_SERVE]}


def require(extra: str, purpose: str) -> None:
    if not all(map(find_spec, _PACKAGES[extra])):
        raise SetupError(f"{purpose} needs the `{extra}` extra. In fitserve's checkout, run: pip install '.[{extra}]'")
