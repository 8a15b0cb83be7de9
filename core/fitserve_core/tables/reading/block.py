"""Consecutive rows of a table, held column by column."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fitserve_core.tables.reading.cells import Cell
from fitserve_core.tables.reading.column import Cells, Rows
from fitserve_core.tables.reading.layout import is_empty

Row = tuple[int, list[Cell]]
"""The line on which a row starts, and its cells."""


@dataclass(frozen=True)
class Block:
    """Rows as columns of one length, with the line of each row."""

    lines: NDArray[np.int64]
    columns: list[Cells]
    ragged: Mapping[int, list[Cell]] = field(default_factory=dict)
    """The rows that had more or fewer cells than there are columns, by their line."""

    @staticmethod
    def of(rows: Sequence[Row], width: int, column: Callable[[Sequence[Cell]], Cells], separator: str) -> "Block":
        """Transpose some rows. `column` makes each column, and `separator` joins the last cells of too long a row."""
        ragged = {line: cells for line, cells in rows if len(cells) != width}
        fitted = (_fitted(cells, width, separator) if line in ragged else cells for line, cells in rows)
        return Block(np.array([line for line, _ in rows]), list(map(column, zip(*fitted, strict=True))), ragged)

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: Rows) -> "Block":
        """The block with only these rows."""
        lines = self.lines[rows]
        ragged = {line: self.ragged[line] for line in lines.tolist() if line in self.ragged} if self.ragged else {}
        return Block(lines, [cells[rows] for cells in self.columns], ragged)

    def rows(self) -> list[Row]:
        """The rows as the file has them. It is slow, so take the few that matter first."""
        rows = zip(self.lines.tolist(), map(list, zip(*self.columns, strict=True)), strict=True)
        return [(line, self.ragged.get(line, cells)) for line, cells in rows]

    def split(self, most_rows: int, most_characters: int) -> Iterator["Block"]:
        """Yield the block in parts that keep to these bounds, as far as a single row does."""
        if len(self) > most_rows:
            step = most_rows
        elif len(self) > 1 and sum(cells.size for cells in self.columns) > most_characters:
            step = (len(self) + 1) // 2
        else:
            yield self
            return
        for start in range(0, len(self), step):
            yield from self.take(slice(start, start + step)).split(most_rows, most_characters)

    @cached_property
    def sparse_rows(self) -> list[Row]:
        """The rows with fewer than two cells that are no gaps. Empty rows, headings and notes are among them."""
        filled = np.zeros(len(self), np.intp)
        for cells in sorted(self.columns, key=lambda cells: cells.is_text):  # Texts cost most.
            filled += ~cells.gaps()
            if filled.min() >= 2:
                return []
        return self.take(filled < 2).rows()

    def rows_like(self, header: Sequence[str]) -> list[Row]:
        """The rows that have the longest name of `header` in its column, and so may repeat the header."""
        at = max(range(len(header)), key=lambda at: len(header[at]))
        if header[at] not in self.columns[at].text:
            return []
        return self.take(self.columns[at].where(lambda cell: cell == header[at])).rows()


def _fitted(cells: list[Cell], width: int, separator: str) -> list[Cell]:
    if is_empty(cells[width:]):
        return cells[:width] + [""] * (width - len(cells))
    return [*cells[: width - 1], separator.join(map(str, cells[width - 1 :]))]
