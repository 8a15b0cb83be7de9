"""One version in service: its card, and calls to the backend that are pinned to it."""

from fitserve_core.backend import Backend, ModelSpec
from fitserve_core.model.card import Card
from fitserve_core.rows import Batch, schema_for
from fitserve_core.wire import Tensors
from fitserve_serving.gateway.merging import Merger


class Route:
    def __init__(self, backend: Backend, served_as: str, version: int, card: Card, *, merge: bool) -> None:
        self.version = version
        self.card = card
        self.schema = schema_for(card)
        self._backend = backend
        self._spec = ModelSpec(served_as, version, signature=card.signature)
        # Of an imported model we cannot know that its rows are independent.
        self._merger = Merger(self.send) if merge and card.kind != "imported" else None

    def run(self, batch: Batch, deadline: float) -> Tensors:
        return self._merger(batch, deadline) if self._merger else self.send(batch.tensors, deadline)

    def send(self, inputs: Tensors, deadline: float) -> Tensors:
        return self._backend.predict(self._spec, inputs, deadline)[1]
