"""Where the embedded model server learns what to serve."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from fitserve_core.store import Store
from fitserve_core.store.config import server_config
from fitserve_serving.backends.embedded.config import Entries, Entry, entries_of
from fitserve_serving.store_watch import StoreWatch


class Source(NamedTuple):
    entries: Callable[[], Entries]
    """It gives the same object again if it knows of no change, or raises SetupError. It must pickle."""
    config_seconds: float = 0
    """How often to call `entries` again. Zero is never."""
    folder_seconds: float = 0
    warm_up: bool = True


def store_source(store: Store) -> Source:
    """It reads the release files themselves, so the store may be read-only or have been moved."""
    return Source(_Released(store), config_seconds=0.5)


def single_model(name: str, base_path: Path) -> Entries:
    return {name: Entry(base_path.resolve())}


class _Released:
    def __init__(self, store: Store) -> None:
        self._watch = StoreWatch(store)
        self._entries: Entries = {}

    def __call__(self) -> Entries:
        if self._watch.is_due():
            self._entries = entries_of(server_config(self._watch.releases(), self._watch.store.root.resolve()))
        return self._entries
