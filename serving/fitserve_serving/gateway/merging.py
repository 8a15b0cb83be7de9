"""Sending requests that are already waiting to the backend as one call. No timer is involved."""

import threading
import time
from collections import deque
from collections.abc import Callable

import numpy as np

from fitserve_core.errors import DeadlineError, InputError, ModelError
from fitserve_core.rows import Batch
from fitserve_core.wire import Tensors

Send = Callable[[Tensors, float], Tensors]

_MOST_ROWS = 64
"""A larger request is worth a call of its own, and would slow the others."""


class _Waiter:
    __slots__ = ("batch", "deadline", "outcome", "woken")

    def __init__(self, batch: Batch, deadline: float) -> None:
        self.batch = batch
        self.deadline = deadline
        self.outcome: Tensors | Exception | None = None
        self.woken = threading.Lock()
        self.woken.acquire()


class Merger:
    """Only for checked rows of one version, and a model whose rows do not affect each other.

    One caller at a time leads: it sends all that is waiting, hands out the answers, and wakes the next leader.
    """

    def __init__(self, send: Send) -> None:
        self._send = send
        self._lock = threading.Lock()
        self._waiting: deque[_Waiter] = deque()
        self._has_leader = False

    def __call__(self, batch: Batch, deadline: float) -> Tensors:
        if batch.rows > _MOST_ROWS:
            return self._send(batch.tensors, deadline)
        waiter = _Waiter(batch, deadline)
        with self._lock:
            if must_wait := self._has_leader:
                self._waiting.append(waiter)
            self._has_leader = True
        if must_wait:
            # Every call ends by its leader's deadline, which is about as early as this one.
            waiter.woken.acquire()
        if waiter.outcome is None:
            self._lead(waiter)
        if isinstance(waiter.outcome, dict):
            return waiter.outcome
        if isinstance(waiter.outcome, InputError | ModelError | DeadlineError) and time.monotonic() < deadline:
            return self._send(batch.tensors, deadline)  # that error may be another caller's
        raise waiter.outcome or ModelError("the call ended without an answer")

    def _lead(self, leader: _Waiter) -> None:
        with self._lock:
            group = [leader, *self._waiting]
            self._waiting.clear()
        try:
            self._answer(group)
        except Exception as error:
            for waiter in group:
                waiter.outcome = error
        for waiter in group[1:]:
            waiter.woken.release()
        with self._lock:
            if self._waiting:
                self._waiting.popleft().woken.release()
            else:
                self._has_leader = False

    def _answer(self, group: list[_Waiter]) -> None:
        leader = group[0]
        if len(group) == 1:
            leader.outcome = self._send(leader.batch.tensors, leader.deadline)
            return
        inputs = {
            name: np.concatenate([waiter.batch.tensors[name] for waiter in group]) for name in leader.batch.tensors
        }
        outputs = self._send(inputs, leader.deadline)
        rows = sum(waiter.batch.rows for waiter in group)
        if any(array.shape[:1] != (rows,) for array in outputs.values()):
            raise ModelError("the model did not give one answer for each row")
        start = 0
        for waiter in group:
            end = start + waiter.batch.rows
            waiter.outcome = {name: array[start:end] for name, array in outputs.items()}
            start = end
