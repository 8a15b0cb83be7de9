"""The drift report that `/models` gives: each column's histograms and PSI, and whether any is over the threshold."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from fitserve_core.evaluation.drift.columns import MonitoredColumn
from fitserve_core.evaluation.drift.psi import FEWEST_ROWS, THRESHOLD
from fitserve_serving.monitoring.drift.sliding_histogram import Pane, SlidingHistogram
from fitserve_serving.pipeline.version import ServedVersion

_FOLLOWS_TIME = "The rows are later than training's and no input has shifted, so a change here is put down to time."


class ColumnDrift(Struct):
    """One column's training and recent rows, in bins with these `labels`."""

    name: str
    score: float | None
    shifted: bool
    labels: list[str]
    training: list[int]
    recent: list[int]
    note: str | None
    """Which changes are expected here, and so do not count."""


class Drift(Struct):
    """One version's drift over its latest `rows`."""

    state: Literal["too few requests", "steady", "shifted"]
    version: int
    rows: int
    columns: list[ColumnDrift]
    predictions: ColumnDrift | None
    """Of the first target. None for a version whose card has no distribution of them."""
    other_predictions: list[ColumnDrift] = []
    """Of the card's `other_targets`."""
    fewest_rows: int = FEWEST_ROWS
    threshold: float = THRESHOLD


def report(version: ServedVersion, histogram: SlidingHistogram, panes: Sequence[Pane]) -> Drift:
    """Score the `panes` of all workers against the version's reference histograms."""
    counts = histogram.total(panes)
    everything = list(map(_column, histogram.columns, counts))
    columns, predictions = everything[: len(version.card.columns)], everything[len(version.card.columns) :]
    is_later = any(each.is_past_training(own[0]) for each, own in zip(histogram.columns, counts, strict=True))
    for each in predictions:
        if each.shifted and is_later and not any(column.shifted for column in columns):
            each.score, each.shifted, each.note = None, False, _FOLLOWS_TIME
    rows = sum(pane.rows for pane in panes)
    drift = Drift("too few requests", version.number, rows, columns, next(iter(predictions), None), predictions[1:])
    if rows >= FEWEST_ROWS:
        drift.state = "shifted" if any(each.shifted for each in everything) else "steady"
    return drift


def _column(monitored: MonitoredColumn, counts: list[list[int]]) -> ColumnDrift:
    """Score one column. The result shows its first histogram, unless another has shifted more."""
    histograms = list(zip(monitored.histograms, counts, strict=True))
    scores = [monitored.score(bins, recent) for bins, recent in histograms] if sum(counts[0]) >= FEWEST_ROWS else []
    is_shifted = max(scores, default=0) > THRESHOLD
    bins, recent = histograms[scores.index(max(scores)) if is_shifted else 0]
    score = max(scores, default=None)
    return ColumnDrift(monitored.column.name, score, is_shifted, bins.labels(), bins.training, recent, monitored.note)
