"""A model's loss on each row, and what can be concluded from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fitserve_core.model.score import Metric

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]
Clusters = Sequence[Indices]
"""Groupings of the rows. The rows of one group count as one piece of evidence."""

_LEAST_PROBABILITY = 1e-15
CLEARLY = 2.0
"""Standard errors."""


@dataclass(frozen=True)
class Losses:
    of_rows: Floats
    metric: Metric

    @staticmethod
    def of(metric: Metric, answers: NDArray[Any], predictions: Floats) -> "Losses":
        """`predictions` are numbers, or rows of probabilities."""
        if metric == "log_loss":
            given = predictions[np.arange(len(answers)), answers]
            return Losses(-np.log(np.maximum(given, _LEAST_PROBABILITY)), metric)
        if metric == "rmsle":
            answers, predictions = np.log1p(np.maximum(answers, 0)), np.log1p(np.maximum(predictions, 0))
        return Losses(np.abs(predictions - answers) ** (1 if metric == "mae" else 2), metric)

    @property
    def error(self) -> float:
        return float(self.of_rows.mean() ** (1 / self.power))

    def only(self, kept: NDArray[np.bool_] | Indices) -> "Losses":
        return Losses(self.of_rows[kept], self.metric)

    def standard_error(self, clusters: Clusters) -> float:
        return self.error * standard_error(self._relative, clusters) / self.power

    def ratio_doubt(self, other: "Losses", clusters: Clusters) -> float:
        """The standard error of the logarithm of this error over the other's, on the same rows."""
        return standard_error(self._relative - other._relative, clusters) / self.power

    def clearly_below(self, other: "Losses", clusters: Clusters) -> bool:
        """Whether the gain, row by row, is more than chance would give.

        A few huge errors of a number can drown any gain in their noise, so one in proportion to each row counts too.
        """
        gains = [other.of_rows - self.of_rows]
        if self.metric != "log_loss":
            ours, theirs = self.of_rows ** (1 / self.power), other.of_rows ** (1 / self.power)
            gains += [theirs - ours, (theirs - ours) / np.maximum(theirs + ours, 1e-300)]
        is_clear = any(gain.mean() > CLEARLY * standard_error(gain, clusters) for gain in gains)
        return self.error < other.error and is_clear

    @property
    def power(self) -> int:
        return power_of(self.metric)

    @property
    def _relative(self) -> Floats:
        return self.of_rows / (self.of_rows.mean() or 1)


def power_of(metric: Metric) -> int:
    """The error is this root of the mean loss."""
    return 2 if metric in ("rmse", "rmsle") else 1


def standard_error(values: Floats, clusters: Clusters) -> float:
    """Of the mean, by the grouping that leaves the most doubt. So copying a table proves nothing more."""

    def by(groups: Indices) -> float:
        totals = np.bincount(np.unique(groups, return_inverse=True)[1], values - values.mean())
        return float(np.hypot.reduce(np.abs(totals)) * np.sqrt(len(totals) / max(len(totals) - 1, 1)) / len(values))

    return max(map(by, (*clusters, np.arange(len(values)))))
