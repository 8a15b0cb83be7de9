"""Converting NumPy arrays to and from TF_Tensors. Data is always copied, since a model may keep a tensor."""

import ctypes
import math
import struct
from typing import Any

import numpy as np

from fitserve_core.runtime.libtensorflow import api
from fitserve_core.runtime.libtensorflow.api import Code, Pointer, StatusError
from fitserve_core.wire import Tensor, protocol
from fitserve_core.wire.dtypes import BY_NUMBER, DTYPES, dtype_of, is_string

_STRING = DTYPES["string"].number

# A TF_TString, as ctstring_internal.h lays it out on a little-endian machine. A short string is stored inline,
# after a byte that is four times its length. In every other representation, that byte is no multiple of four.
_TSTRING = struct.Struct("B23s")
_TSTRING_RECORD = np.dtype([("header", np.uint8), ("text", "S23")])
_MAX_INLINE_BYTES = 22

_FEW_STRINGS = 64
"""Up to this many, a loop in Python is faster than NumPy."""
_MAX_REUSED_BYTES = 4096

_bytearray_at = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t)(
    ("PyByteArray_FromStringAndSize", ctypes.pythonapi)
)
_memmove = ctypes.PYFUNCTYPE(None, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_size_t)(("memmove", ctypes.pythonapi))
"""Unlike `ctypes.memmove`, this keeps the GIL."""


class Feed:
    """The TF_Tensor of one input, for one call at a time. A small one is reused, which is cheaper than allocating."""

    def __init__(self) -> None:
        self._tensor: Pointer = 0
        self._reusable_for: tuple[np.dtype[Any], tuple[int, ...]] | None = None

    def fill(self, array: Tensor) -> Pointer:
        """Return a tensor that holds a copy of `array`. It is valid until `finish`."""
        content = _inline_strings(array) if is_string(array) else array.tobytes()
        if content is None:
            self._allocate(_STRING, (0,), 0)
            _assign_strings(self._tensor, array)
            return self._tensor
        # The move fails if the model has kept a reference. If it succeeds, only the tensor that it returns is valid.
        if self._reusable_for == (array.dtype, array.shape) and (moved := api.maybe_move_tensor(self._tensor)):
            self._tensor = moved
        else:
            self._allocate(dtype_of(array).number, array.shape, len(content))
            if 0 < len(content) <= _MAX_REUSED_BYTES:
                self._reusable_for = array.dtype, array.shape
        if content:
            _memmove(api.tensor_data(self._tensor), content, len(content))
        return self._tensor

    def finish(self) -> None:
        """End the call, and free the tensor unless it can be reused."""
        if not self._reusable_for:
            self.delete()

    def delete(self) -> None:
        """Free the tensor."""
        tensor, self._tensor, self._reusable_for = self._tensor, 0, None
        api.delete_tensor(tensor)

    def _allocate(self, dtype: int, shape: tuple[int, ...], size: int) -> None:
        self.delete()
        self._tensor = api.allocate_tensor(dtype, struct.pack(f"{len(shape)}q", *shape), len(shape), size)
        if not self._tensor or (size and not api.tensor_data(self._tensor)):
            raise StatusError(Code.RESOURCE_EXHAUSTED, "there is no memory for an input")


def to_array(tensor: Pointer) -> Tensor:
    """Copy a TF_Tensor into a new array. Strings become `bytes` objects."""
    dtype = BY_NUMBER.get(api.tensor_type(tensor))
    if dtype is None:
        raise StatusError(Code.UNIMPLEMENTED, "an output does not have the dtype that its signature declares")
    shape = [api.tensor_dimension(tensor, axis) for axis in range(api.tensor_rank(tensor))]
    data, count = api.tensor_data(tensor), math.prod(shape)
    if dtype.number == _STRING:
        return _strings_at(data, count).reshape(shape)
    return np.ndarray(shape, dtype.numpy, _bytearray_at(data, count * dtype.numpy.itemsize))


def _inline_strings(array: Tensor) -> bytes | None:
    """Pack strings as inline TF_TStrings. Return None if any is too long for that."""
    if not array.dtype.hasobject and array.itemsize <= _MAX_INLINE_BYTES:
        records = np.empty(array.shape, _TSTRING_RECORD)
        records["header"], records["text"] = 4 * np.strings.str_len(array), array
        return records.tobytes()
    strings = array.ravel().tolist()
    distinct = set(strings)
    headers = [4 * len(string) for string in distinct]
    if max(headers, default=0) > 4 * _MAX_INLINE_BYTES:
        return None
    if len(set(headers)) == 1:  # Strings of one length, such as dates, need only one join.
        header, padding = bytes(headers[:1]), bytes(_TSTRING.size - 1 - len(strings[0]))
        return header + (padding + header).join(strings) + padding
    packed = dict(zip(distinct, map(_TSTRING.pack, headers, distinct), strict=True))
    return b"".join(map(packed.__getitem__, strings))


def _assign_strings(tensor: Pointer, array: Tensor) -> None:
    """Fill `tensor` from a TensorProto. Long strings are on the heap, and TensorFlow frees only those that it made."""
    shape = {"dim": [{"size": size} for size in array.shape]}
    message = protocol.TensorProto(dtype=_STRING, tensor_shape=shape, string_val=array.ravel().tolist())
    api.checked(api.tensor_from_proto, api.Buffer.of(message.SerializeToString()), tensor)


def _strings_at(data: Pointer, count: int) -> Tensor:
    """Unpack TF_TStrings into `bytes` objects. NumPy takes the inline ones, unless they end in a NUL byte."""
    packed = _bytearray_at(data, count * _TSTRING.size)
    if count <= _FEW_STRINGS:
        return np.fromiter((_string_at(data, packed, index) for index in range(count)), object, count)
    records = np.frombuffer(packed, _TSTRING_RECORD)
    texts = records["text"].copy()
    characters = texts.view(np.uint8).reshape(count, -1)
    characters *= np.arange(texts.itemsize, dtype=np.uint8) < records["header"][:, None] // 4  # The rest is undefined.
    strings = texts.astype(object)
    for index in np.flatnonzero(4 * np.strings.str_len(texts) != records["header"]).tolist():
        strings[index] = _string_at(data, packed, index)
    return strings


def _string_at(data: Pointer, packed: bytearray, index: int) -> bytes:
    at = index * _TSTRING.size
    if packed[at] % 4:
        return ctypes.string_at(api.string_data(data + at), api.string_size(data + at))
    return bytes(packed[at + 1 : at + 1 + packed[at] // 4])
