"""What a model server offers, whether it runs in this process or behind gRPC."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from fitserve_core.card import DEFAULT_SIGNATURE
from fitserve_core.protocol import Message
from fitserve_core.tensors import Tensors


class ModelSpec(NamedTuple):
    """Which model a call is for. With neither version nor label, it is the highest version loaded."""

    name: str
    version: int | None = None
    label: str | None = None
    signature: str = DEFAULT_SIGNATURE


class VersionStatus(NamedTuple):
    version: int
    state: str
    """TF Serving's word: START, LOADING, AVAILABLE, UNLOADING or END."""
    error: str = ""
    error_code: str = "OK"


class Backend(Protocol):
    """Safe to call from many threads. It raises only FitserveError.

    A `deadline` is a reading of `time.monotonic`.
    """

    def predict(
        self, spec: ModelSpec, inputs: Tensors, deadline: float, outputs: Sequence[str] = ()
    ) -> tuple[int, Tensors]:
        """The version that answered, and all its outputs or the named ones."""

    def signatures(self, spec: ModelSpec, deadline: float) -> tuple[int, Message]:
        """The version that answered, and its map of SignatureDefs."""

    def status(self, spec: ModelSpec, deadline: float) -> list[VersionStatus]:
        """The state of the named version, or of all versions, highest first."""
