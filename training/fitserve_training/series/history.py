"""The observed values of all series, as sorted rows and as a matrix of series by time step.

This module also merges duplicate rows, rejects outlying timestamps, and describes gaps and short series.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fitserve_core.errors import InputError
from fitserve_core.model.forecast import Forecast
from fitserve_core.tables.reading.cells import plural, quote_all
from fitserve_training.tables.arrays import Flags, Floats, Indices

_CELLS_PER_ROW = 8
"""The matrix is cut to this size, so that one very long series among short ones does not multiply the memory."""
_LEAST_WIDTH = 800
"""The matrix always has room for this many steps, which is over two years of days."""
_CLOCK_CHANGE_MONTHS = 3, 4, 9, 10, 11
_OUTLYING_SHARE, _LONG_GAP = 0.02, 10
"""A time is taken for mistyped only if at most this share of the rows are as late, after a gap of more steps."""


class Rows(NamedTuple):
    """Rows as a forecast takes them: NumPy arrays in training, and tensors in the SavedModel."""

    series: Any
    steps: Any
    moments: Any
    numbers: Any
    """A column for each number that is known ahead, standardised, with NaN for missing."""
    categories: Any
    """A column of embedding indices for each category that is known ahead."""

    def take(self, rows: Indices | Flags) -> "Rows":
        return Rows._make(part[rows] for part in self)


@dataclass(frozen=True)
class History:
    """At most one row for each series and step, sorted by both. Some of the `count` series may have none."""

    rows: Rows
    values: Floats
    count: int

    def until(self, origin: int) -> "History":
        """What was known at the step `origin`. A backtest forecasts from this alone, so nothing later can leak in."""
        kept = self.rows.steps <= origin
        return History(self.rows.take(kept), self.values[kept], self.count)

    @cached_property
    def lengths(self) -> Indices:
        return np.bincount(self.rows.series, minlength=self.count)

    @cached_property
    def ends(self) -> Indices:
        """Each series' last step. For one without rows it means nothing."""
        return np.asarray(self.rows.steps[self.lengths.cumsum() - 1])

    @cached_property
    def starts(self) -> Indices:
        return np.asarray(self.rows.steps[(self.lengths.cumsum() - self.lengths) % len(self.values)])

    @cached_property
    def width(self) -> int:
        longest = int((self.ends - self.starts)[self.lengths > 0].max()) + 1
        return min(longest, max(_LEAST_WIDTH, _CELLS_PER_ROW * len(self.values) // self.count))

    @cached_property
    def columns(self) -> Indices:
        """Each row's column in the matrix. It is negative if the row is too old to be in it."""
        return np.asarray(self.width - 1 - (self.ends[self.rows.series] - self.rows.steps))

    def matrix(self, cells: Floats) -> Floats:
        """Arrange `cells`, one for each row, as a matrix of series by step, with NaN for gaps.

        Each series is aligned so that its own last step is the last column.
        """
        matrix, kept = np.full((self.count, self.width), np.nan), self.columns >= 0
        matrix[self.rows.series[kept], self.columns[kept]] = cells[kept]
        return matrix

    def have_ended(self, forecast: Forecast) -> Flags:
        """The series that have been silent for longer than the horizon, and than any earlier gap of their own."""
        is_inner, longest = np.diff(self.rows.series) == 0, np.zeros(self.count, np.int64)
        np.maximum.at(longest, self.rows.series[1:][is_inner], np.diff(self.rows.steps)[is_inner])
        return np.asarray(forecast.last - self.ends > np.maximum(longest, max(forecast.horizon, 3)))


def without_duplicates(
    rows: Rows, values: Floats, forecast: Forecast, place: Callable[[int], str]
) -> tuple[Indices, Floats, list[str]]:
    """The rows to keep, sorted by series and step, their values, and what was done. `place` says where a row is.

    Copies count once, and the hour that comes twice as summer time ends gets its mean. Any other two values for one
    step may be parts of a sum or a correction, which only the user knows, so they raise InputError.
    """
    order = np.lexsort((values, rows.steps, rows.series))
    rows, values = rows.take(order), values[order]
    is_first = (np.diff(rows.series, prepend=-1) != 0) | (np.diff(rows.steps, prepend=0) != 0)
    cells, firsts = is_first.cumsum() - 1, np.flatnonzero(is_first)
    later, sizes = np.flatnonzero(~is_first), np.bincount(cells)
    both = np.column_stack([values[later], rows.numbers[later], rows.categories[later]])
    before = np.column_stack([values[later - 1], rows.numbers[later - 1], rows.categories[later - 1]])
    differing = later[((both != before) & ~(np.isnan(both) & np.isnan(before))).any(axis=1)]
    is_clock_change = (sizes[cells[differing]] == 2) & _may_come_twice(rows.moments[differing], forecast)
    if len(ambiguous := differing[~is_clock_change]):
        first, second = map(place, sorted(order[[ambiguous[0] - 1, ambiguous[0]]].tolist()))
        more = f", as do {plural(len(ambiguous) - 1, 'more pair')}" if ambiguous[1:].size else ""
        raise InputError(
            f"A series has one row for each step, but {first} and {second} differ and have the same "
            f"{quote_all(forecast.key)}{more}. Keep one of them or their sum. If they are of different series, train "
            "with --series for each column that names one. If the table holds no series, train with --horizon 0."
        )
    remarks = {
        f"Counted once: {plural(len(later) - len(differing), 'row')} repeating another.": len(later) > len(differing),
        f"Averaged: {plural(len(differing), 'step')} that came twice as the clocks went back.": len(differing) > 0,
    }
    return order[firsts], np.bincount(cells, values) / sizes, [text for text, applies in remarks.items() if applies]


def check_times(steps: Indices, earlier: Indices, place: Callable[[int], str]) -> None:
    """Raise InputError if a few `steps` come long after all others and the `earlier` ones, as a mistyped year does.

    The forecast would start from there, and every other series would seem to have ended.
    """
    low, high = np.quantile(np.append(earlier, steps), [0, 1 - _OUTLYING_SHARE], method="lower")
    times = np.unique(np.append(earlier, steps))
    jumps = (times[:-1] >= high) & (np.diff(times) > max((high - low) / 4, _LONG_GAP))
    if jumps.any() and len(far := np.flatnonzero(steps > times[:-1][jumps][0])):
        raise InputError(
            f"The time on {place(int(far[0]))} is long after the others. Correct it, or add those between."
        )


def describe(history: History, forecast: Forecast) -> Iterator[str]:
    """What is unusual about the series, and what is done about it. It names none of them."""
    spans, count = history.ends - history.starts + 1, history.count
    if gaps := int(np.sum(spans - history.lengths)):
        yield f"Gaps: {plural(gaps, 'step')} with no row, taken as unknown. If they mean zero, add rows with 0."
    short = int(np.sum(history.lengths < 2 * max(forecast.seasons[:1] or (4,))))
    zeros = np.bincount(history.rows.series, history.values == 0, count) > history.lengths / 2
    for series, what in (
        (np.sum(history.starts > history.starts.min() + forecast.horizon), "Starting late: {}, not padded with zeros."),
        (history.have_ended(forecast).sum(), "Ended: {}, still learnt from, but left out of `fitserve forecast`."),
        (short, "Short: {}, where the network goes by what it learns from any longer ones."),
        (zeros.sum(), "Mostly zeros: {}, whose forecast is a rate between the whole numbers."),
    ):
        if series:
            yield what.format(f"{series:,} of {count:,} series")


def _may_come_twice(moments: Floats, forecast: Forecast) -> Flags:
    """Whether each moment is in the small hours of a Sunday, in a month in which summer time ends somewhere."""
    months = moments.astype(np.int64).astype("datetime64[D]").astype("datetime64[M]").astype(int) % 12 + 1
    hours = ((moments - 3) % 7 * 24 + 1 + 1e-6) % (7 * 24)  # from 23:00 on a Saturday
    return np.asarray(forecast.is_date & (forecast.step < 1) & (hours < 5) & np.isin(months, _CLOCK_CHANGE_MONTHS))
