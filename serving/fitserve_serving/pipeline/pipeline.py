"""The prediction pipeline, which every protocol shares: admit, decode, route, check, run, encode and observe."""

import asyncio
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from time import monotonic
from typing import Any, TypeVar

from fitserve_core.errors import InputError, ModelError, NotFoundError, UnavailableError
from fitserve_core.limits import MIB
from fitserve_core.wire.protocol import MADE_UP_HEADER
from fitserve_serving.logs import log_bug
from fitserve_serving.pipeline.admission import PARSING_FACTOR, Admission, Ticket
from fitserve_serving.pipeline.call import Call
from fitserve_serving.pipeline.models import Models, StartingError
from fitserve_serving.pipeline.observer import Observer, Result
from fitserve_serving.pipeline.request import INLINE_BYTES, Request
from fitserve_serving.pipeline.threads import Threads
from fitserve_serving.pipeline.version import ServedVersion
from fitserve_serving.settings import Settings

Reply = TypeVar("Reply")
Decoded = tuple[Request, Callable[[Result], Reply]]
"""A request, and the function that encodes its result."""
Decode = Callable[[Call], Decoded[Reply]]

_SWAP_SECONDS = 5
"""How long to look for a version that the backend has just replaced."""
_COMPLAINT_SECONDS = 60
"""An observer that keeps failing is logged at most this often."""


class _MemoryWantedError(Exception):
    """The request needs more working memory than it can have at once. It must start again, from the queue."""

    def __init__(self, size: int) -> None:
        self.size = size


class Pipeline:
    """Answers calls from `models`, and shows each result to the `observers`.

    It belongs to one event loop. Cancelling a call's task ends the call's work.
    """

    def __init__(self, models: Models, observers: Sequence[Observer], settings: Settings) -> None:
        self.models, self.admission, self._observers = models, Admission(settings), observers
        # Parsing holds the GIL, so more threads would gain nothing. With two, no request waits behind a far larger one.
        self._medium_thread, self._large_thread = (Threads(1, name, pause=0.2) for name in ("medium", "large"))
        self._catching_up = Threads(4, "catch-up")
        self._quiet_until: dict[str, float] = {}

    async def answer(self, call: Call, decode: Decode[Reply], ticket: Ticket) -> Reply:
        """The encoded reply to `call`, whose body has arrived. Raises FitserveError.

        What a request needs shows only step by step. To wait for more memory while holding some could deadlock, so a
        request that cannot grow gives back what it has, queues for the whole amount, and is decoded again.
        """
        size = 0
        while True:
            try:
                if size:
                    await ticket.reserve(size, call.deadline)
                return await self._attempt(call, decode, ticket)
            except _MemoryWantedError as wanted:
                size = wanted.size
            except BaseException as error:
                traceback.clear_frames(error.__traceback__)  # The parsed body must not outlive its reservation.
                raise
            finally:
                ticket.release()

    async def _attempt(self, call: Call, decode: Decode[Reply], ticket: Ticket) -> Reply:
        self._reserve(call, ticket, PARSING_FACTOR * len(call.body))
        request, encode = await call.compute(decode, call) if call.thread else decode(call)
        if request.size > len(call.body):
            self._reserve(call, ticket, PARSING_FACTOR * request.size)
        if request.spec.name in self.models:
            call.model = request.spec.name
        ticket.join(request.spec.name)
        result = await self._infer(call, request, ticket)
        if call.thread:
            return await call.compute(self._encode_and_observe, result, encode)
        return self._encode_and_observe(result, encode)

    def _reserve(self, call: Call, ticket: Ticket, size: int) -> None:
        """Take `size` bytes of working memory, and move a call that needs so much off the event loop."""
        if not ticket.try_reserve(size):
            raise _MemoryWantedError(size)
        if size > PARSING_FACTOR * MIB:
            call.thread = self._large_thread
        elif size > PARSING_FACTOR * INLINE_BYTES:
            call.thread = call.thread or self._medium_thread

    def _reserve_reply(self, call: Call, request: Request, ticket: Ticket, rows: int, values: int) -> None:
        """Reserve memory to encode `values` outputs. A short request may have a long reply, as with many classes."""
        if (size := values * request.bytes_per_output) > INLINE_BYTES:
            ticket.check_reply(rows, size)
            self._reserve(call, ticket, size + PARSING_FACTOR * max(len(call.body), request.size))

    async def _infer(self, call: Call, request: Request, ticket: Ticket) -> Result:
        """Route the request to a version, and retry with backoff while models load or a release changes."""
        give_up, pause = min(call.deadline, monotonic() + _SWAP_SECONDS), 0.0
        while True:
            try:
                *canaries, version = self.models.choose(request.spec)
            except StartingError:
                if monotonic() > call.deadline:
                    raise
                await asyncio.sleep(pause := min(pause + 0.002, 0.1))
                continue
            for canary in canaries:
                # A canary that has other inputs, or has just ended, must not fail the release's callers.
                with suppress(InputError, NotFoundError):
                    return await self._infer_with(canary, call, request, ticket)
            try:
                return await self._infer_with(version, call, request, ticket)
            except NotFoundError:
                if monotonic() > give_up:
                    raise UnavailableError(
                        f"the backend no longer has {version.model} version {version.number}"
                    ) from None
            await asyncio.sleep(pause)
            pause = min(2 * pause + 0.005, 0.1)
            await self._catching_up.run(call.deadline, self.models.catch_up, version)

    def finish(self, call: Call) -> None:
        """Tell the observers that a call has ended, whether in an answer or a refusal."""
        if call.is_counted:
            for observer in self._observers:
                self._notify(observer, observer.finished, call, call)

    def close(self) -> None:
        """Let the observers write what they still hold, before the process ends."""
        for observer in self._observers:
            try:
                observer.close()
            except Exception:
                log_bug(f"the observer {type(observer).__name__}")

    async def _infer_with(self, version: ServedVersion, call: Call, request: Request, ticket: Ticket) -> Result:
        call.model, call.version = version.model, version.number
        with call.trace.span("check"):
            batch = await call.compute(request.check, version) if call.thread else request.check(version)
        self._reserve_reply(call, request, ticket, batch.rows, batch.rows * version.outputs_per_row)
        call.is_alone = self.admission.open_tickets == 1
        try:
            with call.trace.span("backend"):
                outputs = await request.run(version, batch, call)
        except ModelError as error:
            raise self.models.failure(version, error) from None
        if not version.can_batch:  # Its signature may have left the sizes of its outputs open.
            self._reserve_reply(call, request, ticket, batch.rows, sum([array.size for array in outputs.values()]))
        return Result(call, request, version, batch, outputs)

    def _encode_and_observe(self, result: Result, encode: Callable[[Result], Reply]) -> Reply:
        reply = encode(result)
        result.call.rows = result.batch.rows
        is_real = result.call.headers.get(MADE_UP_HEADER) != "1"
        if is_real and result.batch.rows and result.request.is_prediction(result.version):
            for observer in self._observers:
                self._notify(observer, observer.predicted, result, result.call)
        return reply

    def _notify(self, observer: Observer, method: Callable[[Any], None], event: object, call: Call) -> None:
        try:
            method(event)
        except Exception:
            name = type(observer).__name__
            call.failed_observers += (name,)
            if monotonic() > self._quiet_until.get(name, 0):
                self._quiet_until[name] = monotonic() + _COMPLAINT_SECONDS
                log_bug(f"the observer {name}")
