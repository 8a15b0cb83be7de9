"""The HTTP port's connections. None waits for ever, and idle ones make room for new ones."""

import asyncio
import resource
import socket
import ssl
from collections import OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from time import monotonic
from typing import Any

from aiohttp import web

from fitserve_serving.settings import Settings

Answer = Callable[[web.BaseRequest], Awaitable[web.Response]]

MOST_CONNECTIONS = 16_384
_IDLE_SECONDS = 30
"""Also the time that a request's headers may take."""
_BACKLOG = 4096
_FAREWELL_SECONDS = 0.5


class _Connections(web.Server):
    def __init__(self, answer: Answer) -> None:
        super().__init__(
            self._handle, handler_cancellation=True, auto_decompress=False, access_log=None, read_bufsize=64 * 1024
        )
        self.is_draining = False
        self.idle_since: OrderedDict[Any, float] = OrderedDict()
        self._answer = answer
        self._transports: dict[Any, asyncio.Transport] = {}
        self._most = min(MOST_CONNECTIONS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] * 3 // 4)

    def connection_made(self, handler: Any, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        self._transports[handler], self.idle_since[handler] = transport, monotonic()
        if len(self._transports) > self._most:
            # The longest idle one or, if none but the newcomer is, the oldest.
            self._drop(next(iter(self.idle_since if len(self.idle_since) > 1 else self._transports)))

    def connection_lost(self, handler: Any, exc: BaseException | None = None) -> None:
        super().connection_lost(handler, exc)
        self._transports.pop(handler, None)
        self.idle_since.pop(handler, None)

    async def drop_idle_ones(self) -> None:
        while True:
            await asyncio.sleep(1)
            while self.idle_since and next(iter(self.idle_since.values())) < monotonic() - _IDLE_SECONDS:
                self._drop(next(iter(self.idle_since)))

    def _drop(self, handler: Any) -> None:
        self.idle_since.pop(handler, None)
        transport = self._transports.pop(handler)
        transport.abort() if transport.get_write_buffer_size() else transport.close()

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        handler = request.protocol
        self.idle_since.pop(handler, None)
        try:
            response = await self._answer(request)
        finally:
            if handler in self._transports:
                self.idle_since[handler] = monotonic()
        if self.is_draining:
            response.force_close()
        return response


@asynccontextmanager
async def serving_http(answer: Answer, listener: socket.socket, settings: Settings) -> AsyncIterator[None]:
    """Serve for the length of the block, then let running requests finish."""
    context = None
    if settings.tls:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(settings.tls.certificate, settings.tls.key)
    connections = _Connections(answer)
    server = await asyncio.get_running_loop().create_server(connections, sock=listener, backlog=_BACKLOG, ssl=context)
    sweeper = asyncio.create_task(connections.drop_idle_ones())
    try:
        yield
    finally:
        server.close()
        # A busy caller is told to reconnect with its next reply. Closing first could cross its next request.
        connections.is_draining, give_up = True, monotonic() + _FAREWELL_SECONDS
        while connections.connections and monotonic() < give_up:
            await asyncio.sleep(0.02)
        for handler in connections.idle_since:
            handler.close()
        await connections.shutdown(settings.timeout)
        sweeper.cancel()
