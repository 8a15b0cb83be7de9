"""Adding a table of outcomes, the ground truth for recorded predictions, to the folder of records."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from itertools import repeat
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import msgspec
import numpy as np

from fitserve_core.errors import InputError
from fitserve_core.evaluation.ground_truth import GroundTruthReader, TableFile, position_of, target_of
from fitserve_core.files import atomic_write
from fitserve_core.model.card import Card, ColumnKind, Reading, Target
from fitserve_core.records.folder import RecordFolder
from fitserve_core.records.keys import key_text, recorded_values, request_key
from fitserve_core.tables.columns import KINDS
from fitserve_core.tables.columns.kind import is_missing
from fitserve_core.tables.columns.reader import CellReader
from fitserve_core.tables.reading.cells import quote, quote_all
from fitserve_core.tables.reading.chunks import Chunk, Table
from fitserve_core.tables.reading.column import Cells
from fitserve_core.tables.reading.names import locate, loosely, suggest
from fitserve_core.tables.reading.stacked import find_table

_REQUEST, _ROW = "request_id", "row"

_Key = tuple[str | None, dict[str, Any] | None]
"""`Outcome.key` and `Outcome.inputs`."""


class Outcome(msgspec.Struct, gc=False, omit_defaults=True):
    """One line of a file of outcomes. `added` is the same for a whole table, and `row` is the place in it."""

    added: datetime
    row: int
    target: str
    actual: float | str
    key: str | None = None
    """The key of the record that it belongs to."""
    inputs: dict[str, Any] | None = None
    """For a composite key, inputs that the record must also have."""
    weight: float | None = None
    """One of 0 is kept too, since it may withdraw an earlier outcome."""


class Added(NamedTuple):
    """How many rows of a table were added, for any target, and how many were skipped for each reason."""

    rows: int
    without_key: int
    without_value: int


def add_outcomes(folder: RecordFolder, model: str, card: Card, file: TableFile, key: Sequence[str]) -> Added:
    """Add all of the table or, after an InputError, nothing. `key` names the key's columns, if not the usual ones."""
    usual = [*dict.fromkeys(filter(None, [card.key, "id", "key", _REQUEST]))]
    key = key or (card.forecast.key if card.forecast else ())
    wanted = [*dict.fromkeys([*(key or usual), *(target.name for target in card.targets)])]
    table = find_table(file.source(wanted, card.reading), wanted)
    keys = _KeyReader(table, card, file.options, [*dict.fromkeys(key)] or [_first_present(usual, table)])
    # If the table has none of the targets, reading the first one says so.
    targets = [each for each in card.targets if position_of(each.name, table) is not None] or [target_of(model, card)]
    readers = [GroundTruthReader(target, card, table, file.options) for target in targets]
    rows = kept = without_key = 0
    with ExitStack() as files:
        writers = [
            _OutcomeWriter(target, reader, files.enter_context(atomic_write(folder.new_outcomes(model), private=True)))
            for target, reader in zip(targets, readers, strict=True)
        ]
        for chunk in filter(len, table.chunks()):
            found = keys.read(chunk)
            kept += len(set[int]().union(*(writer.write(chunk, found, rows) for writer in writers)))
            rows, without_key = rows + len(found), without_key + found.count(None)
        for writer in writers:
            writer.check(table)
    return Added(kept, without_key, rows - kept - without_key)


def first_outcomes(folder: RecordFolder, model: str) -> Iterator[tuple[Path, Outcome]]:
    """Each file with its first outcome, whose `added`, `target` and kind of key hold for all the others."""
    for path in folder.outcomes(model):
        with suppress(FileNotFoundError, msgspec.DecodeError), path.open("rb") as file:
            yield path, msgspec.json.decode(file.readline(), type=Outcome)


