"""fitserve takes a dense neural network from data to a served, versioned prediction API."""

from fitserve.loading import load
from fitserve.training import train
from fitserve_client.client import Client
from fitserve_client.model import Model
from fitserve_client.prediction import Prediction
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
    "load",
    "train",
]
