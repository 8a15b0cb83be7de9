"""Which encoding a text file has."""

import codecs
import re
from collections.abc import Sequence
from typing import BinaryIO

from fitserve_core.errors import InputError

LEGACY = ("cp1252", "gb18030")
"""Offered more than these, charset-normalizer misreads ordinary Western files."""
_SAMPLE_BYTES = 1 << 16
_LONE_HIGH_BYTE = re.compile(rb"(?<![\x80-\xff])[\x80-\xff](?![\x80-\xff])")
_HIGH_PAIR = re.compile(rb"[\x80-\xff]{2}")


def detect(file: BinaryIO, legacy: Sequence[str]) -> str | None:
    """UTF-8, UTF-16 or one of `legacy`, or None if the bytes look like text in none of them."""
    sample = file.read(_SAMPLE_BYTES)
    if sample.startswith(codecs.BOM_UTF8):
        return "utf-8-sig"
    if sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    # The first accent may be a million rows down.
    while sample.isascii() and b"\0" not in sample[:2] and (block := file.read(_SAMPLE_BYTES)):
        sample = block
    if b"\0" in sample[:2] and file.tell() == len(sample):
        return "utf-16-le" if sample[0] else "utf-16-be"
    sample += file.readline(_SAMPLE_BYTES)
    try:
        codecs.getincrementaldecoder("utf-8")().decode(sample)
    except UnicodeDecodeError:
        from charset_normalizer import from_bytes

        # Chinese has its high bytes in pairs. Given the choice, the library takes a lone "Köln" for Chinese.
        if len(legacy) > 1 and len(_LONE_HIGH_BYTE.findall(sample)) > len(_HIGH_PAIR.findall(sample)):
            legacy = legacy[:1]
        match = from_bytes(sample, cp_isolation=list(legacy)).best()
        return match.encoding if match else None
    return "utf-8"


def named(encoding: str) -> str:
    """Python's name for the text encoding that a user gave."""
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise InputError(f"{encoding!r} is no encoding. Common ones are utf-8, cp1252, cp1251 and shift_jis.") from None
    return codecs.lookup(encoding).name
