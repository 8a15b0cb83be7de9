"""One table in several files. Each has its own header, and their columns are matched by name."""

from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from fitserve_core.errors import InputError
from fitserve_core.tables.reading.block import Block, Row
from fitserve_core.tables.reading.cells import Cell, plural, quote, quote_all
from fitserve_core.tables.reading.chunks import Chunk, RowFilter, Table
from fitserve_core.tables.reading.column import Cells
from fitserve_core.tables.reading.names import locate, loosely
from fitserve_core.tables.reading.source import CHUNK_ROWS, MOST_PLACES, Source

_LINES_PER_FILE = 10**10
"""The lines of each further file count from the next multiple of this, so that one number places a row."""


class Folder(Source):
    """The `files` of one table, each with the cells that its path adds to its rows. Raises InputError.

    They must share a format and a separator, since the cells of one file help to read those of another.
    """

    def __init__(self, name: str, files: Sequence[Source], partitions: Sequence[Mapping[str, Cell]]) -> None:
        self.name, self.files, self.partitions, first = name, files, partitions, files[0]
        for file in files:
            if type(file) is not type(first) or file.delimiter != first.delimiter:
                fault = f"{name}: {file.name} has another format or separator than {first.name}."
                raise InputError(f"{fault} Choose the files of one table with a pattern, such as '*.csv'.")
        self.delimiter, self.sheet, self.counts = first.delimiter, first.sheet, first.counts
        self.is_laid_out, self.categoricals, self.index = first.is_laid_out, first.categoricals, first.index
        # A file that has only ASCII is taken for UTF-8, so any other encoding says more.
        self.encoding = next((file.encoding for file in files if file.encoding != "utf-8"), "utf-8")
        self.declared_cells = sum(file.declared_cells for file in files)

    def rows(self) -> Generator[Row]:
        for number, file in enumerate(self.files):
            yield from ((number * _LINES_PER_FILE + line, cells) for line, cells in file.rows())

    def place(self, line: int) -> str:
        number, line = divmod(line, _LINES_PER_FILE)
        return f"{self.files[number].place(line)} of {self.files[number].name}"

    def places(self, lines: Sequence[int], count: int | None = None) -> str:
        rest = (count or len(lines)) - MOST_PLACES
        return ", ".join(map(self.place, lines[:MOST_PLACES])) + (f" and {rest:,} more" if rest > 0 else "")


def find_table(source: Source, wanted: Sequence[str], *, optional_header: bool = False, strict: bool = False) -> Table:
    """The table in a source of one file or of several. The other arguments are `Table`'s."""
    kind = StackedTable if isinstance(source, Folder) else Table
    return kind(source, wanted, optional_header=optional_header, strict=strict)


class _Part(NamedTuple):
    table: Table
    positions: list[int]
    """Where each of its columns stands in the whole table."""
    partitions: dict[int, Cell]


class StackedTable(Table):
    """The rows of a `Folder`'s files, one file after another, under all the columns that any of them has.

    A file that lacks a column has empty cells there. If it lacks a `wanted` one, it is more likely to be another table,
    and that raises InputError.
    """

    def __init__(self, source: Source, wanted: Sequence[str], *, optional_header: bool = False, strict: bool = False):
        assert isinstance(source, Folder)
        tables = [Table(file, wanted, optional_header=optional_header, strict=strict) for file in source.files]
        self.source, self.name, self.is_strict = source, source.name, strict
        self.header_line, self.has_title = tables[0].header_line, tables[0].has_title
        self.names, self.header = [], []
        self._positions: dict[tuple[str, int], int] = {}
        own = [self._place(table.names, table.header) for table in tables]
        self._parts = [
            _Part(table, positions, dict(zip(self._place([*cells], [*cells]), cells.values(), strict=True)))
            for table, positions, cells in zip(tables, own, source.partitions, strict=True)
        ]
        self.remarks = list(self._compare_columns(wanted))

    def stored_types(self, at: int) -> list[Any]:
        parts = (part for part in self._parts if at in part.positions)
        return [dtype for table, positions, _ in parts for dtype in table.stored_types(positions.index(at))]

    def chunks(self, most_rows: int = CHUNK_ROWS) -> Iterator[Chunk]:
        width = len(self.names)
        for number, (table, positions, partitions) in enumerate(self._parts):
            table.skips_ragged_rows = self.skips_ragged_rows
            table.row_filter = self.row_filter and _RearrangedFilter(self.row_filter, positions, width)
            start = number * _LINES_PER_FILE
            for chunk in table.chunks(most_rows):
                block, own = chunk.block, dict(zip(positions, chunk.block.columns, strict=True))
                columns = [own.get(at) or Cells.repeated(partitions.get(at, ""), len(block)) for at in range(width)]
                skipped = [row._replace(line=start + row.line) for row in chunk.skipped]
                self.source.done = (number + table.source.done) / len(self._parts)
                yield Chunk(Block(start + block.lines, columns), skipped)

    def _place(self, names: list[str], header: list[str]) -> list[int]:
        """The position of each of a file's columns. Those that no earlier file has are appended."""
        alike, seen, positions = Counter(map(loosely, names)), Counter[str](), []
        for name, written in zip(names, header, strict=True):
            key = loosely(name) if alike[loosely(name)] == 1 else name
            seen[key] += 1
            positions.append(self._positions.setdefault((key, seen[key]), len(self.names)))
            if positions[-1] == len(self.names):
                self.names.append(name)
                self.header.append(written)
        return positions

    def _compare_columns(self, wanted: Sequence[str]) -> Iterator[str]:
        """Yield a sentence if the files differ in their columns."""
        needed = {at for positions in locate(wanted, self.names).values() for at in positions}
        lacking = {}
        for table, positions, partitions in self._parts:
            if absent := sorted(set(range(len(self.names))).difference(positions, partitions)):
                lacking[table.name] = quote_all([self.names[at] for at in absent])
            for at in needed.intersection(absent):
                raise InputError(f"{self.name}: {table.name} has no column {quote(self.names[at])}, as others have.")
        if lacking:
            (name, columns), *others = lacking.items()
            rest = f" Columns are also absent from {plural(len(others), 'other file')}." if others else ""
            yield f"{name} has no column {columns}, so its rows have no value there.{rest}"


class _RearrangedFilter(NamedTuple):
    """The whole table's `RowFilter`, for the rows of one of its files."""

    whole: RowFilter
    positions: list[int]
    width: int

    def skip_reason(self, cells: list[Cell]) -> str | None:
        placed = dict(zip(self.positions, cells, strict=False))
        return self.whole.skip_reason([placed.get(at, "") for at in range(self.width)])

    def is_value(self, at: int, cell: Cell) -> bool:
        return at < len(self.positions) and self.whole.is_value(self.positions[at], cell)
