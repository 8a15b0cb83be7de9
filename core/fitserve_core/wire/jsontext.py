"""JSON text in its two dialects: strict for `/predict`, and with NaN and Infinity for TF Serving's API."""

import codecs
import json
import math
from typing import Any, NoReturn

import orjson

from fitserve_core.errors import InputError


def parse_strict(text: bytes) -> Any:
    try:
        return orjson.loads(text.removeprefix(codecs.BOM_UTF8))
    except orjson.JSONDecodeError as error:
        _refuse(error)


def parse_with_nan(text: bytes) -> Any:
    try:
        return json.loads(text.decode("utf-8-sig"), parse_float=_finite, object_pairs_hook=_without_repeats)
    except RecursionError:
        raise InputError("the JSON is nested too deeply") from None
    except ValueError as error:
        _refuse(error)


def write_with_nan(document: Any) -> bytes:
    return json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode()


def _refuse(error: ValueError) -> NoReturn:
    if isinstance(error, json.JSONDecodeError) and (rest := error.doc[error.pos : error.pos + 20]):
        raise InputError(
            f"the input is not valid JSON at line {error.lineno}, column {error.colno}: {rest!r}"
        ) from None
    raise InputError(f"the input is not valid JSON: {error}") from None


def _finite(text: str) -> float:
    if math.isinf(number := float(text)):
        raise ValueError(f"{text[:40]} is too large for a number")
    return number


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(keys := dict(pairs)) != len(pairs):
        raise ValueError("an object has the same key twice")
    return keys
