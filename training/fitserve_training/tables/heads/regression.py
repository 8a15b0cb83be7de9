"""The head for a number: squared or absolute error on a standardised scale, and a conformal prediction interval."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import norm
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVR

from fitserve_core.model.card import Layer
from fitserve_core.model.report import Agreement
from fitserve_training.framework import tf
from fitserve_training.tables.arrays import Floats
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.fitting.intervals import HalfWidth
from fitserve_training.tables.heads.agreement import agreement_of
from fitserve_training.tables.heads.base import Calibration, OutOfFold, Served, TrainingHead
from fitserve_training.tables.heads.boosting import boosted
from fitserve_training.tables.splits.split import ValidationSet

if TYPE_CHECKING:
    from fitserve_training.tables.fitting.cross_validation import CrossValidation

_LARGEST_LOG = 700.0
"""exp overflows float64 just above this."""


class RegressionHead(TrainingHead):
    """The head for a number. Its estimate is the standardised target or, for RMSLE, its standardised logarithm."""

    output_layer, text_scores = Layer(1, "linear"), 1
    text_strengths = 0.03, 0.1, 0.3, 1.0

    def __init__(self, dataset: Dataset) -> None:
        targets, self._metric = dataset.targets, dataset.metric
        self.loss = _absolute_error if self._metric == "mae" else _squared_error
        # RMSLE adds 1 before the logarithm, which would blur a target that is mostly far below 1.
        self._shift = min(1.0, float(np.quantile(targets[targets > 0], 0.01))) if self._metric == "rmsle" else None
        measured = targets if self._shift is None else np.log(targets + self._shift)
        self._centre, self._scale = float(measured.mean()), float(measured.std()) or 1.0
        self._never_negative = targets.min() >= 0
        self.least = float(self._standardised(np.zeros(1))[0]) if self._never_negative else -np.inf
        """The estimate of the least value that the target can have."""
        self.zero = self.least if self._never_negative and self._shift is None and targets.any() else None
        self.widest = np.inf if self._shift is None else 2 * float(np.ptp(measured)) / self._scale
        """The largest half-width. On a logarithmic scale, more would only give absurd numbers."""

    def encode(self, targets: NDArray[Any]) -> NDArray[Any]:
        return self._standardised(targets).astype(np.float32)

    def constant_estimate(self, encoded: NDArray[Any]) -> Floats:
        return np.array([np.median(encoded) if self._metric == "mae" else encoded.mean()])

    def predictions(self, estimates: Any) -> Any:
        """The estimates in the target's unit, clipped at 0 if the target was never negative."""
        values = tf.cast(tf.squeeze(estimates, -1), tf.float64) * self._scale + self._centre
        if self._shift is not None:
            values = tf.exp(tf.minimum(values, _LARGEST_LOG)) - self._shift
        return tf.nn.relu(values) if self._never_negative else values

    def linear_path(
        self, design: Any, encoded: NDArray[Any], row_weights: Floats, penalties: Sequence[float]
    ) -> Iterator[tuple[Any, Any]]:
        for penalty in penalties:
            ridge = Ridge(penalty).fit(design, encoded.astype(float), row_weights)
            yield ridge.coef_[:, None], np.array([ridge.intercept_])

    def fit_text(self, tokens: Any, encoded: NDArray[Any], row_weights: Floats, **settings: Any) -> tuple[Any, Any]:
        machine = LinearSVR(loss="squared_epsilon_insensitive", **settings).fit(tokens, encoded, row_weights)
        return machine.coef_[:, None], machine.intercept_

    def fit_trees(self, design: Floats, encoded: NDArray[Any], row_weights: Floats, seed: int) -> Any:
        loss = "absolute_error" if self._metric == "mae" else "squared_error"
        boosting = HistGradientBoostingRegressor(loss, learning_rate=0.12, min_samples_leaf=3, random_state=seed)
        return boosted(boosting, design, encoded, row_weights)

    def tree_estimates(self, trees: Any, design: Floats) -> Floats:
        return np.asarray(trees.predict(design)[:, None])

    def soft_targets(self, estimates: Floats) -> Floats:
        return estimates[:, 0].astype(np.float32)

    def divergence(self, soft_targets: Floats, estimates: Floats) -> float:
        """The mean squared difference, whatever the metric: a small one adds to the absolute error as its square."""
        return float(np.mean(np.square(estimates[:, 0] - soft_targets)))

    def combined(self, estimates: Any) -> Any:
        return self.predictions(tf.reduce_mean(estimates, 0))

    def calibration(self, cv: "CrossValidation") -> Calibration:
        return _Intervals(self, cv)

    def agreement(self, targets: NDArray[Any], predictions: Floats, weights: Floats | None = None) -> Agreement:
        return agreement_of(targets, predictions)

    def _standardised(self, targets: Floats) -> Floats:
        measured = targets if self._shift is None else np.log(targets + self._shift)
        return (measured - self._centre) / self._scale


