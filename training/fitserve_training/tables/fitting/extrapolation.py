"""Estimating the extra predictive variance of a row whose numeric inputs lie outside the training range.

No validation row lies that far out. The target may keep its trend there, or level off, so the standard deviation grows
by the column's mean slope times the distance. That is measured along two axes for each number: the number itself, and
its residual from a linear regression on the others. The second finds a large house with one bedroom.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fitserve_core.series.grid import YEAR
from fitserve_training.framework import tf
from fitserve_training.tables.arrays import Flags, Floats
from fitserve_training.tables.fitting.cross_validation import CrossValidation
from fitserve_training.tables.fitting.permutation import Permutations

_TESTED_SHARE = 0.99
"""A backtest has tested the values that this share of its rows reached. The rest may be outliers."""
_LARGEST = 1e100
"""Numbers are cut off here, so that their squares stay finite."""


class Extrapolation:
    """The variance that a row's numbers add to its prediction by lying outside the tested range."""

    def __init__(self, cv: CrossValidation, permutations: Permutations) -> None:
        features, time = cv.features, cv.dataset.structure.time
        self._features = features.unbounded
        self.tested: dict[str, tuple[float, float]] = {}
        """For each column that ran past its range in the backtest, as the time does, how far it can be trusted."""
        if not self._features:
            return
        numbers = np.clip(features.in_training(self._features)[:, cv.rows], -_LARGEST, _LARGEST)
        low, high = np.nanmin(numbers, axis=1), np.nanmax(numbers, axis=1)
        is_time, last = np.array([each == features.time for each in self._features]), high
        if time:
            below, above = _distances_outside(cv, numbers, is_time)
            low, high = low - below, high + above
            for at in np.flatnonzero(below + above).tolist():
                self.tested[features.sources[self._features[at]]] = float(low[at]), float(high[at])
        low, high = np.where(low > -_LARGEST, low, -np.inf), np.where(high < _LARGEST, high, np.inf)
        self._range = low[:, None], high[:, None]
        if time and time.is_date and YEAR / 4 <= time.span < YEAR and not permutations.model.trend.is_seasonal:
            # What looks like a trend may be a season that is about to turn, so no later date counts as tested.
            high = np.where(is_time, last, high)

        spreads = np.maximum(np.nanstd(numbers, axis=1), 1 / _LARGEST)
        slopes = np.sqrt(list(map(permutations.variance, self._features))) / spreads
        self._complete = np.flatnonzero(
            ~np.isnan(numbers).any(axis=1) & (np.ptp(numbers, axis=1) > 1 / _LARGEST) & np.isfinite(high - low)
        )
        if len(self._complete) > 1:
            self._to_residuals = _residual_axes(numbers[self._complete], spreads[self._complete])
            residuals = self._to_residuals @ numbers[self._complete]
            low, high = np.append(low, residuals.min(axis=1)), np.append(high, residuals.max(axis=1))
            slopes = np.append(slopes, (slopes * ~is_time)[self._complete])  # A later time is no odd combination.
        self._low, self._high, self._slopes = low[:, None], high[:, None], slopes[:, None]

    def __call__(self, numbers: Sequence[Any]) -> Any:
        """TensorFlow operations from `Features.numbers` to each row's added variance. A missing number adds none."""
        if not self._features:
            return 0.0
        axes = tf.stack([numbers[feature] for feature in self._features])
        if len(self._complete) > 1:
            # What lies outside a number's own range is counted on its own axis, and not again here.
            inside = tf.gather(tf.maximum(tf.minimum(axes, self._range[1]), self._range[0]), self._complete)
            axes = tf.concat([axes, tf.matmul(self._to_residuals, inside)], 0)
        deviations = tf.maximum(self._low - axes, axes - self._high) * self._slopes
        variances = tf.where(deviations > 0, tf.square(deviations), np.float64(0))
        return tf.minimum(tf.reduce_sum(variances, 0), _LARGEST)


def _distances_outside(cv: CrossValidation, numbers: Floats, is_time: Flags) -> tuple[Floats, Floats]:
    """How far each number's rows in the backtest lay below, and above, the range that their fold was trained on."""
    later = cv.split.validation_sets[0]
    lows, highs = (
        np.column_stack([end.reduce(numbers[:, rows], axis=1) for rows in cv.split.training_rows])[:, later.folds]
        for end in (np.fmin, np.fmax)
    )
    below, above = np.fmax(lows - numbers[:, later.rows], 0), np.fmax(numbers[:, later.rows] - highs, 0)
    tested = np.quantile([below, above], _TESTED_SHARE, axis=2, method="higher")
    return tested[0], np.where(is_time, above.max(axis=1), tested[1])


def _residual_axes(numbers: Floats, spreads: Floats) -> Floats:
    """The matrix that gives each number less its ridge regression on the others, up to a constant."""
    count, rows = numbers.shape
    precision = np.linalg.inv(np.corrcoef(numbers) + np.eye(count) * count / rows)
    return np.asarray(precision / np.diag(precision)[:, None] * spreads[:, None] / spreads)
