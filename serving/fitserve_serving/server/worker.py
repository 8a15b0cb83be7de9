"""One worker process: both ports on one event loop."""

import asyncio
import gc
import logging.config
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

import uvloop

from fitserve_core.errors import SetupError
from fitserve_serving.logs import log_config
from fitserve_serving.server import memory
from fitserve_serving.server.edge import Edge
from fitserve_serving.server.grpc_port import GrpcPort
from fitserve_serving.server.http_port import HttpPort
from fitserve_serving.server.listening import Listener, Sockets
from fitserve_serving.settings import Settings

Assemble = Callable[[Settings, Path], Edge]
"""Called in each worker, with a folder that all workers share. It must pickle."""

_ORPHAN_SECONDS = 2
"""Once the supervisor is gone, its successor needs the ports."""


def work(assemble: Assemble, settings: Settings, shared: Path, sockets: Sockets, ready: Connection) -> None:
    """`ready` gets None once the ports are open, or the reason why they will not be."""
    for number in (signal.SIGINT, signal.SIGHUP):  # a terminal sends these to all, and they are the supervisor's
        signal.signal(number, signal.SIG_IGN)
    logging.config.dictConfig(log_config(settings.json_logs))
    memory.keep_trimming()
    try:
        edge = assemble(settings, shared)
    except SetupError as error:
        ready.send(str(error))
        return
    gc.freeze()
    gc.set_threshold(50_000)  # a large body makes a list for each row, and all die with the request
    sys.setswitchinterval(0.001)  # the event loop waits this long for a thread that is checking a large body
    uvloop.run(_serve(edge, sockets, ready))


async def _serve(edge: Edge, sockets: Sockets, ready: Connection) -> None:
    loop, stopping, settings = asyncio.get_running_loop(), asyncio.Event(), edge.settings

    def stop(patience: float) -> None:
        stopping.set()
        loop.call_later(patience, _exit, edge)

    def leave_too(sentinel: int) -> None:
        loop.remove_reader(sentinel)
        stop(_ORPHAN_SECONDS)

    loop.add_signal_handler(signal.SIGTERM, stop, settings.timeout + 1)
    if supervisor := multiprocessing.parent_process():
        loop.add_reader(supervisor.sentinel, leave_too, supervisor.sentinel)

    listeners = [
        Listener(bound, port(edge).connection, settings.tls, protocol)
        for bound, port, protocol in ((sockets.http, HttpPort, "http/1.1"), (sockets.grpc, GrpcPort, "h2"))
        if bound
    ]
    tidying = asyncio.create_task(edge.connections.keep_tidy())
    ready.send(None)
    await stopping.wait()
    for listener in listeners:
        listener.close()
    await edge.connections.drain(settings.timeout)
    tidying.cancel()
    _exit(edge)


def _exit(edge: Edge) -> None:
    edge.close()
    os._exit(0)  # the interpreter cannot shut down cleanly while a thread is inside TensorFlow
