"""What the network sees of a series' past: exponentially weighted means, over steps and over seasons.

Each is centred on the series' recent level and divided by its recent variation, so that series of all sizes look alike.
The means run forward through time and skip gaps, so the value at an *anchor*, a column of the history's matrix, depends
on nothing after it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.signal import lfilter

from fitserve_training.series.history import History
from fitserve_training.tables.arrays import Floats, Indices

LATEST = 0.99
"""A smoothing rate so high that the mean is, in effect, the latest known value."""
_LEVEL_RATES = LATEST, 0.5, 0.25, 0.1, 0.04, 0.012, 0.003
_CYCLE_RATES = LATEST, 0.35, 0.1
_RESIDUAL_RATES = LATEST, 0.3, 0.08
"""The smoothing rates of the means over steps, over cycles, and over the seasonal residuals. Each set runs from the
latest value to a long mean, and the network learns how to weigh them."""
_NEIGHBOURS = np.arange(-3, 4)
SHORT = 12
"""The count of values is a feature only up to this. Beyond, it would tell the network the date."""
_BOUND = 20
"""Scaled lags are clipped here, so that one outlier cannot dominate a forecast."""


class Summary(NamedTuple):
    """A series' past at an anchor. Each array has a first axis with an entry for each."""

    centre: Any
    scale: Any
    level: Any
    residual: Any
    """`level` is a recent mean of the scaled values, and `residual` one of their seasonal residuals."""
    levels: Any
    """The scaled lags and moving averages, of which the network forms a weighted sum."""
    statistics: Any
    """Features that inform those weights: how noisy, sparse and long the series is."""
    zeros: Any
    """The recent share of zeros."""
    input_means: Any
    input_spreads: Any
    """The recent mean and variation of each number that is known ahead, since a price matters beside the usual one."""


def smoothed(values: Floats, rate: float, axis: int = 1) -> Floats:
    """The exponentially weighted mean up to each place along `axis`. It is NaN before the first value."""
    is_known = ~np.isnan(values)
    totals, weights = (
        lfilter([1.0], [1.0, rate - 1], each, axis) for each in (np.where(is_known, values, 0), is_known)
    )
    return np.asarray(np.divide(totals, weights, out=np.full(values.shape, np.nan), where=weights > 1e-200))


def in_cycles(values: Floats, period: int) -> Floats:
    """A matrix with its columns split into cycles and phases. The last cycle is whole, and the first is padded."""
    padded = np.pad(values, [(0, 0), (-values.shape[1] % period, 0)], constant_values=np.nan)
    return padded.reshape(len(values), -1, period)


def summarise(history: History, periods: Sequence[int], series: Indices, anchors: Indices) -> Summary:
    """The summary of each of `series` at its anchor. `periods` are the lengths of the seasons."""
    values, at = history.matrix(history.values), (series, anchors)
    slow = 1 / max(12, min(periods, default=0), *(period for period in periods if period <= 168))
    centres = smoothed(values, slow)
    centre, count = np.nan_to_num(centres[at]), np.maximum(np.cumsum(~np.isnan(values), axis=1)[at], 1)
    # A few values show little of how a series varies, and one that is all zeros shows nothing.
    scale = np.nan_to_num(smoothed(np.abs(values - centres), slow / 2)[at]) + np.abs(centre) * (1e-4 + 0.5 / count**2)
    typical = float(np.median(scale[scale > 0])) if scale.any() else 1.0
    scale = np.where(scale > 0, scale, typical / 100)

    latest = smoothed(values, LATEST)
    levels = [smoothed(values, rate)[at] - centre for rate in _LEVEL_RATES]
    levels += [_shifted(latest, lag)[at] - centre for lag in (1, 2, 3)] + [centre / 2]
    changes = np.abs(values - _shifted(latest, 1))
    noises = [smoothed(changes, rate)[at] for rate in (0.2, slow / 2)]
    residuals = []
    for period in periods:
        last, usual = (values - _shifted(_profile(values, period, rate), period) for rate in _CYCLE_RATES[:2])
        residuals += [smoothed(usual, rate)[at] for rate in _RESIDUAL_RATES] + [smoothed(last, _RESIDUAL_RATES[1])[at]]
        noises.append(smoothed(np.abs(usual), slow)[at])

    zeros = np.nan_to_num(smoothed(np.where(np.isnan(values), np.nan, values == 0), slow / 4)[at])
    statistics = [np.log(np.nan_to_num(noise / scale, nan=1) + 0.05) for noise in noises]
    statistics += [2 * zeros, np.log(np.minimum(count / SHORT, 1))]
    input_means, spreads = np.zeros((2, len(series), history.rows.numbers.shape[1]), np.float32)
    for number, cells in enumerate(history.rows.numbers.T):
        means = smoothed(matrix := history.matrix(cells), slow)
        input_means[:, number], spreads[:, number] = means[at], smoothed(np.abs(matrix - means), slow / 2)[at]
    return Summary(
        centre,
        scale,
        _bounded(levels[_LEVEL_RATES.index(0.25)] / scale),
        _bounded((residuals[1] if residuals else 0) / scale),
        _bounded(np.column_stack(levels + residuals) / scale[:, None]),
        np.column_stack(statistics).astype(np.float32),
        zeros,
        np.nan_to_num(input_means),
        np.nan_to_num(spreads) + 0.02,
    )


def seasonal_lags(
    history: History, period: int, summary: Summary, at: tuple[Indices, Indices], ahead: Indices
) -> Floats:
    """What the series had at the same point of earlier cycles, for a step that is `ahead` of its anchor.

    `at` are the series and anchors of `summary`, and `ahead` has a row for each. The result gains a last axis: the
    latest cycle, two means over cycles, and a mean over the neighbouring points too.
    """
    values, (series, anchors) = history.matrix(history.values), (each[:, None] for each in at)

    def lag(profile: Floats, shift: int = 0) -> Floats:
        columns = anchors + (ahead + shift - 1) % period + 1 - period
        lags = np.where(columns < 0, np.nan, profile[series, np.maximum(columns, 0)])
        return _bounded((lags - summary.centre[:, None]) / summary.scale[:, None])

    profiles = [_profile(values, period, rate) for rate in _CYCLE_RATES]
    near = _NEIGHBOURS[np.abs(_NEIGHBOURS) <= max(1, period // 16)]
    return np.stack([*map(lag, profiles), sum(lag(profiles[1], shift) for shift in near) / len(near)], -1, dtype="f4")


def _profile(values: Floats, period: int, rate: float) -> Floats:
    """The weighted mean of each value and those whole cycles before it."""
    return smoothed(in_cycles(values, period), rate).reshape(len(values), -1)[:, -values.shape[1] :]


def _shifted(values: Floats, steps: int) -> Floats:
    return np.pad(values, [(0, 0), (steps, 0)], constant_values=np.nan)[:, : values.shape[1]]


def _bounded(scaled: Floats) -> Floats:
    return np.asarray(np.nan_to_num(np.clip(scaled, -_BOUND, _BOUND)), np.float32)
