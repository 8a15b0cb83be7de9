"""The time-of-day kind of column. The model gets "HH:MM" or "HH:MM:SS", and the card counts seconds from midnight."""

import math
import re
from datetime import time
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from fitserve_core.model.card import Column
from fitserve_core.model.statistics import describe_numbers
from fitserve_core.tables.columns.bins import Bins, RangeBins, edge_at
from fitserve_core.tables.columns.field import Field, OrderedField
from fitserve_core.tables.columns.kind import CONSTANT, Description, Json, Kind, RawColumn, is_constant
from fitserve_core.tables.columns.sample import Sample
from fitserve_core.tables.reading.cells import Cell, clean
from fitserve_core.tables.reading.clock import DAY, from_seconds, parse_duration, parse_time, to_seconds
from fitserve_core.tables.reading.locale import Locale
from fitserve_core.wire import Tensor

_JSON = r"^ *(?:[01]?[0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9](?:\.[0-9]{1,9})?)? *$"
_MORNING = "06:00"
_DAY_SHARE = re.compile(r"0(?:[.,]\d+)?")


class TimeField(OrderedField):
    expected = "a time of day as HH:MM or HH:MM:SS,"

    def __init__(self, column: Column) -> None:
        super().__init__(column, from_seconds)

    def text(self, value: Any) -> str:
        if value == "":
            return ""
        if not isinstance(value, str | time) or not (text := parse_time(str(value), self._column.zone)):
            raise ValueError
        return text


class Time(Kind):
    noun = "a time of day"

    def recognises(self, sample: Sample) -> bool:
        """Times that pass 24 hours, or that all stay under six, are durations."""
        if sample.share(parse_time) <= 0.5:
            return False
        if all((parse_time(cell) or "") < _MORNING for cell in sample.cells) and sample.share(parse_duration) > 0.5:
            return False
        return not any(parse_duration(cell) is not None and not parse_time(cell) for cell in sample.distinct)

    def parse(self, raw: RawColumn) -> dict[Cell, Any]:
        zone = raw.zone()
        return raw.locale.parsed(lambda cell: parse_time(cell, zone) or _share_of_a_day(cell), raw.cells.distinct)

    def describe(self, name: str, values: NDArray[Any], locale: Locale) -> Description | str:
        if is_constant(values):
            return CONSTANT
        column = replace(describe_numbers(name, seconds_of(values), "time"), zone=locale.zones.get(name))
        span = f"{from_seconds(column.minimum or 0)} to {from_seconds(column.maximum or 0)}"
        return Description(column, values, span)

    def field(self, column: Column) -> Field:
        return TimeField(column)

    def schema(self, column: Column) -> Json:
        return {
            "description": "A time of day, as HH:MM or HH:MM:SS. null is missing.",
            "anyOf": [{"type": "string", "pattern": _JSON}, {"enum": [None, ""]}],
        }

    def bins(self, column: Column, rows: int) -> list[Bins]:
        return [RangeBins(column, measure=seconds_of, restore=from_seconds, spellings=[from_seconds])]

    def made_up(self, column: Column, share: float) -> str:
        return from_seconds(max(edge_at(column, share) // 60 * 60, column.minimum or 0))


def _share_of_a_day(cell: Cell) -> str | None:
    """What a spreadsheet shows of a time that has lost its format."""
    text = clean(cell)
    return from_seconds(round(float(text.replace(",", ".")) * DAY) % DAY) if _DAY_SHARE.fullmatch(text) else None


def seconds_of(values: Tensor) -> Tensor:
    """Seconds from midnight, with NaN for missing."""
    return np.array([to_seconds(text) if text else math.nan for text in values.tolist()], np.float64)


KIND = Time()
