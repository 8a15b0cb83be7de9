"""Where the embedded model server learns what to serve."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from fitserve_core.store import Store
from fitserve_core.store.config import server_config
from fitserve_serving.backends.embedded.config import Entries, Entry, entries_of
from fitserve_serving.store_watch import StoreWatch


class Source(NamedTuple):
    entries: Callable[[], Entries]
    """Raises SetupError. It is sent to worker processes, so it must pickle."""
    config_seconds: float = 0
    """How often to call `entries` again. Zero is never."""
    folder_seconds: float = 0
    warm_up: bool = True


def store_source(store: Store) -> Source:
    """It reads the release files themselves, so the store may be read-only or have been moved."""
    return Source(partial(_released, StoreWatch(store)), config_seconds=0.5)


def single_model(name: str, base_path: Path) -> Entries:
    return {name: Entry(base_path.resolve())}


def _released(watch: StoreWatch) -> Entries:
    return entries_of(server_config(watch.releases(), watch.store.root.resolve()))
