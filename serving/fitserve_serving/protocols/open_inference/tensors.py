"""NumPy arrays to and from the Open Inference Protocol's two tensor forms: a list of values, and raw bytes."""

import math
import struct
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from fitserve_core.errors import InputError
from fitserve_core.limits import MAX_MESSAGE_BYTES, MAX_RANK
from fitserve_core.wire import Tensor, nested
from fitserve_core.wire.dtypes import BY_NUMPY, DTYPES, DType

DATATYPE_OF = {name: "BYTES" if name == "string" else name.upper().replace("FLOAT", "FP") for name in DTYPES}
_DTYPE_OF = {datatype: DTYPES[name] for name, datatype in DATATYPE_OF.items()}
_LENGTH = struct.Struct("<I")


def datatype_of(array: Tensor) -> str:
    """The protocol's name for an array's dtype, such as FP32."""
    return DATATYPE_OF[BY_NUMPY[array.dtype].name]


def by_name(inputs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Pairs of a name and a tensor as a dict. Raises InputError if a name repeats."""
    named = dict(listed := list(inputs))
    if len(named) != len(listed):
        raise InputError("two inputs have the same name")
    return named


def from_values(name: str, datatype: str, shape: Sequence[int], values: list[Any]) -> Tensor | list[Any]:
    """The tensor for a flat or nested list of `values`. Raises InputError.

    A column that holds null stays a list, since a table model takes null as missing.
    """
    dtype, count = _declared(name, datatype, shape)
    if len(values) == count and None in values:
        return values
    try:
        array = nested.decode(values, dtype.name, None)
    except nested.ConversionError as error:
        raise InputError(f"input {name!r}, {error}") from None
    if array.size != count or (array.ndim > 1 and array.shape != tuple(shape)):
        raise InputError(f"input {name!r} has the shape {list(shape)}, and its data {list(array.shape)}")
    return array.reshape(shape)


def from_raw(name: str, datatype: str, shape: Sequence[int], raw: bytes) -> Tensor:
    """The tensor for little-endian bytes in row-major order. Raises InputError."""
    dtype, count = _declared(name, datatype, shape)
    if dtype.name == "string":
        return np.array(_strings(name, raw, count), object).reshape(shape)
    if len(raw) != count * dtype.numpy.itemsize:
        raise InputError(f"input {name!r} has {len(raw)} bytes, and its shape needs {count * dtype.numpy.itemsize}")
    return (np.frombuffer(raw, np.uint8) != 0 if datatype == "BOOL" else np.frombuffer(raw, dtype.numpy)).reshape(shape)


def to_raw(array: Tensor) -> bytes:
    """An array's bytes in row-major order. Each string follows its length."""
    return b"".join(_LENGTH.pack(len(each)) + each for each in array.flat) if array.dtype == object else array.tobytes()


def _declared(name: str, datatype: str, shape: Sequence[int]) -> tuple[DType, int]:
    if datatype not in _DTYPE_OF:
        raise InputError(f"input {name[:80]!r} needs one of these datatypes: {', '.join(_DTYPE_OF)}")
    if len(shape) > MAX_RANK or min(shape, default=0) < 0 or math.prod(filter(None, shape)) > MAX_MESSAGE_BYTES:
        raise InputError(f"input {name[:80]!r} needs the shape of its data, in at most {MAX_RANK} dimensions")
    return _DTYPE_OF[datatype], math.prod(shape)


def _strings(name: str, raw: bytes, count: int) -> list[bytes]:
    """Split `raw` into `count` strings, each of which follows its length."""
    strings: list[bytes] = []
    end, length_at = 0, _LENGTH.unpack_from
    with suppress(struct.error):
        for _ in range(count):
            start = end + 4
            end = start + length_at(raw, end)[0]
            strings.append(raw[start:end])
    if (len(strings), end) != (count, len(raw)):
        raise InputError(f"the bytes of input {name!r} are not the {count} strings that its shape needs")
    return strings
