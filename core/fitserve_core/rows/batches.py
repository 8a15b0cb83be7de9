"""From the chunks of a file to batches for a model. The card says what each column is; nothing is guessed afresh."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from fitserve_core.columns import KINDS
from fitserve_core.columns.kind import is_missing
from fitserve_core.columns.reader import CellReader
from fitserve_core.columns.strays import is_remembered
from fitserve_core.errors import Detail, InputError
from fitserve_core.limits import MAX_DETAILS
from fitserve_core.model.card import Card, Column, ColumnKind, Reading
from fitserve_core.rows.flat import FlatInputs
from fitserve_core.rows.schema import Batch, Schema
from fitserve_core.rows.table_schema import TableSchema
from fitserve_core.tabular.cells import Cell, plural, quote, quote_all
from fitserve_core.tabular.chunks import Chunk, Table
from fitserve_core.tabular.names import locate, suggest
from fitserve_core.tabular.source import Source
from fitserve_core.tabular.style import DECIMAL_MARKS

_OUTSIDE = "is outside the training range"
_NEVER_MISSING = "is missing, which it never was in training"


def wanted_columns(card: Card) -> Sequence[Column]:
    """Raises InputError if the model's rows do not fit in a table."""
    return card.columns if card.kind == "table" else FlatInputs(card).columns


class Batcher:
    """Reads one file. `strict` is the table's option of that name."""

    def __init__(self, card: Card, schema: Schema, source: Source, options: Reading, *, strict: bool) -> None:
        self._schema, self._trained, self._columns = schema, card.reading, wanted_columns(card)
        self._flat = None if card.kind == "table" else FlatInputs(card)
        by_place = self._flat is not None and self._flat.by_place
        self.table = Table(source, [column.name for column in self._columns], optional_header=by_place, strict=strict)
        self._positions = self._locate(by_place)
        self._reader = CellReader(source, options, card.reading, self._survey)
        self._unusual: Counter[tuple[str, str]] = Counter()
        self._first_lines: dict[tuple[str, str], int] = {}

    def read(self, chunk: Chunk) -> Batch:
        """In an error, rows count from the chunk's first."""
        cells = self._cells(chunk)
        values = self._values(cells, chunk.lines)
        with self.naming_lines(chunk):
            if isinstance(self._schema, TableSchema):
                batch, unusual = self._schema.read_columns(values)
                for field, rows in unusual:
                    self._count(field.name, field.remark, chunk.lines[rows[0]], len(rows))
                return batch
            assert self._flat is not None
            batch = self._schema.read(self._flat.document(cells, values))
        for name, rows in self._flat.outside(values):
            self._count(name, _OUTSIDE, chunk.lines[rows[0]], len(rows))
        return batch

    @contextmanager
    def naming_lines(self, chunk: Chunk) -> Iterator[None]:
        """Give an error about a row of the chunk the line that a person can look up."""
        try:
            yield
        except InputError as error:
            if not error.details or (row := error.details[0].row) is None:
                raise
            fault = Detail(None, error.details[0].field, error.details[0].message)
            raise InputError(f"{self.table.name}, line {chunk.lines[row]}: {fault}", error.details) from None

    def decimal_mark(self, chunk: Chunk) -> str:
        """The mark for numbers that are written beside this chunk's."""
        decimal = self._reader.decimal
        numbers = (
            cells for column, cells in zip(self._columns, self._cells(chunk), strict=True) if column.kind == "number"
        )
        sides = (side for side in (decimal.given, *map(decimal.first_shown, numbers)) if side is not None)
        if (side := next(sides, None)) is not None:
            return DECIMAL_MARKS[side]
        return (self.table.source.delimiter in (";", "\t") and self._trained.decimal) or "."

    def dropped_units(self) -> list[Detail]:
        return [
            Detail(None, name, "45% is read as 0.45" if unit == "%" else f"the unit {quote(unit)} is not converted")
            for name, unit in self._reader.units.items()
            if unit
        ]

    def summary(self) -> list[str]:
        """What was unlike training in the chunks so far."""
        return [
            f"In {plural(rows, 'row')}, from line {self._first_lines[name, remark]}, {quote(name)} {remark}."
            for (name, remark), rows in self._unusual.most_common()
        ]

    def _locate(self, by_place: bool) -> list[int]:
        table = self.table
        found = locate([column.name for column in self._columns], table.names if table.header_line else [])
        if by_place and not any(found.values()):
            named = [at for at, cell in enumerate(table.header) if cell.strip()] if table.header_line else []
            places = named if len(named) == len(found) else list(range(len(table.names)))
            if len(places) != len(found):
                raise InputError(
                    f"{table.name} has {plural(len(places), 'column')}, and the model takes {len(found):,}. "
                    f"Remove the others, or name those to use {quote_all(list(found))} in a header."
                )
            return places
        if absent := [name for name, places in found.items() if not places]:
            raise InputError(
                f"{table.name} has no column {quote_all(absent)}. {suggest(absent[0], table.names)}",
                [Detail(None, name, "is not in the header") for name in absent[:MAX_DETAILS]],
            )
        for name, places in found.items():
            if len(places) > 1:
                raise InputError(f"{table.name} has {len(places)} columns named {quote(name)}. Rename all but one.")
        return [place for (place,) in found.values()]

    def _cells(self, chunk: Chunk) -> list[tuple[Cell, ...]]:
        columns = chunk.columns()
        return [columns[at] if columns else () for at in self._positions]

    def _survey(self, kind: ColumnKind) -> Iterator[tuple[str, Sequence[Cell]]]:
        for chunk in self.table.chunks():
            for column, cells in zip(self._columns, self._cells(chunk), strict=True):
                if column.kind == kind:
                    yield column.name, cells

    def _values(self, columns: list[tuple[Cell, ...]], lines: list[int]) -> list[list[Any]]:
        values, faults = [], []
        for column, cells in zip(self._columns, columns, strict=True):
            array, strays = self._reader.read(column, cells, lines)
            values.append(array.tolist())
            if not (self._flat or column.missing) and len(gaps := np.flatnonzero(is_missing(array))):
                self._count(column.name, _NEVER_MISSING, lines[gaps[0]], len(gaps))
            for row in [row for row in strays if not is_remembered(column, cells[row])][:MAX_DETAILS]:
                unit = f" in {self._trained.units[column.name]}" if column.name in self._trained.units else ""
                message = f"expected {KINDS[column.kind].noun}{unit}, got {quote(cells[row])} on line {lines[row]}"
                faults.append(Detail(row, column.name, message))
        if faults:
            faults = sorted(faults, key=lambda fault: fault.row or 0)[:MAX_DETAILS]
            advice = "" if self._flat else " If it means missing, empty the cell or name it with --missing."
            first = faults[0]
            raise InputError(f"{self.table.name}, column {quote(str(first.field))}: {first.message}.{advice}", faults)
        return values

    def _count(self, name: str, remark: str, line: int, rows: int) -> None:
        self._unusual[name, remark] += rows
        self._first_lines.setdefault((name, remark), line)
