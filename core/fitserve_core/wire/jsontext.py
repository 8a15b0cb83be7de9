"""JSON text in its two dialects: strict for `/predict`, and with NaN and Infinity for TF Serving's API."""

import codecs
import json
import math
import re
from contextlib import suppress
from typing import Any, NoReturn

import msgspec
import orjson

from fitserve_core.errors import InputError

_SHORT_INFINITY = re.compile(r'("(?:[^"\\]++|\\.)*+"?)|\bInf\b')
_MORE_DATA = re.compile(r'[\[{"0-9]')


def parse_strict(text: bytes) -> Any:
    """Parse standard JSON, after any byte-order mark. Raises InputError."""
    try:
        return orjson.loads(text.removeprefix(codecs.BOM_UTF8))
    except orjson.JSONDecodeError as error:
        _refuse(error)


def parse_with_nan(text: bytes) -> Any:
    """Parse JSON as TF Serving does. Raises InputError.

    NaN, Infinity and Inf are numbers, trailing text is ignored unless it holds data, and no key may repeat.
    """
    # msgspec reads standard JSON several times as fast, but drops a repeated key. Each key has a colon, so none was
    # dropped if the document is written again with as many colons, unless the text spells a colon as an escape.
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        document = msgspec.json.decode(text)
        if msgspec.json.encode(document).count(b":") == text.count(b":") and rb"\u003" not in text:
            return document
    try:
        whole = text.decode("utf-8-sig").lstrip()
        if "Inf" in whole:
            whole = _SHORT_INFINITY.sub(lambda match: match[1] or "Infinity", whole)
        document, end = json.JSONDecoder(parse_float=_finite, object_pairs_hook=_without_repeats).raw_decode(whole)
        if _MORE_DATA.search(whole, end):
            raise json.JSONDecodeError("Extra data", whole, end)
        return document
    except RecursionError:
        raise InputError("the JSON is nested too deeply") from None
    except ValueError as error:
        _refuse(error)


def write_with_nan(document: Any) -> bytes:
    """Compact JSON in UTF-8, in which NaN and Infinity stand as they are."""
    with suppress(orjson.JSONEncodeError):
        if b"null" not in (text := orjson.dumps(document)):  # orjson is ten times as fast, but writes those as null.
            return text
    return json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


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
