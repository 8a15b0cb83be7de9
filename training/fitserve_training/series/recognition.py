"""Recognising a table as regular series: its time, its grid, and the columns whose values name a series.

A table holds series if some set of columns leaves at most one row for each time, and most steps then have one. Dated
events fail this test. If their rows fill the steps, many share one, and if they share none, most steps are empty.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from fitserve_core.errors import InputError
from fitserve_core.model.card import Card, Column
from fitserve_core.model.forecast import Clock, Forecast
from fitserve_core.series.grid import Grid
from fitserve_core.tables.columns.category import gather
from fitserve_core.tables.columns.reader import CellReader
from fitserve_core.tables.columns.sample import words_of
from fitserve_core.tables.reading.cells import quote, quote_all
from fitserve_core.tables.reading.clock import DAY
from fitserve_training.series.frequency import usual_horizon, with_grid
from fitserve_training.tables.arrays import Floats, Indices, codes_of, paired
from fitserve_training.tables.inputs import Input, LeftOut, read_input
from fitserve_training.tables.kinds import are_years, is_whole
from fitserve_training.tables.raw_table import RawTable
from fitserve_training.tables.spec import TableSpec
from fitserve_training.tables.splits.identity import row_hashes
from fitserve_training.tables.splits.structure import Structure, Subjects, Time
from fitserve_training.tables.target import Targets

FEWEST_STEPS = 8
_LEAST_DENSITY = 0.5
"""The share of the steps between each series' first and last row that must have a row."""
_MOST_DUPLICATES = 0.03
"""Up to this share of the rows, a second value for a time is a fault in a table of series. More make it events."""
_LEAST_LENGTH = 16
"""The rows that a series must have on average. Shorter ones are repeated measurements of subjects."""
_SAMPLED_STEPS, _MOST_CANDIDATES, _MOST_KEYS = 40, 10, 4
"""The search for the series' key tries every small set of columns on the latest steps. These bound its time."""
_HOURS, _YEARLY = {"hour", "hours", "hr", "h", "he"}, {"month": 12, "mnth": 12, "mon": 12, "quarter": 4, "qtr": 4}
_CALENDAR_WORDS = {*_HOURS, *_YEARLY, "day", "week", "weekday", "minute"}


class Layout(NamedTuple):
    """How a table holds its series."""

    forecast: Forecast
    structure: Structure
    roles: dict[int, Input | LeftOut]
    """The columns that a forecast reads otherwise than a table model does, by their position."""
    static: tuple[str, ...]
    """The other inputs that never change within a series. A version keeps their values, so requests need not."""


def find_layout(
    spec: TableSpec,
    table: RawTable,
    reader: CellReader,
    roles: Mapping[int, Input | LeftOut],
    targets: Targets,
    released: Card | None,
) -> Layout | None:
    """The table's series, or None if it is to be a table model. Raises InputError if a wanted forecast cannot be made.

    Unless the options say otherwise, a model stays what its `released` version is, since callers rely on that.
    """
    before, has_other_use = released and released.forecast, spec.group or spec.split or targets.target.classes
    if spec.is_forecast and has_other_use:
        raise InputError("A forecast predicts a number at later times, so it takes no --group, --split or classes.")
    if not spec.is_forecast and (spec.horizon == 0 or has_other_use or (released and not before)):
        return None
    before = before if before and set(before.key) <= set(table.names) else None
    inputs = {at: role for at, role in roles.items() if isinstance(role, Input)}
    time = table.position(spec.time, "--time") if spec.time else table.names.index(before.time) if before else None
    if time is not None and time not in inputs:
        if time not in roles or not isinstance(role := read_input(table, reader, time, table.kind_of(time)), Input):
            return _refuse(spec, f"{quote(table.names[time])} is no input")
        inputs[time] = role
    given = [table.position(name, "--series") for name in spec.series or (before.series if before else ())]
    if not set(given) <= roles.keys() - {time}:
        raise InputError("--series cannot name the target, the time or an ignored column.")
    keys = {at: _key_input(table, reader, at) for at in given}

    is_asked = spec.is_forecast or bool(before)
    found = list(_interpretations(inputs | keys, list(keys), time, targets.values, is_asked))
    reading = next((each for each in found if each.is_regular), found[0] if found and is_asked else None)
    if reading is None:
        return _refuse(spec, "no column holds times at regular steps. Name it with --time, or sum the rows by period")
    keys = keys or {at: _key_input(table, reader, at) for at in reading.keys}
    forecast = replace(reading.forecast, series=tuple(table.names[at] for at in keys))
    steps = int(np.nanmax(reading.steps) - np.nanmin(reading.steps)) + 1
    forecast = replace(forecast, horizon=_horizon(spec.horizon, before or None, forecast, steps))
    return _layout(forecast, reading, inputs | keys, released)


