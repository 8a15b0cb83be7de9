"""Shadow deployment: a second version runs on live rows, and no caller sees its answers.

The rows wait in a bounded queue, and a background thread runs them only while the worker has CPU time to spare.
"""

import threading
import time
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from fitserve_core.errors import FitserveError, InputError, ModelError
from fitserve_core.limits import MIB
from fitserve_core.model.card import Card
from fitserve_core.model.heads import Head, Heads
from fitserve_core.records.folder import version_name
from fitserve_core.rows import Batch
from fitserve_core.rows.groups import run_rows
from fitserve_core.wire import Tensor, Tensors, in_slices, joined, rows_of
from fitserve_core.wire.nested import all_finite
from fitserve_serving.background import attempt
from fitserve_serving.monitoring.backlog import Backlog, Rows, by_version, size_of
from fitserve_serving.monitoring.counters import Counters
from fitserve_serving.monitoring.records import Entry, Recorder
from fitserve_serving.pipeline.catalog import Catalog
from fitserve_serving.pipeline.observer import Observer, Result
from fitserve_serving.pipeline.request import Request
from fitserve_serving.pipeline.served_model import Service
from fitserve_serving.pipeline.tensor_request import TensorRequest
from fitserve_serving.pipeline.version import ServedVersion

_BACKLOG_BYTES = 64 * MIB
_PARSED_BYTES_PER_BYTE = 16
"""A waiting request keeps its parsed body, which takes many times the bytes of its text."""
_BUSY_UTILISATION = 0.8
"""The share of a processor from which a worker has none to spare."""
_DUTY_CYCLE = 0.25
"""The share of the time that a shadow may take, in the worker and the backend together."""
_POLL_SECONDS, _IDLE_SECONDS = 0.1, 0.5
_ROWS_AT_ONCE = 2048
_CALL_SECONDS = 30
_CLOSING_SECONDS = 2
_TOLERANCE = 1e-3


class Disagreement(Struct, omit_defaults=True):
    """How far the shadow's answers are from those that callers got, since the gateway started."""

    version: int
    rows: int
    dropped: int
    """Rows for which there was no time."""
    failed: int
    """Rows that the shadow refused, or failed on."""
    share: float | None
    """The share of rows with another label, a value outside the served interval or, for a network, other outputs."""
    mean_difference: float | None
    """The mean gap between the two values, or between the probabilities or outputs that differ most in each row."""
    target: str | None = None
    """Of several targets, the one that `share` and `mean_difference` are about."""
    other_targets: list["Disagreement"] = []


class _Task(NamedTuple):
    time: float
    request_id: str
    keys: Sequence[Any] | None
    request: Request
    answered: Rows
    size: int


class Shadow(Observer):
    """The observer that queues each request for its model's shadow, and counts where the two disagree."""

    def __init__(self, catalog: Catalog, counters: Counters, recorder: Recorder | None) -> None:
        self._catalog, self._counters, self._recorder = catalog, counters, recorder
        self._backlog: Backlog[tuple[ServedVersion, _Task]] = Backlog(_BACKLOG_BYTES)
        self._working = threading.Lock()
        self._last_sample: tuple[float, float] | None = None
        self._resume_at = 0.0

    def predicted(self, result: Result) -> None:
        model = self._catalog.models.get(result.version.model)
        shadow = model and model.service.shadow and model.service.shadow.version
        if shadow and shadow.number != result.version.number:
            keys, size = result.keys() if self._recorder else None, size_of(result)
            task = _Task(time.time(), result.call.id, keys, result.request, Rows.of(result), size)
            if not self._backlog.offer((shadow, task), size + _PARSED_BYTES_PER_BYTE * len(result.call.body)):
                self._count(shadow, result.version, "dropped", result.batch.rows)

    def work(self) -> None:
        """Run queued requests, unless the worker is busy. A burst waits, and under lasting load the queue overflows."""
        if self._last_sample:
            (since, used), now = self._last_sample, time.monotonic()
            if now >= self._resume_at and _busy_seconds() - used < _BUSY_UTILISATION * (now - since):
                with self._working:
                    self._run(self._backlog.take())
                self._resume_at = now + (time.monotonic() - now) / _DUTY_CYCLE
        self._last_sample = (time.monotonic(), _busy_seconds()) if self._backlog else None

    def pause(self) -> float:
        """The seconds until `work` should be called again."""
        return _POLL_SECONDS if self._backlog else _IDLE_SECONDS

    def close(self) -> None:
        def finish() -> None:
            with self._working:
                while tasks := self._backlog.take():
                    self._run(tasks)

        attempt(finish, _CLOSING_SECONDS)

    def disagreement(self, service: Service) -> Disagreement | None:
        """Compare the shadow with the versions that answer now, over all workers. None if there is no shadow."""
        if not (shadow := service.shadow and service.shadow.version):
            return None
        totals = self._counters.totals("shadow")

        def total(what: str, target: str = "") -> float:
            return sum(totals[_labels(shadow, each, what, target)] for each in service.versions)

        rows, dropped, failed = (int(total(fate)) for fate in ("compared", "dropped", "failed"))

        def about(target: str) -> Disagreement:
            share, gap = (total(what, target) / rows if rows else None for what in ("differing", "difference"))
            return Disagreement(shadow.number, rows, dropped, failed, share, gap, target or None)

        first, *others = map(about, _target_labels((service.serving or shadow).card))
        return replace(first, other_targets=others)

    def _run(self, tasks: list[tuple[ServedVersion, _Task]]) -> None:
        for shadow, own in by_version(tasks):
            for served, alike in by_version((task.answered.version, task) for task in own):
                checked = list(self._checked(shadow, alike))
                can_join = shadow.can_batch and served.can_batch and checked
                for group in [checked] if can_join else ([each] for each in checked):
                    self._compare(shadow, served, group)

    def _checked(self, shadow: ServedVersion, tasks: list[_Task]) -> Iterator[tuple[_Task, Batch]]:
        """The shadow reads the caller's own cells, as it would if it were released."""
        for task in tasks:
            try:
                if (batch := task.request.check(shadow)).rows != task.answered.length:
                    raise InputError("it takes the body for other rows")
            except InputError:
                self._count(shadow, task.answered.version, "failed", task.answered.length)
            else:
                yield task, batch

    def _compare(self, shadow: ServedVersion, served: ServedVersion, group: list[tuple[_Task, Batch]]) -> None:
        rows = sum(batch.rows for _, batch in group)
        try:
            outputs = _outputs(shadow, Batch(joined([batch.tensors for _, batch in group]), rows, []), group[0][0])
        except FitserveError:
            self._count(shadow, served, "failed", rows)
            return
        differences = _differences_by_target(
            served.card, joined([task.answered.outputs for task, _ in group]), outputs, rows
        )
        for target, (differs, gaps) in zip(_target_labels(served.card), differences, strict=True):
            self._count(shadow, served, "differing", float(differs.sum()), target)
            self._count(shadow, served, "difference", float(gaps.sum()), target)
        self._count(shadow, served, "compared", rows)
        start = 0
        for task, batch in group:
            if self._recorder:
                cut = slice(start, start := start + batch.rows)
                own = rows_of(outputs, cut) if len(group) > 1 else outputs
                answered = Rows(shadow, batch.rows, batch.tensors, own)
                self._recorder.add(Entry(task.time, task.request_id, task.keys, answered, is_shadow=True), task.size)

    def _count(self, shadow: ServedVersion, served: ServedVersion, what: str, amount: float, target: str = "") -> None:
        self._counters.add("shadow", *_labels(shadow, served, what, target), amount=amount)


