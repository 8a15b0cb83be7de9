"""Parsing a column of numbers from a file: choosing its decimal mark and unit, and reading suffixes and durations."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fitserve_core.tables.columns.kind import RawColumn
from fitserve_core.tables.columns.unparsed import is_remembered
from fitserve_core.tables.reading.advice import AmbiguousInputError
from fitserve_core.tables.reading.ambiguity import chosen, undecided
from fitserve_core.tables.reading.cells import Cell, clean, is_blank
from fitserve_core.tables.reading.clock import Clock, parse_duration
from fitserve_core.tables.reading.locale import DECIMAL_MARKS
from fitserve_core.tables.reading.numbers import MAGNITUDES, Number, is_currency, magnified, parse_number

CLOCKS: dict[str, Clock] = {"h:mm": "h:mm", "m:ss": "m:ss"}
"""The units that mark a column of durations."""


def parse_plain(raw: RawColumn) -> NDArray[np.float64] | None:
    """The fast path: each row's number, if all of the column's are as plain as programs write them. Otherwise None."""
    cells, locale = raw.cells, raw.locale
    array, mark = cells.plain_numbers
    is_other = np.isnan(array)
    if is_other.any() and any(map(_may_be_amount, cells[is_other].distinct)):
        return None
    if mark and not locale.decimal.confirms(raw.column.name, cells, DECIMAL_MARKS.index(mark)):
        return None
    if locale.markers.numbers:
        array = np.where(np.isin(array, np.array(locale.markers.numbers)), np.nan, array)
    _note_span(raw, array)
    return array


def parse(raw: RawColumn) -> dict[Cell, Any]:
    """The value of each distinct cell that is a number in the column's unit, or a duration."""
    column, cells, _, locale = raw
    trained_unit, is_new = locale.trained.units.get(column.name, ""), raw.is_training
    distinct = cells.distinct
    clock = column.clock or CLOCKS.get(trained_unit) or (clock_of(distinct) if is_new else None)
    durations = locale.parsed(partial(parse_duration, clock=clock), distinct) if clock else {}
    if clock and is_new:
        locale.units[column.name] = clock
    scaled = has_magnitudes(distinct) if is_new else trained_unit not in MAGNITUDES
    numbers = locale.parsed(magnified if scaled else parse_number, [cell for cell in distinct if cell not in durations])
    if column.unparsed and column.unparsed != "any":
        # 12B was an unparsed value beside 12A, and must not become 12 billion.
        numbers = {
            cell: n for cell, n in numbers.items() if clean(cell)[-1].isdigit() or not is_remembered(column, cell)
        }
    numbers = _of_one_unit(raw, numbers)
    values = _resolved(raw, numbers)
    values = {cell: np.nan if value in locale.markers.numbers else value for cell, value in values.items()}
    _note_span(raw, np.array(list(values.values())))
    return durations | values