class _Interpretation(NamedTuple):
    """One way to read the table as series."""

    forecast: Forecast
    moments: Floats
    steps: Floats
    keys: list[int]
    series: Indices
    is_regular: bool


def _refuse(spec: TableSpec, why: str) -> Layout | None:
    if spec.is_forecast:
        raise InputError(f"The table cannot be forecast: {why}.")
    return None


def _interpretations(
    inputs: Mapping[int, Input], keys: list[int], time: int | None, targets: Floats, is_asked: bool
) -> Iterator[_Interpretation]:
    """Each column that may be the time, with and without a clock, up to the first that gives regular series."""
    values = {each.column.name: each.values for each in inputs.values()}
    others = {at: each for at, each in inputs.items() if at not in keys}
    for timing in _timings(others, time, is_asked):
        moments = Grid(timing).moments(values)
        dated = np.flatnonzero(~np.isnan(moments))
        if 2 * len(dated) < len(moments) or not (forecast := with_grid(timing, moments[dated])):
            continue
        steps = Grid(forecast).steps(moments)
        rows = dated[np.unique(row_hashes(values | {"": targets})[dated], return_index=True)[1]]
        candidates = {at: each for at, each in others.items() if each.column.name not in forecast.times}
        found = keys or _find_keys(candidates, rows, steps)
        series = _combined([codes_of(inputs[at].values) for at in found], len(steps))
        yield (
            reading := _Interpretation(forecast, moments, steps, found, series, _are_regular(series[rows], steps[rows]))
        )
        if reading.is_regular:
            return


def _timings(inputs: Mapping[int, Input], time: int | None, is_asked: bool) -> Iterator[Forecast]:
    """Dates go first. A number counts if it is named or holds years, or else if a forecast is asked for."""
    numbers = {at: each for at, each in inputs.items() if each.column.kind == "number" and is_whole(each.values)}
    years = [at for at, each in numbers.items() if are_years(each.values)]
    dates = [at for at, each in inputs.items() if each.column.kind == "date"]
    for at in dates or years or [*numbers] * is_asked if time is None else [time]:
        column = inputs[at].column
        if column.kind in ("date", "number"):
            clocks = filter(
                None, (_clock(each, at in dates) for each in inputs.values()) if at in dates + years else ()
            )
            for clock in (*clocks, None):
                yield Forecast(time=column.name, is_date=at in dates, clock=clock, step=1, start=0)


def _clock(each: Input, of_date: bool) -> Clock | None:
    """The column as a subdivision of the time, such as the hour of a date or the month of a year, or None.

    A numeric column is judged by its name too, since its values cannot tell 24 hours from 24 numbered shops.
    """
    column = each.column
    if column.kind == "time":
        return Clock(column.name, DAY) if of_date else None
    if column.kind != "number" or not is_whole(each.values):
        return None
    words, low, high = set(words_of(column.name)), each.values.min(), each.values.max()
    if of_date:
        return Clock(column.name, 24, int(high == 24)) if words & _HOURS and 0 <= low <= high <= 24 else None
    return next(
        (Clock(column.name, _YEARLY[word], 1) for word in words if _YEARLY.get(word) == high and low == 1), None
    )


