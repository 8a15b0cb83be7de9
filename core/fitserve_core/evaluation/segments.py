"""Disaggregated evaluation: dividing rows into segments by one column, and measuring the error of each.

A category gives a segment for each value, a date one for each calendar period, and a number one for each value if it
has few, or else its quintiles.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitserve_core.evaluation.figures import PeriodLength
from fitserve_core.evaluation.losses import Clusters, Floats, Indices, Losses
from fitserve_core.evaluation.periods import first_day, fitting_length, spell_day
from fitserve_core.model.card import ColumnKind
from fitserve_core.model.report import Breakdown, SegmentError
from fitserve_core.tables.columns.kind import is_missing
from fitserve_core.tables.reading.cells import plural

FEWEST_ROWS = 20
"""With fewer rows, skewed losses make a standard error, and any test that rests on it, misleading."""
MISSING = "missing"
_QUANTILES = 5
_FEW_VALUES = 10
_PERIOD_NAMES = {"day": "{}", "week": "week of {}", "month": "{:.7}", "year": "{:.4}"}


class Rows(NamedTuple):
    """One segment: its value in words, and the indices of its rows."""

    value: str
    indices: Indices


class Errors(NamedTuple):
    """What a model did on each row."""

    losses: Losses
    clusters: Clusters
    residuals: Floats | None
    """The prediction less the true value, if those are numbers."""
    hits: NDArray[np.bool_] | None
    """Whether the interval holds the true value, or the label is right."""

    def by(self, column: str, segments: Sequence[Rows]) -> Breakdown:
        """The figures of each of the `segments`, which divide the rows by `column`."""
        return Breakdown(column, [self._of(*each) for each in segments])

    def _of(self, value: str, rows: Indices) -> SegmentError:
        losses, clusters = self.losses.only(rows), [each[rows] for each in self.clusters]
        # The jackknife holds for few clusters too. Set against a loss of 1 on every row, the ratio is the error itself.
        ratio = losses.over(Losses(np.ones(len(rows)), losses.metric, losses.weights), clusters)
        spread = losses.error * min(ratio.log_standard_error, 1) if len(rows) >= FEWEST_ROWS else None
        means = (
            None if each is None else float(np.average(each[rows], weights=losses.weights))
            for each in (self.residuals, self.hits)
        )
        return SegmentError(value, len(rows), losses.error, spread, *means)


def divide(kind: ColumnKind, values: NDArray[Any], most: int, length: PeriodLength | None = None) -> list[Rows]:
    """The segments of a column's `values`, which are floats or strings, with the missing ones last.

    Numbers, dates and times come in their order, in about `most` segments at most, unless dates are to go by
    periods of a given `length`. Other values come commonest first.
    """
    missing = is_missing(values)
    known = np.flatnonzero(~missing)
    distinct, codes = _factorised(values[known])
    if kind == "date":
        segments = _periods(distinct, codes, most, length)
    elif kind in ("number", "time"):
        segments = _ranges(distinct, codes, most)
    else:
        segments = sorted(map(Rows, distinct, _grouped(codes)), key=lambda each: -len(each.indices))
    absent = [Rows(MISSING, np.flatnonzero(missing))] if missing.any() else []
    return [Rows(value, known[rows]) for value, rows in segments] + absent


def pooled(segments: Sequence[Rows], kept: Collection[str]) -> list[Rows]:
    """The segments whose value is among `kept`, and then one for all the others, which names none of them."""
    others = [each.indices for each in segments if each.value not in kept]
    rest = [Rows(plural(len(others), "other value"), np.concatenate(others))] if others else []
    return [each for each in segments if each.value in kept] + rest


def _factorised(values: NDArray[Any]) -> tuple[list[Any], Indices]:
    """The distinct values in order, and each row's index into them. np.unique would sort every row's string."""
    cells = values.tolist()
    places = {value: at for at, value in enumerate(sorted(set(cells)))}
    return list(places), np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))


def _grouped(codes: Indices) -> list[Indices]:
    """The rows with each of the codes that occur, in the order of the codes."""
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes)))
    return [rows for rows in groups if len(rows)]


def _periods(dates: list[str], codes: Indices, most: int, given: PeriodLength | None) -> list[Rows]:
    days = np.array([date[:10] for date in dates], "datetime64[D]").astype(int).tolist()
    length = given or fitting_length(set(days), most)
    starts, periods = np.unique([first_day(length, day) for day in days], return_inverse=True)
    if len(starts) > most and not given:
        return _ranges([date[:10] for date in dates], codes, most)
    names = (_PERIOD_NAMES[length].format(spell_day(start)) for start in starts.tolist())
    return list(map(Rows, names, _grouped(periods[codes])))


def _ranges(distinct: list[Any], codes: Indices, most: int) -> list[Rows]:
    """Rows with equal values stay together, in the quantile of their middle rank."""
    counts = np.bincount(codes)
    are_few = len(distinct) <= max(_FEW_VALUES, min(most, len(codes) // FEWEST_ROWS))
    groups = _grouped(
        codes if are_few else (_QUANTILES * (counts.cumsum() - counts / 2) // len(codes)).astype(int)[codes]
    )
    ends = [(distinct[codes[rows].min()], distinct[codes[rows].max()]) for rows in groups]
    for digits in range(4, 18):
        names = [" to ".join(dict.fromkeys(_spell(end, digits) for end in pair)) for pair in ends]
        if len({_spell(low, digits) for low, _ in ends}) == len(ends):
            break
    return list(map(Rows, names, groups))


def _spell(value: float | str, digits: int) -> str:
    """Whole digits are never rounded away."""
    if isinstance(value, str):
        return value
    return f"{value:.0f}" if 10**digits - 1 < abs(value) < 1e15 else f"{value:.{digits}g}"
