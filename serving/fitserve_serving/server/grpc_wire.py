"""How gRPC lies on HTTP/2: messages with a prefix, the deadline in a header, and the status in trailers."""

import base64
import io
import math
import re
import struct
from typing import NamedTuple
from urllib.parse import quote

from fitserve_core.errors import FitserveError
from fitserve_serving.server.unzipping import too_large

HEADERS = {"content-type": "application/grpc", "grpc-accept-encoding": "identity,deflate,gzip"}

_PREFIX = struct.Struct(">?I")
_TIMEOUT = re.compile("([0-9]{1,8})([HMSmun])")
_UNITS = {"H": 3600, "M": 60, "S": 1, "m": 1e-3, "u": 1e-6, "n": 1e-9}
_CODES = {
    "INVALID_ARGUMENT": 3,
    "DEADLINE_EXCEEDED": 4,
    "NOT_FOUND": 5,
    "RESOURCE_EXHAUSTED": 8,
    "FAILED_PRECONDITION": 9,
    "UNIMPLEMENTED": 12,
    "INTERNAL": 13,
    "UNAVAILABLE": 14,
    "UNAUTHENTICATED": 16,
}
_UNESCAPED = bytes(range(32, 127)).replace(b"%", b"")
_LONGEST_ERROR = 1000
"""An error travels in a header, which clients cap."""


class Received(NamedTuple):
    body: bytes
    is_zipped: bool


class Unframer:
    """Finds the messages in a call's bytes. One that declares more than `limit` is refused before it comes."""

    def __init__(self, limit: int) -> None:
        self._limit, self._prefix, self._body = limit, b"", io.BytesIO()

    def feed(self, chunk: bytes) -> list[Received]:
        messages = []
        while chunk:
            if lacking := _PREFIX.size - len(self._prefix):
                self._prefix, chunk = self._prefix + chunk[:lacking], chunk[lacking:]
                if len(self._prefix) < _PREFIX.size:
                    break
            is_zipped, size = _PREFIX.unpack(self._prefix)
            if size > self._limit:
                raise too_large(self._limit)
            chunk = chunk[self._body.write(chunk[: size - self._body.tell()]) :]
            if self._body.tell() == size:
                messages.append(Received(self._body.getvalue(), is_zipped))
                self._prefix, self._body = b"", io.BytesIO()
        return messages


def framed(message: bytes) -> bytes:
    return _PREFIX.pack(False, len(message)) + message


def timeout_seconds(header: str | None) -> float:
    match = header and _TIMEOUT.fullmatch(header)
    return int(match[1]) * _UNITS[match[2]] if match else math.inf


def status_trailers(error: FitserveError) -> dict[str, str]:
    message = quote(str(error)[:_LONGEST_ERROR].strip(), _UNESCAPED, errors="replace")
    return {"grpc-status": str(_CODES[error.code]), "grpc-message": message}


def binary_value(content: bytes) -> str:
    """For a trailer whose name ends in -bin."""
    return base64.b64encode(content).decode().rstrip("=")
