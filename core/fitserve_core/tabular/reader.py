"""Turning a column's cells into numbers, dates, booleans or texts."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from fitserve_core.errors import InputError
from fitserve_core.model.card import Column, ColumnKind, Reading
from fitserve_core.tabular.cells import Cell, clean, is_blank, quote, truth
from fitserve_core.tabular.convention import Convention
from fitserve_core.tabular.dates import parse_date
from fitserve_core.tabular.numbers import Number, is_currency, parse_number
from fitserve_core.tabular.source import Source

DECIMAL_MARKS: tuple[Literal["."], Literal[","]] = (".", ",")
NOUNS = {"number": "a number", "date": "a date", "boolean": "true or false"}
_PLAIN = re.compile(r"[-+0-9.,eE]*")


class Values(NamedTuple):
    array: NDArray[Any]
    """float64 with NaN for missing, or strings with "" for missing."""
    strays: list[int]
    """The rows whose cell is neither of the column's kind nor a marker. In `array` they are missing."""


def is_missing(array: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray(array == "" if array.dtype == object else np.isnan(array))


class Markers:
    """The user's own spellings of a missing value. -200 also covers -200.0 and -200,0."""

    def __init__(self, markers: Iterable[str]) -> None:
        self._texts = {clean(marker).casefold() for marker in markers}
        numbers = [number for number in map(parse_number, self._texts) if number and not number.unit]
        self.numbers = [comma if point is None else point for point, comma, _ in numbers]

    def __contains__(self, text: str) -> bool:
        if text.casefold() in self._texts:
            return True
        number = parse_number(text) if self.numbers else None
        return number is not None and not number.unit and all(v is None or v in self.numbers for v in number[:2])


class CellReader:
    """Reads the columns of one file, whole or chunk by chunk.

    A spelling with two readings goes by `options`, then by the file's other cells, then by `trained`.
    `survey` goes through the file's columns of one kind.
    """

    def __init__(
        self,
        source: Source,
        options: Reading,
        trained: Reading,
        survey: Callable[[ColumnKind], Iterable[tuple[str, Sequence[Cell]]]],
    ) -> None:
        self._source, self._trained = source, trained
        self.markers = Markers((*trained.missing, *options.missing))
        self.decimal = Convention(parse_number, _side(options.decimal, "."), lambda: survey("number"))
        self.order = Convention(parse_date, _side(options.day_first, True), lambda: survey("date"))
        self.units: dict[str, str] = {}
        """What stood beside the numbers of each column, where training saw nothing there."""

    def read(self, column: Column, cells: Sequence[Cell], lines: Sequence[int]) -> Values:
        if column.kind == "number":
            array = self._plain_numbers(cells)
            values = self._numbers(column, cells, lines) if array is None else Values(array, [])
            if self.markers.numbers:
                values.array[np.isin(values.array, np.array(self.markers.numbers))] = np.nan
            return values
        if column.kind == "date":
            return self._dates(column.name, cells, lines)
        texts = {cell: text for cell in set(cells) if (text := clean(cell)) not in self.markers}
        if column.kind == "boolean":
            truths = {cell: str(value).lower() for cell, text in texts.items() if (value := truth(text)) is not None}
            return self._spread(cells, truths, "")
        return self._spread(cells, texts, "")

    def _means_missing(self, cell: Cell) -> bool:
        text = clean(cell)
        return is_blank(text) or text in self.markers

    def _plain_numbers(self, cells: Sequence[Cell]) -> NDArray[np.float64] | None:
        """The quick way, for a column as programs write it."""
        texts = cast(Sequence[str], cells)
        try:
            joined = "".join(texts)
            sides = [side for side, mark in enumerate(DECIMAL_MARKS) if mark in joined]
            if len(sides) > 1 or not _PLAIN.fullmatch(joined):
                return None
            if sides == [1] or "" in texts:
                texts = [text.replace(",", ".") or "nan" for text in texts]
            array = np.array(list(map(float, texts)))
        except (TypeError, ValueError):
            return None
        given = self.decimal.given
        is_clear = not sides or sides == [self.decimal.first_shown(cells) if given is None else given]
        return array if is_clear and not np.isinf(array).any() else None

    def _numbers(self, column: Column, cells: Sequence[Cell], lines: Sequence[int]) -> Values:
        numbers = self._of_one_unit(column.name, self._parsed(parse_number, cells), cells)
        side = 0
        if doubts := _doubts(numbers):
            sides = self.decimal.sides(column.name, numbers.values()) or self._usual_decimal(column, doubts)
            if len(sides) != 1:
                cell, (point, comma, _) = next(iter(doubts.items()))
                raise InputError(
                    f"{self._place(column.name, cell, cells, lines)} may be {point:.15g} or {comma:.15g}. "
                    "Name the decimal mark with --decimal '.' or --decimal ',', or write it like 1234 or 1.2340."
                )
            side = sides.pop()
        return self._spread(cells, _chosen(numbers, side), math.nan)

    def _usual_decimal(self, column: Column, doubts: Mapping[Cell, Number]) -> set[int]:
        side = _side(self._trained.decimal, ".")
        if side is None:
            # Between commas, a point is a decimal point.
            return {0} if self._source.delimiter == "," and not any("," in str(cell) for cell in doubts) else set()
        low, high = column.minimum or 0, column.maximum or 0
        inside = [sum(low <= value <= high for value in _chosen(doubts, each).values()) for each in (0, 1)]
        if self._source.delimiter == ";,"[side]:
            # The separator speaks for the other mark, so the training range has the casting vote.
            return {each for each in (0, 1) if inside[each] == max(inside)}
        # Training's mark is not trusted where only the other one gives values like training's.
        return {side} if inside[side] >= inside[1 - side] else set()

    def _of_one_unit(self, name: str, numbers: dict[Cell, Number], cells: Sequence[Cell]) -> dict[Cell, Number]:
        """Drop the numbers whose unit is not the column's: 500 g must not pass for 500 kg."""
        if not any(number.unit for number in numbers.values()):
            return numbers
        units = Counter(numbers[cell].unit for cell in cells if cell in numbers)
        if any(map(is_currency, units)):
            del units[""]
        unit = self._trained.units.get(name) or self.units.setdefault(name, units.most_common(1)[0][0])
        allowed = {unit, ""} if is_currency(unit) else {unit}
        return {cell: number for cell, number in numbers.items() if number.unit in allowed or number == (0, 0, "")}

    def _dates(self, name: str, cells: Sequence[Cell], lines: Sequence[int]) -> Values:
        dates = self._parsed(parse_date, cells)
        side = 0
        if doubts := _doubts(dates):
            sides = self.order.sides(name, dates.values())
            if not sides and self._trained.day_first is not None:
                sides = {int(not self._trained.day_first)}
            if len(sides) != 1:
                cell, (day_first, month_first) = next(iter(doubts.items()))
                raise InputError(
                    f"{self._place(name, cell, cells, lines)} may be {day_first} or {month_first}. "
                    "Say which with --day-first or --month-first, or write dates as YYYY-MM-DD."
                )
            side = sides.pop()
        return self._spread(cells, _chosen(dates, side), "")

    def _parsed(self, parse: Callable[[Cell], Any], cells: Sequence[Cell]) -> dict[Cell, Any]:
        return {
            cell: both for cell in dict.fromkeys(cells) if (both := parse(cell)) and clean(cell) not in self.markers
        }

    def _spread(self, cells: Sequence[Cell], values: dict[Cell, Any], missing: float | str) -> Values:
        """From the value of each distinct cell to the value of each row."""
        unread = set(cells).difference(values)
        strays = {cell for cell in unread if not self._means_missing(cell)}
        values |= dict.fromkeys(unread, missing)
        array = np.array(list(map(values.__getitem__, cells)), object if missing == "" else np.float64)
        return Values(array, [row for row, cell in enumerate(cells) if cell in strays] if strays else [])

    def _place(self, name: str, cell: Cell, cells: Sequence[Cell], lines: Sequence[int]) -> str:
        return f"{self._source.name}, line {lines[cells.index(cell)]}, column {quote(name)}: {quote(cell)}"


def _side(choice: object, first: object) -> int | None:
    return None if choice is None else int(choice != first)


def _doubts(parsed: Mapping[Cell, Any]) -> dict[Cell, Any]:
    return {cell: both for cell, both in parsed.items() if both[0] != both[1] and None not in both}


def _chosen(parsed: Mapping[Cell, Any], side: int) -> dict[Cell, Any]:
    return {cell: both[1 - side] if both[side] is None else both[side] for cell, both in parsed.items()}
