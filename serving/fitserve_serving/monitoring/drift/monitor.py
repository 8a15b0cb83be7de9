"""The drift monitor: an observer that queues each request's rows, and counts them in the background once a second."""

import threading
import zlib
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress

import msgspec
import numpy as np

from fitserve_core.errors import InputError
from fitserve_core.evaluation.drift.columns import input_columns, predicted_columns
from fitserve_core.model.card import Card, Column
from fitserve_core.records.folder import version_name
from fitserve_core.tables.columns import KINDS
from fitserve_core.wire import Tensor, Tensors, joined, rows_of
from fitserve_serving.background import attempt
from fitserve_serving.monitoring.drift.histogram_store import HistogramStore
from fitserve_serving.monitoring.drift.report import Drift, report
from fitserve_serving.monitoring.drift.sliding_histogram import WINDOW_ROWS, SlidingHistogram, window
from fitserve_serving.pipeline.catalog import Catalog
from fitserve_serving.pipeline.observer import Observer, Result
from fitserve_serving.pipeline.version import ServedVersion

_CLOSING_SECONDS = 2


class _Pending:
    """One version's requests that wait to be counted. Only the latest WINDOW_ROWS rows matter."""

    def __init__(self) -> None:
        self._requests: deque[tuple[int, Tensors, Tensors]] = deque()
        self._rows = 0

    def add(self, result: Result) -> None:
        inputs = result.batch.tensors if result.version.card.columns else {}  # Images and the like have no histogram.
        self._requests.append((result.batch.rows, inputs, result.outputs))
        self._rows += result.batch.rows
        while self._rows - self._requests[0][0] >= WINDOW_ROWS:
            self._rows -= self._requests.popleft()[0]

    def sample(self) -> tuple[Tensors, Tensors]:
        """The inputs and outputs of at most WINDOW_ROWS rows."""
        kept = np.random.default_rng(0).permutation(self._rows)[:WINDOW_ROWS]
        _, *sides = zip(*self._requests, strict=True)
        inputs, outputs = (rows_of(joined(side), kept) for side in sides)
        return inputs, outputs


class DriftMonitor(Observer):
    """One worker's sliding histograms, one for each version that it has served."""

    def __init__(self, catalog: Catalog, store: HistogramStore) -> None:
        self._catalog, self._store = catalog, store
        self._waiting: defaultdict[ServedVersion, _Pending] = defaultdict(_Pending)
        self._histograms: dict[tuple[str, int, str], tuple[str, SlidingHistogram]] = {}
        self._adding, self._counting = threading.Lock(), threading.Lock()

    def predicted(self, result: Result) -> None:
        if _is_monitored(result.version.card):
            with self._adding:
                self._waiting[result.version].add(result)

    def share(self) -> None:
        """Count the queued rows, and write the histograms for other workers to read."""
        self._count_waiting()
        self._store.put({name: histogram.panes for name, histogram in list(self._histograms.values())})

    def close(self) -> None:
        attempt(self.share, _CLOSING_SECONDS)

    def report(self, version: ServedVersion) -> Drift | None:
        """The version's drift over all workers. None for a version whose card has no training statistics."""
        if not _is_monitored(version.card):
            return None
        self._count_waiting()
        name, histogram = self._histogram(version)
        return report(version, histogram, window([*histogram.panes, *self._store.others(name)]))

    def _count_waiting(self) -> None:
        with self._counting:
            with self._adding:
                waiting, self._waiting = self._waiting, defaultdict(_Pending)
            for version, pending in waiting.items():
                self._count(version, *pending.sample())

    def _count(self, version: ServedVersion, inputs: Tensors, outputs: Tensors) -> None:
        card = version.card
        columns = list(input_columns(card, inputs))
        self._histogram(version)[1].add([*columns, *predicted_columns(card, outputs)] if card.predictions else columns)

        # The rows that a canary answers are part of what the model is sent, whichever version is asked about it.
        model = self._catalog.models.get(version.model)
        if (serving := model and model.service.serving) and serving.number != version.number:
            as_served = [_as_read_by(column, serving.card, card, columns) for column in serving.card.columns]
            if any(values is not None for values in as_served):
                histogram = self._histogram(serving)[1]
                histogram.add(as_served + [None] * (len(histogram.columns) - len(as_served)))

    def _histogram(self, version: ServedVersion) -> tuple[str, SlidingHistogram]:
        """The version's name in the histogram store, and its histogram.

        The name has a checksum of the bins, since a later fitserve may bin the same card differently.
        """
        card, key = version.card, (version.model, version.number, version.card.id)
        if key not in self._histograms:
            histogram = SlidingHistogram(card)
            reference = [bins.training for each in histogram.columns for bins in each.histograms]
            layout = zlib.crc32(msgspec.json.encode(reference))
            name = f"{version.model}.{version_name(version.number, card)}.{layout:x}"
            self._histograms.setdefault(key, (name, histogram))
        return self._histograms[key]


def _is_monitored(card: Card) -> bool:
    return bool(card.columns or card.predictions)


def _as_read_by(column: Column, reader: Card, given: Card, values: Sequence[Tensor]) -> Tensor | None:
    """The values of `given`'s version as `reader`'s would read them in `column`. None if it has no such column."""
    for other, cells in zip(given.columns, values, strict=True):
        if (other.name, other.kind, given.takes_columns) == (column.name, column.kind, reader.takes_columns):
            with suppress(InputError):
                return cells if cells.dtype != object else KINDS[column.kind].field(column).read(cells.tolist())[0]
    return None