def clock_of(cells: Collection[Cell]) -> Clock | None:
    """The notation, h:mm or m:ss, of a column whose distinct `cells` are mostly durations. Otherwise None.

    Cells such as 5 min and 90 min are numbers with one unit, and no durations.
    """
    texts = [text for text in map(clean, list(cells)[:: len(cells) // 2000 + 1]) if not is_blank(text)]
    durations = [text for text in texts if parse_duration(text) is not None]
    if len(durations) <= len(texts) / 2:
        return None
    numbers = list(map(parse_number, durations))
    if all(numbers) and len({number.unit for number in numbers if number}) == 1:
        return None
    if not any(":" in text for text in durations) and all(re.fullmatch(r"[pP]?\d+[A-Z]", text) for text in durations):
        return None  # These are seats or sizes, such as 12D and 32W.
    has_seconds = any(re.search(r":\d\d[:.,]", text) for text in durations)
    return "m:ss" if has_seconds and any(text.count(":") == 1 for text in durations) else "h:mm"


def has_magnitudes(cells: Collection[Cell]) -> bool:
    """Whether the suffixes K and M mean thousands and millions in these cells.

    They do not if every number has the same letter, which is then a unit, or if the cells are codes such as 12A and
    12B.
    """
    units = {number.unit for number in map(parse_number, list(cells)[:: len(cells) // 20_000 + 1]) if number}
    letters = {unit for unit in units if unit and not is_currency(unit)}
    return len(units) > 1 and bool(letters) and letters <= MAGNITUDES.keys()


def _may_be_amount(cell: Cell) -> bool:
    return parse_number(cell) is not None or any(parse_duration(cell, clock) is not None for clock in CLOCKS.values())


def _of_one_unit(raw: RawColumn, numbers: dict[Cell, Number]) -> dict[Cell, Number]:
    """Drop the numbers whose unit is not the column's: 500 g must not pass for 500 kg, nor 45 for 45%."""
    if not any(number.unit for number in numbers.values()):
        return numbers
    name, locale = raw.column.name, raw.locale
    units: Counter[str] = Counter()
    for cell, rows in zip(raw.cells.distinct, raw.cells.counts().tolist(), strict=True):
        if cell in numbers:
            units[numbers[cell].unit] += rows
    if any(map(is_currency, units)):
        del units[""]
    unit = locale.trained.units.get(name) or locale.units.setdefault(name, units.most_common(1)[0][0])

    def belongs(number: Number) -> bool:
        return _singular(number.unit) == _singular(unit) or (
            not number.unit and (unit != "%" or not (number[0] or number[1]))
        )

    return {cell: number for cell, number in numbers.items() if belongs(number)}


def _singular(unit: str) -> str:
    """What "1 year" and "2 Years" share. In a short unit every letter counts, as in m, ms and mW."""
    return unit.casefold().removesuffix("s") if len(unit) > 2 else unit


def _note_span(raw: RawColumn, numbers: NDArray[np.float64]) -> None:
    """Widen the range that resolves a decimal mark, so that it covers training's rows without a target too."""
    low, high = raw.column.minimum, raw.column.maximum
    if low is not None and high is not None and ((numbers < low) | (numbers > high)).any():
        span = float(np.nanmin(numbers, initial=low)), float(np.nanmax(numbers, initial=high))
        raw.locale.spans[raw.column.name] = span


def _resolved(raw: RawColumn, numbers: Mapping[Cell, Number]) -> dict[Cell, Any]:
    values = raw.locale.decimal.resolve(raw.column.name, numbers, partial(_fallback_decimal, raw, numbers))
    if values is None:
        cell, (point, comma, _) = next(iter(undecided(numbers).items()))
        raise AmbiguousInputError(
            f"{raw.place(cell)} may be {point:.15g} or {comma:.15g}. Write it like 1234 or 1.2340.",
            "name the decimal mark with --decimal '.' or --decimal ','",
        )
    return values


def _fallback_decimal(raw: RawColumn, numbers: Mapping[Cell, Number], format: int | None) -> set[int]:
    """The decimal marks that remain when the file has no evidence. `format` is training's."""
    trained, delimiter, ambiguous = raw.locale.trained, raw.locale.source.delimiter, undecided(numbers)
    if format is None:
        # Between commas or spaces, and in what only programs write, a point is a decimal point.
        is_plain = delimiter in (",", " ") or not raw.locale.source.is_laid_out
        if is_plain and not any("," in str(cell) for cell in ambiguous):
            return {0}
        if not raw.is_training or (format := _grouping_format(numbers)) is None:
            return set()
        raw.locale.inferred_decimal = format
        return {format}
    low, high = trained.spans.get(raw.column.name, (raw.column.minimum or 0, raw.column.maximum or 0))
    inside = [sum(low <= value <= high for value in chosen(ambiguous, each).values()) for each in (0, 1)]
    if delimiter == ";,"[format] and delimiter != trained.delimiter:
        # The separator suggests the other mark, so the training range breaks the tie.
        return {each for each in (0, 1) if inside[each] == max(inside)}
    # Training's mark is not trusted where only the other one gives values like training's.
    return {format} if inside[format] >= inside[1 - format] else set()


def _grouping_format(numbers: Mapping[Cell, Number]) -> int | None:
    """The format in which the mark of 12,500 groups thousands, if the column shows that it does.

    It does beside $ or £, and where all the other cells are whole numbers below 1,000, some of them in the hundreds.
    """
    ambiguous = undecided(numbers)
    formats = {int(abs(comma) > abs(point)) for point, comma, _ in ambiguous.values()}
    others = [abs(number[0] or 0) for cell, number in numbers.items() if cell not in ambiguous]
    are_dollars = formats == {0} and all(number.unit in ("$", "£") for number in ambiguous.values())
    are_whole = len(ambiguous) >= 5 and 100 <= max(others, default=0) < 1000 and not any(each % 1 for each in others)
    return formats.pop() if len(formats) == 1 and (are_dollars or are_whole) else None
