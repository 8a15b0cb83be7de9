"""A training table in memory: its cells as written, column by column, with the spec's column names looked up."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fitserve_core.errors import InputError, LimitError
from fitserve_core.model.card import ColumnKind
from fitserve_core.tables.columns.category import hardly_repeat
from fitserve_core.tables.columns.kind import Lines
from fitserve_core.tables.reading.cells import plural, quote, quote_all
from fitserve_core.tables.reading.chunks import SkipSummary, Table
from fitserve_core.tables.reading.column import Cells, concatenate
from fitserve_core.tables.reading.files import file_source
from fitserve_core.tables.reading.layout import is_data
from fitserve_core.tables.reading.locale import Markers
from fitserve_core.tables.reading.names import locate, suggest
from fitserve_core.tables.reading.source import Source
from fitserve_core.tables.reading.stacked import find_table
from fitserve_core.tables.reading.text import is_unicode
from fitserve_training.tables.arrays import paired
from fitserve_training.tables.kinds import guess_kind
from fitserve_training.tables.spec import Sources, TableSpec

MAX_CELLS = 100_000_000
MAX_INPUTS = 1000
LINES_PER_FILE = 10**15
"""The lines of each further file count from the next multiple of this, so that one number places a row."""
_SPARE_COLUMNS = 20
"""So many more columns than MAX_INPUTS may vary, since some will turn out to be ids."""


class RawTable:
    """The rows of one file, or of several stacked under the first one's header.

    Columns go by their position, since names may repeat among those that are ignored. `sources`, such as a DataFrame's,
    take the place of the spec's file. Raises InputError.
    """

    def __init__(self, spec: TableSpec, sources: Sources = None) -> None:
        self.sources = [
            each if isinstance(each, Source) else _open(each, spec)
            for each in ([sources] if isinstance(sources, Source) else sources or [Path(spec.table)])
        ]
        self.source = self.sources[0]
        self._check_size(sum(source.declared_cells for source in self.sources))
        self._table = find_table(self.source, spec.targets)
        self.name, self.names, self._markers = self._table.name, self._table.names, Markers(spec.missing)
        self.targets = [_find(self._table, name, "--target")[0] for name in spec.targets]
        self.weight = None if spec.weight is None else _find(self._table, spec.weight, "--weight")[0]
        self.reserved = {*self.targets, self.weight} - {None}
        """The targets and the weight, which are never inputs."""
        self.ignored = {at for name in spec.ignore for at in _find(self._table, name, "--ignore", several=True)}
        self.kinds = {_find(self._table, name, "--kind")[0]: kind for name, kind in spec.kinds.items()}
        """The kinds that are not to be inferred."""
        self._check_names()
        self.lines = self.dropped_lines = np.zeros(0, np.int64)
        self.columns = self.dropped_columns = [Cells.of([])] * len(self.names)
        """The dropped ones are the rows that `drop` took out."""
        self.remarks: list[str] = []
        """What to tell the user about each file."""
        self._load(self._table, range(len(self.names)), 0)
        for number, source in enumerate(self.sources[1:], 1):
            self._append(find_table(source, spec.targets), number)
        self._take_categoricals()

    def kind_of(self, at: int) -> ColumnKind:
        """The given kind of a column, or else the one that its cells in the first file suggest."""
        return self.kinds.get(at) or guess_kind(self.columns[at][rows_of_file(self.lines, 0)], self._markers)

    def position(self, name: str, option: str) -> int:
        """That of the column that an option names."""
        return _find(self._table, name, option)[0]

    def place(self, line: int) -> str:
        """Such as "line 12", with the name of the file if there are several."""
        return place_in(self.sources, line)

    def drop(self, reasons: Mapping[str, NDArray[np.bool_]]) -> list[str]:
        """Drop the rows that are flagged for any of the `reasons`, and return a sentence on each. It is called once."""
        sentences = [
            f"Left out: {plural(int(rows.sum()), 'row')} {why}, from {self.place(self.lines[rows.argmax()])}."
            for why, rows in reasons.items()
            if rows.any()
        ]
        if sentences:
            rows: NDArray[np.bool_] = np.logical_or.reduce(list(reasons.values()))
            self.dropped_lines, self.dropped_columns = self.lines[rows], [cells[rows] for cells in self.columns]
            self.lines, self.columns = self.lines[~rows], [cells[~rows] for cells in self.columns]
        return sentences

    def has_more_distinct_rows_than(self, count: int) -> bool:
        """Whether the first file has more than `count` different rows."""
        rows = rows_of_file(self.lines, 0)
        if rows.stop <= count:
            return False
        codes = np.zeros(rows.stop, np.int64)
        for cells in self.columns:
            codes = paired(codes, cells[rows].encoded().codes)
        return bool(codes.max() + 1 > count)

    def _append(self, table: Table, number: int) -> None:
        """A later file's columns are found by name. Its others, such as predictions, are passed over."""
        if not any(locate([self.names[at] for at in self.targets], table.names).values()):
            _find(table, self.names[self.targets[0]], "--target")
        found = locate(self.names, table.names)
        if repeated := [name for at, name in enumerate(self.names) if found[name][1:] and at not in self.ignored]:
            raise InputError(f"{table.name} has several columns named {quote(repeated[0])}. Rename all but one.")
        self._load(table, [next(iter(found[name]), None) for name in self.names], number)
        if absent := [name for at, name in enumerate(self.names) if not found[name] and at not in self.ignored]:
            self.remarks.append(f"{table.name} has no column {quote_all(absent)}, so its rows have no value there.")
        used = {at for places in found.values() for at in places}
        if extra := [name for at, name in enumerate(table.names) if at not in used]:
            self.remarks.append(f"Left out: {quote_all(extra)} of {table.name}, which {self.name} lacks.")

    def _load(self, table: Table, positions: Sequence[int | None], number: int) -> None:
        skipped, lines, size = SkipSummary(), [], len(self.lines)
        parts = [[cells] for cells in self.columns]
        constant = wanted = set(range(len(self.names))) - self.ignored - self.reserved
        for chunk in table.chunks():
            skipped.add(chunk.skipped)
            size += len(chunk.block)
            self._check_size(size * len(self.names))
            if not chunk:
                continue
            lines.append(number * LINES_PER_FILE + chunk.lines)
            for column, at in zip(parts, positions, strict=True):
                column.append(Cells.repeated("", len(chunk)) if at is None else chunk.column(at))
            if len(wanted) > MAX_INPUTS + _SPARE_COLUMNS:
                # A table that is far too wide is refused here, before the rest of it is read.
                constant = {at for at in constant if len(concatenate(parts[at][-2:]).distinct) == 1}
                if len(wanted) - len(constant) > MAX_INPUTS + _SPARE_COLUMNS:
                    raise self.too_wide()
        if not lines:
            raise InputError(f"{table.name} has a header but no rows")
        self.lines, self.columns = np.concatenate([self.lines, *lines]), list(map(concatenate, parts))
        self.remarks += [_summary(table, sum(map(len, lines))), *table.remarks]
        self.remarks += [f"Left out: {phrase}." for phrase in skipped.phrases(table.source)]

    def too_wide(self) -> LimitError:
        return LimitError(
            f"{self.name} has {len(self.names):,} columns, and a model takes up to {MAX_INPUTS:,} inputs. "
            "Remove some, or name them with --ignore."
        )

    def _check_size(self, cells: int) -> None:
        if cells > MAX_CELLS:
            raise LimitError(f"{self.source.name} has more than {MAX_CELLS:,} cells. Train on a sample of its rows.")

    def _take_categoricals(self) -> None:
        """A categorical dtype gives the kind, unless it is on names or ids, which must stay off the card."""
        for at, name in enumerate(self.names):
            if (
                name in self.source.categoricals
                and name not in self.source.index
                and not hardly_repeat(Counter(self.columns[at].mapped(str).tolist()))
            ):
                self.kinds.setdefault(at, "category")

    def _check_names(self) -> None:
        for at in self.targets:
            if at in self.ignored:
                raise InputError(f"{quote(self.names[at])} is the target, so it cannot be ignored")
            if at == self.weight:
                raise InputError(f"{quote(self.names[at])} is the target, so it cannot be the weight too")
            if self.targets.count(at) > 1:
                raise InputError(f"--target names {quote(self.names[at])} twice")
        used = (name for at, name in enumerate(self.names) if at not in self.ignored)
        for name, count in Counter(used).items():
            if count > 1:
                raise InputError(f"{self.name} has {count} columns named {quote(name)}. Rename them, or add --ignore.")


