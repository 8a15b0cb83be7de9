"""Which encoding a text file has."""

import codecs
import re
from collections.abc import Sequence
from typing import BinaryIO

from fitserve_core.errors import InputError

LEGACY = ("cp1252", "gb18030")
"""Offered more than these, the detector misreads ordinary Western tables: they hold too little prose."""
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_BLOCK_BYTES = 1 << 16
_NOT_PLAIN = re.compile(rb"[\0\x80-\xff]")


def detect(file: BinaryIO, legacy: Sequence[str]) -> str | None:
    """UTF-8, UTF-16 or one of `legacy`, or None if the bytes look like text in none of them."""
    import chardet

    # The first accent may be a million rows down.
    blocks = iter(lambda: file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES), b"")
    sample = next(filter(_NOT_PLAIN.search, blocks), b"")
    offered = [*_UNICODE, *legacy]
    return chardet.detect(sample, include_encodings=offered, no_match_encoding=None, compat_names=False)["encoding"]


def named(encoding: str) -> str:
    """Python's name for the text encoding that a user gave."""
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise InputError(f"{encoding!r} is no encoding. Common ones are utf-8, cp1252, cp1251 and shift_jis.") from None
    return codecs.lookup(encoding).name
