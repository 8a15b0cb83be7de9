"""Sliding-window histograms of one version's recent inputs and predictions, kept by each worker to detect drift.

The window is made of panes of a few hundred rows each. It slides by dropping whole panes, so no row need be kept.
"""

import time
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import add

from msgspec import Struct

from fitserve_core.evaluation.drift.columns import MonitoredColumn, monitored_inputs, monitored_predictions
from fitserve_core.model.card import Card
from fitserve_core.wire import Tensor

WINDOW_ROWS = 2000
WINDOW_SECONDS = 7 * 24 * 3600
_PANE_ROWS = 250
_PANE_SECONDS = 24 * 3600

Counts = list[list[list[int]]]
"""By column, histogram and bin."""


class Pane(Struct):
    """The counts of some consecutive requests. Workers store these, so the fields are part of the records' format."""

    counts: Counts
    rows: int
    began: float
    ended: float


def window(panes: Iterable[Pane]) -> list[Pane]:
    """The latest panes, as many as hold WINDOW_ROWS and are no older than WINDOW_SECONDS."""
    kept, rows = [], 0
    for pane in sorted(panes, key=lambda pane: -pane.ended):
        if rows < WINDOW_ROWS and pane.ended > time.time() - WINDOW_SECONDS:
            kept.append(pane)
            rows += pane.rows
    return kept


class SlidingHistogram:
    """Counts a card's inputs and then, if the card has a reference for them, its predictions."""

    def __init__(self, card: Card) -> None:
        self.columns: list[MonitoredColumn] = [*monitored_inputs(card), *monitored_predictions(card)]
        self.panes: list[Pane] = []
        """The latest first. The list is replaced and never changed, so readers need no lock."""

    def add(self, columns: Sequence[Tensor | None]) -> None:
        """Count some rows, given as each column's values. None stands for a column of which they say nothing."""
        now, panes = time.time(), self.panes
        counts = [
            zeros if values is None else each.count(values)
            for each, values, zeros in zip(self.columns, columns, self.total([]), strict=True)
        ]
        new = Pane(counts, max(len(values) for values in columns if values is not None), now, now)
        if panes and (last := panes[0]).rows < _PANE_ROWS and now - last.began < _PANE_SECONDS:
            new, panes = Pane(_sum(last.counts, counts), last.rows + new.rows, last.began, now), panes[1:]
        self.panes = window([new, *panes])

    def total(self, panes: Iterable[Pane]) -> Counts:
        """The sum of these panes, which may be other workers'."""
        zeros = [[[0] * len(bins.training) for bins in each.histograms] for each in self.columns]
        return reduce(_sum, (pane.counts for pane in panes), zeros)


def _sum(first: Counts, second: Counts) -> Counts:
    return [
        [list(map(add, ours, theirs)) for ours, theirs in zip(*histograms, strict=True)]
        for histograms in zip(first, second, strict=True)
    ]