def rows_of_file(lines: Lines, number: int) -> slice:
    """Which of these ascending lines are in the file of this number, counted from 0."""
    return slice(bisect_left(lines, number * LINES_PER_FILE), bisect_left(lines, (number + 1) * LINES_PER_FILE))


def place_in(sources: Sequence[Source], line: int) -> str:
    """Where a line of the stacked `sources` is, for a person to look it up."""
    number, line = divmod(int(line), LINES_PER_FILE)
    return sources[number].place(line) + (f" of {sources[number].name}" if len(sources) > 1 else "")


def _open(path: Path, spec: TableSpec) -> Source:
    return file_source(path, spec.targets, encoding=spec.encoding, sheet=spec.sheet)


def _summary(table: Table, rows: int) -> str:
    details = [table.source.encoding] if table.source.encoding else []
    details += [] if table.header_line else ["no header"]
    details += [f"header on line {table.header_line}"] if table.has_title else []
    advice = "" if is_unicode(table.source.encoding) else " If letters look wrong, name the encoding with --encoding."
    return f"Read {plural(rows, 'row')} from {table.name}" + (f" ({', '.join(details)})." if details else ".") + advice


def _find(table: Table, name: str, option: str, *, several: bool = False) -> list[int]:
    names = table.names
    found = locate([name], names)[name]
    if not found:
        advice = suggest(name, names)
        if table.header_line and table.source.is_laid_out and is_data(names):
            advice += f" If it has no header, name columns by position, from 'column 1' to 'column {len(names)}'."
        raise InputError(f"{table.name} has no column {quote(name)} for {option}. {advice}")
    if len(found) > 1 and not several:
        raise InputError(f"{table.name} has {len(found)} columns named {quote(name)}. Rename all but one.")
    return found
