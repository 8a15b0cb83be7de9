"""Keeping a store in step with a bucket by polling. A poll costs one listing while nothing changes."""

import time
from contextlib import suppress
from typing import NamedTuple

from fitserve_core.errors import StoreError
from fitserve_core.store import Store
from fitserve_core.store.bucket import transfer
from fitserve_core.store.bucket.bucket import Bucket
from fitserve_core.store.release import Release
from fitserve_core.store.writer import Writer

_LONGEST_BACKOFF_SECONDS = 60


class _Failure(NamedTuple):
    number: int
    message: str
    retry_at: float


class Mirror:
    """Remembers what has been pulled into `store`. `keep` is the option of `transfer.pull`."""

    def __init__(self, store: Store, bucket: Bucket, keep: int | None = None) -> None:
        self.store, self._bucket, self._keep = store, bucket, keep
        self._pulled: dict[str, tuple[int, Release]] = {}
        self._failed: dict[str, _Failure] = {}

    @property
    def names(self) -> list[str]:
        """The models that have been pulled and are still in the bucket."""
        return list(self._pulled)

    def changed(self) -> dict[str, int]:
        """The newest entry of each model that has changed since it was pulled, in the bucket or in the store."""
        latest = self._bucket.latest()
        self._pulled = {name: pulled for name, pulled in self._pulled.items() if name in latest}
        if not self.store.config_file.exists():
            Writer(self.store).derive_config()  # TF Serving waits for one, even if it lists nothing.
        return {name: number for name, number in latest.items() if not self._is_current(name, number)}

    def pull(self, name: str, number: int) -> transfer.Transfer:
        """Pull an entry. A failure backs off for ten times as long as it took, so a bad file is not fetched nonstop."""
        began, failure = time.monotonic(), self._failed.get(name)
        if failure and failure.number == number and began < failure.retry_at:
            raise StoreError(failure.message)
        try:
            done = transfer.pull(self.store, self._bucket, name, number, self._keep)
        except StoreError as error:
            backoff = min(10 * (time.monotonic() - began), _LONGEST_BACKOFF_SECONDS)
            self._failed[name] = _Failure(number, str(error), time.monotonic() + backoff)
            raise
        self._pulled[name] = number, self.store.release(name)
        return done

    def _is_current(self, name: str, number: int) -> bool:
        with suppress(StoreError):
            return self._pulled.get(name) == (number, self.store.release(name))
        return False
