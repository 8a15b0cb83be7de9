"""Drift over all workers, who share their counts through a folder."""

import os
import threading
from pathlib import Path

import msgspec

from fitserve_core.rows import Batch
from fitserve_serving.gateway.route import Route
from fitserve_serving.monitoring.drift.score import FEWEST_ROWS, THRESHOLD, ColumnDrift, Drift, shift_score
from fitserve_serving.monitoring.drift.tally import Period, Tally, recent

_Key = tuple[str, int, str]


class DriftWatch:
    def __init__(self, shared: Path) -> None:
        self._shared = shared
        self._tallies: dict[_Key, Tally] = {}
        self._sharing = threading.Lock()

    def observe(self, model: str, route: Route, batch: Batch) -> None:
        if route.card.columns:
            self._tally(model, route).add(batch)

    def share(self) -> None:
        """Write this worker's counts where the others can read them."""
        with self._sharing:
            for key, tally in list(self._tallies.items()):
                if tally.changed:
                    path = self._shared / f"{_stem(key)}.{os.getpid()}.drift"
                    draft = path.with_suffix(".draft")
                    draft.write_bytes(msgspec.json.encode(tally.periods()))
                    draft.replace(path)

    def report(self, model: str, route: Route) -> Drift | None:
        """None for a version whose card has no training statistics."""
        if not route.card.columns:
            return None
        self.share()
        periods: list[Period] = []
        for path in self._shared.glob(f"{_stem(_key(model, route))}.*.drift"):
            periods += msgspec.json.decode(path.read_bytes(), type=list[Period])
        periods = recent(periods)
        rows = sum(period.rows for period in periods)
        columns = []
        for index, (column, bins) in enumerate(zip(route.card.columns, self._tally(model, route).bins, strict=True)):
            counts = [sum(period.counts[index][at] for period in periods) for at in range(len(bins.training))]
            score = shift_score(bins.training, counts) if rows >= FEWEST_ROWS else None
            columns.append(
                ColumnDrift(column.name, score, (score or 0) > THRESHOLD, bins.labels(), bins.training, counts)
            )
        if rows < FEWEST_ROWS:
            return Drift("too few requests", route.version, rows, columns)
        return Drift("shifted" if any(column.shifted for column in columns) else "steady", route.version, rows, columns)

    def _tally(self, model: str, route: Route) -> Tally:
        key = _key(model, route)
        return self._tallies.get(key) or self._tallies.setdefault(key, Tally(route.card))


def _key(model: str, route: Route) -> _Key:
    """A model that was deleted and trained anew has its old version numbers, but not its old time."""
    return model, route.version, route.card.created


def _stem(key: _Key) -> str:
    model, version, created = key
    return f"{model}.{version}.{''.join(filter(str.isdigit, created))}"
