"""The HTTP port's connections. None waits for ever, and idle ones make room for new ones."""

import asyncio
import resource
import socket
import ssl
from collections import OrderedDict, deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from email.utils import formatdate
from functools import partial
from time import monotonic

from fitserve_core.errors import FitserveError
from fitserve_serving.protocols.endpoints import HttpReply
from fitserve_serving.server.edge import Edge
from fitserve_serving.server.http_connection import Connection, HttpRequest
from fitserve_serving.server.http_port import HttpPort
from fitserve_serving.server.transfers import Transfers

MOST_CONNECTIONS = 16_384
_IDLE_SECONDS = 30
"""Also the time that a request's headers may take."""
_BACKLOG = 4096
_FAREWELL_SECONDS = 0.5
_REQUESTS_A_ROUND = 64
"""A gRPC call needs several rounds of the event loop, so a crowd here must not make the rounds long."""


class _Listener:
    def __init__(self, answer: Callable[[HttpRequest], Awaitable[HttpReply]], transfers: Transfers) -> None:
        self.answer, self.date, self.is_draining = answer, formatdate(usegmt=True), False
        self._transfers = transfers
        self._open: dict[Connection, None] = {}
        self._idle_since: OrderedDict[Connection, float] = OrderedDict()
        self._begun = 0
        self._turns: deque[asyncio.Future[None]] = deque()
        self._most = min(MOST_CONNECTIONS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] * 3 // 4)

    def opened(self, connection: Connection) -> None:
        if len(self._open) >= self._most:
            self._drop(next(iter(self._idle_since or self._open)))
        self._open[connection] = None
        self.set_idle(connection, True)

    def set_idle(self, connection: Connection, is_idle: bool) -> None:
        if is_idle:
            self._idle_since[connection] = monotonic()
        else:
            self._idle_since.pop(connection, None)

    def closed(self, connection: Connection) -> None:
        self._open.pop(connection, None)
        self._idle_since.pop(connection, None)

    def later_turn(self) -> Awaitable[None] | None:
        """None if a request may begin in this round."""
        loop = asyncio.get_running_loop()
        if not self._begun:
            loop.call_soon(self._next_round)
        if self._begun < _REQUESTS_A_ROUND:
            self._begun += 1
            return None
        self._turns.append(turn := loop.create_future())
        return turn

    def _next_round(self) -> None:
        self._begun = 0
        while self._turns and self._begun < _REQUESTS_A_ROUND:
            if not (turn := self._turns.popleft()).cancelled():
                turn.set_result(None)
                self._begun += 1
        if self._begun:
            asyncio.get_running_loop().call_soon(self._next_round)

    async def await_reader(self, connection: Connection) -> None:
        """A reply holds memory until the caller has read it."""
        transport = connection.transport
        try:
            async with self._transfers.open() as transfer:
                self._transfers.add(transfer, transport.get_write_buffer_size())
                transport.set_write_buffer_limits(0)
                while transport.get_write_buffer_size():
                    await connection.news()
        except FitserveError:
            self._drop(connection)

    async def tick(self) -> None:
        while True:
            await asyncio.sleep(1)
            self.date = formatdate(usegmt=True)
            self._drop_idle_ones(_IDLE_SECONDS)

    async def drain(self, seconds: float) -> None:
        """A busy caller is told to reconnect with its next reply. Closing at once could cross its next request."""
        self.is_draining, give_up = True, monotonic() + seconds
        while self._open and monotonic() < give_up:
            self._drop_idle_ones(_FAREWELL_SECONDS)
            await asyncio.sleep(0.02)

    def _drop_idle_ones(self, seconds: float) -> None:
        while self._idle_since and next(iter(self._idle_since.values())) < monotonic() - seconds:
            self._drop(next(iter(self._idle_since)))

    def _drop(self, connection: Connection) -> None:
        self.closed(connection)
        connection.transport.abort()


@asynccontextmanager
async def serving_http(edge: Edge, bound: socket.socket) -> AsyncIterator[None]:
    """Serve for the length of the block, then let running requests finish."""
    context = None
    if tls := edge.settings.tls:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(tls.certificate, tls.key)
    listener, loop = _Listener(HttpPort(edge).answer, edge.transfers), asyncio.get_running_loop()
    server = await loop.create_server(partial(Connection, listener), sock=bound, backlog=_BACKLOG, ssl=context)
    ticking = asyncio.create_task(listener.tick())
    try:
        yield
    finally:
        server.close()
        await listener.drain(edge.settings.timeout)
        ticking.cancel()