class _OutcomeWriter:
    """Writes one target's outcomes from a table into a file of their own."""

    def __init__(self, target: Target, reader: GroundTruthReader, out: BinaryIO) -> None:
        self._target, self._reader, self._out = target, reader, out
        self._encoder, self._added = msgspec.json.Encoder(), datetime.now(UTC)
        self._written = self._of_no_class = 0

    def write(self, chunk: Chunk, keys: Sequence[_Key | None], first_row: int) -> list[int]:
        """Write the rows that have a key and a true value, and return their numbers in the table."""
        values, classes = self._reader.read(chunk), set(self._target.classes)
        weights = self._reader.weights(chunk, values)
        actual, weight = values.tolist(), [None] * len(values) if weights is None else weights.tolist()
        outcomes = [
            Outcome(self._added, first_row + at, self._target.name, actual[at], *key, weight[at])
            for at in np.flatnonzero(~is_missing(values)).tolist()
            if (key := keys[at])
        ]
        self._out.write(self._encoder.encode_lines(outcomes))
        self._written += len(outcomes)
        self._of_no_class += sum(each.actual not in classes for each in outcomes) if classes else 0
        return [each.row for each in outcomes]

    def check(self, table: Table) -> None:
        """Raise InputError if the values seem to be those of something else."""
        if self._of_no_class > self._written / 2:
            raise InputError(
                f"Most values of {quote(self._target.name)} in {table.name} are none of the model's classes, "
                f"{quote_all(self._target.classes)}. Nothing was added."
            )


class _KeyReader:
    """Reads each row's key. One column holds the records' keys. Of several, all but one must be inputs of the model."""

    def __init__(self, table: Table, card: Card, options: Reading, names: Sequence[str]) -> None:
        self._table, self._reader = table, CellReader(table.source, options, card.reading, self._survey)
        # A single series needs only its time.
        inputs = locate(names, [column.name for column in card.columns]) if len(names) > 1 or card.forecast else {}
        places = {name: position_of(_first_present([name], table), table) or 0 for name in names}
        self._inputs = [(card.columns[found[0]], places[name]) for name, found in inputs.items() if found]
        others = [name for name in names if not inputs.get(name)]
        if len(others) == 2 and {*map(loosely, others)} == {loosely(_REQUEST), _ROW}:
            others = [name for name in others if loosely(name) != _ROW]
        if len(others) > 1:
            raise InputError(
                f"A record holds one key and the model's inputs, and {quote_all(others)} are not inputs. "
                "Only one of the columns that --key names may be other than an input."
            )
        self._key_at = places[others[0]] if others else None
        self._is_request = bool(others) and loosely(others[0]) == loosely(_REQUEST)
        self._row_at = position_of(_ROW, table) if self._is_request else None

    def read(self, chunk: Chunk) -> list[_Key | None]:
        """Each row's key, or None for a row that lacks a part of its key."""
        keys = repeat(None) if self._key_at is None else self._keys(chunk, self._key_at)
        if not self._inputs:
            return [(key, None) if key else None for key in keys]
        columns = {}
        for column, at in self._inputs:
            values = self._reader.read(column, chunk.column(at), chunk.lines).array
            recorded = recorded_values(column, KINDS[column.kind].field(column).read(values.tolist())[0])
            columns[column.name] = [each if each == each else None for each in recorded]  # NaN is missing too.
        return [
            (key, dict(zip(columns, row, strict=True))) if None not in row and (key or self._key_at is None) else None
            for key, row in zip(keys, zip(*columns.values(), strict=True), strict=False)
        ]

    def _keys(self, chunk: Chunk, at: int) -> Iterable[str | None]:
        keys: list[str | None] = chunk.column(at).mapped(key_text).tolist()
        if not self._is_request:
            return keys
        rows = ["0"] * len(keys) if self._row_at is None else chunk.column(self._row_at).mapped(key_text).tolist()
        return (request_key(request, row) if request and row else None for request, row in zip(keys, rows, strict=True))

    def _survey(self, kind: ColumnKind) -> Iterator[tuple[str, Cells]]:
        for chunk in self._table.chunks():
            for column, at in self._inputs:
                if column.kind == kind:
                    yield column.name, chunk.column(at)


def _first_present(names: Sequence[str], table: Table) -> str:
    for name in names:
        if position_of(name, table) is not None:
            return name
    raise InputError(
        f"{table.name} has no column with the keys, which would be one of {quote_all(names)}. "
        f"{suggest(names[0], table.names)} --key names another."
    )
