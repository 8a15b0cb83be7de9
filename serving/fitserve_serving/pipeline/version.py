"""One version in service: its card, its batcher, and calls to the backend that are pinned to it."""

import math
import os
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from time import process_time
from typing import Any

import numpy as np

from fitserve_core.model.card import CARD_SIGNATURE, Card
from fitserve_core.model.privacy import hashed, public_outputs
from fitserve_core.rows import Batch, schema_for
from fitserve_core.rows.groups import run_rows
from fitserve_core.runtime.backend import Backend, ModelSpec
from fitserve_core.wire import Tensors
from fitserve_core.wire.protocol import Message
from fitserve_serving.pipeline.batcher import Batcher
from fitserve_serving.pipeline.call import Call
from fitserve_serving.pipeline.threads import Threads

_QUICK_SECONDS = 0.0004
"""A local call that takes less than this runs on the event loop, since a thread would cost more than the call."""
_MOST_EXTRAPOLATION = 16
"""A call's measured time is extrapolated to calls of at most this many times its size."""
_LOCAL_CALLS = max(4, os.cpu_count() or 0)
_REMOTE_CALLS = 32


class ServedVersion:
    """A loaded version. `spec` has the backend's name for it, such as MODEL@canary, and its number."""

    def __init__(self, backend: Backend, spec: ModelSpec, card: Card, signature_defs: Message) -> None:
        assert spec.version is not None
        self.model = spec.name.partition("@")[0]
        self.number = spec.version
        self.card = card
        self.schema = schema_for(card)
        self.signature_defs = signature_defs
        self.outputs_per_row = sum(math.prod(size or 1 for size in (each.shape or ())[1:]) for each in card.outputs)
        self.spec = spec._replace(signature=card.signature)
        self.can_batch = card.takes_columns or card.kind == "network"
        """Whether its rows are known to be independent, and to take about equal time."""
        self._backend = backend
        self._threads = Threads(_LOCAL_CALLS if backend.is_local else _REMOTE_CALLS, spec.name)
        """Each version has its own pool, as a bulkhead, so that a slow model holds no other up."""
        self._batcher = Batcher(self._send_soonest)
        self._has_bounded_latency = backend.has_bounded_latency(spec)
        self._quick_values = 0.0

    def send(self, inputs: Tensors, deadline: float, signature: str = "", outputs: Sequence[str] = ()) -> Tensors:
        """One call to the backend. It blocks, and is not batched."""
        spec = self.spec._replace(signature=signature) if signature else self.spec
        return public_outputs(self.card, self._backend.predict(spec, inputs, deadline, outputs)[1])

    def run(self, batch: Batch, call: Call) -> Awaitable[Tensors]:
        """The outputs for rows that were checked against the card."""
        if self.can_batch:
            return self._batcher.run(batch, call.deadline, is_alone=call.is_alone, may_wait=call.is_grpc)
        send = partial(self.send, deadline=call.deadline)
        return self._soonest(batch.tensors, call.deadline, run_rows, self.card, batch, send)

    async def run_as_given(self, inputs: Tensors, call: Call, signature: str, outputs: Sequence[str]) -> Tensors:
        """The outputs of any signature, for tensors that need not be rows."""
        if signature == CARD_SIGNATURE and self.card.inputs:
            return {"card": np.array([hashed(self.card).to_json()], object)}
        if signature in ("", self.card.signature):
            return await self._soonest(inputs, call.deadline, self.send, inputs, call.deadline, signature, outputs)
        return await self._threads.run(call.deadline, self.send, inputs, call.deadline, signature, outputs)

    def _send_soonest(self, inputs: Tensors, deadline: float) -> Awaitable[Tensors]:
        return self._soonest(inputs, deadline, self.send, inputs, deadline)

    async def _soonest(
        self, inputs: Tensors, deadline: float, work: Callable[..., Tensors], *arguments: Any
    ) -> Tensors:
        """Run `work` on the event loop if earlier calls with as many values were quick, and else in a thread."""
        if not self._has_bounded_latency:
            return await self._threads.run(deadline, work, *arguments)
        values = sum([array.size for array in inputs.values()])
        if values < self._quick_values:
            return work(*arguments)

        def timed() -> Tensors:
            began, outputs = process_time(), work(*arguments)
            quick_values = values * min(_QUICK_SECONDS / max(process_time() - began, 1e-6), _MOST_EXTRAPOLATION)
            self._quick_values = max(self._quick_values, quick_values)
            return outputs

        return await self._threads.run(deadline, timed)
