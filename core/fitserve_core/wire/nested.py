"""Converting NumPy arrays to and from nested JSON lists. A value that does not fit its dtype is refused."""

import base64
import math
import operator
import struct
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice
from typing import Any

import msgspec
import numpy as np
import orjson

from fitserve_core.errors import InputError
from fitserve_core.limits import MAX_DETAILS, MAX_RANK
from fitserve_core.wire import Tensor
from fitserve_core.wire.dtypes import DTYPES, DType

Shape = Sequence[int | None]
Position = tuple[int, ...]

_JSON_TYPES: dict[str, set[type]] = {"i": {int}, "u": {int}, "b": {bool}, "O": {str, dict, bytes}}
_NOUNS = {"f": "number", "i": "whole number", "u": "whole number", "b": "true or false", "O": "string"}


class ConversionError(InputError):
    """Nested lists that are not the tensor wanted. `faults` says where and why."""

    def __init__(self, faults: list[tuple[Position, str]]) -> None:
        position, reason = faults[0]
        super().__init__(f"at {list(position)}: {reason}" if position else reason)
        self.faults = faults


def decode(value: Any, dtype_name: str, shape: Shape | None, *, strict_json: bool = False) -> Tensor:
    """Convert nested lists to an array of this dtype and shape, where None is any size. Raises ConversionError.

    With `strict_json`, NaN and Infinity are refused and 2.0 is accepted as an integer. TF Serving does the opposite.

    Valid input is converted in bulk. Only invalid input is walked value by value, to say where its faults are.
    """
    dtype = DTYPES[dtype_name]
    sizes = _sizes(value, shape)
    try:
        array = _array(_leaves(value, sizes), dtype, strict_json)
    except (TypeError, ValueError, OverflowError):
        raise ConversionError(list(islice(_faults(value, sizes, dtype, strict_json), MAX_DETAILS))) from None
    return array.reshape([size or 0 for size in sizes])


def encode(name: str, array: Tensor) -> Any:
    """Nested lists in which each float has its shortest spelling.

    Strings become {"b64": ...} where `name` ends in "_bytes" or they are not UTF-8.
    """
    if array.dtype == object:
        strings, spell = array.ravel().tolist(), _as_b64 if name.endswith("_bytes") else _as_text
        spelt = {string: spell(string) for string in set(strings)}
        return np.fromiter(map(spelt.__getitem__, strings), object, array.size).reshape(array.shape).tolist()
    return to_lists(array)


def to_lists(array: Tensor) -> Any:
    """As `tolist`, but a float32 keeps its shortest spelling, so that its 0.1 stays 0.1."""
    if array.dtype != np.float32:
        return array.tolist()
    if array.ndim and all_finite(array):
        return orjson.loads(orjson.dumps(np.ascontiguousarray(array), option=orjson.OPT_SERIALIZE_NUMPY))
    return array.astype(str).astype(np.float64).tolist()


def all_finite(array: Tensor) -> bool:
    """Whether an array has no NaN and no infinity. It may have any dtype."""
    if array.dtype.kind != "f":
        return True
    if array.size <= 16:  # For so few values, Python's own test is faster than a call to NumPy.
        return all(map(math.isfinite, array.ravel().tolist()))
    return bool(np.isfinite(array).all())


def is_b64(value: Any) -> bool:
    """Whether a JSON value is TF Serving's form of binary data, {"b64": ...}."""
    return type(value) is dict and value.keys() == {"b64"}


def describe(value: Any) -> str:
    """A short account of a JSON value, for an error."""
    if isinstance(value, list):
        return f"a list of {len(value)}"
    if isinstance(value, dict):
        return "an object"
    if value is None or isinstance(value, bool):
        return orjson.dumps(value).decode()
    text = repr(value.decode(errors="replace") if type(value) is bytes else value)
    return text if len(text) <= 40 else f"{text[:37]}..."


