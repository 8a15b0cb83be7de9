"""Streaming a table: find its header, then yield its rows in chunks of bounded size.

Rows that are not data, such as units, totals and notes, come beside each chunk's own as skipped rows.
"""

from array import array
from collections import Counter, deque
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain, islice
from operator import length_hint
from typing import Any, NamedTuple, Protocol

import numpy as np

from fitserve_core.errors import InputError, LimitError
from fitserve_core.tables.reading import layout
from fitserve_core.tables.reading.block import Block, Row
from fitserve_core.tables.reading.cells import Cell, clean, plural
from fitserve_core.tables.reading.column import Cells, concatenate
from fitserve_core.tables.reading.source import CHUNK_ROWS, MAX_COLUMNS, Source
from fitserve_core.tables.reading.subtotals import Subtotals

NOT_SCORED = "not scored: "
"""So starts the notice of a row of data that could not be read."""

_CHUNK_CELLS = 1_000_000
_CHUNK_CHARACTERS = 4_000_000
"""With these bounds, a chunk fits in one gRPC message."""
_ROW_BY_ROW_CELLS = 100_000
"""A smaller bound for cells that come as Python objects."""
_FOOTER_ROWS = 5
_ROWS_ABOVE_A_TOTAL = 2000
_MOST_BAD_ROWS = 10


class SkippedRow(NamedTuple):
    """A row below the header that gets no prediction, and is not trained on."""

    line: int
    reason: str
    notice: str = ""
    """Why a row of data got no prediction."""


class Chunk:
    """Consecutive rows of a table. `block` has them all, and its length, `lines` and columns are those of its data."""

    def __init__(self, block: Block, skipped: Iterable[SkippedRow] = ()) -> None:
        self.block, self.skipped = block, sorted(skipped)
        self.is_data = np.ones(len(block), bool)
        self.is_data[np.searchsorted(block.lines, [row.line for row in self.skipped])] = False
        self.lines = block.lines[self.is_data]
        self._columns: dict[int, Cells] = {}

    @staticmethod
    def joined(chunks: Sequence["Chunk"]) -> "Chunk":
        """One or more consecutive chunks as one."""
        columns = map(concatenate, zip(*(chunk.block.columns for chunk in chunks), strict=True))
        block = Block(np.concatenate([chunk.block.lines for chunk in chunks]), list(columns))
        return Chunk(block, chain.from_iterable(chunk.skipped for chunk in chunks))

    def __len__(self) -> int:
        return len(self.lines)

    def column(self, at: int) -> Cells:
        """The cells at this position, in the rows of data."""
        if at not in self._columns:
            self._columns[at] = self.block.columns[at][self.is_data] if self.skipped else self.block.columns[at]
        return self._columns[at]

    def without(self, notices: Mapping[int, str]) -> "Chunk":
        """A copy in which the rows of data with these indices are skipped, each with its notice."""
        bad = (SkippedRow(int(self.lines[row]), "a bad row", notice) for row, notice in notices.items())
        return Chunk(self.block, [*self.skipped, *bad])


class RowFilter(Protocol):
    """Knows what the columns should hold, and so recognises more headings and notes than the layout shows."""

    def skip_reason(self, cells: list[Cell]) -> str | None:
        """What the row is, if it is not data. A row with two cells that are no gaps always is."""

    def is_value(self, at: int, cell: Cell) -> bool:
        """Whether a word such as "Total" is a value of the column at this position, and so no total's label."""


