"""The tensor codec: NumPy arrays to and from TF Serving's two wire forms, protobuf and JSON.

A string tensor is an object array of bytes. No decoder wraps, pads or cuts a value to make it fit.
"""

from typing import Any

from numpy.typing import NDArray

Tensor = NDArray[Any]
Tensors = dict[str, Tensor]
