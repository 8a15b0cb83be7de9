"""The local forecasters, which are fitted to each series alone: exponential smoothing, Theta, and naive forecasts.

They follow Hyndman and Athanasopoulos, "Forecasting: Principles and Practice". A library's models are fitted one series
at a time, which is too slow for many origins and for `update`, and take no gaps. These run over all series at once.
"""

import warnings
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import convolve1d

from fitserve_training.framework import tf
from fitserve_training.series.lags import LATEST, in_cycles, smoothed
from fitserve_training.tables.arrays import Floats

NAIVE, SEASONAL_NAIVE, MEAN = "the naive forecast", "the seasonal naive forecast", "the seasonal mean"
THETA, SMOOTHING = "Theta", "exponential smoothing"

_ALPHAS, _BETAS = np.array(list(product([0.02, 0.05, 0.1, 0.2, 0.35, 0.55, 0.8, 1.0], [0, 0.03, 0.15]))).T
"""The grid of smoothing rates for the level and for the slope."""
_DAMPING = 0.95
_SEASON_RATES = 0.5, 0.3, 0.15, 0.05
"""The smoothing rates, from cycle to cycle, that are tried for the seasonal index."""
_FEWEST_STEPS, _CYCLES = 360, 6
"""Only the latest steps count: this many, or so many cycles of the longest season."""
_LONGEST_LEAD = 24
"""The smoothing rates are judged by forecasts of at most so many steps ahead."""


class Local(NamedTuple):
    """A damped trend, times a seasonal factor, plus a seasonal offset. Each array has a row for each series."""

    level: Floats
    slope: Floats
    damping: float
    factors: Floats
    offsets: Floats

    def __call__(self, series: Any, ahead: Any, distance: Any) -> Any:
        """TensorFlow operations. `ahead` gives the point in the season, and `distance` how far the trend runs."""

        def seasonal(table: Floats) -> Any:
            return tf.gather(table.ravel(), series * table.shape[1] + (ahead - 1) % table.shape[1])

        steps = self.damping * (1 - tf.exp(distance * np.log(self.damping))) / (1 - self.damping)
        trend = tf.gather(self.level, series) + tf.gather(self.slope, series) * steps
        return trend * seasonal(self.factors) + seasonal(self.offsets)


