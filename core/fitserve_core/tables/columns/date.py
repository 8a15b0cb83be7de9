"""The date kind of column: a day, a moment, or the first day of a period.

The model gets "YYYY-MM-DD" or "YYYY-MM-DDTHH:MM:SS" on the local clock, and the card counts days from 1970.
"""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import partial
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from fitserve_core.model.card import Column
from fitserve_core.model.statistics import describe_numbers
from fitserve_core.tables.columns.bins import Bins, RangeBins, edge_at
from fitserve_core.tables.columns.field import Field, OrderedField
from fitserve_core.tables.columns.kind import CONSTANT, Description, Json, Kind, RawColumn, is_constant
from fitserve_core.tables.columns.sample import Sample
from fitserve_core.tables.reading.advice import AmbiguousInputError
from fitserve_core.tables.reading.ambiguity import Disambiguator, chosen, undecided
from fitserve_core.tables.reading.cells import Cell, clean, is_blank
from fitserve_core.tables.reading.column import Cells
from fitserve_core.tables.reading.dates import (
    POSIX_FIRST_YEAR,
    from_days,
    guess_first_year,
    has_points,
    has_year_first,
    parse_date,
    parse_iso,
    spell,
    with_century,
)
from fitserve_core.tables.reading.locale import Locale
from fitserve_core.tables.reading.numbers import is_amount
from fitserve_core.tables.reading.zones import Zone
from fitserve_core.wire import Tensor

_YEAR = "(?:[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])"
_BY_FOUR = "(?:0[48]|[2468][048]|[13579][26])"
_MONTH_AND_DAY = "(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
_DAY = f"(?:{_YEAR}-{_MONTH_AND_DAY}|(?:[0-9]{{2}}{_BY_FOUR}|{_BY_FOUR}00)-02-29)"
_COMPACT_DAY = f"(?:19|20)[0-9]{{2}}{_MONTH_AND_DAY.replace(')-', ')')}"
_HOUR = "(?:[01][0-9]|2[0-3])"
_TIME = rf"{_HOUR}(?::[0-5][0-9](?::[0-5][0-9](?:\.[0-9]+)?)?)?(?:Z|[-+]{_HOUR}(?::?[0-5][0-9])?)?"
_NUMBERED_MONTH = re.compile(r"\d\d?[.,]\d{4}|\d{4}[.,]?\d\d")
_YEAR_FIRST = "yy-mm-dd"
_parse_strictly = partial(parse_date, serial=False, periods=False)


class DateField(OrderedField):
    """Checks callers' values of a date column. Requests take only ISO 8601, since other forms can be ambiguous."""

    expected = "a date as YYYY-MM-DD or YYYY-MM-DDTHH:MM:SS,"

    def __init__(self, column: Column) -> None:
        super().__init__(column, from_days)

    def read(self, values: Sequence[Any]) -> tuple[Tensor, Sequence[int]]:
        """Plain dates, as programs send them, are validated all at once."""
        with suppress(UnicodeError, TypeError, IndexError, msgspec.ValidationError):
            texts = list(map(bytes.decode, values)) if type(values[0]) is bytes else values
            days = msgspec.convert(texts, list[date])
            tensor = np.fromiter(" ".join(texts).encode().split(), object, len(days))
            if self._first <= str(min(days)).encode() and str(max(days)).encode() <= self._last:
                return tensor, ()
            return tensor, np.flatnonzero((tensor < self._first) | (tensor > self._last)).tolist()
        return super().read(values)

    def text(self, value: Any) -> str:
        if isinstance(value, date):
            return spell(value, self._column.zone) if isinstance(value, datetime) else value.isoformat()
        if value in ("", "NaT"):
            return ""
        if not isinstance(value, str) or not (iso := parse_iso(value.strip(), self._column.zone)):
            raise ValueError
        return iso


