"""A model's loss on each row, its error with a cluster-robust standard error, and its ratio to another's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fitserve_core.evaluation.comparison import Ratio, Totals, error_ratio
from fitserve_core.evaluation.weights import relative
from fitserve_core.model.score import Metric

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]
Clusters = Sequence[Indices]
"""Ways of grouping the rows. The rows of one cluster err together, so they count as one piece of evidence."""

_LEAST_PROBABILITY = 1e-15
"""Log loss is clipped here, as is usual, so that one impossible row does not make it infinite."""


@dataclass(frozen=True)
class Losses:
    """The squared error, absolute error or negative log likelihood of each row."""

    per_row: Floats
    metric: Metric
    weights: Floats | None = None
    """How much each row counts. None if they count alike."""

    @staticmethod
    def of(metric: Metric, targets: NDArray[Any], predictions: Floats, weights: Floats | None = None) -> "Losses":
        """Each row's loss. The arguments are numbers or, for log loss, class indices and rows of probabilities."""
        if metric == "log_loss":
            given = predictions[np.arange(len(targets)), targets]
            return Losses(-np.log(np.maximum(given, _LEAST_PROBABILITY)), metric, weights)
        if metric == "rmsle":
            targets, predictions = np.log1p(np.maximum(targets, 0)), np.log1p(np.maximum(predictions, 0))
        return Losses(np.abs(predictions - targets) ** power_of(metric), metric, weights)

    @property
    def mean(self) -> float:
        """The weighted mean loss."""
        return float(np.average(self.per_row, weights=self.weights))

    @property
    def error(self) -> float:
        """The metric's value over all rows."""
        return float(self.mean ** (1 / power_of(self.metric)))

    def only(self, kept: NDArray[np.bool_] | Indices) -> "Losses":
        """The losses of the rows that `kept` selects, as a mask or as indices."""
        return Losses(self.per_row[kept], self.metric, None if self.weights is None else self.weights[kept])

    def standard_error(self, clusters: Clusters) -> float:
        """The standard error of `error`, by the delta method."""
        influence = relative(self.weights, len(self.per_row)) * (self.per_row - self.mean) / (self.mean or 1)
        return self.error * standard_error(influence, clusters) / power_of(self.metric)

    def over(self, other: "Losses", clusters: Clusters = ()) -> Ratio:
        """This error over the other's on the same rows, by the paired test of `comparison`."""
        blockings = (np.unique(each, return_inverse=True)[1] for each in (np.arange(len(self.per_row)), *clusters))
        return error_ratio(((self._totals(each), other._totals(each)) for each in blockings), power_of(self.metric))

    def _totals(self, blocks: Indices) -> Totals:
        weights = relative(self.weights, len(blocks))
        return Totals(np.bincount(blocks, weights), np.bincount(blocks, weights * self.per_row))


def power_of(metric: Metric) -> int:
    """2 for a metric that is the square root of the mean loss, and 1 for one that is the mean itself."""
    return 2 if metric in ("rmse", "rmsle") else 1


def standard_error(values: Floats, clusters: Clusters) -> float:
    """The cluster-robust standard error of the mean, by whichever of `clusters` or single rows makes it largest."""

    def by(groups: Indices) -> float:
        totals = np.bincount(np.unique(groups, return_inverse=True)[1], values - values.mean())
        return float(np.hypot.reduce(np.abs(totals)) * np.sqrt(len(totals) / max(len(totals) - 1, 1)) / len(values))

    return max(map(by, (*clusters, np.arange(len(values)))))
