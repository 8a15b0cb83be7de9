"""Row weights: their unit, and their effective sample size. None stands for equal weights."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Weights = NDArray[np.floating[Any]]

_LARGEST_COUNT = 1e12


def in_counting_unit(weights: Weights) -> Weights:
    """Whole numbers stay, so that a count is that of the repeated rows. Other weights are scaled to a mean of 1."""
    is_count = weights.max() <= _LARGEST_COUNT and not (weights % 1).any()
    return weights if is_count else relative(weights / weights.max(), len(weights))


def relative(weights: Weights | None, rows: int) -> Weights:
    """The weights of so many rows, with a mean of 1."""
    return np.ones(rows) if weights is None else weights / weights.mean()


def effective_size(weights: Weights) -> float:
    """Kish's effective sample size: how many rows of equal weight would give a mean that is as precise."""
    return float(weights.sum() ** 2 / np.sum(weights**2))
