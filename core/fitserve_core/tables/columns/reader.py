"""Parsing a column's cells into the values that a model takes. Each distinct cell is parsed once."""

import math
import re
from itertools import filterfalse, repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitserve_core.model.card import Column
from fitserve_core.tables.columns import KINDS
from fitserve_core.tables.columns.kind import Lines, RawColumn
from fitserve_core.tables.reading.cells import Cell, clean, is_blank
from fitserve_core.tables.reading.column import Cells, Encoded, decoded
from fitserve_core.tables.reading.locale import Locale

_ESCAPED_FORMULA = re.compile(r"'\s*[-=+@＝＋－＠].")


class Values(NamedTuple):
    """One column's parsed values."""

    array: NDArray[Any]
    """float64 with NaN for missing, or strings with "" for missing."""
    unparsed: list[int]
    """The rows whose cell is neither of the column's kind nor a marker. In `array` they are missing."""


class CellReader(Locale):
    """Reads the columns of one file, whole or chunk by chunk."""

    def read(self, column: Column, cells: Cells, lines: Lines) -> Values:
        """Parse the cells of `column`, which stand on these `lines`. Raises InputError if one is ambiguous."""
        values, unparsed = self.read_encoded(column, cells, lines)
        return Values(decoded(values), unparsed)

    def read_encoded(self, column: Column, cells: Cells, lines: Lines) -> tuple[NDArray[Any] | Encoded, list[int]]:
        """Like `read`, but strings stay dictionary-encoded. Two cells may give the same string."""
        kind, raw = KINDS[column.kind], RawColumn(column, cells, lines, self)
        if (plain := kind.parse_plain(raw)) is not None:
            rows = np.flatnonzero(np.isnan(cells.plain_numbers.array))
            return plain, rows[cells[rows].where(self._says_something)].tolist() if len(rows) else []
        may_be_escaped = self.source.delimiter and "'" in cells.text
        if not (self.markers or may_be_escaped) and kind.is_verbatim(cells):
            return cells.encoded(), []
        parsed, is_string = kind.parse(raw), kind.dtype == "string"
        if is_string and may_be_escaped:
            parsed |= {cell: text[1:] for cell, text in parsed.items() if _is_escaped(text, column)}
        distinct, codes = cells.encoded()
        values = list(map(parsed.get, distinct, repeat("" if is_string else math.nan)))
        unread = set(filter(self._says_something, filterfalse(parsed.__contains__, distinct)))
        unparsed = np.flatnonzero(cells.where(unread.__contains__)).tolist() if unread else []
        return Encoded(values, codes) if is_string else np.array(values, kind.dtype)[codes], unparsed

    def _says_something(self, cell: Cell) -> bool:
        return not is_blank(text := clean(cell)) and text not in self.markers


def _is_escaped(text: str, column: Column) -> bool:
    """Whether a text has the apostrophe that keeps a spreadsheet from running it, as fitserve's own CSV has."""
    return text[:1] == "'" and _ESCAPED_FORMULA.match(text) is not None and text not in column.values
