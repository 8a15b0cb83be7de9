"""Running a WSGI app in Granian's worker processes."""

import multiprocessing
import os
import resource
import signal
import socket
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from wsgiref.types import WSGIApplication

from granian.constants import HTTPModes, Interfaces, SSLProtocols
from granian.http import HTTP1Settings
from granian.log import LogLevels
from granian.server import Server

from fitserve_serving.logs import log_config
from fitserve_serving.preflight import preflight
from fitserve_serving.settings import Settings
from fitserve_serving.web import memory

AppFactory = Callable[[Settings, Path, ExitStack], WSGIApplication]
"""Called in each worker, with a folder that all workers share and a stack that closes after the worker has drained."""

# A slow upload holds a thread, so there are far more threads than places in the queue.
THREADS = 2048
_CONNECTIONS = 4096
_HEADER_SECONDS = 30

_worker_cleanup = ExitStack()


def run_workers(factory: AppFactory, settings: Settings, on_listening: Callable[[], None]) -> None:
    """Serve until SIGINT or SIGTERM, then drain. A worker that dies is replaced."""
    settings = replace(settings, host=preflight(settings))
    _allow_many_connections()
    memory.configure_allocators()
    # A fork would copy gRPC's and TensorFlow's state without their threads.
    multiprocessing.set_start_method("spawn", force=True)
    server = Server(
        "fitserve",
        address=settings.host,
        port=settings.http_port,
        interface=Interfaces.WSGI,
        http=HTTPModes.http1,
        websockets=False,
        workers=settings.workers,
        blocking_threads=THREADS,
        backlog=_CONNECTIONS,
        backpressure=_CONNECTIONS,
        http1_settings=HTTP1Settings(header_read_timeout=_HEADER_SECONDS * 1000),
        respawn_failed_workers=True,
        respawn_interval=0,
        workers_kill_timeout=round(settings.timeout) + 1,
        ssl_cert=settings.tls.certificate if settings.tls else None,
        ssl_key=settings.tls.key if settings.tls else None,
        ssl_protocol_min=SSLProtocols.tls12,
        log_level=LogLevels.error,
        log_dictconfig=log_config(settings.json_logs),
    )
    threading.Thread(target=_await_port, args=(settings, on_listening), daemon=True).start()
    with tempfile.TemporaryDirectory(prefix="fitserve-") as shared:
        server.serve(_worker, partial(_load, factory, settings, Path(shared)), wrap_loader=False)


def _worker(*arguments: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C during the start is the supervisor's to handle
    threading.Thread(target=_leave_with_supervisor, daemon=True).start()
    memory.keep_trimming()
    with _worker_cleanup:
        Server._spawn_wsgi_worker(*arguments)
    os._exit(0)  # the interpreter cannot shut down cleanly while a background thread is inside TensorFlow


def _load(factory: AppFactory, settings: Settings, shared: Path) -> WSGIApplication:
    return factory(settings, shared, _worker_cleanup)


def _leave_with_supervisor() -> None:
    if supervisor := multiprocessing.parent_process():
        supervisor.join()
        os.kill(os.getpid(), signal.SIGTERM)


def _await_port(settings: Settings, then: Callable[[], None]) -> None:
    while True:
        with suppress(OSError), socket.create_connection((settings.own_host, settings.http_port)):
            break
        time.sleep(0.1)
    then()


def _allow_many_connections() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * _CONNECTIONS if hard == resource.RLIM_INFINITY else min(hard, 2 * _CONNECTIONS)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
