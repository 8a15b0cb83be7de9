"""Forecasting the target's level past the last row, by a weighted combination of exponential smoothing methods.

Each method pairs a half-life for the level with a damped linear trend. All are backtested from many origins, and
weighted by their errors. Times are measured in spans of the table, from -1 at the first row to 0 at the last.
"""

from itertools import product
from typing import Any, NamedTuple

import numpy as np

from fitserve_core.series.grid import YEAR
from fitserve_training.framework import tf
from fitserve_training.tables.arrays import Floats, Indices, codes_of

_PERIODS, _ORIGINS = 400, 40
"""The rows are averaged into so many periods, and forecast from so many origins. Both only bound the time taken."""
_HORIZON, _HORIZON_RANGES = 0.25, 4
"""The methods are tested as far ahead as the model is, in a few ranges so that near and far errors count alike."""
_LATEST = 0.02
"""The end of the table that shows the present level. It is a week of a year."""
_HALF_LIVES = 1e-4, 1 / 250, 1 / 64, 1 / 16, 1 / 4, 4
"""They run from the naive forecast, which keeps only the last period, to nearly the plain mean."""
_TRENDS = (0.0, 4), (0.5, 1 / 8), (1.0, 1 / 8), (0.5, 4), (1.0, 4)
"""The share of the trend that is carried on, and the half-life of the rows that it is measured on."""
_TREND_PENALTY = 0.25
"""A trend has to lower the squared error by about this share, since a random walk often looks like one."""
_WEIGHT_POWER = 4
"""A method's weight falls with this power of its squared error, so one that errs a fifth more gets a quarter."""


class Trend(NamedTuple):
    """How the level goes on past the last training time."""

    offset: float = 0.0
    slope: float = 0.0
    """The change for each unit of time."""
    is_seasonal: bool = False
    """Whether the level is taken to repeat, a year later, the course that it took in the table."""

    def extrapolate(self, times: Any, first: float, last: float) -> tuple[Any, Any]:
        """TensorFlow operations that give each row a time that the model knows, and what to add to its estimate.

        `first` and `last` are the ends of the training rows. The second result is None if there is nothing to add.
        """
        if self.is_seasonal:
            same_day = first + (times - first) % YEAR
            times = tf.where((times > last) & (same_day <= last), same_day, times)
        known_times = tf.where(times > last, last, times)
        if not self.offset and not self.slope:
            return known_times, None
        # A trend goes on for as long again as the rows span, and then levels off.
        change = self.offset + self.slope * tf.minimum(times - last, last - first)
        return known_times, tf.cast(tf.where(times > last, change, np.float64(0)), tf.float32)[:, None]


def trend_of(times: Floats, residuals: Floats) -> Trend:
    """The combined forecast of `residuals`, which were observed at `times`."""
    span = np.ptp(times)
    times = (times - times.max()) / (span or 1)
    periods = codes_of(np.round(times * _PERIODS))
    if periods.max() < 3:
        return Trend()
    rows = np.bincount(periods)
    series = _Series(np.bincount(periods, times) / rows, np.bincount(periods, residuals) / rows, rows)

    origins = np.unique(np.linspace(_HORIZON * len(rows), len(rows) - 2, _ORIGINS).astype(int))
    levels, slopes = series.forecasts(np.append(origins, len(rows) - 1))
    errors = series.squared_errors(origins, levels[:, :-1], slopes[:, :-1])
    levels, slopes = levels[:, -1], slopes[:, -1]

    # Each method's miss of the present level is added to its errors, so that one that lags behind a shift loses weight.
    latest = series.times >= min(-_LATEST, series.times[-1])
    detrended = series.values[latest] - np.outer(slopes, series.times[latest])
    lags = levels - np.average(detrended, axis=1, weights=rows[latest])
    # The errors are averaged as logarithms, so that one shock in the past does not decide.
    costs = np.log(errors + lags[:, None] ** 2 + 1e-30).mean(axis=1)
    costs += [_TREND_PENALTY * share for _, (share, _) in product(_HALF_LIVES, _TRENDS)]
    weights = np.exp(_WEIGHT_POWER * (costs.min() - costs))
    return Trend(float(np.average(levels, weights=weights)), float(np.average(slopes, weights=weights) / span))


class _Series(NamedTuple):
    """The mean time, the mean residual and the count of rows in each period."""

    times: Floats
    values: Floats
    rows: Indices

    def forecasts(self, origins: Indices) -> tuple[Floats, Floats]:
        """The level and the slope, as matrices of methods by origins."""
        ahead = self.times - self.times[origins, None]

        def weights_of(half_life: float) -> Floats:
            weights = np.where(ahead <= 0, self.rows * 0.5 ** (np.abs(ahead) / half_life), 0)
            return np.asarray(weights / weights.sum(axis=1, keepdims=True))

        def least_squares_slope(weights: Floats) -> Floats:
            centred = ahead - (weights * ahead).sum(axis=1, keepdims=True)
            return np.asarray((weights * centred) @ self.values / ((weights * centred**2).sum(axis=1) + 1e-12))

        slopes = [share * least_squares_slope(weights_of(half_life)) for share, half_life in _TRENDS]
        means = [(weights @ self.values, (weights * ahead).sum(axis=1)) for weights in map(weights_of, _HALF_LIVES)]
        methods = [(value - slope * time, slope) for (value, time), slope in product(means, slopes)]
        return np.array([level for level, _ in methods]), np.array([slope for _, slope in methods])

    def squared_errors(self, origins: Indices, levels: Floats, slopes: Floats) -> Floats:
        """The mean squared error of these forecasts over the ranges of the horizon, as methods by origins.

        Each is compared with the mean of a range, which leaves the error in the level without the noise of single rows.
        """
        ahead = self.times - self.times[origins, None]
        ranges = np.ceil(ahead / max(_HORIZON, ahead[ahead > 0].min()) * _HORIZON_RANGES)
        weights = (ranges == np.arange(1, _HORIZON_RANGES + 1)[:, None, None]) * self.rows
        totals, has_rows = np.maximum(weights.sum(axis=2), 1), weights.any(axis=2)
        actual, distance = weights @ self.values / totals, (weights * ahead).sum(axis=2) / totals
        errors = levels[:, None] + slopes[:, None] * distance - actual
        return np.asarray((errors**2 * has_rows).sum(axis=1) / np.maximum(has_rows.sum(axis=0), 1))
