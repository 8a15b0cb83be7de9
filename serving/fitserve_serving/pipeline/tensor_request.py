"""A request that gives tensors by a signature's input names, as TF Serving's API and Open Inference do."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from fitserve_core.errors import InputError
from fitserve_core.limits import MAX_ROWS, too_many_rows
from fitserve_core.model.card import CARD_SIGNATURE, Card, TensorSpec
from fitserve_core.rows import Batch
from fitserve_core.rows.table_schema import TableSchema
from fitserve_core.rows.tensor import TensorSchema
from fitserve_core.runtime.backend import ModelSpec
from fitserve_core.wire import Tensor, Tensors, nested
from fitserve_core.wire.signatures import Signature
from fitserve_serving.pipeline.call import Call
from fitserve_serving.pipeline.request import Request
from fitserve_serving.pipeline.version import ServedVersion

Inputs = Callable[[Signature, str], Mapping[str, Any]]
"""The caller's inputs by name, as arrays or nested JSON lists. It gets the signature, and the name of the id column."""
Columns = Mapping[str, list[Any]]


def id_column(card: Card) -> str:
    """The name under which a caller sends each row's key, for the records."""
    return card.key or "id"


class TensorRequest(Request):
    """A request of named tensors. They are checked against the card only if that describes their columns."""

    bytes_per_output = 64

    def __init__(
        self,
        spec: ModelSpec,
        inputs: Inputs,
        outputs: Sequence[str] = (),
        size: int = 0,
        columns: Columns | None = None,
    ) -> None:
        """`columns` are the same inputs, where a protocol can cheaply give them as a table model reads them."""
        self.spec, self.outputs, self.size = spec, outputs, size
        self._inputs, self._columns = inputs, columns
        self._given: Mapping[str, Any] = {}

    def check(self, version: ServedVersion) -> Batch:
        if self.spec.signature == CARD_SIGNATURE and version.card.inputs:
            return Batch({}, 0, [])
        signature, key = self._signature(version), id_column(version.card)
        signature.check_outputs(self.outputs)
        schema = version.schema
        if self._columns and isinstance(schema, TableSchema) and self.is_prediction(version):
            columns = [*filter(None, map(self._columns.get, schema.names))]
            if len(columns) == len(self._columns) == len(schema.names):
                self._given = self._columns
                return schema.read_columns(columns)[0]
        inputs = self._given = self._inputs(signature, key)
        if key in inputs and version.card.inputs and all(spec.name != key for spec in signature.inputs):
            inputs = {name: value for name, value in inputs.items() if name != key}
        signature.check_names(inputs)
        rows = max(map(_length, inputs.values()), default=0)
        if rows > MAX_ROWS and version.card.inputs:
            raise too_many_rows(rows)
        has_rows = rows > 0 and version.can_batch and self.is_prediction(version)
        if has_rows and isinstance(schema, TableSchema):
            columns = [_cells(column.name, inputs[column.name], rows) for column in version.card.columns]
            return schema.read_columns(columns)[0]
        if has_rows and isinstance(schema, TensorSchema):
            [(name, values)] = inputs.items()
            if type(values) is np.ndarray:
                signature.check({name: values})
            return schema.read_input(values)
        tensors = {spec.name: _tensor(spec, inputs[spec.name]) for spec in signature.inputs}
        signature.check(tensors)
        return Batch(tensors, rows, [])

    async def run(self, version: ServedVersion, batch: Batch, call: Call) -> Tensors:
        if not (batch.rows and version.can_batch and self.is_prediction(version)):
            call.is_counted = self.spec.signature != CARD_SIGNATURE
            # The observers need all of a head's outputs, even if the caller wants only some.
            wanted = () if version.card.targets and self.is_prediction(version) else self.outputs
            return await version.run_as_given(batch.tensors, call, self.spec.signature, wanted)
        outputs = await version.run(batch, call)
        if not all(map(nested.all_finite, outputs.values())):
            version.schema.predictions(outputs, batch.rows)  # This raises the error that names the rows.
        return outputs

    def wanted(self, outputs: Tensors) -> Tensors:
        """The outputs that the caller named, or all of them if it named none."""
        return {name: outputs[name] for name in self.outputs if name in outputs} or outputs

    def raw_column(self, name: str) -> Sequence[Any] | None:
        with suppress(KeyError, InputError):
            return _as_text(_cells(name, self._given[name], max(map(_length, self._given.values()))))
        return None

    def _signature(self, version: ServedVersion) -> Signature:
        card = version.card
        if card.inputs and self.is_prediction(version):
            return Signature(card.inputs, card.outputs)
        return Signature.find(version.signature_defs, self.spec.signature or card.signature)


def _length(values: Any) -> int:
    return len(values) if type(values) is list or np.ndim(values) else 1


def _tensor(spec: TensorSpec, values: Any) -> Tensor:
    try:
        return values if type(values) is np.ndarray else nested.decode(values, spec.dtype, None)
    except nested.ConversionError as error:
        raise InputError(f"input {spec.name!r}, {error}") from None


def _cells(name: str, values: Any, rows: int) -> list[Any]:
    """One column as a list, in which a string may be bytes. Some clients give a column the shape [rows, 1]."""
    if type(values) is np.ndarray and values.shape in ((rows,), (rows, 1)):
        return list(values.ravel().tolist())
    if type(values) is not list or len(values) != rows:
        raise InputError(f"input {name!r} must have one value for each of the {rows:,} rows")
    if dict not in map(type, values):
        return values
    return [_tensor(TensorSpec(name, "string", ()), each).item() if nested.is_b64(each) else each for each in values]


def _as_text(cells: list[Any]) -> list[Any]:
    """The column as JSON would spell it, unless it holds bytes that are no UTF-8."""
    with suppress(TypeError, UnicodeDecodeError):
        return list(map(bytes.decode, cells))
    return cells
