"""Rows for a table model: a named input for each column, and a value with its interval, or a label, for each row."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice, repeat
from typing import Any

import msgspec
import numpy as np

from fitserve_core.errors import Detail, InputError
from fitserve_core.limits import MAX_DETAILS
from fitserve_core.model.card import Card
from fitserve_core.model.heads import Heads
from fitserve_core.rows.notices import Notice, first_details
from fitserve_core.rows.schema import Batch
from fitserve_core.rows.typed import TypedDecoder
from fitserve_core.tables.columns import KINDS
from fitserve_core.tables.reading.cells import plural, quote, quote_all
from fitserve_core.tables.reading.column import Encoded
from fitserve_core.wire import Tensor, Tensors
from fitserve_core.wire.dtypes import is_string
from fitserve_core.wire.nested import describe

_MISSING = "is missing, so the prediction is less certain"


class TableSchema:
    """The `Schema` of a table model. Each column's `Field` checks its values, and the output heads format the reply."""

    def __init__(self, card: Card) -> None:
        self._fields = [KINDS[column.kind].field(column) for column in card.columns]
        self.names = [column.name for column in card.columns]
        self._needed = {column.name for column in card.columns if column.needed}
        self._heads = Heads(card.targets)

    def read(self, document: Any) -> Batch:
        return self.read_columns(self._columns(document))[0]

    def read_typed(self, body: bytes) -> Batch | None:
        """Whole records with known categories need no dict for each, and no string for each cell."""
        if not (records := self._typed_decoder and self._typed_decoder.parse(body)):
            return None
        cells, width = list(chain.from_iterable(map(msgspec.structs.astuple, records))), len(self._fields)
        return self.read_columns([cells[at::width] for at in range(width)])[0]

    @cached_property
    def _typed_decoder(self) -> TypedDecoder | None:
        cells = [(f"c{at}", field.json_type, msgspec.field(name=field.name)) for at, field in enumerate(self._fields)]
        with suppress(ValueError):  # msgspec refuses a field whose name JSON must escape.
            return TypedDecoder(msgspec.defstruct("Record", cells, gc=False))
        return None

    def read_columns(self, columns: Sequence[Any], *, compact: bool = False) -> tuple[Batch, list[Notice]]:
        """Check the values of each of the card's columns: a sequence, or `Encoded`. Returns the batch and all notices.

        With `compact`, strings may come in the fixed-width form. Raises InputError, with a detail for each bad value.
        """
        tensors: Tensors = {}
        notices: list[Notice] = []
        faults: list[Detail] = []
        for field, values in zip(self._fields, columns, strict=True):
            try:
                tensor, rows = field.read_encoded(values, compact) if type(values) is Encoded else field.read(values)
            except InputError as error:
                faults += error.details
                continue
            tensors[field.name] = tensor
            if rows:
                notices.append(Notice(field.name, field.remark, rows, field.message, tensor))
            if field.name in self._needed and (gaps := _gaps(tensor, rows)):
                notices.append(Notice(field.name, _MISSING, gaps))
        if faults:
            raise InputError.at(sorted(faults, key=lambda fault: fault.row or 0)[:MAX_DETAILS])
        return Batch(tensors, len(tensor), first_details(notices) if notices else []), notices

    def predictions(self, outputs: Tensors, rows: int) -> list[dict[str, Any]]:
        return self._heads.as_json(outputs)

    def prediction_columns(self, outputs: Tensors) -> dict[str, Tensor]:
        """The predictions as the columns that a scored table gains. Raises InputError if one is not finite."""
        return self._heads.output_columns(outputs)

    def _columns(self, document: Any) -> Sequence[Sequence[Any]]:
        rows = document if type(document) is list else [document]
        if not rows:
            raise InputError("expected at least one row, got an empty list")
        if type(rows[0]) is dict:
            try:
                if len(rows) == 1:
                    return list(zip(map(rows[0].__getitem__, self.names)))
                return [list(map(dict.__getitem__, rows, repeat(name))) for name in self.names]
            except (KeyError, TypeError):
                raise InputError.at(list(islice(self._faulty_records(rows), MAX_DETAILS))) from None
        if type(rows[0]) is not list:
            if len(self.names) == 1:
                return [rows]
            rows = [document]
        if set(map(type, rows)) != {list} or set(map(len, rows)) != {len(self.names)}:
            raise InputError.at(list(islice(self._faulty_rows(rows), MAX_DETAILS)))
        return list(zip(*rows, strict=True))

    def _faulty_records(self, records: list[Any]) -> Iterator[Detail]:
        for row, record in enumerate(records):
            if type(record) is not dict:
                yield Detail(row, None, f"expected an object like the first row, got {describe(record)}")
            elif absent := [name for name in self.names if name not in record]:
                others = {str(key).strip().casefold(): key for key in islice(record, 2000) if key not in self.names}
                for name in absent:
                    alike = others.get(name.casefold())
                    hint = f"{quote(alike)} is spelled differently" if alike else "send null if its value is unknown"
                    yield Detail(row, name, f"is missing; {hint}")

    def _faulty_rows(self, rows: list[Any]) -> Iterator[Detail]:
        wanted = f"a list of {plural(len(self.names), 'value')} ({quote_all(self.names)})"
        for index, row in enumerate(rows):
            if type(row) is not list or len(row) != len(self.names):
                yield Detail(index, None, f"expected {wanted}, got {describe(row)}")


def _gaps(tensor: Tensor, noticed: Sequence[int]) -> Sequence[int]:
    """The rows that lack a value, but for those that have a notice already. Nearly all requests have none."""
    if tensor.dtype == object:
        if all(tensor.tolist()):
            return ()
    elif not is_string(tensor) and not math.isnan(tensor.item(0) if len(tensor) == 1 else tensor.min()):
        return ()
    is_missing = tensor == b"" if is_string(tensor) else np.isnan(tensor)
    return sorted({*np.flatnonzero(is_missing).tolist()} - {*noticed})
