"""Converting between NumPy and Arrow by way of their buffers.

`pyarrow.array` and `to_numpy` import pandas wherever it is installed, which costs a quarter of a second and 45 MiB.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow
from numpy.typing import NDArray

Array = Any
"""A `pyarrow.Array`."""
TEXT = pyarrow.large_string()


def from_numpy(values: NDArray[Any], valid: NDArray[np.bool_] | None = None) -> Array:
    """Numbers or booleans as an Arrow array, which is null in the rows that are not `valid`."""
    content = _bitmap(values) if values.dtype == bool else pyarrow.py_buffer(np.ascontiguousarray(values))
    buffers = [None if valid is None else _bitmap(valid), content]
    return pyarrow.Array.from_buffers(pyarrow.from_numpy_dtype(values.dtype), len(values), buffers)


def from_texts(texts: Sequence[str]) -> Array:
    """Texts as an Arrow array of the type TEXT."""
    joined = "".join(texts)
    parts: Sequence[str | bytes] = texts if joined.isascii() else [text.encode(errors="replace") for text in texts]
    offsets = np.zeros(len(texts) + 1, np.int64)
    if joined:
        np.cumsum(np.fromiter(map(len, parts), np.int64, len(texts)), out=offsets[1:])
    buffers = [None, pyarrow.py_buffer(offsets), pyarrow.py_buffer(joined.encode(errors="replace"))]
    return pyarrow.Array.from_buffers(TEXT, len(texts), buffers)


def to_numpy(array: Array, dtype: type[np.generic]) -> NDArray[Any]:
    """A read-only view of an array of numbers or booleans, as `dtype`. What a null row holds is undefined."""
    if dtype is np.bool_:
        return to_numpy(array, np.uint8).view(bool)
    array = array.cast(pyarrow.from_numpy_dtype(dtype), safe=False)
    values = np.frombuffer(array.buffers()[1] or b"", dtype, array.offset + len(array))[array.offset :]
    values.flags.writeable = False
    return values


def offsets_of(texts: Array) -> NDArray[Any]:
    """Where each string of an array starts in its buffer, and where the last one ends."""
    dtype = np.int64 if texts.type == TEXT else np.int32
    return np.frombuffer(texts.buffers()[1], dtype, texts.offset + len(texts) + 1)[texts.offset :]


def content_of(texts: Array) -> memoryview:
    """The UTF-8 bytes of an array's strings, run together."""
    if not len(texts):
        return memoryview(b"")
    offsets = offsets_of(texts)
    return memoryview(texts.buffers()[2] or b"")[offsets[0] : offsets[-1]]


def _bitmap(flags: NDArray[np.bool_]) -> Any:
    return pyarrow.py_buffer(np.packbits(flags, bitorder="little"))
