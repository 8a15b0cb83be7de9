"""A model's loss on each row, and what can be concluded from it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fitserve_training.tables.features import Floats
from fitserve_training.tables.folds import Keys

_LEAST_PROBABILITY = 1e-15
_CLEARLY = 2.0
"""Standard errors."""


@dataclass(frozen=True)
class Losses:
    of_rows: Floats
    squared: bool
    """Squared errors, or else log losses."""

    @staticmethod
    def of(answers: NDArray[Any], predictions: Floats) -> "Losses":
        """`predictions` are numbers, or rows of probabilities."""
        if predictions.ndim == 1:
            return Losses(np.square(predictions - answers), squared=True)
        given = predictions[np.arange(len(answers)), answers]
        return Losses(-np.log(np.maximum(given, _LEAST_PROBABILITY)), squared=False)

    @property
    def error(self) -> float:
        """The RMSE, or the mean log loss."""
        mean = float(self.of_rows.mean())
        return float(np.sqrt(mean)) if self.squared else mean

    def standard_error(self, keys: Keys) -> float:
        of_mean = _standard_error(self.of_rows, keys)
        return of_mean / (2 * self.error) if self.squared and of_mean else of_mean

    def clearly_below(self, other: "Losses", keys: Keys) -> bool:
        """Whether the gain, row by row, is more than chance would give.

        A few huge squared errors can drown any gain in their noise, so a clear gain in absolute errors counts too.
        """
        gains = [other.of_rows - self.of_rows]
        if self.squared:
            gains.append(np.sqrt(other.of_rows) - np.sqrt(self.of_rows))
        return self.error < other.error and any(gain.mean() > _CLEARLY * _standard_error(gain, keys) for gain in gains)


def _standard_error(values: Floats, keys: Keys) -> float:
    """Of the mean. Rows with one key count as one piece of evidence, so copying a table proves nothing more."""
    totals = np.bincount(np.unique(keys, return_inverse=True)[1], values - values.mean())
    return float(np.hypot.reduce(totals) * np.sqrt(len(totals) / max(len(totals) - 1, 1)) / len(values))
