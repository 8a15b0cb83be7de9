"""The contract between a caller's rows and a version's tensors."""

from typing import Any, NamedTuple, Protocol

from fitserve_core.errors import Detail
from fitserve_core.wire import Tensors


class Batch(NamedTuple):
    """Rows that fit a card, ready to send to the model."""

    tensors: Tensors
    rows: int
    notices: list[Detail]


class Schema(Protocol):
    """Built once from a card, and safe to share between threads."""

    def read(self, document: Any) -> Batch:
        """Check parsed JSON: a row, a record, or a list of either. Raises InputError."""

    def read_usual(self, body: bytes) -> Batch | None:
        """The same straight from JSON text, if that is in a form which has a quicker way. Raises InputError."""

    def predictions(self, outputs: Tensors, rows: int) -> Any:
        """One prediction for each row, as a list or array that orjson can write. Raises InputError."""
