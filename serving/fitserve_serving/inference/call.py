"""One call on any port, from its arrival to its reply."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, TypeVar

from fitserve_core.errors import DeadlineError
from fitserve_serving.inference.threads import in_thread

T = TypeVar("T")

_NO_SPAN = nullcontext()


@dataclass(slots=True)
class Call:
    id: str
    deadline: float
    """A reading of `time.monotonic`."""
    body: bytes = b""
    headers: Mapping[str, str] = field(default_factory=dict)
    """HTTP's headers or gRPC's metadata, by names in lower case."""
    query: str = ""
    began: float = 0

    # For the metrics and the log. These hold only names that the server knows.
    model: str = ""
    version: int | None = None
    rows: int = 0
    status: int = 500
    """In HTTP's terms, on every port."""
    seconds: float = 0
    is_counted: bool = True
    failed_observers: tuple[str, ...] = ()

    thread: Executor | None = None
    """Where its checking and encoding run. A small call's run on the event loop."""
    span: Callable[[str], AbstractContextManager[Any]] = lambda name: _NO_SPAN
    """Times a step, if the call is traced."""

    def check_deadline(self) -> None:
        if monotonic() > self.deadline:
            raise DeadlineError("the request's deadline passed before its answer was ready")

    async def compute(self, work: Callable[..., T], *arguments: Any) -> T:
        """Do a step whose time grows with the size of the request."""
        if self.thread is None:
            return work(*arguments)

        def unless_late() -> T:
            self.check_deadline()
            return work(*arguments)

        return await in_thread(self.thread, unless_late)
