"""Adding a table of outcomes, the ground truth for recorded predictions, to the folder of records."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from fitserve_core.errors import InputError
from fitserve_core.evaluation.ground_truth import GroundTruthReader, TableFile, position_of, target_of
from fitserve_core.files import atomic_write
from fitserve_core.model.card import Card, ColumnKind, Reading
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


class Added(NamedTuple):
    """How many rows of a table were added, and how many were skipped for each reason."""

    rows: int
    without_key: int
    without_value: int


def add_outcomes(folder: RecordFolder, model: str, card: Card, file: TableFile, key: Sequence[str]) -> Added:
    """Add all of the table or, after an InputError, nothing. `key` names the key's columns, if not the usual ones."""
    target, usual = target_of(model, card), [*dict.fromkeys(filter(None, [card.key, "id", "key", _REQUEST]))]
    key = key or (card.forecast.key if card.forecast else ())
    wanted = [*dict.fromkeys([*(key or usual), target.name])]
    table = find_table(file.source(wanted, card.reading), wanted)
    keys = _KeyReader(table, card, file.options, [*dict.fromkeys(key)] or [_first_present(usual, table)])
    truths = GroundTruthReader(target, card, table, file.options)
    encoder, now, classes = msgspec.json.Encoder(), datetime.now(UTC), set(target.classes)
    rows = kept = without_key = unknown = 0
    with atomic_write(folder.new_outcomes(model), private=True) as out:
        for chunk in filter(len, table.chunks()):
            found, values = keys.read(chunk), truths.read(chunk)
            cells = enumerate(zip(found, values.tolist(), is_missing(values).tolist(), strict=True), rows)
            outcomes = [
                Outcome(now, row, target.name, value, *parts) for row, (parts, value, gap) in cells if parts and not gap
            ]
            out.write(encoder.encode_lines(outcomes))
            rows, kept, without_key = rows + len(found), kept + len(outcomes), without_key + found.count(None)
            unknown += sum(each.actual not in classes for each in outcomes) if classes else 0
        if unknown > kept / 2:
            raise InputError(
                f"Most values of {quote(target.name)} in {table.name} are none of the model's classes, "
                f"{quote_all(target.classes)}. Nothing was added."
            )
    return Added(kept, without_key, rows - kept - without_key)


def first_outcomes(folder: RecordFolder, model: str) -> Iterator[tuple[Path, Outcome]]:
    """Each file with its first outcome, whose `added`, `target` and kind of key hold for all the others."""
    for path in folder.outcomes(model):
        with suppress(FileNotFoundError, msgspec.DecodeError), path.open("rb") as file:
            yield path, msgspec.json.decode(file.readline(), type=Outcome)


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

    def read(self, chunk: Chunk) -> list[tuple[str | None, dict[str, Any] | None] | None]:
        """`Outcome.key` and `Outcome.inputs` for each row, or None for a row that lacks a part of its key."""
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
