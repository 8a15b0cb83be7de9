"""fitserve takes a dense neural network from data to a served, versioned prediction API."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from fitserve.adding import add
from fitserve.evaluation import evaluate
from fitserve.forecasting import forecast, update
from fitserve.training import train
from fitserve_core.errors import (
    AuthError,
    DeadlineError,
    Detail,
    FitserveError,
    InputError,
    LimitError,
    ModelError,
    NotFoundError,
    SetupError,
    SpecError,
    StoreError,
    TrainingError,
    UnavailableError,
)
from fitserve_core.model.card import Card, Reading

if TYPE_CHECKING:
    from fitserve.app import create_app
    from fitserve.estimators import Classifier, Regressor
    from fitserve.loading import load
    from fitserve_client.client import Client
    from fitserve_client.model import Model
    from fitserve_client.prediction import Prediction
else:
    # These bring NumPy, gRPC or scikit-learn, which most commands and `--help` do without.
    _HOMES = {
        "create_app": "fitserve.app",
        "load": "fitserve.loading",
        "Classifier": "fitserve.estimators",
        "Regressor": "fitserve.estimators",
        "Client": "fitserve_client.client",
        "Model": "fitserve_client.model",
        "Prediction": "fitserve_client.prediction",
    }

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'fitserve' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__():
        return __all__


__all__ = [
    "AuthError",
    "Card",
    "Client",
    "DeadlineError",
    "Detail",
    "FitserveError",
    "InputError",
    "LimitError",
    "Model",
    "ModelError",
    "NotFoundError",
    "Prediction",
    "Reading",
    "SetupError",
    "SpecError",
    "StoreError",
    "TrainingError",
    "UnavailableError",
    "add",
    "create_app",
    "evaluate",
    "forecast",
    "load",
    "train",
    "update",
]
if find_spec("sklearn"):  # Without the `train` extra, `import *` and `help` would fail on these.
    __all__ += ["Classifier", "Regressor"]
