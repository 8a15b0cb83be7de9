"""The interface that every file format implements: numbered rows of cells, one by one or in blocks of columns."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import closing
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np

from fitserve_core.tables.reading.block import Block
from fitserve_core.tables.reading.block import Row as Row
from fitserve_core.tables.reading.cells import Cell
from fitserve_core.tables.reading.clock import spell_duration
from fitserve_core.tables.reading.column import Cells
from fitserve_core.wire.nested import to_lists

MAX_COLUMNS = 20_000
CHUNK_ROWS = 32_768
"""The most rows that are worked on at once. So many make the cost of a column's distinct cells small beside them."""
MOST_PLACES = 10


class Source(ABC):
    """An open table in some format, which can be read any number of times."""

    name: str
    delimiter: str | None = None
    """None where the format has no separators."""
    encoding: str | None = None
    sheet: str | None = None
    """The one that is read, if a workbook has several."""
    done = 0.0
    """The share of the file that the latest call of `rows` has read."""
    counts = "line"
    """What a message calls the place of a row."""

    is_laid_out = True
    """Whether people may have put titles, totals and notes around the rows. If not, the first row is the names."""
    is_partition = False
    """Whether it is one part of a table whose other parts are read elsewhere. Its row numbers then mean nothing."""
    declared_cells = 0
    """How many cells there are, if that is known without reading them."""
    categoricals: Collection[str] = ()
    index: Collection[str] = ()
    """The columns that a DataFrame had as categoricals, and as its index."""
    schema: Any = None
    """The Arrow schema of the blocks, if the format stores one."""

    @abstractmethod
    def rows(self) -> Generator[Row]:
        """Every row from the top. Several calls may be under way at once. Raises InputError."""

    def body(self, header_line: int, width: int) -> Generator[Row | Block]:
        """The rows below the header. A format that can gives them as blocks, which are `width` columns wide."""
        with closing(self.rows()) as rows:
            yield from (row for row in rows if row[0] > header_line)

    def stored_type(self, at: int) -> Any:
        """The Arrow type of a column, or None if the source does not store one."""
        return None if self.schema is None else self.schema.field(at).type

    def column(self, cells: Sequence[Cell]) -> Cells:
        """Cells that came row by row, in the form that suits the format."""
        return Cells.of(cells)

    def place(self, line: int) -> str:
        """Where a row is, for a message, such as "line 12"."""
        return f"{self.counts} {line}"

    def places(self, lines: Sequence[int], count: int | None = None) -> str:
        """Where several rows are, such as "lines 12, 40".

        `count` is how many there are, if these are only the first.
        """
        count = count or len(lines)
        rest = f" and {count - MOST_PLACES:,} more" if count > MOST_PLACES else ""
        return f"{self.counts}{'s' * (count > 1)} {', '.join(map(str, lines[:MOST_PLACES]))}{rest}"


class ColumnarSource(Source):
    """A table that is stored column by column, with nothing around its rows."""

    is_laid_out = False
    names: list[str]
    first_line = 2
    """The number of the first row. In a file the names count as line 1, so a row has the line that it would in CSV."""

    @abstractmethod
    def batches(self) -> Iterator[list[Cells]]:
        """The columns, a bounded number of rows at a time."""

    def rows(self) -> Generator[Row]:
        yield self.first_line - 1, list(self.names)
        for block in self._blocks():
            yield from block.rows()

    def body(self, header_line: int, width: int) -> Generator[Row | Block]:
        yield from self._blocks()

    def _blocks(self) -> Iterator[Block]:
        read = 0
        for columns in self.batches():
            if rows := len(columns[0]):
                lines = self.first_line + read + np.arange(rows)
                read += rows
                self.done = read * len(columns) / max(1, self.declared_cells)
                yield Block(lines, columns)


def date_index_name(taken: Collection[str]) -> str:
    """The column that a DataFrame's index of dates becomes, if it has no name."""
    return "index date" if "date" in map(str.lower, taken) else "date"


def as_cell(value: object) -> Cell:
    """A stored value, with everything but numbers as a CSV file would have it."""
    if type(value) is str or type(value) is float or type(value) is int:
        return value if value == value else ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, np.floating):  # By way of text, a float32's 0.1 stays 0.1.
        return as_cell(float(str(value)))
    if isinstance(value, np.generic):
        return as_cell(from_numpy(value))
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return spell_duration(value)
    if isinstance(value, Decimal):
        # Digits that a float would lose stay as text.
        return as_cell(float(value)) if value.is_nan() or Decimal(repr(float(value))) == value else f"{value:f}"
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return "" if value is None else str(value)


def from_numpy(values: np.ndarray | np.generic) -> object:
    """NumPy values as Python's own. Times go by way of microseconds, since nanoseconds would become integers."""
    kind = values.dtype.kind
    return to_lists(np.asarray(values.astype(f"{kind}8[us]") if kind in "mM" else values))