def local_forecasters(values: Floats, seasons: Sequence[int], horizon: int) -> dict[str, Local]:
    """Fit each forecaster to `values`, which has a row for each series and NaN for gaps, and return them by name.

    `seasons` are the seasonal periods, and `horizon` is how far ahead to forecast, both in steps.
    """
    usable = [season for season in seasons if 1.5 * season <= values.shape[1]]
    period = max(usable, default=1)
    values = values[:, -max(_FEWEST_STEPS, _CYCLES * period) :]
    zeros, flat = np.zeros(len(values)), np.zeros((len(values), 1))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # A series may have too few values.
        is_ratio = np.nanmin(values, axis=1, keepdims=True) >= 0
        index = _seasonal_index(values, usable, is_ratio) if usable else flat
    factors, offsets = np.where(is_ratio, np.maximum(1 + index, 0), 1), np.where(is_ratio, 0, index)
    phases = np.arange(-values.shape[1], 0) % period
    adjusted = np.nan_to_num((values - offsets[:, phases]) / np.maximum(factors[:, phases], 0.05))
    # A step at which a series is nearly always zero, as on a closing day, says little about its level.
    weights = ~np.isnan(values) * np.minimum(4 * factors[:, phases] ** 2, 1)

    levels, slopes, likelihoods = _holt(adjusted, weights, min(max(horizon // 2, 1), _LONGEST_LEAD))
    mean, drift = _line(adjusted, weights)
    is_simple, last = _BETAS == 0, np.nan_to_num(values[:, -1])
    simple = _averaged(levels[:, is_simple], likelihoods[:, is_simple])
    cycle = smoothed(in_cycles(values, seasons[0] if seasons else 1), 1 - 1e-9)[:, -1]
    return {
        THETA: Local(simple, drift / 2, 1 - 1 / (2 + 2 * values.shape[1]), factors, offsets),
        SMOOTHING: Local(_averaged(levels, likelihoods), _averaged(slopes, likelihoods), _DAMPING, factors, offsets),
        MEAN: Local(mean, zeros, _DAMPING, factors, offsets),
        NAIVE: Local(last, zeros, _DAMPING, flat + 1, flat),
        SEASONAL_NAIVE: Local(zeros, zeros, _DAMPING, flat, np.where(np.isnan(cycle), last[:, None], cycle)),
    }


def _seasonal_index(values: Floats, seasons: Sequence[int], is_ratio: Any) -> Floats:
    """Classical decomposition, with later cycles weighted more. It is relative to the trend where `is_ratio` holds.

    Each season's weights, and its shrinkage towards zero, are those that would best have predicted the next cycle.
    """
    trend = _trend(values, seasons[-1])
    rest = np.where(is_ratio, np.clip(values / np.where(trend > 0, trend, np.nan) - 1, -1, 10), values - trend)
    index = np.zeros((len(values), seasons[-1]))
    for season in seasons:
        cycles = in_cycles(rest, season)
        best, own = np.zeros(len(values)), np.zeros((len(values), season))
        for rate in _SEASON_RATES:
            means = np.nan_to_num(smoothed(cycles, rate))
            means -= means.mean(axis=2, keepdims=True)
            before = np.where(np.isnan(cycles[:, 1:]), 0, means[:, :-1])
            agreement, size = np.nansum(before * cycles[:, 1:], (1, 2)), np.sum(before**2, (1, 2))
            shrinkage = np.clip(np.nan_to_num(agreement / size), 0, 1)
            gain = shrinkage * (2 * agreement - shrinkage * size)
            own = np.where((gain > best)[:, None], shrinkage[:, None] * means[:, -1], own)
            best = np.maximum(best, gain)
        index += np.tile(own, seasons[-1] // season)
        rest = rest - own[:, np.arange(-rest.shape[1], 0) % season]
    return index


def _trend(values: Floats, season: int) -> Floats:
    """A centred moving average over one season. Near the ends it runs on at the series' mean slope."""
    slope = np.nan_to_num(np.nanmean(values[:, season:] - values[:, :-season], axis=1, keepdims=True)) / season
    line = slope * np.arange(values.shape[1])
    window = np.ones(season) if season % 2 else np.convolve(np.ones(season), [0.5, 0.5])
    totals, counts = (
        convolve1d(each, window, mode="constant") for each in (np.nan_to_num(values - line), ~np.isnan(values) * 1.0)
    )
    means = np.where(counts >= 0.9 * counts.max(axis=1, keepdims=True), totals / counts, np.nan)
    forward, backward = smoothed(means, LATEST), smoothed(means[:, ::-1], LATEST)[:, ::-1]
    return np.asarray(np.where(np.isnan(forward), backward, forward) + line)


def _holt(values: Floats, weights: Floats, lead: int) -> tuple[Floats, Floats, Floats]:
    """Holt's damped trend method for every pair of smoothing rates: the last level and slope, and a log likelihood.

    The likelihood is Laplace's, of the errors one step and `lead` steps ahead. One step alone favours high rates.
    """
    level, slope, loss = np.zeros((3, len(values), len(_ALPHAS)))
    earlier_forecasts = np.zeros((lead, *level.shape))
    seen, reach = np.cumsum(weights, axis=1), np.sum(_DAMPING ** np.arange(1, lead + 1))
    is_judged = np.pad(seen > 0, [(0, 0), (lead, 0)])[:, :-lead] * weights
    firsts = weights / np.maximum(seen, 1e-9)  # Early on, the level is the plain mean.
    for step, (value, weight, first, judged) in enumerate(
        zip(*(each.T[:, :, None] for each in (values, weights, firsts, is_judged)), strict=True)
    ):
        slope *= _DAMPING
        level += slope
        error = value - level
        loss += judged * (np.abs(error) + np.abs(value - earlier_forecasts[step % lead]))
        level += np.maximum(weight * _ALPHAS, first) * error
        slope += weight * (first < 1) * (_ALPHAS * _BETAS) * error
        earlier_forecasts[step % lead] = level + reach * slope
    return level, slope, -np.log(loss + 1e-300) * is_judged.sum(axis=1, keepdims=True) / np.sqrt(lead)


def _averaged(states: Floats, likelihoods: Floats) -> Floats:
    """Each series' likelihood-weighted mean of `states`, which varies less than the maximum likelihood choice."""
    weights = np.exp(likelihoods - likelihoods.max(axis=1, keepdims=True))
    return np.asarray(np.average(states, axis=1, weights=weights))


def _line(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The mean, and the slope by least squares. That of only a few values is shrunk towards zero."""
    total = np.maximum(weights.sum(axis=1), 1e-9)
    mean = np.sum(weights * values, axis=1) / total
    times = np.arange(values.shape[1]) - (weights @ np.arange(values.shape[1]) / total)[:, None]
    return mean, np.sum(weights * times * (values - mean[:, None]), axis=1) / (np.sum(weights * times**2, axis=1) + 10)