class Date(Kind):
    """Recognised when most of a column's cells parse as dates, or nearly all as months or quarters."""

    noun = "a date"

    def recognises(self, sample: Sample) -> bool:
        if has_year_first(sample.cells):
            return sample.share(lambda cell: _parse_strictly(with_century(cell, POSIX_FIRST_YEAR))) > 0.5
        dates = sample.share(_parse_strictly)
        # 20240309 is a date only if every such number is one.
        if dates > 0.5 and not sample.share(lambda cell: is_amount(cell) and not parse_date(cell)):
            return True
        return (dates > 0.9 and sample.share(is_amount) < 0.1) or _are_short_periods(sample)

    def parse(self, raw: RawColumn) -> dict[Cell, Any]:
        locale, distinct = raw.locale, raw.cells.distinct
        iso = locale.parsed(partial(_from_iso, zone=raw.zone()), distinct)
        if all(is_blank(clean(cell)) for cell in distinct if cell not in iso):
            return iso  # This is the fast path. Such dates have one reading, whatever the rest of the file holds.
        if raw.is_training and has_year_first(distinct):
            locale.units[raw.column.name] = _YEAR_FIRST
        year_first = _YEAR_FIRST in (locale.units.get(raw.column.name), locale.trained.units.get(raw.column.name))
        first_year = POSIX_FIRST_YEAR if year_first else _first_year(raw)
        parse = partial(parse_date, periods=_holds_periods(raw), first_year=first_year, zone=raw.zone())
        dates = locale.parsed(lambda cell: parse(with_century(cell, first_year) if year_first else cell), distinct)
        with_points = {cell: dates.pop(cell) for cell in list(filter(has_points, dates))}
        return _resolved(raw, dates, locale.order) | _resolved(raw, with_points, locale.order_with_points)

    def describe(self, name: str, values: NDArray[Any], locale: Locale) -> Description | str:
        if is_constant(values):
            return CONSTANT
        column = replace(describe_numbers(name, days_of(values), "date"), zone=locale.zones.get(name))
        return Description(column, values, f"{from_days(column.minimum or 0)} to {from_days(column.maximum or 0)}")

    def field(self, column: Column) -> Field:
        return DateField(column)

    def schema(self, column: Column) -> Json:
        return {
            "description": "YYYY-MM-DD or YYYY-MM-DDTHH:MM:SS. A zone may follow. null is missing.",
            "anyOf": [
                {"type": "string", "pattern": f"^ *(?:{_DAY}(?:[T ]{_TIME})?|{_COMPACT_DAY}) *$"},
                {"enum": [None, "", "NaT"]},
            ],
        }

    def bins(self, column: Column, rows: int) -> list[Bins]:
        return [RangeBins(column, measure=days_of, restore=from_days, spellings=(_spell_day, from_days))]

    def made_up(self, column: Column, share: float) -> str:
        days = edge_at(column, share)
        return _spell_day(math.ceil(days) if math.ceil(days) <= (column.maximum or 0) else math.floor(days))


def _from_iso(cell: Cell, zone: Zone) -> str | None:
    return parse_iso(cell, zone) if isinstance(cell, str) else None


def _are_short_periods(sample: Sample) -> bool:
    """Whether cells such as Jan-15, 01.2015 or 201501 are months or quarters, and no labels or numbers."""
    texts = list(map(clean, sample.cells))
    if sample.share(parse_date) <= 0.9 or any(
        is_amount(text) and not _NUMBERED_MONTH.fullmatch(text) for text in texts
    ):
        return False
    periods = [date.day_first for date in map(parse_date, texts) if date and date.day_first]
    months, years = {period[5:7] for period in periods}, {int(period[2:4]) for period in periods}
    are_days = len(years) > 25 and years <= set(range(1, 32)) and max(years) > 27  # Jan-15 among Jan-01 to Jan-31
    are_numbers = any(map(is_amount, texts)) and (len(periods) < 3 * len(years) or not all(map(parse_date, texts)))
    return len(months) >= 4 and not are_days and not are_numbers


def _holds_periods(raw: RawColumn) -> bool:
    """Whether 15-Jan is a month of 2015 here. In a column of days, it is a day whose year has been lost."""
    if raw.is_training:
        dates = filter(None, map(_parse_strictly, raw.cells[:: len(raw.cells) // 100 + 1]))
        return all(any(day and day[8:] == "01" for day in both) for both in dates)
    return all(from_days(days or 0)[8:] == "01" for days in (raw.column.minimum, raw.column.maximum))


def _first_year(raw: RawColumn) -> int:
    """Where two-digit years start. For a file to score, the 100 years lie around training's dates."""
    if raw.is_training:
        return guess_first_year(raw.cells.distinct)
    first, last = (int(from_days(days or 0)[:4]) for days in (raw.column.minimum, raw.column.maximum))
    return max((first + last + 1) // 2 - 50, last - 99)


def _monthly(dates: dict[Cell, Any]) -> set[int]:
    """The order under which all dates are the first of a month, if the other leaves only January of several years."""
    readings = ({both[format] or "" for both in dates.values()} for format in (0, 1))
    return {
        format
        for format, days in enumerate(readings)
        if {day[8:] for day in days} == {"01"} and len({day[:4] for day in days}) > 1 and len(days) > 4
    }


def _resolved(raw: RawColumn, dates: dict[Cell, Any], order: Disambiguator) -> dict[Cell, Any]:
    values = order.resolve(raw.column.name, dates, lambda trained: _monthly(dates) if trained is None else {trained})
    if values is None and _are_rare(undecided(dates), raw.cells):
        return chosen({cell: dates[cell] for cell in dates.keys() - undecided(dates).keys()}, 0)
    if values is None:
        cell, (day_first, month_first) = next(iter(undecided(dates).items()))
        raise AmbiguousInputError(
            f"{raw.place(cell)} may be {day_first} or {month_first}. Write dates as YYYY-MM-DD.",
            "say which with --day-first or --month-first",
        )
    return values


def _are_rare(ambiguous: dict[Cell, Any], cells: Cells) -> bool:
    """A few dates typed as 01/02/2024 among ISO dates are left unparsed, so that they do not cost the whole file."""
    return bool(20 * cells.where(ambiguous.__contains__).sum() <= cells.where(lambda cell: cell != "").sum())


def days_of(values: Tensor) -> Tensor:
    """A tensor of ISO dates as days since 1970, with NaN for missing."""
    moments = values.astype("S19").astype("datetime64[s]")
    return np.asarray((moments - np.datetime64(0, "s")) / np.timedelta64(1, "D"))


def _spell_day(days: float) -> str:
    return str(np.datetime64(int(days), "D"))


KIND = Date()
