"""The connections of both ports. None waits for ever, and idle ones make room for new ones."""

import asyncio
import resource
from collections import OrderedDict, deque
from collections.abc import Awaitable
from time import monotonic

from fitserve_serving.server.sockets import MOST_CONNECTIONS

LONGEST_HEAD = 64 * 1024
_IDLE_SECONDS = 30
"""Also the time that a request's headers may take."""
FAREWELL_SECONDS = 0.5
_REQUESTS_A_ROUND = 64
"""A call needs several rounds of the event loop, so a crowd must not make the rounds long."""


class Connections:
    def __init__(self) -> None:
        self.draining = asyncio.Event()
        self._open: dict[asyncio.Transport, None] = {}
        self._idle_since: OrderedDict[asyncio.Transport, float] = OrderedDict()
        self._begun = 0
        self._turns: deque[asyncio.Future[None]] = deque()
        self._most = min(MOST_CONNECTIONS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] * 3 // 4)

    def opened(self, transport: asyncio.Transport) -> None:
        if len(self._open) >= self._most:
            self.drop(next(iter(self._idle_since or self._open)))
        self._open[transport] = None
        self.rests(transport)

    def rests(self, transport: asyncio.Transport) -> None:
        self._idle_since[transport] = monotonic()

    def works(self, transport: asyncio.Transport) -> None:
        self._idle_since.pop(transport, None)

    def closed(self, transport: asyncio.Transport) -> None:
        self._open.pop(transport, None)
        self._idle_since.pop(transport, None)

    def drop(self, transport: asyncio.Transport) -> None:
        self.closed(transport)
        transport.abort()

    def later_turn(self) -> Awaitable[None] | None:
        """None if a request may begin in this round."""
        if not self._begun:
            asyncio.get_running_loop().call_soon(self._next_round)
        if self._begun < _REQUESTS_A_ROUND:
            self._begun += 1
            return None
        self._turns.append(turn := asyncio.get_running_loop().create_future())
        return turn

    async def keep_tidy(self) -> None:
        while True:
            await asyncio.sleep(1)
            self._drop_idle_ones(_IDLE_SECONDS)

    async def drain(self, seconds: float) -> None:
        """A busy caller is told to reconnect. Closing at once could cross its next request."""
        self.draining.set()
        give_up = monotonic() + seconds
        while self._open and monotonic() < give_up:
            await asyncio.sleep(0.02)
            self._drop_idle_ones(FAREWELL_SECONDS)

    def _next_round(self) -> None:
        self._begun = 0
        while self._turns and self._begun < _REQUESTS_A_ROUND:
            if not (turn := self._turns.popleft()).cancelled():
                turn.set_result(None)
                self._begun += 1
        if self._begun:
            asyncio.get_running_loop().call_soon(self._next_round)

    def _drop_idle_ones(self, seconds: float) -> None:
        while self._idle_since and next(iter(self._idle_since.values())) < monotonic() - seconds:
            self.drop(next(iter(self._idle_since)))
