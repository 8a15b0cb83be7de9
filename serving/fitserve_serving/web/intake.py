"""Taking a request's body in, within the limits on size, memory and waiting requests."""

import gzip
import io
import time
import traceback
import zlib
from collections.abc import Callable
from typing import TypeVar
from wsgiref.types import WSGIEnvironment

from fitserve_core.errors import InputError, LimitError
from fitserve_core.limits import MIB
from fitserve_serving.settings import Settings
from fitserve_serving.web.exchange import Exchange
from fitserve_serving.web.quotas import Budget, Tokens

Result = TypeVar("Result")

_CHUNK = 128 * 1024
_BUFFERED_BODIES = 16
"""The memory for bodies beyond one chunk, as a multiple of the largest body."""


class Intake:
    def __init__(self, settings: Settings) -> None:
        self._limit = settings.max_body_bytes
        self._timeout = settings.timeout
        self._places = Tokens(settings.max_queue)
        self._chunks = Tokens(_BUFFERED_BODIES * (self._limit // _CHUNK + 1))
        # Parsed JSON can take over 40 times the memory of its text, so large bodies take turns.
        self._in_work = Budget(self._limit)

    def admit(self, environ: WSGIEnvironment, exchange: Exchange, answer: Callable[[], Result]) -> Result:
        """Set the exchange's body and deadline, then `answer`. A slow upload holds no place in the queue."""
        chunks: list[bytes] = []
        try:
            self._read(environ, chunks)
            exchange.deadline = time.monotonic() + self._timeout
            self._places.take()
            try:
                return self._answer_in_turn(environ, exchange, chunks, answer)
            finally:
                self._places.give_back()
        finally:
            self._chunks.give_back(len(chunks) - 1)

    def _read(self, environ: WSGIEnvironment, chunks: list[bytes]) -> None:
        declared = int(environ.get("CONTENT_LENGTH") or -1)
        if declared > self._limit:
            raise self._too_large()
        size, give_up = 0, time.monotonic() + self._timeout
        while size != declared and (chunk := environ["wsgi.input"].read(_CHUNK)):
            if (size := size + len(chunk)) > self._limit:
                raise self._too_large()
            if time.monotonic() > give_up:
                raise InputError(f"the body took more than {self._timeout:g} seconds to arrive")
            if chunks:
                self._chunks.take()
            chunks.append(chunk)
        if size < declared:
            raise InputError(f"the body ended after {size} of its {declared} bytes")

    def _answer_in_turn(
        self, environ: WSGIEnvironment, exchange: Exchange, chunks: list[bytes], answer: Callable[[], Result]
    ) -> Result:
        encoding = environ.get("HTTP_CONTENT_ENCODING", "identity").lower()
        if encoding not in ("identity", "gzip"):
            raise InputError(f"a body may be plain or gzip, not {encoding[:40]!r}")
        if len(chunks) <= 1:
            exchange.body = b"".join(chunks) if encoding == "identity" else _gunzip(chunks, _CHUNK)
            if len(exchange.body) <= _CHUNK:
                return answer()
        size = sum(map(len, chunks)) if encoding == "identity" else self._limit
        with self._in_work.share(size, self._timeout):
            try:
                exchange.body = b"".join(chunks) if encoding == "identity" else _gunzip(chunks, self._limit)
                if len(exchange.body) > self._limit:
                    raise self._too_large()
                return answer()
            except Exception as error:
                traceback.clear_frames(error.__traceback__)  # or the parsed body would outlive its turn
                raise

    def _too_large(self) -> LimitError:
        return LimitError(f"the body is larger than the limit of {self._limit / MIB:g} MiB; send fewer rows at a time")


def _gunzip(chunks: list[bytes], most: int) -> bytes:
    """At most one byte more than `most`, however much the chunks hold."""
    try:
        return gzip.GzipFile(fileobj=io.BytesIO(b"".join(chunks))).read(most + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"the body is not whole gzip: {error}") from None
