"""The ports' sockets, which the supervisor holds, so that they outlive a worker."""

import resource
import socket
import sys
from contextlib import suppress
from typing import NamedTuple

from fitserve_serving.settings import Settings

MOST_CONNECTIONS = 16_384


class Sockets(NamedTuple):
    """One worker's. They listen once it is ready, and connections wait there while it is replaced."""

    http: socket.socket | None
    grpc: socket.socket | None


def bind(settings: Settings) -> list[Sockets]:
    """Linux spreads connections evenly over the sockets of one port. Elsewhere, the workers share one socket."""
    count = settings.workers if sys.platform == "linux" else 1

    def bound(port: int) -> socket.socket | None:
        if not port:
            return None
        each = socket.socket(socket.AF_INET6 if ":" in settings.host else socket.AF_INET)
        each.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        each.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, count > 1)
        each.bind((settings.host, port))
        return each

    pairs = [Sockets(bound(settings.http_port), bound(settings.grpc_port)) for _ in range(count)]
    return pairs * (settings.workers // count)


def allow_many_connections() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * MOST_CONNECTIONS if hard == resource.RLIM_INFINITY else min(hard, 2 * MOST_CONNECTIONS)
    with suppress(ValueError):  # macOS has a lower limit that it does not show
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