def _sizes(value: Any, shape: Shape | None) -> list[int | None]:
    """The declared shape, with its open sizes taken from the first element at each depth."""
    found: list[int] = []
    while type(value) is list and len(found) < MAX_RANK:
        found.append(len(value))
        value = value[0] if value else None
    if shape is None:
        return list(found)
    return [found[depth] if size is None and depth < len(found) else size for depth, size in enumerate(shape)]


def _leaves(value: Any, sizes: Shape) -> list[Any]:
    level = [value]
    for size in sizes:
        if level and (set(map(type, level)) != {list} or set(map(len, level)) != {size}):
            raise ValueError
        level = level[0] if len(level) == 1 else reduce(operator.iconcat, level, [])
    return level


def _array(leaves: list[Any], dtype: DType, strict_json: bool) -> Tensor:
    """A flat list of JSON values as an array. Raises TypeError, OverflowError or ValueError."""
    kind = dtype.numpy.kind
    if kind == "f":
        array = _floats(leaves, dtype)
        if strict_json and not all_finite(array):
            raise ValueError
        return array
    types = set(map(type, leaves))
    if strict_json and kind in "iu" and float in types:
        leaves = list(map(_as_int_if_exact, leaves))
        types = set(map(type, leaves))
    if not types <= _JSON_TYPES[kind]:
        raise TypeError
    if kind == "O":
        return np.fromiter(map(str.encode if types == {str} else _as_bytes, leaves), object, len(leaves))
    return np.array(leaves, dtype.numpy)


def _floats(leaves: list[Any], dtype: DType) -> Tensor:
    """Convert with msgspec and struct. NumPy is slower, and would accept true, "1" and numbers that are too large."""
    try:
        numbers = msgspec.convert(leaves, list[float])
    except (msgspec.ValidationError, UnicodeError):
        raise (OverflowError if set(map(type, leaves)) <= {int, float} else TypeError) from None
    return np.frombuffer(struct.pack(f"={len(numbers)}{dtype.numpy.char}", *numbers), dtype.numpy)


def _faults(
    value: Any, sizes: Shape, dtype: DType, strict_json: bool, at: Position = ()
) -> Iterator[tuple[Position, str]]:
    if not sizes:
        if reason := _leaf_fault(value, dtype, strict_json):
            yield at, reason
    elif type(value) is not list or len(value) != sizes[0]:
        noun = "list" if sizes[1:] else "value" if dtype.name == "bool" else _NOUNS[dtype.numpy.kind]
        count = "" if sizes[0] is None else f"{sizes[0]} "
        yield at, f"expected a list of {count}{noun}{'' if sizes[0] == 1 else 's'}, got {describe(value)}"
    else:
        for index, item in enumerate(value):
            yield from _faults(item, sizes[1:], dtype, strict_json, (*at, index))


def _leaf_fault(value: Any, dtype: DType, strict_json: bool) -> str | None:
    kind = dtype.numpy.kind
    try:
        _array([value], dtype, strict_json)
    except TypeError:
        return f"expected {'' if kind == 'b' else 'a '}{_NOUNS[kind]}, got {describe(value)}"
    except OverflowError:
        return f"{describe(value)} does not fit {dtype.name}"
    except ValueError:
        if kind == "O":
            return 'expected valid Unicode text, or {"b64": ...} with standard base64'
        return f"expected a finite number, got {value}"
    return None


def _as_int_if_exact(value: Any) -> Any:
    """A whole float as an int. From 2**53 on it stays a float, since it may already have lost its last digits."""
    return int(value) if type(value) is float and value.is_integer() and abs(value) < 2**53 else value


def _as_bytes(value: Any) -> bytes:
    if type(value) is str:
        return value.encode()
    if type(value) is bytes:
        return value
    if not is_b64(value) or type(text := value["b64"]) is not str:
        raise ValueError
    text = "".join(text.split())  # MIME encoders and `base64` break their lines, and TF Serving reads past that.
    return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)


def _as_b64(value: bytes) -> dict[str, str]:
    return {"b64": base64.b64encode(value).decode()}


def _as_text(value: bytes) -> str | dict[str, str]:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return _as_b64(value)
