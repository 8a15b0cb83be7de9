"""Holidays, learnt from the series themselves: how far each day of the calendar stood out in earlier years.

A day is known by its date, as Christmas is, by its weekday in its month, as Thanksgiving is, and by its day of the
month, as a payday is. For each, the network gets the mean anomaly of such days, over all series. In training that mean
is of earlier days alone (ordered target statistics), so the network learns how far to trust it.
"""

import warnings

import numpy as np

from fitserve_training.series.history import History
from fitserve_training.tables.arrays import Floats, Indices, turn_of

CYCLE = 10_227
"""Dates and weekdays repeat after so many days, 28 years, from 1901 to 2099."""
_BOUND = 6
"""Anomalies are clipped here, so that one outlier does not make a holiday."""


def holiday_effects(history: History, week: int) -> tuple[Floats, Floats]:
    """The three means for each row of the history, and for each day of CYCLE. `week` is how many steps one has."""
    days, places = np.unique(np.floor(history.rows.moments).astype(np.int64), return_inverse=True)
    anomalies = _anomalies(history, week)
    is_known = ~np.isnan(anomalies)
    daily = np.bincount(places, np.nan_to_num(anomalies)) / np.maximum(np.bincount(places, is_known), 1)
    earlier, future = [], []
    for kinds in _kinds_of_day():
        own = kinds[days % CYCLE]
        order = np.argsort(own, kind="stable")
        totals = np.empty(len(days))
        running = np.cumsum(daily[order]) - daily[order]
        totals[order] = running - running[np.searchsorted(own[order], own[order])]
        earlier.append(totals / (turn_of(own) + 1))
        size = kinds.max() + 1
        future.append((np.bincount(own, daily, size) / (np.bincount(own, minlength=size) + 1))[kinds])
    return np.column_stack(earlier).astype(np.float32)[places], np.column_stack(future).astype(np.float32)


def _anomalies(history: History, week: int) -> Floats:
    """Each row's value less the median at its time of the two weeks before and after, in its series' typical change."""
    values = history.matrix(history.values)
    padded = np.pad(values, [(0, 0), (2 * week, 2 * week)], constant_values=np.nan)
    around = np.stack([padded[:, at * week :][:, : history.width] for at in (0, 1, 3, 4)])
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # A short series has no such weeks.
        anomalies = values - np.sort(around, axis=0)[1:3].mean(axis=0)
        anomalies /= np.nanmean(np.abs(values - np.nanmean(values, 1, keepdims=True)), 1, keepdims=True)
    own = np.clip(anomalies, -_BOUND, _BOUND)[history.rows.series, np.maximum(history.columns, 0)]
    return np.where(history.columns < 0, np.nan, own)


def _kinds_of_day() -> list[Indices]:
    dates = np.arange(CYCLE).astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    month, day = months.astype(int) % 12, (dates - months).astype(int)
    return [month * 31 + day, month * 35 + day // 7 * 7 + np.arange(CYCLE) % 7, day]
