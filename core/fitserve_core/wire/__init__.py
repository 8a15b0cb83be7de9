"""The tensor codec: NumPy arrays to and from TF Serving's two wire forms, protobuf and JSON.

A string tensor is an object array of bytes. A model's input may also have NumPy's fixed-width dtype, which reaches
TensorFlow with no Python call for each string. No decoder wraps, pads or cuts a value to make it fit.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Tensor = NDArray[Any]
Tensors = dict[str, Tensor]

_MAX_WIDTH = 22
"""TensorFlow keeps longer strings on the heap, so it gains nothing from an array of them."""


def as_tensor(values: NDArray[Any]) -> Tensor:
    """A column of numbers as it is, or one of `str` as bytes."""
    return np.array(list(map(str.encode, values)), object) if values.dtype == object else values


def fixed_width(strings: Tensor) -> Tensor:
    """A string tensor in the fixed-width form, if its strings are short and that form keeps them whole.

    It pays for the distinct values of a column, which are then indexed: `fixed_width(distinct)[codes]`.
    """
    texts = strings.ravel().tolist()
    fits = max(map(len, texts), default=0) <= _MAX_WIDTH and b"\0" not in b"".join(texts)
    return strings.astype("S") if fits else strings


def joined(parts: Sequence[Tensors]) -> Tensors:
    """The rows of all `parts`, concatenated tensor by tensor."""
    return parts[0] if len(parts) == 1 else {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def rows_of(tensors: Tensors, rows: slice | Tensor) -> Tensors:
    """The same rows of each tensor."""
    return {name: array[rows] for name, array in tensors.items()}


def in_slices(tensors: Tensors, rows: int, size: int) -> Iterator[Tensors]:
    """Yield tensors of `rows` rows in consecutive slices of at most `size` rows."""
    return (rows_of(tensors, slice(start, start + size)) for start in range(0, rows, size))
