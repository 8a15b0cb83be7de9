"""Numeric columns: recognising them in a table, summarising them, and validating the values that callers send.

A column is numeric if most of a sample of its cells parse as amounts or durations, unless patterns such as leading
zeros show that they are codes. The model gets a float64, with a duration in seconds.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from types import NoneType
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from fitserve_core.model.card import Column
from fitserve_core.model.statistics import describe_numbers
from fitserve_core.tables.columns import amounts
from fitserve_core.tables.columns.bins import Bins, RangeBins, edge_at
from fitserve_core.tables.columns.category import hardly_repeat
from fitserve_core.tables.columns.field import CONVERSION_ERRORS, Field, range_remark, trusted_range
from fitserve_core.tables.columns.kind import CONSTANT, Description, Json, Kind, RawColumn, is_constant
from fitserve_core.tables.columns.sample import Sample
from fitserve_core.tables.reading.cells import Cell, clean
from fitserve_core.tables.reading.clock import parse_duration
from fitserve_core.tables.reading.locale import Locale
from fitserve_core.tables.reading.numbers import is_amount, magnified, parse_number
from fitserve_core.wire import Tensor

_FEW = 32
"""Up to this many values, builtins are faster than NumPy."""
_JSON_NUMBERS = {float, int, NoneType}
_ZERO_PADDED = re.compile(r"0\d+")
_LONG = re.compile(r"-?(?=[\d.]{16})\d+(?:\.\d+)?")
_LETTERED = re.compile(r"\d+-?[A-Z]{1,2}|[A-Z]{1,3}-?\d+")
_MOST_STEPS = 20


class NumberField(Field):
    """Checks callers' values of a numeric column, and points out those outside its trusted range."""

    expected = "a finite number"

    def __init__(self, column: Column) -> None:
        super().__init__(column)
        self._low, self._high = trusted_range(column)
        self.remark = range_remark(column, "{:.10g}".format)

    def read(self, values: Sequence[Any]) -> tuple[Tensor, Sequence[int]]:
        """The values as a float64 array, with NaN for missing, and the rows that need a notice, as out of range."""
        types = {float} if isinstance(values, np.ndarray) and values.dtype == np.float64 else set(map(type, values))
        is_plain = types <= _JSON_NUMBERS
        try:
            array = np.array(values if is_plain else list(map(self._convert, values)), np.float64)
        except CONVERSION_ERRORS:
            return self._read_with_unparsed(values)
        is_short = is_plain and len(values) <= _FEW and NoneType not in types
        if is_short and self._low <= min(values) and max(values) <= self._high:
            return array, ()
        if np.isinf(array).any():
            return self._read_with_unparsed(values)
        return array, np.flatnonzero((array < self._low) | (array > self._high)).tolist()

    def _convert(self, value: Any) -> float:
        if value is None:
            return math.nan
        value = value.decode() if isinstance(value, bytes) else value
        if self._column.clock and isinstance(value, str):
            value = parse_duration(value, self._column.clock)
        if isinstance(value, bool) or not isinstance(value, Real | Decimal) or math.isinf(value):
            raise ValueError
        return float(value)


