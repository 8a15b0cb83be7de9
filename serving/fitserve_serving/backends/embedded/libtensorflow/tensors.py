"""NumPy arrays to and from TF_Tensors. Each is a copy, since a model may keep a tensor after the call."""

import ctypes
import math
import struct

import numpy as np

from fitserve_core.wire import Tensor, protocol
from fitserve_core.wire.dtypes import BY_NUMBER, BY_NUMPY, DTYPES
from fitserve_serving.backends.embedded.libtensorflow import api
from fitserve_serving.backends.embedded.libtensorflow.api import Code, Pointer, StatusError

_STRING = DTYPES["string"].number

# A TF_TString, as ctstring_internal.h lays it out on a little-endian machine. A short string lies in the cell itself,
# after a byte that is four times its length. In every other kind of cell, that byte is no multiple of four.
_CELL = np.dtype([("head", "u1"), ("text", "S23")])
_LONGEST_IN_A_CELL = 22

_bytearray_at = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t)(
    ("PyByteArray_FromStringAndSize", ctypes.pythonapi)
)


def from_array(array: Tensor) -> Pointer:
    """The caller deletes the tensor."""
    dtype = BY_NUMPY[array.dtype].number
    if dtype != _STRING:
        return _tensor(dtype, array.shape, array.tobytes())
    strings = [text.encode() if isinstance(text, str) else text for text in array.ravel().tolist()]
    if len(strings) == 1 and len(strings[0]) <= _LONGEST_IN_A_CELL:  # NumPy would double the cost of one row
        return _tensor(dtype, array.shape, struct.pack("B23s", len(strings[0]) * 4, strings[0]))
    lengths = list(map(len, strings))
    if max(lengths, default=0) > _LONGEST_IN_A_CELL:
        return _long_strings(array.shape, strings)
    cells = np.empty(len(strings), _CELL)
    cells["text"] = strings
    cells["head"] = np.frombuffer(bytes(lengths), np.uint8) * 4
    return _tensor(dtype, array.shape, cells.tobytes())


def to_array(tensor: Pointer) -> Tensor:
    dtype = BY_NUMBER.get(api.tensor_type(tensor))
    if dtype is None:
        raise StatusError(Code.UNIMPLEMENTED, "an output does not have the dtype that its signature declares")
    shape = [api.tensor_dimension(tensor, axis) for axis in range(api.tensor_rank(tensor))]
    data, count = api.tensor_data(tensor), math.prod(shape)
    if dtype.number == _STRING:
        return np.fromiter(_strings_at(data, count), object, count).reshape(shape)
    return np.ndarray(shape, dtype.numpy, _bytearray_at(data, count * dtype.numpy.itemsize))


def _tensor(dtype: int, shape: tuple[int, ...], content: bytes) -> Pointer:
    tensor: Pointer = api.allocate_tensor(dtype, struct.pack(f"{len(shape)}q", *shape), len(shape), len(content))
    if content:
        if not (data := tensor and api.tensor_data(tensor)):
            api.delete_tensor(tensor)
            raise StatusError(Code.RESOURCE_EXHAUSTED, "there is no memory for an input")
        api.copy_memory(data, content, len(content))
    return tensor


def _long_strings(shape: tuple[int, ...], strings: list[bytes]) -> Pointer:
    """These lie outside their cells, and only a tensor that TensorFlow built itself frees them when it goes."""
    message = protocol.TensorProto(
        dtype=_STRING, tensor_shape={"dim": [{"size": size} for size in shape]}, string_val=strings
    )
    tensor = _tensor(_STRING, (0,), b"")
    try:
        api.checked(api.tensor_from_proto, api.Buffer.of(message.SerializeToString()), tensor)
    except StatusError:
        api.delete_tensor(tensor)
        raise
    return tensor


def _strings_at(data: Pointer, count: int) -> list[bytes]:
    cells = ctypes.string_at(data, count * _CELL.itemsize)
    return [
        ctypes.string_at(api.string_data(data + at), api.string_size(data + at))
        if cells[at] % 4
        else cells[at + 1 : at + 1 + cells[at] // 4]
        for at in range(0, len(cells), _CELL.itemsize)
    ]
