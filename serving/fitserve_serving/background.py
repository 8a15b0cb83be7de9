"""Work in the background."""

import threading
import time
from collections.abc import Callable

from fitserve_serving.logs import log_bug


def repeat(work: Callable[[], object], seconds: float | Callable[[], float]) -> None:
    """Call `work` every `seconds` for as long as the process lives, also after it has failed."""

    def loop() -> None:
        while True:
            time.sleep(seconds() if callable(seconds) else seconds)
            try:
                work()
            except Exception:
                log_bug(work.__qualname__)

    threading.Thread(target=loop, name=work.__qualname__, daemon=True).start()


def attempt(work: Callable[[], object], seconds: float) -> None:
    """Wait at most `seconds` for `work`, since a disk or a backend that hangs must not keep a worker from ending."""
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    thread.join(seconds)
