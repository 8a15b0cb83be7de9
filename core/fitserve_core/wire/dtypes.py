"""The plain dtypes, and their names in NumPy and in TensorFlow's protocol."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class DType(NamedTuple):
    """One dtype, under each of its names."""

    name: str
    number: int
    """Its value in TensorFlow's DataType enum."""
    field: str
    """The list in a TensorProto that holds its values."""
    numpy: np.dtype[Any]


DTYPES = {
    name: DType(name, number, field, np.dtype(object if name == "string" else name))
    for name, number, field in [
        ("float16", 19, "half_val"),
        ("float32", 1, "float_val"),
        ("float64", 2, "double_val"),
        ("int8", 6, "int_val"),
        ("int16", 5, "int_val"),
        ("int32", 3, "int_val"),
        ("int64", 9, "int64_val"),
        ("uint8", 4, "int_val"),
        ("uint16", 17, "int_val"),
        ("uint32", 22, "uint32_val"),
        ("uint64", 23, "uint64_val"),
        ("bool", 10, "bool_val"),
        ("string", 7, "string_val"),
    ]
}
BY_NUMBER = {dtype.number: dtype for dtype in DTYPES.values()}
BY_NUMPY = {dtype.numpy: dtype for dtype in DTYPES.values()}


def is_string(array: NDArray[Any]) -> bool:
    """Whether the array is a string tensor, in either of its forms."""
    return array.dtype.kind in "OS"


def dtype_of(array: NDArray[Any]) -> DType:
    """The dtype of a tensor."""
    return DTYPES["string"] if is_string(array) else BY_NUMPY[array.dtype]
