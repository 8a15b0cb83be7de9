"""One HTTP/1 connection, parsed by llhttp.

The servers that can time a body and notice a caller's leaving each cost as much as a small model's whole request.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from email.utils import formatdate
from functools import lru_cache
from http import HTTPStatus
from time import time
from typing import Any
from urllib.parse import unquote

import httptools

from fitserve_core.errors import FitserveError
from fitserve_serving.logs import log_bug
from fitserve_serving.protocols.endpoints import JSON, HttpReply
from fitserve_serving.server.connections import LONGEST_HEAD
from fitserve_serving.server.edge import Edge

_LONGEST_URL = 8 * 1024
_MOST_UNREAD = 256 * 1024
_STATUS_LINES = {status.value: f"HTTP/1.1 {status.value} {status.phrase}\r\n" for status in HTTPStatus}
_NOT_HTTP = HttpReply(
    b'{"error":"the request is not HTTP/1, or its head is too long","details":[]}', {"Content-Type": JSON}, 400
)


class HttpRequest:
    __slots__ = ("chunks", "connection", "headers", "is_whole", "keeps_alive", "method", "path", "query")

    def __init__(
        self, connection: "HttpConnection", method: str, url: bytes, headers: dict[str, str], keeps_alive: bool
    ) -> None:
        self.connection, self.method, self.headers, self.keeps_alive = connection, method, headers, keeps_alive
        self.path, self.query = _split(url)
        self.chunks: list[bytes] = []
        """Of the body, as far as it has come. Whoever takes some removes them."""
        self.is_whole = False


class HttpConnection(asyncio.Protocol):
    """It answers requests in order. When the caller leaves, the task that answers is cancelled."""

    transport: asyncio.Transport

    def __init__(self, edge: Edge, answer: Callable[[HttpRequest], Awaitable[HttpReply]]) -> None:
        self._connections, self._transfers, self._answer = edge.connections, edge.transfers, answer
        self._parser = httptools.HttpRequestParser(self)
        self._url, self._headers = b"", dict[str, str]()
        self._arriving: HttpRequest | None = None
        self._unanswered: deque[HttpRequest] = deque()
        self._task: asyncio.Task[None] | None = None
        self._news: asyncio.Future[None] | None = None
        self._head_bytes = self._unread_bytes = 0
        self._is_ending = False

    async def more_body(self) -> None:
        self._unread_bytes = 0
        self.transport.resume_reading()
        await self._next_news()

    async def _next_news(self) -> None:
        """Until bytes have come, or all that were written have gone."""
        self._news = asyncio.get_running_loop().create_future()
        await self._news

    def connection_made(self, transport: Any) -> None:
        self.transport = transport
        self._connections.opened(transport)

    def connection_lost(self, error: Exception | None) -> None:
        self._connections.closed(self.transport)
        self._parser = self._arriving = None  # type: ignore[assignment]  # they refer back to this
        self._unanswered.clear()
        if self._task:
            self._task.cancel()

    def resume_writing(self) -> None:
        if self._news and not self._news.done():
            self._news.set_result(None)

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._decline_upgrade(data[upgrade.args[0] :])
        except httptools.HttpParserError:
            self._refuse()
        if self._head_bytes > LONGEST_HEAD:
            self._refuse()
        self.resume_writing()

    # The parser calls these.

    def on_url(self, part: bytes) -> None:
        self._url += part

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.decode("latin-1").lower()] = value.decode("latin-1").rstrip()

    def on_headers_complete(self) -> None:
        parser, self._head_bytes = self._parser, 0
        if parser.should_upgrade() or self._is_ending:
            return
        keeps_alive = parser.should_keep_alive() and parser.get_http_version() == "1.1"
        self._arriving = HttpRequest(self, parser.get_method().decode(), self._url, self._headers, keeps_alive)
        self._url, self._headers, self._unread_bytes = b"", {}, 0
        self._unanswered.append(self._arriving)
        if self._task:
            self.transport.pause_reading()
        else:
            self._connections.works(self.transport)
            self._task = asyncio.get_running_loop().create_task(self._answer_all())

    def on_body(self, chunk: bytes) -> None:
        self._head_bytes = 0
        if self._arriving:
            self._arriving.chunks.append(chunk)
            self._unread_bytes += len(chunk)
            if self._unread_bytes > _MOST_UNREAD:
                self.transport.pause_reading()

    def on_message_complete(self) -> None:
        if self._arriving:
            self._arriving.is_whole, self._arriving = True, None
            self._headers.clear()  # trailers
            if self._unread_bytes > _MOST_UNREAD:
                self.transport.resume_reading()  # or the caller could leave unseen
        elif self._is_ending:
            self.transport.close()

    async def _answer_all(self) -> None:
        connections, transport = self._connections, self.transport
        while self._unanswered and not self._is_ending:
            request = self._unanswered.popleft()
            if turn := connections.later_turn():
                await turn
            try:
                reply = await self._answer(request)
                self._is_ending = connections.draining.is_set() or not (request.keeps_alive and request.is_whole)
                self._write(reply, has_body=request.method != "HEAD")
            except Exception:
                log_bug("an HTTP reply")
                transport.abort()
                return
            del reply
            if transport.get_write_buffer_size():
                await self._await_reader()
            if not request.is_whole:
                self._arriving = None  # the rest is read and dropped, since closing now could cost the caller the reply
            elif self._is_ending:
                transport.close()
        self._task = None
        if not transport.is_closing():
            transport.resume_reading()
            connections.rests(transport)

    async def _await_reader(self) -> None:
        """A reply holds memory until the caller has read it."""
        try:
            with self._transfers.open(self.transport.get_write_buffer_size()):
                self.transport.set_write_buffer_limits(0)
                while self.transport.get_write_buffer_size():
                    await self._next_news()
        except FitserveError:
            self._connections.drop(self.transport)

    def _write(self, reply: HttpReply, *, has_body: bool = True) -> None:
        body, headers, status = reply
        lines = "".join([f"{name}: {value}\r\n" for name, value in headers.items()])
        length = "" if "Content-Length" in headers or status == 304 else f"Content-Length: {len(body)}\r\n"
        closing = "Connection: close\r\n" if self._is_ending else ""
        head = f"{_STATUS_LINES[status]}{lines}{length}{closing}Date: {_date(int(time()))}\r\n\r\n".encode("latin-1")
        if not self.transport.is_closing():
            self.transport.write(head + body if has_body else head)

    def _decline_upgrade(self, rest: bytes) -> None:
        """Java's client offers HTTP/2 with each request. The parser stops at an offer, so it gets the head without."""
        if self._headers.pop("upgrade", None) is None:
            return self._refuse()
        start = b"%s %s HTTP/1.1\r\n" % (self._parser.get_method(), self._url)
        lines = "".join(f"{name}: {value}\r\n" for name, value in self._headers.items()).encode("latin-1")
        self._parser, self._url, self._headers = httptools.HttpRequestParser(self), b"", {}
        return self.data_received(start + lines + b"\r\n" + rest)

    def _refuse(self) -> None:
        if not self._is_ending:
            self._is_ending = True
            self._write(_NOT_HTTP)
        self.transport.close()


@lru_cache(1)
def _date(second: int) -> str:
    return formatdate(second, usegmt=True)


@lru_cache(1024)
def _split(url: bytes) -> tuple[str, str]:
    if len(url) > _LONGEST_URL:
        raise ValueError
    parts = httptools.parse_url(url)
    return unquote(parts.path or b"/"), (parts.query or b"").decode("latin-1")
