"""NumPy arrays to and from TensorFlow's TensorProto messages."""

import math
from typing import Any

import numpy as np

from fitserve_core.errors import InputError, LimitError
from fitserve_core.limits import MAX_MESSAGE_BYTES, MAX_RANK, MAX_ROWS, MIB
from fitserve_core.wire import Tensor, Tensors
from fitserve_core.wire.dtypes import BY_NUMBER, DTYPES, DType, dtype_of
from fitserve_core.wire.protocol import Message

_STRING, _DOUBLE = DTYPES["string"].number, DTYPES["float64"].number


def encode(tensors: Tensors, into: Message, *, typed: bool = False) -> None:
    """Fill a map of TensorProtos.

    Raw bytes are the faster form. Clients of TF Serving expect replies in the `typed` lists.
    """
    for name, array in tensors.items():
        dtype, proto = dtype_of(array), into[name]
        proto.dtype = dtype.number
        proto.tensor_shape.SetInParent()
        for size in array.shape:
            proto.tensor_shape.dim.add(size=size)
        if typed or dtype.name == "string":
            values = array.view(np.uint16) if dtype.name == "float16" else array
            getattr(proto, dtype.field).extend(values.ravel().tolist())
        else:
            proto.tensor_content = array.tobytes()


def decode(protos: Message, limit: float = MAX_MESSAGE_BYTES) -> Tensors:
    """Read a map of TensorProtos that together declare at most `limit` bytes."""
    tensors, declared = {}, 0
    for name, proto in protos.items():
        dtype = BY_NUMBER.get(proto.dtype)
        if dtype is None:
            raise InputError(f"tensor {name!r} has no dtype, or one that fitserve does not handle")
        shape = [dim.size for dim in proto.tensor_shape.dim]
        if proto.tensor_shape.unknown_rank or len(shape) > MAX_RANK or min(shape, default=0) < 0:
            raise InputError(f"tensor {name!r} needs a known shape of at most {MAX_RANK} dimensions")
        # One value may stand for a whole tensor, so a small message can declare a huge one.
        repeated = len(proto.string_val[0]) if len(proto.string_val) == 1 else 0
        declared += math.prod(size or 1 for size in shape) * (dtype.numpy.itemsize + repeated)
        if declared > limit:
            raise LimitError(f"the tensors declare more than the limit of {limit / MIB:g} MiB")
        tensors[name] = _values(name, proto, dtype, math.prod(shape)).reshape(shape)
    return tensors


def plain_columns(protos: Message) -> dict[str, list[Any]] | None:
    """The values of each tensor, if all are whole lists of doubles or strings, and of one length.

    A table model checks its columns as such lists, so arrays would be a detour.
    """
    columns: dict[str, list[Any]] = {}
    shape, rows = None, 0
    for name in protos:
        proto = protos[name]
        if shape is None:
            shape = proto.tensor_shape
            if shape.unknown_rank or len(shape.dim) != 1 or not 0 < (rows := shape.dim[0].size) <= MAX_ROWS:
                return None
        elif proto.tensor_shape != shape:
            return None
        dtype, content = proto.dtype, proto.tensor_content
        if dtype == _STRING and not content:
            columns[name] = proto.string_val[:]
        elif dtype == _DOUBLE and len(content) % 8 == 0:
            columns[name] = memoryview(content).cast("d").tolist() if content else proto.double_val[:]
        else:
            return None
        if len(columns[name]) != rows:
            return None
    return columns


def declared_values(protos: Message) -> int:
    """How many values a map of TensorProtos declares, for admission control.

    One value may stand for a whole tensor, so this can be far more than the message's bytes.
    """
    count = 0
    for proto in protos.values():
        repeated = len(proto.string_val[0]) if len(proto.string_val) == 1 else 0
        count += abs(math.prod([dim.size for dim in proto.tensor_shape.dim[:MAX_RANK]])) * (1 + repeated)
    return min(count, MAX_MESSAGE_BYTES)


def _values(name: str, proto: Message, dtype: DType, count: int) -> Tensor:
    if content := proto.tensor_content:
        if dtype.name == "string":
            raise InputError(f"tensor {name!r} holds strings, which belong in string_val")
        if len(content) != count * dtype.numpy.itemsize:
            raise InputError(
                f"tensor {name!r} has {len(content)} bytes of tensor_content, "
                f"and its shape needs {count * dtype.numpy.itemsize}"
            )
        if dtype.name == "bool":
            return _narrow(name, np.frombuffer(content, np.uint8), dtype.numpy)
        return np.frombuffer(content, dtype.numpy)

    listed = getattr(proto, dtype.field)
    if len(listed) != count and not (len(listed) == 1 and count):
        raise InputError(f"tensor {name!r} has {len(listed)} values in {dtype.field}, and its shape needs {count}")
    if dtype.name == "float16":
        values = _narrow(name, np.array(listed, np.int32), np.dtype(np.uint16)).view(np.float16)
    elif dtype.field == "int_val":
        values = _narrow(name, np.array(listed, np.int32), dtype.numpy)
    else:
        values = np.array(list(listed) if dtype.name == "string" else listed, dtype.numpy)
    return values if len(values) == count else np.repeat(values, count)


def _narrow(name: str, wide: Tensor, dtype: np.dtype[np.generic]) -> Tensor:
    narrow = wide.astype(dtype)
    if (changed := narrow != wide).any():
        raise InputError(f"tensor {name!r} holds {wide[changed][0]}, which does not fit {dtype}")
    return narrow
