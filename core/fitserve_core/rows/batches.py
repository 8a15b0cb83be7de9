"""Parsing and validating the rows of a file, chunk by chunk, into batches of input tensors for a model.

Columns are matched to the model's inputs by name or by position. Each is parsed as the type that the model card gives
it, so no type is inferred again. An error names the line of the bad cell.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from fitserve_core.errors import Detail, InputError
from fitserve_core.limits import MAX_DETAILS
from fitserve_core.model.card import Card, Column, ColumnKind, Reading
from fitserve_core.rows.flat import FlatInputs
from fitserve_core.rows.notices import Notice, first_details, superseded
from fitserve_core.rows.row_filter import CardRowFilter
from fitserve_core.rows.schema import Batch, Schema
from fitserve_core.rows.table_schema import TableSchema
from fitserve_core.tables.columns import KINDS
from fitserve_core.tables.columns.reader import CellReader
from fitserve_core.tables.columns.unparsed import NOTICE, is_remembered
from fitserve_core.tables.reading.advice import AmbiguousInputError
from fitserve_core.tables.reading.cells import Cell, clean, plural, quote, quote_all
from fitserve_core.tables.reading.chunks import NOT_SCORED, Chunk
from fitserve_core.tables.reading.column import Cells, Encoded, decoded
from fitserve_core.tables.reading.locale import DECIMAL_MARKS
from fitserve_core.tables.reading.names import locate, suggest
from fitserve_core.tables.reading.source import Source
from fitserve_core.tables.reading.stacked import find_table


class Checked(NamedTuple):
    """A chunk's validated rows."""

    batch: Batch
    notices: list[Notice]
    """Every notice. The batch itself holds only the first few."""


class _Parsed(NamedTuple):
    """A chunk's input columns, parsed."""

    values: list[NDArray[Any] | Encoded]
    remembered: list[Notice]
    """For the unparsed values that training met too."""
    faults: list[Detail]
    """For all other cells that the model cannot take, by row."""


def wanted_names(card: Card) -> list[str]:
    """What a header may call the inputs. Raises InputError if the model's rows do not fit in a table."""
    return list(dict.fromkeys(name for naming in _namings(card) for name in naming))


def _namings(card: Card) -> list[list[str]]:
    return [[column.name for column in card.columns]] if card.takes_columns else FlatInputs(card).namings