class Table:
    """The table in a `source`, whose header is found with the help of the `wanted` names.

    A table may have no header if the wanted names are positions, or with `optional_header`. `header_line` is then 0.
    With `strict`, a row of words is data too, and never taken for units, a heading or a note.
    """

    row_filter: RowFilter | None = None
    skips_ragged_rows = False
    """Whether a row with too many or too few cells is skipped with a notice. If not, it raises InputError."""
    remarks: Sequence[str] = ()
    """What to tell the user about the files of a table that has several."""

    def __init__(self, source: Source, wanted: Sequence[str], *, optional_header: bool = False, strict: bool = False):
        self.source, self.name, self.is_strict = source, source.name, strict
        with closing(source.rows()) as rows:
            sample = list(islice(filter(self._has_content, rows), layout.SAMPLE_ROWS if source.is_laid_out else 1))
        if not sample or not sample[0][1]:
            raise InputError(f"{self.name} is empty")
        cells = [row for _, row in sample]
        if not source.is_laid_out:
            at = 0
        elif optional_header and layout.is_data(cells[0]) and not layout.count_names(wanted, cells[0]):
            at = -1
        else:
            at = -1 if layout.is_headless(cells, wanted) else layout.find_header(cells, wanted)
        self.header_line = sample[at][0] if at >= 0 else 0
        header = [c if isinstance(c, str) else clean(c) for c in cells[at]] if at >= 0 else [""] * len(cells[0])
        self.has_title = at > 0
        width = len(header) if source.delimiter else max(map(len, cells))
        self.header = header + [""] * (width - len(header))
        """As written. `names` are clean, and no column is without one."""
        self.names = [clean(cell) or f"column {number}" for number, cell in enumerate(self.header, 1)]
        self._named = max((number for number, cell in enumerate(header, 1) if clean(cell)), default=width)
        below = cells[at + 1 :]
        has_units = not strict and at >= 0 and below and layout.is_units(below[0], below[1:])
        self._units_line = sample[at + 1][0] if has_units else None

    def stored_types(self, at: int) -> list[Any]:
        """The Arrow type of a column in each of the table's files that stores one."""
        return [] if (dtype := self.source.stored_type(at)) is None else [dtype]

    def chunks(self, most_rows: int = CHUNK_ROWS) -> Iterator[Chunk]:
        """Yield the table from the top, in chunks of at most so many rows. A chunk may have only skipped rows."""
        most_rows = max(1, min(most_rows, _CHUNK_CELLS // len(self.names)))
        subtotals, held, empty = Subtotals(), deque[Block](), array("q")
        with closing(self._body(empty)) as body:
            for block in self._blocks(body, most_rows):
                held.append(block)
                # The last rows are held back, because only the end of the file shows that they are a footer.
                while held and (not self.source.is_laid_out or sum(map(len, held)) - len(held[0]) >= _FOOTER_ROWS):
                    oldest = held.popleft()
                    yield self._chunk(oldest, self._subtotals(oldest, subtotals))
        footer = self._footer(held)
        for block in chain(held, self._blocks(((line, []) for line in empty), most_rows)):
            yield self._chunk(block, self._subtotals(block, subtotals) | footer)

    def _blocks(self, parts: Iterable[Row | Block], most_rows: int) -> Iterator[Block]:
        """Gather single rows into blocks, and cut large blocks."""
        width, separator = len(self.names), self.source.delimiter or " "
        rows: list[Row] = []
        characters, room = 0, min(most_rows, _ROW_BY_ROW_CELLS // width)
        for part in chain(parts, [None]):
            if isinstance(part, tuple):
                rows.append(part)
                characters += sum(map(length_hint, part[1]))
                if len(rows) < room and characters <= _CHUNK_CHARACTERS:
                    continue
            if rows:
                yield Block.of(rows, width, self.source.column, separator)
                rows, characters = [], 0
            if isinstance(part, Block):
                yield from part.split(most_rows, _CHUNK_CHARACTERS)

    def _has_content(self, row: Row) -> bool:
        if len(row[1]) > MAX_COLUMNS:
            raise LimitError(f"{self.name}, line {row[0]}: a table may have {MAX_COLUMNS:,} columns")
        return not self.source.is_laid_out or not (layout.is_empty(row[1]) or layout.is_preamble(row[1]))

    def _body(self, empty: "array[int]") -> Generator[Row | Block]:
        """The rows below the header. An empty row has no cells. Blank lines go, unless they are a lone column's.

        The lines of empty rows wait in `empty` until data follows, so that any number of them cannot hide a total.
        """
        is_lone = len(self.names) == 1
        blanks = range(0)
        with closing(self.source.body(self.header_line, len(self.names))) as parts:
            for part in chain.from_iterable(map(self._whole_or_in_rows, parts)):
                if not isinstance(part, Block):
                    line, cells = part
                    if not (self._has_content(part) or (is_lone and self.source.delimiter and cells == [""])):
                        if is_lone and layout.is_empty(cells):
                            blanks = range(blanks.start if blanks else line, line + 1)
                        elif len(cells) > 1 and layout.is_empty(cells):
                            empty.append(line)
                        continue
                if blanks or empty:
                    yield from ((line, []) for line in chain(blanks, empty))
                    blanks = range(0)
                    del empty[:]
                yield part

    def _whole_or_in_rows(self, part: Row | Block) -> Sequence[Row | Block]:
        """A block in which some row has no content is taken row by row."""
        if isinstance(part, Block) and self.source.is_laid_out and not all(map(self._has_content, part.sparse_rows)):
            return part.rows()
        return [part]

    def _footer(self, blocks: Sequence[Block]) -> dict[int, str]:
        """The totals and notes at the end of the table's last blocks, by their line."""

        def last_rows(count: int) -> list[Row]:
            return [row for block in blocks for row in block.take(slice(-count, None)).rows()][-count:]

        def above(line: int) -> Iterator[list[Cell]]:
            yield from (cells for other, cells in last_rows(_ROWS_ABOVE_A_TOTAL) if other < line)

        found = {}
        for line, cells in reversed(last_rows(_FOOTER_ROWS + 1)[1:]):
            if not cells:
                continue
            if (at := layout.total_label(cells, above(line))) is not None and self._is_label(at, cells[at]):
                found[line] = "a total"
            elif not self.is_strict and self._is_note(cells):
                found[line] = "a note"
            else:
                break
        return found

    def _subtotals(self, block: Block, subtotals: Subtotals) -> dict[int, str]:
        found = subtotals.find(block) if self.source.is_laid_out and not self.is_strict else {}
        return {line: "a subtotal" for line, label in found.items() if self._is_label(*label)}

    def _is_label(self, at: int, cell: Cell) -> bool:
        return not (self.row_filter and self.row_filter.is_value(at, cell))

    def _is_note(self, cells: list[Cell]) -> bool:
        """The row filter, if there is one, decides on a row that is as wide as the table."""
        if self.row_filter and len(cells) == len(self.names):
            return self.row_filter.skip_reason(cells) is not None
        return layout.is_note(cells, len(self.names))

    def _chunk(self, block: Block, reasons: dict[int, str]) -> Chunk:
        """Skip the rows that have `reasons`, by their line. Of the others, only a few need a look at their cells."""
        if self._units_line:
            reasons[self._units_line] = "a row of units"
        first, last = block.lines[[0, -1]].tolist()
        skipped = {line: SkippedRow(line, reason) for line, reason in reasons.items() if first <= line <= last}
        suspects = dict(block.ragged)
        if self.header_line and self.source.is_laid_out:
            suspects.update(block.rows_like(self.header))
        if self.row_filter and not self.is_strict and len(self.names) > 1:
            suspects.update(block.sparse_rows)
        for line in sorted(suspects.keys() - skipped.keys()):
            if reason := self._skip_reason(suspects[line]):
                skipped[line] = SkippedRow(line, reason)
            elif fault := self._ragged_fault(suspects[line]):
                if not self.skips_ragged_rows:
                    raise InputError(f"{self.name}, line {line}: {fault}")
                skipped[line] = SkippedRow(line, "a bad row", f"{NOT_SCORED}{fault}")
        return Chunk(block, skipped.values())

    def _skip_reason(self, cells: list[Cell]) -> str | None:
        if not cells:
            return "empty"
        if cells == self.header and self.header_line and self.source.is_laid_out:
            return "the header again"
        if self.is_strict:
            return None
        if len(cells) < self._named and self.source.delimiter and layout.is_heading(cells, self._named):
            return "a heading or a note"
        return self.row_filter.skip_reason(cells) if self.row_filter else None

    def _ragged_fault(self, cells: list[Cell]) -> str | None:
        """What is wrong with the number of a row's cells, if anything."""
        width, delimiter = len(self.names), self.source.delimiter
        if not layout.is_empty(cells[width:]):
            advice = f"Put quotes around a cell that holds {delimiter!r}." if delimiter else "Give each column a name."
        elif delimiter and len(cells) < self._named:
            advice = "A missing value needs its separator too. Is the file cut short?"
        else:
            return None
        return f"expected {plural(width, 'cell')}, got {len(cells):,}. {advice}"


class SkipSummary:
    """Counts the skipped rows by their reason."""

    def __init__(self, skipped: Iterable[SkippedRow] = ()) -> None:
        self._counts: Counter[str] = Counter()
        self._first_lines: dict[str, int] = {}
        self.bad_rows = 0
        self.first_bad_rows: list[SkippedRow] = []
        """The rows of data that could not be read, which `phrases` leaves out."""
        self.add(skipped)

    def add(self, skipped: Iterable[SkippedRow]) -> None:
        """Count more skipped rows."""
        for row in skipped:
            if row.notice:
                self.bad_rows += 1
                self.first_bad_rows += [row] * (self.bad_rows <= _MOST_BAD_ROWS)
                continue
            self._counts[row.reason] += 1
            self._first_lines.setdefault(row.reason, row.line)

    @property
    def count(self) -> int:
        """How many rows were skipped because they are no data."""
        return self._counts.total()

    def phrases(self, source: Source) -> list[str]:
        """A phrase for each reason, such as "line 82 is a total"."""
        return [
            f"{source.place(self._first_lines[reason])} is {reason}"
            + (f", like {plural(count - 1, 'later line')}" * (count > 1))
            for reason, count in self._counts.items()
        ]
