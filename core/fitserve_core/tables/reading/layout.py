"""Heuristics that tell a table's header and rows from what people put around them: titles, units, totals and notes."""

import re
from collections.abc import Iterable, Sequence
from statistics import median_low

from fitserve_core.tables.reading.cells import Cell, clean, is_blank
from fitserve_core.tables.reading.names import locate, loosely
from fitserve_core.tables.reading.numbers import is_amount

SAMPLE_ROWS = 50
"""The header is looked for in this many rows."""

_TOTAL = re.compile(r"(grand )?totals?|sum|summe|gesamt(summe)?|totale|totaal|合计|总计|合計|итого", re.IGNORECASE)
_BRACKETED = re.compile(r"[(\[].*[)\]]")
_UNIT = re.compile(r"(in )?[^\d\s]\S{0,11}")
_DATE_FORMAT = re.compile(r"date|[dmyhs]{2,4}([-/.: ][dmyhs]{2,4})+", re.IGNORECASE)
_BY_POSITION = re.compile(r"column (\d{1,5})")
_PREAMBLE = re.compile(r"```\w*|sep=.?|\x1a", re.IGNORECASE)


def is_empty(cells: Sequence[Cell]) -> bool:
    """Whether the cells hold nothing but white space."""
    return not any(map(str.strip, map(str, cells)))


def is_data(cells: Sequence[Cell]) -> bool:
    """Whether a first row is no header."""
    return any(map(is_amount, cells)) or all(map(is_blank, map(clean, cells)))


def is_headless(sample: Sequence[list[Cell]], wanted: Sequence[str]) -> bool:
    """Whether columns are asked for by position, as `column 3`, and the first row does not look like their names."""
    places = [int(found[1]) - 1 for name in wanted if (found := _BY_POSITION.fullmatch(loosely(name)))]
    first = sample[0]
    if not places or len(places) < len(wanted) or any(count_names(wanted, cells) for cells in sample):
        return False
    is_unnamed = is_empty([cell for place in places for cell in first[place : place + 1]])
    return is_data(first) or not (is_unnamed or any(map(is_data, sample[1:2])))


def is_preamble(cells: Sequence[Cell]) -> bool:
    """Whether the row is a code fence, Excel's `sep=` line, or DOS's end-of-file mark."""
    return 0 < len(cells) <= 2 and is_empty(cells[1:]) and _PREAMBLE.fullmatch(str(cells[0]).strip(" ")) is not None


def count_names(wanted: Sequence[str], cells: Sequence[Cell]) -> int:
    """How many of the `wanted` column names are among these cells."""
    return sum(map(bool, locate(wanted, list(map(clean, cells))).values()))


def find_header(sample: Sequence[list[Cell]], wanted: Sequence[str]) -> int:
    """The index of the row that names the most wanted columns or, if none does, of the first full row."""
    filled = [sum(cell != "" for cell in cells) for cells in sample]
    found = []
    for index, cells in enumerate(sample[: filled.index(max(filled)) + 3]):
        found.append((count_names(wanted, cells), filled[index], -index))
        if found[-1][0] == len(wanted) > 0 and filled[index] >= max(filled) - 1 > 0:
            break
    names, _, index = max(found)
    if names:
        return -index
    typical = median_low(filled)
    return next(index for index, count in enumerate(filled) if count >= (typical - 1 if typical > 3 else typical))


def is_units(cells: Sequence[Cell], below: Sequence[list[Cell]]) -> bool:
    """Whether the row under the header holds nothing but units, above columns of numbers."""
    texts = {position: text for position, text in enumerate(map(clean, cells)) if not is_blank(text)}
    if not texts or any(map(is_amount, texts.values())):
        return False
    for position, text in texts.items():
        column = [row[position] for row in below if position < len(row) and not is_blank(clean(row[position]))]
        above_numbers = _UNIT.fullmatch(text) and column and all(map(is_amount, column))
        if not (above_numbers or _BRACKETED.fullmatch(text) or _DATE_FORMAT.fullmatch(text)):
            return False
    return True


def total_label(cells: Sequence[Cell], above: Iterable[list[Cell]]) -> int | None:
    """If this last row is a total, the position of its label.

    A total has a word such as "Total", which is new to its column, and then only numbers.
    """
    (position, label), *rest = [(at, cell) for at, cell in enumerate(cells) if not is_blank(clean(cell))] or [(0, "")]
    is_total = (
        _TOTAL.fullmatch(clean(label).rstrip(": ")) is not None
        and all(is_amount(cell) for _, cell in rest)
        and not any(row[position : position + 1] == [label] for row in above)
    )
    return position if is_total else None


def is_heading(cells: Sequence[Cell], width: int) -> bool:
    """Whether a row is a line of words, with too few separators to be data."""
    is_sentence = all(str(cell).startswith(" ") for cell in cells[1:])
    return len(cells) < width and is_sentence and not any(map(is_amount, cells))


def is_note(cells: Sequence[Cell], width: int) -> bool:
    """Whether a last row is a line of text, such as a credit."""
    text = clean(cells[0])
    is_alone = width > 2 and is_empty(cells[1:]) and (": " in text or text.count(" ") > 2)
    return is_heading(cells, width) or (is_alone and not is_amount(text))