class _Intervals:
    """The conformal half-width for a known or a new subject, with the added variance on top."""

    def __init__(self, head: RegressionHead, cv: "CrossValidation") -> None:
        self._head, self._level = head, cv.dataset.target.interval or 0
        self._z = norm.ppf((1 + self._level) / 2)

        def half_width(validation: ValidationSet) -> HalfWidth:
            rows = cv.out_of_fold(validation)
            rows = rows._replace(estimates=np.maximum(rows.estimates, head.least))
            return HalfWidth(cv.features, rows, validation, self._level)

        self._known = half_width(cv.for_known_subjects)
        self._new = None if cv.for_new_subjects is cv.for_known_subjects else half_width(cv.for_new_subjects)

    def __call__(self, served: Served, variance: Any, is_new: Any) -> dict[str, Any]:
        middle = tf.maximum(tf.cast(tf.reduce_mean(served.estimates, [0, 2]), tf.float64), self._head.least)
        width, per_variance = self._widths(middle, served, is_new)
        width = tf.minimum(tf.sqrt(tf.square(width) + variance * per_variance), self._head.widest)
        ends = self._head.predictions(tf.stack([middle, middle - width, middle + width])[..., None])
        return dict(zip(("value", "lower", "upper"), tf.unstack(ends), strict=True))

    def variance_needed(self, rows: OutOfFold, given: Floats | float, exposure: Floats, weights: Floats) -> float:
        """The least factor at which the intervals hold their share of the rows."""
        if not (counted := weights > 0).any():
            return 0.0
        middle = np.maximum(rows.estimates[:, 0], self._head.least)
        width, per_variance = map(np.asarray, self._widths(middle, rows, rows.is_new))
        needed = (((rows.targets - middle) ** 2 - width**2) / per_variance - given)[counted] / exposure[counted]
        return max(float(np.quantile(needed, self._level, weights=weights[counted], method="inverted_cdf")), 0.0)

    def _widths(self, middle: Any, rows: Served | OutOfFold, is_new: Any) -> tuple[Any, Any]:
        """The half-width of a whole row, and what a unit of variance adds to its square.

        A row with a wide interval has more to lose by a gap, but not in full proportion: the gap may hide its size.
        """
        horizon = None if rows.horizon is None else tf.minimum(rows.horizon, 1e6)
        width = self._known(middle, rows.encoded, horizon)
        per_variance = width * (self._z**2 / self._known.typical)
        if self._new:
            width = tf.where(is_new, tf.maximum(self._new(middle, rows.encoded, horizon), width), width)
        return width, per_variance


def _squared_error(targets: Any, estimates: Any, smoothing: Any) -> Any:
    return tf.square(estimates[:, 0] - targets)


def _absolute_error(targets: Any, estimates: Any, smoothing: Any) -> Any:
    return tf.abs(estimates[:, 0] - targets)
