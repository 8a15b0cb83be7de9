"""One HTTP/2 connection, kept by httpunk.

grpcio's own server costs twice what a small model's whole request does, and shows a message only once it is in memory.
"""

# mypy: allow-untyped-calls

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from httpunk import H2Server, HTTPunkError
from httpunk.asyncio import H2ServerProtocol
from httpunk.h2.server import ServerRequest

from fitserve_core.errors import FitserveError
from fitserve_serving.logs import log_bug
from fitserve_serving.server.connections import FAREWELL_SECONDS, LONGEST_HEAD
from fitserve_serving.server.edge import Edge

_MOST_CALLS = 4096
_WATCH_SECONDS = 0.02


class GrpcConnection(H2ServerProtocol):
    """When a caller leaves, the task that answers it is cancelled. While it reads nothing, nothing is read from it."""

    transport: asyncio.Transport

    def __init__(self, edge: Edge, answer: Callable[["GrpcConnection", ServerRequest], Awaitable[None]]) -> None:
        super().__init__()
        self._connections, self._transfers, self._answer = edge.connections, edge.transfers, answer
        self.caller_reads = asyncio.Event()
        self.caller_reads.set()
        self._calls = 0
        self._unwatched: dict[ServerRequest, asyncio.Task[Any]] = {}
        self._watch: asyncio.TimerHandle | None = None

    async def _make_server(self) -> H2Server:
        return H2Server(
            self,
            backend=self._backend,
            max_concurrent_streams=_MOST_CALLS,
            max_pending_accept_reset_streams=_MOST_CALLS,  # many deadlines may pass at once
            max_header_list_size=LONGEST_HEAD,
            auto_date_header=False,
        )

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.transport = transport
        self._connections.opened(transport)
        self._farewell = asyncio.create_task(self._end_with_the_server())

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._connections.works(self.transport)  # once it has spoken, a channel may rest for as long as it likes

    def eof_received(self) -> None:
        super().eof_received()  # by returning nothing, this closes our half too

    def connection_lost(self, error: Exception | None) -> None:
        super().connection_lost(error)
        self._connections.closed(self.transport)
        self._farewell.cancel()
        # Both refer back to this, and would keep its buffers until the garbage collector comes.
        self._server = self._farewell = None  # type: ignore[assignment]
        self.caller_reads.set()

    def pause_writing(self) -> None:
        super().pause_writing()
        self.caller_reads.clear()

    def resume_writing(self) -> None:
        super().resume_writing()
        self.caller_reads.set()

    async def receive_some(self, max_bytes: int = 65536) -> Any:
        await self.caller_reads.wait()
        while self._calls > _MOST_CALLS:  # HTTP/2 no longer counts those that the caller has cancelled
            await asyncio.sleep(_WATCH_SECONDS)
        return await super().receive_some(max_bytes)

    async def send_all(self, data: memoryview) -> None:
        try:
            with self._transfers.open(len(data)):
                await super().send_all(bytes(data))
        except FitserveError:
            self._connections.drop(self.transport)

    async def handle(self, request: ServerRequest) -> None:
        self._unwatched[request] = asyncio.current_task()  # type: ignore[assignment]
        self._watch = self._watch or self._loop.call_later(_WATCH_SECONDS, self._watch_callers)
        self._calls += 1
        try:
            if turn := self._connections.later_turn():
                await turn
            await self._answer(self, request)
        except Exception as error:
            if not isinstance(error, HTTPunkError | FitserveError):  # the caller has left, or reads no reply
                log_bug("a gRPC reply")
            raise
        finally:
            self._calls -= 1
            self._unwatched.pop(request, None)

    def _watch_callers(self) -> None:
        """Watching takes a task, which most calls end too soon to be worth."""
        for request, task in self._unwatched.items():
            watcher = asyncio.create_task(_cancel_when_left(request, task))
            task.add_done_callback(lambda _, watcher=watcher: watcher.cancel())  # type: ignore[misc]
        self._unwatched.clear()
        self._watch = None

    async def _end_with_the_server(self) -> None:
        await self._connections.draining.wait()
        await self.graceful_shutdown()
        await asyncio.sleep(FAREWELL_SECONDS)
        while self._calls:
            await asyncio.sleep(FAREWELL_SECONDS)
        self.transport.close()


async def _cancel_when_left(request: ServerRequest, task: asyncio.Task[Any]) -> None:
    with suppress(HTTPunkError):
        await request.reset_received()
    task.cancel()
