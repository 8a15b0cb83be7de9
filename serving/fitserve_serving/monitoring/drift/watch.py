"""Drift over all workers, who share their counts through a folder."""

import os
import threading
from pathlib import Path

import msgspec

from fitserve_serving.inference.observer import Observer, Result
from fitserve_serving.inference.version import ServedVersion
from fitserve_serving.monitoring.drift.score import FEWEST_ROWS, THRESHOLD, ColumnDrift, Drift, shift_score
from fitserve_serving.monitoring.drift.tally import Period, Tally, recent

_Key = tuple[str, int, str]


class DriftWatch(Observer):
    def __init__(self, shared: Path) -> None:
        self._shared = shared
        self._tallies: dict[_Key, Tally] = {}
        self._sharing = threading.Lock()

    def predicted(self, result: Result) -> None:
        if result.version.card.columns:
            self._tally(result.version).add(result.batch)

    def share(self) -> None:
        """Write this worker's counts where the others can read them."""
        with self._sharing:
            for key, tally in list(self._tallies.items()):
                path = self._shared / f"{_stem(key)}.{os.getpid()}.drift"
                if tally.changed or not path.exists():
                    self._shared.mkdir(0o700, exist_ok=True)
                    draft = path.with_suffix(".draft")
                    draft.write_bytes(msgspec.json.encode(tally.periods()))
                    draft.replace(path)

    def report(self, version: ServedVersion) -> Drift | None:
        """None for a version whose card has no training statistics."""
        if not version.card.columns:
            return None
        self.share()
        periods: list[Period] = []
        for path in self._shared.glob(f"{_stem(_key(version))}.*.drift"):
            periods += msgspec.json.decode(path.read_bytes(), type=list[Period])
        periods = recent(periods)
        rows = sum(period.rows for period in periods)
        columns = []
        for index, (column, bins) in enumerate(zip(version.card.columns, self._tally(version).bins, strict=True)):
            counts = [sum(period.counts[index][at] for period in periods) for at in range(len(bins.training))]
            score = shift_score(bins.training, counts) if rows >= FEWEST_ROWS else None
            columns.append(
                ColumnDrift(column.name, score, (score or 0) > THRESHOLD, bins.labels(), bins.training, counts)
            )
        if rows < FEWEST_ROWS:
            return Drift("too few requests", version.number, rows, columns)
        return Drift(
            "shifted" if any(column.shifted for column in columns) else "steady", version.number, rows, columns
        )

    def _tally(self, version: ServedVersion) -> Tally:
        key = _key(version)
        return self._tallies.get(key) or self._tallies.setdefault(key, Tally(version.card))


def _key(version: ServedVersion) -> _Key:
    """A model that was deleted and trained anew has its old version numbers, but not its old time."""
    return version.model, version.number, version.card.created


def _stem(key: _Key) -> str:
    model, version, created = key
    return f"{model}.{version}.{''.join(filter(str.isdigit, created))}"