class Number(Kind):
    """Recognised when most of a column's cells are amounts or durations, unless its digits are codes."""

    dtype = "float64"
    noun = "a number"

    def recognises(self, sample: Sample) -> bool:
        cells = sample.cells
        if _are_codes(sample):
            return False
        words = sum(not is_amount(cell) for cell in cells)
        if sample.share(is_amount) > 0.5 or (words <= 3 and len(cells) - words >= 10):
            return True
        if amounts.clock_of(cells) or (amounts.has_magnitudes(cells) and sample.share(magnified) > 0.7):
            return True
        units = Counter(number.unit for number in map(parse_number, cells) if number)
        # Several units, such as kg and g, are still amounts. Single capitals, as in 12A and 12B, are codes.
        with_unit = units.total() if not any(map(str.isupper, units)) else max(units.values())
        return len(cells) > 10 and with_unit > 0.9 * len(cells) and 2 * max(units.values()) > len(cells)

    def parse(self, raw: RawColumn) -> dict[Cell, Any]:
        return amounts.parse(raw)

    def parse_plain(self, raw: RawColumn) -> NDArray[np.float64] | None:
        return amounts.parse_plain(raw)

    def describe(self, name: str, values: NDArray[Any], locale: Locale) -> Description | str:
        if is_constant(values):
            return CONSTANT
        unit = locale.units.get(name)
        column = replace(describe_numbers(name, values), clock=amounts.CLOCKS.get(unit or ""))
        return Description(column, values, describe_briefly(values, unit))

    def field(self, column: Column) -> Field:
        return NumberField(column)

    def schema(self, column: Column) -> Json:
        unit = " seconds. A duration such as PT90M or 1:30:00 is read too" if column.clock else ""
        remark = f"Training saw {column.minimum:.10g} to {column.maximum:.10g}{unit}. null is missing."
        return {"type": ["number", "null", *(["string"] if column.clock else [])], "description": remark}

    def bins(self, column: Column, rows: int) -> list[Bins]:
        return [RangeBins(column)]

    def belonging(self, column: Column) -> Callable[[str], bool]:
        return lambda text: parse_number(text) is not None or parse_duration(text) is not None

    def made_up(self, column: Column, share: float) -> float:
        """A rounded synthetic value near the `share` quantile of the training values, for example rows."""
        value, low, high = edge_at(column, share), column.minimum or 0.0, column.maximum or 0.0
        if low.is_integer() and high.is_integer() and high - low > 10:
            return float(round(value))
        spread = (column.edges[-1] - column.edges[0] if column.edges else 0) or abs(value) or 1.0
        return min(max(round(value, 2 - math.floor(math.log10(min(spread, 1e300)))), low), high)


def describe_briefly(numbers: NDArray[np.float64], unit: str | None) -> str:
    """The report's note on a column of numbers: its range and its unit."""
    span = f"{np.nanmin(numbers):.10g} to {np.nanmax(numbers):.10g}"
    if unit in amounts.CLOCKS:
        return f"{span} seconds, where 45:30 is {unit}"
    return span + (", where 1 is 100%" if unit == "%" else f", in {unit}" if unit else "")


def _are_codes(sample: Sample) -> bool:
    """Whether the digits name things, or a float would lose what tells them apart."""
    padded = {cell for cell in sample.cells if _ZERO_PADDED.fullmatch(clean(cell))}
    if sample.share(padded.__contains__) > 0.01:
        return max(map(len, map(clean, padded))) > 3 or not hardly_repeat(sample.texts)
    if long := {Decimal(text) for text in map(clean, sample.cells) if _LONG.fullmatch(text)}:
        merges = len(set(map(float, long))) < len(long)
        are_whole = all(abs(number) > 2**53 and number.as_tuple().exponent == 0 for number in long)
        return (merges or are_whole) and not hardly_repeat(sample.texts)
    return (len(sample.cells) <= _MOST_STEPS and _are_steps(sample.cells)) or _have_letters(sample.cells)


def _have_letters(cells: Collection[Cell]) -> bool:
    """Whether whole numbers stand among codes such as 118C or B12, as ids do."""
    texts = list(map(clean, cells))
    lettered, plain = sum(map(bool, map(_LETTERED.fullmatch, texts))), sum(map(str.isdecimal, texts))
    are_all_codes = lettered > 1 and plain > 0 and lettered + plain > 0.95 * len(texts)
    return are_all_codes and not amounts.has_magnitudes(cells)


def _are_steps(cells: Mapping[Cell, float]) -> bool:
    """Whether the values are an ordinal scale, such as 1, 2 and 3+, which is better treated as categories."""
    odd = [rows for cell, rows in cells.items() if not parse_number(cell) and re.search(r"\d", str(cell))]
    return max(odd, default=0) > 1 and not amounts.clock_of(cells)


KIND = Number()
