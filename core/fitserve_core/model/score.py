"""How good a version is, as its card states it."""

from typing import Literal

from msgspec import Struct


class Score(Struct, frozen=True, omit_defaults=True):
    """A version's error, with figures to judge it by. Lower is better."""

    metric: Literal["loss", "rmse", "log_loss"]
    error: float
    rows: int
    standard_error: float | None = None
    constant: float | None = None
    """The error of always giving the same answer."""
    linear: float | None = None
    forecast: float | None = None
    """The error on the latest rows of a fit on the earlier ones."""
    accuracy: float | None = None
