"""Taking connections from a port."""

import asyncio
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress

from fitserve_serving.settings import Tls

_BACKLOG = 4096
_AT_ONCE = 256
_PAUSE_SECONDS = 0.1


class Listener:
    """uvloop's own server takes one connection in each round of the loop. Behind a crowd, that takes seconds."""

    def __init__(
        self, bound: socket.socket, connection: Callable[[], asyncio.Protocol], tls: Tls | None, alpn: str
    ) -> None:
        self._bound, self._connection, self._context = bound, connection, _context(tls, alpn) if tls else None
        self._loop = asyncio.get_running_loop()
        self._opening: set[asyncio.Task[None]] = set()
        bound.setblocking(False)
        bound.listen(_BACKLOG)
        self._resume()

    def close(self) -> None:
        self._loop.remove_reader(self._bound.fileno())
        self._bound.close()

    def _resume(self) -> None:
        if self._bound.fileno() >= 0:
            self._loop.add_reader(self._bound.fileno(), self._accept)

    def _accept(self) -> None:
        try:
            for _ in range(_AT_ONCE):
                self._opening.add(task := self._loop.create_task(self._open(self._bound.accept()[0])))
                task.add_done_callback(self._opening.remove)
        except (BlockingIOError, ConnectionAbortedError):
            pass
        except OSError:  # no file or no memory is left for now
            self._loop.remove_reader(self._bound.fileno())
            self._loop.call_later(_PAUSE_SECONDS, self._resume)

    async def _open(self, accepted: socket.socket) -> None:
        with suppress(OSError):  # a caller who fails the TLS handshake
            await self._loop.connect_accepted_socket(self._connection, accepted, ssl=self._context)


def _context(tls: Tls, alpn: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tls.certificate, tls.key)
    context.set_alpn_protocols([alpn])
    return context