def _find_keys(inputs: Mapping[int, Input], rows: Indices, steps: Floats) -> list[int]:
    """A search among small sets of columns, on the latest steps, for the one that fills them best with no duplicate."""
    rows = rows[steps[rows] >= np.unique(steps[rows])[-_SAMPLED_STEPS:][0]]
    times = codes_of(steps[rows])
    codes = {at: codes_of(each.values[rows]) for at, each in inputs.items() if _may_be_a_key(each)}
    most_series = len(rows) / (times.max() + 1) / _LEAST_DENSITY * 2
    candidates = [at for at in codes if 0 < codes[at].max() < most_series]
    candidates = sorted(candidates, key=lambda at: inputs[at].values.dtype != object)[:_MOST_CANDIDATES]
    best: tuple[float, list[int]] = -np.inf, []
    for size in range(_MOST_KEYS + 1):
        is_solved = False
        for keys in combinations(candidates, size):
            series = _combined([codes[at] for at in keys], len(rows))
            if series.max() < most_series:
                cells = paired(series, times).max() + 1
                density, duplicates = cells / (series.max() + 1) / (times.max() + 1), 1 - cells / len(rows)
                if (score := density - 10 * duplicates) > best[0]:
                    best, is_solved = (score, sorted(keys)), not duplicates
        if is_solved:
            break
    return best[1]


def _combined(codes: Sequence[Indices], rows: int) -> Indices:
    return reduce(paired, codes) if codes else np.zeros(rows, np.intp)


def _may_be_a_key(each: Input) -> bool:
    if each.column.kind == "number":
        return is_whole(each.values) and not _CALENDAR_WORDS & set(words_of(each.column.name))
    return each.column.kind in ("category", "boolean", "text")


def _are_regular(series: Indices, steps: Floats) -> bool:
    series = codes_of(series)
    count, cells = series.max() + 1, paired(series, codes_of(steps)).max() + 1
    firsts, lasts = np.full(count, np.inf), np.full(count, -np.inf)
    np.minimum.at(firsts, series, steps)
    np.maximum.at(lasts, series, steps)
    is_dense = cells >= _LEAST_DENSITY * np.sum(lasts - firsts + 1)
    return bool(is_dense and cells >= (1 - _MOST_DUPLICATES) * len(steps) and cells >= _LEAST_LENGTH * count)


def _key_input(table: RawTable, reader: CellReader, at: int) -> Input:
    """A category that knows all of its values, however many or rare they are, since each has a history."""
    name = table.names[at]
    texts = gather(reader.read(Column(name, "category"), table.columns[at], table.lines).array.tolist()).texts
    column = with_keys(Column(name, "category"), texts.tolist(), are_public=True)
    return Input(column, texts, quote_all(column.categories, 4), [])


def with_keys(column: Column, texts: Sequence[str], are_public: bool) -> Column:
    """The column of a series' key, with these further rows counted."""
    counts = Counter(dict(zip(column.values, column.counts, strict=True))) + Counter(texts)
    missing = column.missing + counts.pop("", 0)
    values = tuple(sorted(counts, key=lambda text: (-counts[text], text)))
    shown, hidden = (values, ()) if are_public else ((), values)
    return replace(
        column, categories=shown, unlisted=hidden, counts=tuple(map(counts.__getitem__, values)), missing=missing
    )


def _horizon(asked: int | None, before: Forecast | None, forecast: Forecast, steps: int) -> int:
    horizon = asked or (before.horizon if before and before.step == forecast.step else None)
    if steps < max(FEWEST_STEPS, 2 * (horizon or 0)):
        raise InputError(
            f"The table spans {steps:,} steps of {Grid(forecast).describe()}. To test a forecast takes {FEWEST_STEPS} "
            "or more, and twice the horizon. Add earlier rows, or give a shorter --horizon."
        )
    return horizon or max(1, min(usual_horizon(forecast), steps // 5))


def _layout(forecast: Forecast, reading: _Interpretation, inputs: Mapping[int, Input], released: Card | None) -> Layout:
    roles: dict[int, Input | LeftOut] = {}
    static, taken = [], {column.name for column in released.columns} if released else set()
    for at, each in inputs.items():
        name = each.column.name
        if name in forecast.key:
            roles[at] = each
        elif name not in taken and paired(reading.series, codes_of(each.values)).max() == reading.series.max():
            roles[at] = each
            static.append(name)
        elif each.column.kind in ("text", "date", "time"):
            roles[at] = LeftOut(f"a forecast takes no {each.column.kind} as a further input")
    why = f"by {quote_all(forecast.series)}"
    only = forecast.series[0] if len(forecast.series) == 1 else None
    subjects = Subjects.of(forecast.series, reading.series, only, why, leads=False) if forecast.series else None
    time = Time(forecast.time, reading.moments, forecast.is_date, f"by {quote(forecast.time)}")
    return Layout(forecast, Structure(time, subjects), roles, tuple(static))
