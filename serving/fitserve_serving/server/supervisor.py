"""Keeping a server's worker processes running."""

import fcntl
import gc
import logging.config
import multiprocessing
import os
import signal
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from multiprocessing.connection import wait
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fitserve_core.errors import SetupError
from fitserve_serving.logs import log, log_config
from fitserve_serving.server import memory
from fitserve_serving.server.preflight import preflight
from fitserve_serving.server.sockets import Sockets, allow_many_connections, bind
from fitserve_serving.settings import Settings

if TYPE_CHECKING:
    from fitserve_serving.server.edge import Edge

# A fork would copy gRPC's and TensorFlow's state without their threads.
_SPAWN = multiprocessing.get_context("spawn")
_POLL_SECONDS = 0.02
_RETRY_SECONDS = 1


class Role(NamedTuple):
    """What the workers are. Both run in a worker, so they must pickle."""

    assemble: "Callable[[Settings, Path], Edge]"
    """It gets a folder that all workers share."""
    greeting: Callable[[], str]


class _Worker:
    def __init__(self, role: Role, settings: Settings, shared: Path, sockets: Sockets, is_successor: bool) -> None:
        self._news, theirs = _SPAWN.Pipe(duplex=False)
        assemble = partial(role.assemble, settings, shared)
        self.process = _SPAWN.Process(
            target=_work, args=(assemble, role.greeting, settings, sockets, is_successor, theirs)
        )
        self.process.start()
        self.greeting: str | None = None
        self.obstacle: SetupError | None = None

    def has_started(self) -> bool:
        if self.greeting is None and self._news.poll():
            with suppress(EOFError):
                news = self._news.recv()
                self.greeting, self.obstacle = (news, None) if isinstance(news, str) else (None, news)
        return self.greeting is not None


def _work(*arguments: Any) -> None:
    for number in (signal.SIGINT, signal.SIGHUP):  # a terminal sends these to all, and they are the supervisor's
        signal.signal(number, signal.SIG_IGN)
    gc.disable()  # what is made at the start lives on
    from fitserve_serving.server.worker import work

    work(*arguments)


class _Supervisor:
    def __init__(self, role: Role, settings: Settings, shared: Path) -> None:
        self._role, self._settings, self._shared = role, settings, shared
        self._sockets = bind(settings)
        self._workers: list[_Worker] = []
        self._signals: set[int] = set()
        self._alarm, bell = os.pipe()
        os.set_blocking(bell, False)
        signal.set_wakeup_fd(bell)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda number, frame: self._signals.add(number))

    def run(self, say: Callable[[str], None]) -> None:
        try:
            self._workers += map(self._new_worker, range(self._settings.workers))
            if all(map(self._await_start, self._workers)):
                if not self._settings.json_logs:
                    say(self._workers[0].greeting or "")
            elif not self._is_stopping:
                obstacles = (worker.obstacle for worker in self._workers if worker.obstacle)
                raise next(obstacles, SetupError("a worker ended before it could serve; the log above says why"))
            while not self._is_stopping:
                if self._alarm in wait([self._alarm, *(worker.process.sentinel for worker in self._workers)]):
                    os.read(self._alarm, 1)
                self._replace_the_dead()
                if signal.SIGHUP in self._signals:
                    self._signals.remove(signal.SIGHUP)
                    self._renew()
        finally:
            self._stop()

    def _new_worker(self, at: int, is_successor: bool = False) -> _Worker:
        return _Worker(self._role, self._settings, self._shared, self._sockets[at], is_successor)

    @property
    def _is_stopping(self) -> bool:
        return bool(self._signals - {signal.SIGHUP})

    def _await_start(self, worker: _Worker) -> bool:
        while not worker.has_started() and worker.process.is_alive() and not self._is_stopping:
            time.sleep(_POLL_SECONDS)
        return worker.has_started()

    def _replace_the_dead(self) -> None:
        for at, worker in enumerate(self._workers):
            if not worker.process.is_alive() and not self._is_stopping:
                log.warning("a worker ended with status %s, and is replaced", worker.process.exitcode)
                if not worker.has_started():
                    log.warning("it had not begun to serve: %s", worker.obstacle or "see above")
                    time.sleep(_RETRY_SECONDS)
                self._workers[at] = self._new_worker(at)

    def _renew(self) -> None:
        """Each worker stays until its successor serves."""
        for at, worker in enumerate(self._workers):
            successor = self._new_worker(at, is_successor=True)
            if not self._await_start(successor):
                successor.process.kill()
                log.warning("a new worker did not start, so the old ones stay")
                return
            self._workers[at] = successor
            worker.process.terminate()
        log.info("the workers were replaced")

    def _stop(self) -> None:
        for each in filter(None, chain(*self._sockets)):
            each.close()
        children, give_up = _SPAWN.active_children(), time.monotonic() + self._settings.timeout + 2
        for process in children:
            process.terminate()
        for process in children:
            process.join(max(give_up - time.monotonic(), 0))
            process.kill()


def run_workers(role: Role, settings: Settings, say: Callable[[str], None]) -> None:
    """Serve until SIGINT or SIGTERM, then drain. A worker that dies is replaced, and SIGHUP replaces all in turn."""
    settings = replace(settings, host=preflight(settings))
    logging.config.dictConfig(log_config(settings.json_logs))
    allow_many_connections()
    memory.configure_allocators()
    with tempfile.TemporaryDirectory(prefix="fitserve-", ignore_cleanup_errors=True) as shared:
        fcntl.flock(os.open(shared, os.O_RDONLY), fcntl.LOCK_SH)  # systemd ages no folder that is locked
        _Supervisor(role, settings, Path(shared)).run(say)
