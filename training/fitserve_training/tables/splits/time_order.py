"""Detecting a table's time column, so that validation can hold out later rows.

A date counts if the rows are sorted by it, if it is evenly spaced, or if the target depends on it, by Spearman's test
or by cross-validated kernel ridge regression. A year, Unix time or counter must be both sorted and predictive.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fitserve_core.tables.reading.cells import quote
from fitserve_training.tables.arrays import Floats, Indices
from fitserve_training.tables.splits.probe import Probe
from fitserve_training.tables.splits.structure import FOLDS, NEARLY_ALL, Candidate, Time

_LONGEST_UNSORTED_SPAN = 25 * 365
"""Dates scattered over more days than this are attributes, such as births. A log that long would be in order."""
_YEARS = 1800, 2100
_UNIX_SECONDS = 1e8, 2**32
"""Numbers in these ranges may be calendar times. Unix time may also count milli-, micro- or nanoseconds."""


def find_time(candidates: Sequence[Candidate], targets: NDArray[Any], probe: Probe) -> Time | None:
    """The table's time, if it has one. A column of dates goes before a column of numbers."""
    usable = [each for each in candidates if each.kind in ("date", "number") and _can_be_backtested(each.values)]
    dates = [each for each in usable if each.kind == "date"]
    for date in sorted(dates, key=lambda each: (_sortedness(each.values) < NEARLY_ALL, not each.is_input)):
        if why := _why_date_is_time(date, dates, probe):
            return Time(date.name, date.values, True, why)

    clocks = [each for each in usable if each.kind == "number" and _may_count_time(each, targets)]
    for clock in sorted(clocks, key=lambda each: (not each.is_input, -each.codes.max())):
        # Whole periods are held out, or a row counter would gain from neighbouring rows of the same subject.
        if probe.gain(clock, periods_of(clock.values, FOLDS**2), [each.name for each in clocks]) > 1:
            why = f"the rows are in the order of {quote(clock.name)}, and the target moves with it"
            return Time(clock.name, clock.values, False, why)
    return None


def periods_of(times: Floats, count: int) -> Indices:
    """For each row, which of up to `count` periods with about equally many rows it lies in."""
    return np.searchsorted(np.nanquantile(times, np.arange(1, count) / count), times)


def _why_date_is_time(date: Candidate, dates: Sequence[Candidate], probe: Probe) -> str | None:
    if _sortedness(date.values) >= NEARLY_ALL:
        return f"the rows are in the order of {quote(date.name)}"
    times, counts = np.unique(date.values[~np.isnan(date.values)], return_counts=True)
    if _are_alike(np.diff(times)) and _are_alike(counts):
        return f"{quote(date.name)} holds dates at regular steps"
    others = [each.name for each in dates]
    if np.ptp(times) < _LONGEST_UNSORTED_SPAN and (
        probe.has_trend(date, others) or probe.gain(date, without=others) > 1
    ):
        return f"the target moves with the dates in {quote(date.name)}"
    return None


def _may_count_time(number: Candidate, targets: NDArray[Any]) -> bool:
    """Whether the rows are in the order of a year, a Unix time or a counter."""
    low, high, sortedness = np.nanmin(number.values), np.nanmax(number.values), _sortedness(number.values)
    ranges = [np.multiply(_UNIX_SECONDS, 1000**power) for power in range(4)]
    if number.is_whole:
        ranges.append(np.array(_YEARS))
    if any(start <= low and high <= end for start, end in ranges):
        return sortedness >= NEARLY_ALL
    # A measurement that the file was sorted by, such as an age, has repeats and does not start from 0 or 1.
    is_counter = number.is_whole and (low in (0, 1) or number.codes.max() + 1 == len(number.codes))
    # Nothing in the data tells the x of a curve from a time step, so here alone the name breaks the tie.
    return bool(is_counter and sortedness == 1 and _sortedness(targets) < 1 and number.name.lower() != "x")


def _can_be_backtested(times: Floats) -> bool:
    """Whether nearly all rows have a time, and the times are spread enough to give each fold an origin."""
    counts = np.unique(times[~np.isnan(times)], return_counts=True)[1]
    return bool(counts.sum() >= NEARLY_ALL * len(times) and len(counts) >= FOLDS and counts.max() <= len(times) / 2)


def _sortedness(values: NDArray[Any]) -> float:
    """The share of the changes from row to row that go the commoner way: 1 if sorted, and about 0.5 if shuffled."""
    steps = np.diff(values[~np.isnan(values)])
    rising = int(np.sum(steps > 0)) / max(int(np.sum(steps != 0)), 1)
    return max(rising, 1 - rising)


def _are_alike(amounts: NDArray[Any]) -> bool:
    """Whether nearly all are about the median, as the lengths of months are."""
    return bool(np.mean(np.isclose(amounts, np.median(amounts), rtol=(1 - NEARLY_ALL) / 2)) >= NEARLY_ALL)