class ChunkReader:
    """Reads one file for one model. `strict` is `Table`'s option of that name."""

    def __init__(self, card: Card, schema: Schema, source: Source, options: Reading, *, strict: bool) -> None:
        self._schema, self._trained = schema, card.reading
        self._rows_read = self._bad_rows = 0
        self._flat = None if card.takes_columns else FlatInputs(card)
        self._columns: Sequence[Column] = self._flat.columns if self._flat else card.columns
        by_place = self._flat is not None and self._flat.by_place
        self.table = find_table(source, wanted_names(card), optional_header=by_place, strict=strict)
        self._positions = self._locate(_namings(card), by_place)
        if not self._flat:
            self.table.row_filter = CardRowFilter(
                dict(zip(self._positions, self._columns, strict=True)), is_request=strict
            )
        self._reader = CellReader(source, options, card.reading, self._scan)

    def read(self, chunk: Chunk) -> Checked:
        """Parse and check a chunk's rows.

        Raises InputError. In errors and notices, rows count from the chunk's first.
        """
        return self._check(chunk, self._parse(chunk), compact=False)

    def read_sound_rows(self, chunk: Chunk, tolerated: int = 0) -> tuple[Chunk, Checked | None]:
        """Like `read`, but rows with a bad cell become skipped rows of the returned chunk. None if no row is left.

        Once most rows so far are bad, and more than `tolerated`, the file is at fault, and this raises InputError.
        The batch is only for the model, so its strings may have a fixed width.
        """
        ragged = [row for row in chunk.skipped if row.notice]
        self._rows_read += len(chunk) + len(ragged)
        self._bad_rows += len(ragged)
        if ragged and self._is_mostly_bad(tolerated):
            place, fault = self.table.source.place(ragged[0].line), ragged[0].notice.removeprefix(NOT_SCORED)
            raise InputError(f"{self.table.name}, {place}: {fault}")
        while chunk:
            parsed = self._parse(chunk)
            try:
                return chunk, self._check(chunk, parsed, compact=True)
            except InputError as error:
                faults: dict[int, list[str]] = {}
                for detail in parsed.faults or error.details:
                    if detail.row is not None:
                        faults.setdefault(detail.row, []).append(str(replace(detail, row=None)))
                self._bad_rows += len(faults)
                if not faults or self._is_mostly_bad(tolerated):
                    raise
                chunk = chunk.without({row: NOT_SCORED + "; ".join(each) for row, each in faults.items()})
        return chunk, None

    @contextmanager
    def naming_lines(self, chunk: Chunk) -> Iterator[None]:
        """A context that adds the file's line numbers to an InputError about rows of `chunk`."""
        try:
            yield
        except InputError as error:
            details = [
                replace(each, message=f"{each.message}, on {self.table.source.place(chunk.lines[each.row])}")
                for each in error.details
                if each.row is not None
            ]
            if not details:
                raise
            raise InputError(f"{self.table.name}, {replace(details[0], row=None)}", details) from None

    def decimal_mark(self, chunk: Chunk) -> str | None:
        """The file's decimal mark, as far as this chunk shows it. Call it after the chunk has been read."""
        decimal, delimiter = self._reader.decimal, self.table.source.delimiter
        inputs = zip(self._columns, self._cells(chunk), strict=True)
        numbers = [cells for column, cells in inputs if column.kind == "number"]
        others = () if delimiter == "," else map(chunk.column, range(len(self.table.names)))
        formats = chain(
            [decimal.given],
            map(decimal.first_evidence, numbers),
            [decimal.latest],
            map(decimal.first_evidence, others),
        )
        default = self._trained.decimal if delimiter in (";", "\t") else "."
        return next((DECIMAL_MARKS[format] for format in formats if format is not None), default)

    def check_trained_formats(self) -> None:
        """Raise InputError if a column's text had another decimal mark or order of dates than training's.

        A file's cells settle these for the whole file, but a partition's cannot settle them for the other partitions.
        One that has only 01/02/2024 would silently go by training's order.
        """
        reader, advice = self._reader, "Partitions are read apart, so name it with reading=fitserve.Reading"
        if name := reader.decimal.departing_column(default=0):
            raise InputError(f"{quote(name)} has another decimal mark than in training. {advice}(decimal=...).")
        if name := reader.order.departing_column() or reader.order_with_points.departing_column():
            raise InputError(f"{quote(name)} has another order of dates than in training. {advice}(day_first=...).")

    def cells_under(self, name: str, chunk: Chunk) -> Cells | None:
        """The chunk's cells in the column `name`, which need not be an input. None if the table has no such column."""
        found = locate([name], self.table.names)[name]
        return chunk.column(found[0]) if found else None

    def dropped_units(self) -> list[Detail]:
        """A notice for each column that has a unit in this file, and had none in training."""
        return [
            Detail(None, name, "45% is read as 0.45" if unit == "%" else f"the unit {quote(unit)} is not converted")
            for name, unit in self._reader.units.items()
            if unit
        ]

    def _locate(self, namings: list[list[str]], by_place: bool) -> list[int]:
        table = self.table
        if not table.header_line and len(table.names) == len(self._columns):
            return list(range(len(table.names)))
        names = table.names if table.header_line or not by_place else []
        found = max((locate(naming, names) for naming in namings), key=lambda each: sum(map(bool, each.values())))
        if by_place and not any(found.values()):
            unnamed = table.source.index
            named = [at for at, cell in enumerate(table.header) if cell.strip() and cell not in unnamed]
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

    def _cells(self, chunk: Chunk) -> list[Cells]:
        return list(map(chunk.column, self._positions))

    def _scan(self, kind: ColumnKind) -> Iterator[tuple[str, Cells]]:
        for chunk in self.table.chunks():
            for column, at in zip(self._columns, self._positions, strict=True):
                if column.kind == kind:
                    yield column.name, chunk.column(at)

    def _is_mostly_bad(self, tolerated: int) -> bool:
        return self._bad_rows > max(tolerated, self._rows_read / 2)

    def _parse(self, chunk: Chunk) -> _Parsed:
        parsed = _Parsed([], [], [])
        for at, (column, cells) in enumerate(zip(self._columns, self._cells(chunk), strict=True)):
            values, unparsed = self._reader.read_encoded(column, cells, chunk.lines)
            parsed.values.append(values)
            if self._flat:
                expected, bad = self._flat.invalid_rows(at, decoded(values))
            else:
                unit = f" in {self._trained.units[column.name]}" if column.name in self._trained.units else ""
                expected = KINDS[column.kind].noun + unit
                bad = _not_remembered(column, cells, unparsed)
            parsed.faults.extend(self._fault(column, expected, cells[row], row, chunk.lines[row]) for row in bad)
            if unparsed:
                parsed.remembered.append(Notice(column.name, NOTICE, unparsed))
        parsed.faults.sort(key=lambda fault: fault.row or 0)
        return parsed

    def _check(self, chunk: Chunk, parsed: _Parsed, *, compact: bool) -> Checked:
        if parsed.faults:
            raise self._refusal(parsed.faults[:MAX_DETAILS], chunk)
        with self.naming_lines(chunk):
            if isinstance(self._schema, TableSchema):
                batch, notices = self._schema.read_columns(parsed.values, compact=compact)
                if parsed.remembered:
                    names, notices = self._schema.names, superseded(notices, by=parsed.remembered)
                    notices.sort(key=lambda each: names.index(each.column))
                    batch = batch._replace(notices=first_details(notices))
                return Checked(batch, notices)
            assert self._flat is not None
            values = [decoded(each).tolist() for each in parsed.values]
            batch = self._schema.read(self._flat.document(self._cells(chunk), values))
            return Checked(batch, list(self._flat.outside(values)))

    def _fault(self, column: Column, expected: str, cell: Cell, row: int, line: int) -> Detail:
        got = quote(cell) if clean(cell) else "an empty cell"
        place = "" if self.table.source.is_partition else f" on {self.table.source.place(line)}"
        return Detail(row, column.name, f"expected {expected}, got {got}{place}")

    def _refusal(self, faults: list[Detail], chunk: Chunk) -> InputError:
        fault = f"{self.table.name}, column {quote(str(faults[0].field))}: {faults[0].message}."
        if others := sorted({int(chunk.lines[each.row or 0]) for each in faults})[1:]:
            fault += f" See also {self.table.source.places(others)}."
        if self._flat:
            return InputError(fault, faults)
        return AmbiguousInputError(f"{fault} If it means missing, empty the cell.", "name it with --missing", faults)


def _not_remembered(column: Column, cells: Cells, unparsed: list[int]) -> list[int]:
    """Those of the `unparsed` rows whose cell training did not meet."""
    if not unparsed:
        return []
    rows = np.array(unparsed)
    return list(rows[~cells[rows].where(partial(is_remembered, column))].tolist())
