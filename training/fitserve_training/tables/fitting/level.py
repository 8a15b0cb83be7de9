"""Estimating how the level of a numeric target drifts over time, from a model's residuals.

A network cannot extrapolate, so it sees no time later than its last training row. This module measures the level from
residuals, and `trend` forecasts it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fitserve_core.series.grid import YEAR
from fitserve_training.tables.arrays import Floats, Indices, resample
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.fitting.descent import TrainingSet
from fitserve_training.tables.fitting.features import Encoded, Features
from fitserve_training.tables.fitting.model import Model
from fitserve_training.tables.fitting.trend import Trend, trend_of

_LATEST_ROWS, _EARLIER_ROWS = 1000, 3000
"""The level is measured after every round of training, so only on a sample. The latest rows matter most."""
_PROFILE_ROWS = 100
"""The same rows are estimated at every time, so few are needed to show how the level moves."""
_RETURNED = 1 / 3
"""A level has come back if its two ends differ by under this share of its range. With a month of the year missing, a
sine wave's differ by at most a quarter. Those of a trend or a lasting shift differ by the whole range."""

Estimator = Callable[[Encoded], Any]


@dataclass(frozen=True)
class Level:
    """Measures the level at the `times` of a table's rows. `feature` is the one that holds them."""

    times: Floats
    feature: int
    is_under_a_year: bool

    @staticmethod
    def of(dataset: Dataset, features: Features) -> "Level | None":
        """The level estimator for `dataset`, or None unless the target is numeric and the time is an input."""
        time, feature = dataset.structure.time, features.time
        if time is None or feature is None or not dataset.head.has_level:
            return None
        return Level(time.values, feature, time.is_date and time.span < YEAR)

    def trend(self, estimator: Estimator, training: TrainingSet) -> Trend:
        """The forecast of the level. Its history is the residuals of past rows, estimated as if at the last time."""
        rows = self._sample(training)
        encoded = training.encoded.take(rows)
        for part in encoded:
            part[:, self.feature] = part[0, self.feature]
        return trend_of(self.times[rows], _residuals(estimator, encoded, training.targets[rows]))

    def followed_by(self, model: Model, training: TrainingSet) -> Model:
        """The model with its past level corrected, and with its trend.

        Early stopping goes by the backtest, so it may come before the networks have fitted the past level.
        """
        rows, own = self._sample(training), model.features.knot_indices(self.feature)
        encoded, weights = training.encoded.take(rows), model.linear.weights.copy()
        nearest = encoded.indices[:, self.feature] + (encoded.fractions[:, self.feature] > 0.5) - own.start
        weights[own, 0] += _shrunk_means(
            nearest, _residuals(model.mean_estimates, encoded, training.targets[rows]), len(weights[own])
        )
        model = replace(model, linear=model.linear._replace(weights=weights))
        is_seasonal = self.is_under_a_year and self._comes_back(model, encoded)
        return replace(model, trend=self.trend(model.mean_estimates, training)._replace(is_seasonal=is_seasonal))

    def _comes_back(self, model: Model, encoded: Encoded) -> bool:
        """Whether the level ends near where it began, by the model's partial dependence on the time.

        Under a year of rows cannot prove a season. But a level that leaves and returns is far more often a season than
        a trend, and if it is neither, repeating it starts from about the present level all the same.
        """
        rows = encoded.take(np.s_[:: len(encoded.indices) // _PROFILE_ROWS + 1])
        knots = np.arange(model.features.size)[model.features.knot_indices(self.feature)][1:-1]
        grid = rows.take(np.tile(np.arange(len(rows.indices)), len(knots)))
        grid.indices[:, self.feature], grid.fractions[:, self.feature] = knots.repeat(len(rows.indices)), 0
        levels = np.reshape(model.mean_estimates(grid), (len(knots), -1)).mean(axis=1)
        return bool(abs(levels[-1] - levels[0]) < _RETURNED * np.ptp(levels))

    @cached_property
    def _latest_first(self) -> Indices:
        dated = np.flatnonzero(~np.isnan(self.times))
        return dated[np.argsort(-self.times[dated], kind="stable")]

    def _sample(self, training: TrainingSet) -> Indices:
        """The latest rows and a thinned sample of the earlier ones, the latest first, in proportion to weight."""
        rows = self._latest_first[np.isin(self._latest_first, training.rows, kind="table")]
        if training.weights is not None:
            rows = rows[resample(training.weights[rows], len(rows))]
        return np.append(rows[:_LATEST_ROWS], rows[_LATEST_ROWS :: len(rows) // _EARLIER_ROWS + 1])


def _residuals(estimator: Estimator, encoded: Encoded, targets: Floats) -> Floats:
    return np.asarray(targets - np.asarray(estimator(encoded))[:, 0])


def _shrunk_means(places: Indices, values: Floats, count: int) -> Floats:
    """The mean at each place, shrunk towards zero by empirical Bayes."""
    rows = np.bincount(places, minlength=count)
    means = np.bincount(places, values, count) / np.maximum(rows, 1)
    variance = np.sum((values - means[places]) ** 2) / max(len(places) - int(np.count_nonzero(rows)), 1)
    noise = variance / np.maximum(rows, 1)
    signal = max(float(np.mean((means**2 - noise)[rows > 0])), 0)
    return np.asarray(means * signal / (signal + noise + 1e-30))