def _labels(shadow: ServedVersion, served: ServedVersion, what: str, target: str) -> tuple[str, ...]:
    """A counter's labels. They make a file's name, for which a target's own may be too long."""
    versions = (version_name(each.number, each.card) for each in (shadow, served))
    return shadow.model, *versions, what, str(zlib.crc32(target.encode()))


def _target_labels(card: Card) -> list[str]:
    """What tells the counts of several targets apart. Any other model has one count, with an empty label."""
    return [target.name for target in card.targets] if card.other_targets else [""]


def _busy_seconds() -> float:
    """CPU time plus run-queue wait: under a CPU limit, a saturated worker mostly waits for a processor."""
    try:
        waited = int(Path("/proc/self/schedstat").read_text().split()[1]) / 1e9
    except OSError:  # Only Linux reports it.
        waited = 0
    return time.process_time() + waited


def _outputs(shadow: ServedVersion, batch: Batch, task: _Task) -> Tensors:
    send = partial(shadow.send, deadline=time.monotonic() + _CALL_SECONDS)
    if not shadow.can_batch:
        return send(batch.tensors) if isinstance(task.request, TensorRequest) else run_rows(shadow.card, batch, send)
    outputs = joined(list(map(send, in_slices(batch.tensors, batch.rows, _ROWS_AT_ONCE))))
    if not all(map(all_finite, outputs.values())):
        raise ModelError("its prediction is not finite")
    return outputs


def _differences_by_target(card: Card, given: Tensors, other: Tensors, rows: int) -> list[tuple[Tensor, Tensor]]:
    if not card.targets:
        return [_differences(None, given, other, rows)]
    heads = Heads(card.targets)
    parts = zip(heads, heads.split(given).values(), heads.split(other).values(), strict=True)
    return [_differences(head, ours, theirs, rows) for head, ours, theirs in parts]


def _differences(head: Head | None, given: Tensors, other: Tensors, rows: int) -> tuple[Tensor, Tensor]:
    """For each row, whether the shadow disagrees, and by how much."""
    is_alike = all(name in other and other[name].shape == tensor.shape for name, tensor in given.items())
    if is_alike and head and given.keys() == {spec.name for spec in head.specs}:
        differs, gaps = head.disagreement(given, other)
        return differs, np.where(np.isfinite(gaps), gaps, 0)
    differs, gaps = np.zeros(rows, bool), np.zeros(rows)
    for name in given:
        if name not in other or other[name].shape != given[name].shape:
            differs[:] = True
            continue
        lines = rows if given[name].shape[:1] == (rows,) else 1
        ours, theirs = given[name].reshape(lines, -1), other[name].reshape(lines, -1)
        if object in (ours.dtype, theirs.dtype):
            differs |= (ours != theirs).any(axis=1)
            continue
        gap = np.abs(ours.astype(float) - theirs)
        gaps = np.maximum(gaps, np.where(np.isfinite(gap), gap, 0).max(axis=1, initial=0))
        differs |= ~np.isclose(ours, theirs, rtol=_TOLERANCE, equal_nan=True).all(axis=1)
    return differs, gaps
