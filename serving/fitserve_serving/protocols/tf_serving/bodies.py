"""The bodies of TF Serving's REST predict call, in its row form and its column form."""

from contextlib import suppress
from functools import cache
from itertools import repeat
from typing import Any, NamedTuple

import msgspec

from fitserve_core.errors import InputError
from fitserve_core.rows import Batch
from fitserve_core.runtime.backend import ModelSpec
from fitserve_core.wire import Tensor, Tensors, nested
from fitserve_core.wire.jsontext import parse_with_nan
from fitserve_core.wire.signatures import Signature
from fitserve_serving.pipeline.tensor_request import TensorRequest
from fitserve_serving.pipeline.version import ServedVersion


class _RowForm(msgspec.Struct, forbid_unknown_fields=True):
    """A body in the row form, whose rows are still text."""

    instances: msgspec.Raw
    signature_name: str | None = None


class PredictRequest(TensorRequest):
    """A predict call. Plain rows for a model with columns take the typed fast path of `/predict`."""

    def __init__(self, spec: ModelSpec, text: bytes) -> None:
        self._text = text
        try:
            self._row_form: _RowForm | None = msgspec.json.decode(text, type=_RowForm)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            self._row_form = None
        self._body = body = cache(lambda: _Body.parse(text))
        signature = self._row_form.signature_name if self._row_form else body().signature
        super().__init__(spec._replace(signature=signature or ""), lambda *asked: body().inputs(*asked))

    def check(self, version: ServedVersion) -> Batch:
        if (form := self._row_form) and version.can_batch and self.is_prediction(version):
            with suppress(InputError):
                batch = version.schema.read_typed(bytes(form.instances))
                # This API refuses an unknown or a repeated key, which the fast path passes over. Each has a colon.
                keys = 1 + (form.signature_name is not None)
                if batch and self._text.count(b":") == keys + batch.rows * _keys_in_a_row(version):
                    return batch
        return super().check(version)

    def reply(self, outputs: Tensors) -> dict[str, Any]:
        """The outputs, in the same form as the request."""
        values = {name: _encode(name, array) for name, array in outputs.items()}
        if not (self._row_form or self._body().by_row):
            return {"outputs": values if len(values) > 1 else values.popitem()[1]}
        counts = {array.shape[:1] for array in outputs.values()}
        if len(counts) != 1 or counts == {()}:
            raise InputError('the outputs do not all have one value for each row; send "inputs" instead')
        if len(values) == 1:
            return {"predictions": values.popitem()[1]}
        rows = zip(*values.values(), strict=True)
        return {"predictions": list(map(dict, map(zip, repeat(tuple(values)), rows)))}


class _Body(NamedTuple):
    """A parsed body: rows under "instances" if `by_row`, and else columns under "inputs"."""

    signature: str
    by_row: bool
    values: Any

    @staticmethod
    def parse(text: bytes) -> "_Body":
        """Parse a request's body. Raises InputError."""
        body = parse_with_nan(text)
        if type(body) is not dict or ("instances" in body) == ("inputs" in body):
            raise InputError('expected an object with either "instances" (rows) or "inputs" (columns)')
        if type(signature := body.get("signature_name", "")) is not str:
            raise InputError(f"signature_name must be a string, got {nested.describe(signature)}")
        by_row = "instances" in body
        if by_row and not (type(body["instances"]) is list and body["instances"]):
            raise InputError(f"instances must be a list of at least one row, got {nested.describe(body['instances'])}")
        return _Body(signature, by_row, body["instances" if by_row else "inputs"])

    def inputs(self, signature: Signature, key: str) -> dict[str, Any]:
        """The values of each input of `signature`, and of the id column `key` if it was sent."""
        names = [spec.name for spec in signature.inputs]
        first = self.values[0] if self.by_row else self.values
        if type(first) is not dict or (nested.is_b64(first) and names != ["b64"]):
            if len(names) != 1:
                raise InputError(f"the model has several inputs, so name them in an object: {', '.join(names)}")
            return {names[0]: self.values}
        if not self.by_row:  # TF Serving ignores other names here, and refuses them in rows
            return {name: first[name] for name in (*names, key) if name in first}
        signature.check_names([name for name in first if name != key or name in names])
        for index, row in enumerate(self.values):
            if type(row) is not dict or row.keys() != first.keys():
                raise InputError(f"row {index} must be an object with the keys of row 0: {', '.join(first)}")
        return {name: [row[name] for row in self.values] for name in first}


def _keys_in_a_row(version: ServedVersion) -> int:
    """A row for a model of one wide input is a bare list."""
    return sum(spec.shape == (None,) for spec in version.card.inputs)


def _encode(name: str, array: Tensor) -> Any:
    if array.dtype == object and not name.endswith("_bytes"):
        try:
            b"\n".join(array.ravel().tolist()).decode()
        except UnicodeDecodeError:
            raise InputError(f"output {name!r} is not UTF-8, and only a name ending in _bytes is sent as b64") from None
    return nested.encode(name, array)
