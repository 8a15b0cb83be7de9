"""A table: named columns, and rows that stream past in chunks."""

from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from operator import length_hint
from typing import NamedTuple

from fitserve_core.errors import InputError, LimitError
from fitserve_core.tabular import layout
from fitserve_core.tabular.cells import Cell, clean, plural
from fitserve_core.tabular.source import MAX_COLUMNS, Row, Source

_CHUNK_ROWS = 2000
_CHUNK_CELLS = 50_000
_CHUNK_CHARACTERS = 4_000_000
"""With these bounds, a chunk fits in one gRPC message."""
_FOOTER_ROWS = 5


class Aside(NamedTuple):
    """A row below the header that is not data."""

    line: int
    cells: list[Cell]
    what: str


@dataclass
class Chunk:
    lines: list[int] = field(default_factory=list)
    rows: list[list[Cell]] = field(default_factory=list)
    """Each is as wide as the table."""
    asides: list[Aside] = field(default_factory=list)

    def extend(self, later: "Chunk") -> None:
        self.lines += later.lines
        self.rows += later.rows
        self.asides += later.asides

    def columns(self) -> list[tuple[Cell, ...]]:
        return list(zip(*self.rows, strict=True))


class Table:
    """Finds the header, helped by the `wanted` names. Memory does not grow with the rows.

    With `optional_header`, a table may start with a row of numbers, and `header_line` is then 0.
    With `strict`, a row of words is data too, and never taken for units or a note.
    """

    def __init__(self, source: Source, wanted: Sequence[str], *, optional_header: bool = False, strict: bool = False):
        self.source, self.name, self._strict = source, source.name, strict
        with closing(source.rows()) as rows:
            sample = list(islice(filter(self._has_content, rows), layout.SAMPLE_ROWS))
        if not sample:
            raise InputError(f"{self.name} is empty")
        cells = [row for _, row in sample]
        if optional_header and layout.is_data(cells[0]) and not layout.count_names(wanted, cells[0]):
            at, self.header_line, header = -1, 0, [""] * len(cells[0])
        else:
            at = layout.find_header(cells, wanted)
            self.header_line, header = sample[at][0], [c if isinstance(c, str) else clean(c) for c in cells[at]]
        self.has_title = at > 0
        width = len(header) if source.delimiter else max(map(len, cells))
        self.header = header + [""] * (width - len(header))
        """As written. `names` are clean, and no column is without one."""
        self.names = [clean(cell) or f"column {number}" for number, cell in enumerate(self.header, 1)]
        self._named = max((number for number, cell in enumerate(header, 1) if clean(cell)), default=width)
        below = cells[at + 1 :]
        has_units = not strict and at >= 0 and below and layout.is_units(below[0], below[1:])
        self._units_line = sample[at + 1][0] if has_units else None

    def chunks(self) -> Iterator[Chunk]:
        """Each has rows, unless the table has none."""
        size = max(1, min(_CHUNK_ROWS, _CHUNK_CELLS // len(self.names)))
        ready = Chunk()
        for chunk in self._stretches(size):
            if ready.rows and chunk.rows:
                yield ready
                ready = chunk
            else:
                ready.extend(chunk)
        yield ready

    def _stretches(self, size: int) -> Iterator[Chunk]:
        rows: list[Row] = []
        characters = 0
        with closing(self._body()) as body:
            for row in body:
                rows.append(row)
                characters += sum(map(length_hint, row[1]))
                # The last rows are held back, because only the end of the file shows that they are a footer.
                if len(rows) > _FOOTER_ROWS and (len(rows) >= size + _FOOTER_ROWS or characters > _CHUNK_CHARACTERS):
                    yield self._chunk(rows[:-_FOOTER_ROWS], {})
                    rows, characters = rows[-_FOOTER_ROWS:], 0
        yield self._chunk(rows, self._footer(rows))

    def _has_content(self, row: Row) -> bool:
        if len(row[1]) > MAX_COLUMNS:
            raise LimitError(f"{self.name}, line {row[0]}: a table may have {MAX_COLUMNS:,} columns")
        return not layout.is_empty(row[1]) and not layout.is_furniture(row[1])

    def _body(self) -> Generator[Row]:
        """The rows below the header. Blank lines go, and an empty row stays, without cells, if data follows it."""
        lone = len(self.names) == 1
        gap = range(0)
        with closing(self.source.rows()) as rows:
            for row in rows:
                line, cells = row
                if line <= self.header_line:
                    continue
                if self._has_content(row) or (lone and self.source.delimiter and cells == [""]):
                    if gap:
                        yield from ((empty, []) for empty in gap)
                        gap = range(0)
                    yield row
                elif (lone or len(cells) > 1) and layout.is_empty(cells):
                    gap = range(gap.start if gap else line, line + 1)

    def _footer(self, rows: list[Row]) -> dict[int, str]:
        found = {}
        above = [cells for _, cells in rows]
        for line, cells in reversed(rows[1:][-_FOOTER_ROWS:]):
            above.pop()
            if not cells:
                continue
            if layout.is_total(cells, above):
                found[line] = "a total"
            elif not self._strict and layout.is_note(cells, len(self.names)):
                found[line] = "a note"
            else:
                break
        return found

    def _chunk(self, rows: list[Row], asides: dict[int, str]) -> Chunk:
        chunk, width = Chunk(), len(self.names)
        if self._units_line:
            asides[self._units_line] = "a row of units"
        for line, cells in rows:
            if not cells or line in asides or (cells == self.header and self.header_line):
                what = asides.get(line, "the header again" if cells else "empty")
                chunk.asides.append(Aside(line, cells, what))
            else:
                chunk.lines.append(line)
                chunk.rows.append(cells if len(cells) == width else self._fitted(line, cells))
        return chunk

    def _fitted(self, line: int, cells: list[Cell]) -> list[Cell]:
        width, delimiter = len(self.names), self.source.delimiter
        if not layout.is_empty(cells[width:]):
            advice = f"Put quotes around a cell that holds {delimiter!r}." if delimiter else "Give each column a name."
        elif delimiter and len(cells) < self._named:
            advice = "A missing value needs its separator too. Is the file cut short?"
        else:
            return cells[:width] + [""] * (width - len(cells))
        raise InputError(f"{self.name}, line {line}: expected {plural(width, 'cell')}, got {len(cells):,}. {advice}")


class Skipped:
    """A tally of asides."""

    def __init__(self, asides: Iterable[Aside] = ()) -> None:
        self._counts: Counter[str] = Counter()
        self._first_lines: dict[str, int] = {}
        self.add(asides)

    def add(self, asides: Iterable[Aside]) -> None:
        for aside in asides:
            self._counts[aside.what] += 1
            self._first_lines.setdefault(aside.what, aside.line)

    def phrases(self) -> list[str]:
        """Such as "line 82 is a total"."""
        return [
            f"line {self._first_lines[what]} is {what}" + (f", like {plural(count - 1, 'later line')}" * (count > 1))
            for what, count in self._counts.items()
        ]
