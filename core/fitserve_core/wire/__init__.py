"""The tensor codec: NumPy arrays to and from TF Serving's two wire forms, protobuf and JSON.

A string tensor is an object array of bytes. No decoder wraps, pads or cuts a value to make it fit.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Tensor = NDArray[Any]
Tensors = dict[str, Tensor]


def as_tensor(values: NDArray[Any]) -> Tensor:
    """A column of numbers as it is, or one of `str` as bytes."""
    return np.array(list(map(str.encode, values)), object) if values.dtype == object else values
