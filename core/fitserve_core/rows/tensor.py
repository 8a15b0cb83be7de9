"""Rows for a network or an imported model. A row is one step along each tensor's first dimension."""

from functools import cached_property
from itertools import chain, islice
from types import GenericAlias
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from fitserve_core.errors import Detail, InputError
from fitserve_core.limits import MAX_DETAILS
from fitserve_core.model.card import Card, TensorSpec
from fitserve_core.model.heads import Heads
from fitserve_core.rows.groups import group_size, outputs_by_row
from fitserve_core.rows.schema import Batch
from fitserve_core.rows.typed import TypedDecoder
from fitserve_core.wire import Tensor, Tensors, nested

_FLOAT32 = Annotated[float, Meta(ge=-3.4e38, le=3.4e38)]
_WIDEST_TYPED_ROW = 4096


class TensorSchema:
    """The `Schema` of a network or an imported model. Values outside a network's training range get a notice."""

    def __init__(self, card: Card) -> None:
        self._inputs = card.inputs
        self._outputs = card.outputs
        self._columns = card.columns
        self._lows = np.array([column.minimum for column in card.columns], np.float32)
        self._highs = np.array([column.maximum for column in card.columns], np.float32)
        self._card = card
        self._per_row = outputs_by_row(card)
        self._heads = Heads(card.targets) if card.targets else None

    def read(self, document: Any) -> Batch:
        rows = document if type(document) is list else [document]
        first = self._inputs[0]
        if rows and type(rows[0]) is dict and not nested.is_b64(rows[0]):
            tensors = {spec.name: _tensor(spec, _field(rows, spec.name)) for spec in self._inputs}
        elif len(self._inputs) > 1:
            names = ", ".join(spec.name for spec in self._inputs)
            raise InputError.at([Detail(0, None, f"expected an object with the keys {names}")])
        else:
            rows = _rows(document, first.shape)
            tensors = {first.name: _tensor(first, rows)}
        return Batch(tensors, len(rows), self._notices(tensors[first.name]) if self._columns else [])

    def read_typed(self, body: bytes) -> Batch | None:
        if not (rows := self._typed_decoder and self._typed_decoder.parse(body)):
            return None
        values = np.fromiter(chain.from_iterable(rows), np.float32, len(rows) * len(rows[0])).reshape(len(rows), -1)
        return Batch({self._inputs[0].name: values}, len(rows), self._notices(values) if self._columns else [])

    @cached_property
    def _typed_decoder(self) -> TypedDecoder | None:
        """The fast path's decoder, if the model has one input whose rows are lists of float32."""
        match self._inputs:
            case [TensorSpec(dtype="float32", shape=(None, int(width)))] if 0 < width <= _WIDEST_TYPED_ROW:
                return TypedDecoder(GenericAlias(tuple, (_FLOAT32,) * width))
        return None

    def read_input(self, values: Any) -> Batch:
        """Check the one input of a network that fitserve trained: an array, or the nested lists of its rows."""
        [spec] = self._inputs
        if (
            type(values) is not np.ndarray
            or values.shape[1:] != (spec.shape or ())[1:]
            or not nested.all_finite(values)
        ):
            rows = values.tolist() if type(values) is np.ndarray else values
            rows = rows if type(rows) is list else [rows]
            values = _tensor(spec, rows)
        return Batch({spec.name: values}, len(values), self._notices(values) if self._columns else [])

    def predictions(self, outputs: Tensors, rows: int) -> Any:
        if self._heads:
            return self._heads.as_json(outputs)
        columns = {spec.name: self._by_row(spec.name, outputs[spec.name], rows) for spec in self._outputs}
        if len(columns) == 1:
            [(name, array)] = columns.items()
            return nested.encode(name, array) if array.dtype == object or not array.size else array
        values = [nested.encode(name, array) for name, array in columns.items()]
        return [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)]

    def _by_row(self, name: str, array: Tensor, rows: int) -> Tensor:
        if array.shape[:1] != (rows,) or not (name in self._per_row or group_size(self._card)):
            if rows > 1:
                raise InputError(f"output {name!r} has no value for each row; send one row, or use /v1/models/")
            array = array[None]
        if not nested.all_finite(array):
            faulty = np.flatnonzero(~np.isfinite(array.reshape(rows, -1)).all(axis=1))[:MAX_DETAILS]
            raise InputError.at(
                [Detail(int(row), None, f"output {name!r} is not finite for this row") for row in faulty]
            )
        return array

    def _notices(self, values: Tensor) -> list[Detail]:
        outside = (values < self._lows) | (values > self._highs)
        if not outside.any():
            return []
        notices = []
        for row, position in np.argwhere(outside)[:MAX_DETAILS].tolist():
            column = self._columns[position]
            message = (
                f"{values[row, position]:g} is outside the training range, {column.minimum:g} to {column.maximum:g}"
            )
            notices.append(Detail(row, column.name, message))
        return notices


def _rows(document: Any, shape: tuple[int | None, ...] | None) -> list[Any]:
    """Tell one row from a list of rows, by how deep the lists go."""
    depth, value = 0, document
    while type(value) is list and value:
        depth, value = depth + 1, value[0]
    if shape is None or not shape[1:] or (shape[1:] == (1,) and depth <= 1):
        return document if type(document) is list else [document]
    return document if depth + (type(value) is list) >= len(shape) else [document]


def _field(records: list[Any], name: str) -> list[Any]:
    try:
        return [record[name] for record in records]
    except (KeyError, TypeError):
        faults = (
            Detail(row, name, "is missing")
            if type(record) is dict
            else Detail(row, None, f"expected an object like the first row, got {nested.describe(record)}")
            for row, record in enumerate(records)
            if type(record) is not dict or name not in record
        )
        raise InputError.at(list(islice(faults, MAX_DETAILS))) from None


def _tensor(spec: TensorSpec, rows: list[Any]) -> Tensor:
    if not rows:
        raise InputError("expected at least one row, got an empty list")
    shape = None if spec.shape is None else (None, *spec.shape[1:])
    if shape == (None, 1):  # Keras gives each named feature this shape, and callers send it a bare value.
        rows = [row if type(row) is list else [row] for row in rows]
    try:
        return nested.decode(rows, spec.dtype, shape, strict_json=True)
    except nested.ConversionError as error:
        raise InputError.at(
            [Detail(at[0], spec.name + "".join(f"[{index}]" for index in at[1:]), why) for at, why in error.faults]
        ) from None
