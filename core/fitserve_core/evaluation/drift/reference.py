"""The reference for drift that training adds to a card: a histogram of predictions, and each column's baseline PSI.

Live rows come a period, or a few subjects, at a time. So they are no random sample, and a month or a temperature
differs from the whole table without anything being wrong. Sliding windows over the training rows show by how much.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from fitserve_core.evaluation.drift.columns import (
    MonitoredColumn,
    monitored_inputs,
    monitored_predictions,
    predicted_columns,
    window_psi,
)
from fitserve_core.evaluation.drift.psi import FEWEST_ROWS, THRESHOLD, psi, sampling_noise
from fitserve_core.model.card import Card, Column, TargetCard
from fitserve_core.model.heads import Heads
from fitserve_core.model.statistics import describe_numbers
from fitserve_core.wire import Tensor, Tensors, as_tensor, in_slices

_MOST_SAMPLED_ROWS = 12_000
_ROWS_AT_ONCE = 1000
_WINDOWS_IN_A_TABLE = 24
"""A window is about a month of a table of two years."""
_FEWEST_WINDOW_ROWS = 30
_ROUNDING = 1e-4
"""Of the range of the predictions. Another processor or batch size changes their last digits."""


def with_reference(
    card: Card, inputs: Mapping[str, NDArray[Any]], predict: Callable[[Tensors], Tensors], order: NDArray[Any] | None
) -> Card:
    """The card with its reference. `inputs` are the training rows, and `order` each one's time or subject, if any."""
    # The sample is random, since every 24th row of an hourly table has the same hour.
    rows = np.random.default_rng(0).permutation(len(next(iter(inputs.values()))))[:_MOST_SAMPLED_ROWS]
    rows = rows if order is None else rows[np.argsort(order[rows], kind="stable")]
    sample = {name: as_tensor(cells[rows]) for name, cells in inputs.items()}
    parts = in_slices(sample, len(rows), _ROWS_AT_ONCE)
    batches = (predicted_columns(card, predict(part)) for part in parts)
    predictions, heads = list(map(np.concatenate, zip(*batches, strict=True))), Heads(card.targets)
    described = [{"prediction": _DESCRIBE[head.column_kind](own)} for head, own in zip(heads, predictions, strict=True)]
    card = _with_predictions(card, [replace(column, name=name) for name, column in heads.join(described).items()])
    if order is None:
        return card
    columns = tuple(
        replace(
            each.column,
            baseline_psi=_baseline_psi(each, sample[each.column.name]),
            rises=each.column.kind == "number" and _rises(inputs[each.column.name], order),
        )
        for each in monitored_inputs(card)
    )
    predicted = [
        replace(each.column, baseline_psi=_baseline_psi(each, own))
        for each, own in zip(monitored_predictions(card), predictions, strict=True)
    ]
    return _with_predictions(replace(card, columns=columns), predicted)


def _with_predictions(card: Card, columns: list[Column]) -> Card:
    scores = (each.score for each in card.by_target().values())
    return card.with_targets(list(map(TargetCard, card.targets, scores, columns)))


def _describe_labels(predictions: Tensor) -> Column:
    labels, counts = zip(*Counter(map(bytes.decode, predictions)).most_common(), strict=True)
    return Column("prediction", "category", categories=labels, counts=counts)


def _describe_values(predictions: Tensor) -> Column:
    column = describe_numbers("prediction", predictions)
    slack = _ROUNDING * float(np.ptp(predictions) or abs(predictions[0]))
    edges = np.array(column.edges) + slack
    return replace(
        column,
        minimum=float(predictions.min()) - slack,
        maximum=float(predictions.max()) + slack,
        edges=tuple(edges.tolist()),
        counts=tuple(np.bincount(np.searchsorted(edges, predictions), minlength=len(edges) + 1).tolist()),
    )


_DESCRIBE = {"category": _describe_labels, "number": _describe_values}


def _baseline_psi(monitored: MonitoredColumn, values: Tensor) -> float:
    """The highest PSI of any window of `values`, or 0 if none differs from the table by clearly more than chance."""
    short = max(_FEWEST_WINDOW_ROWS, len(values) // _WINDOWS_IN_A_TABLE)
    # A short window shows a season in full. A longer one shows a slight change that the noise in a short one hides.
    windows = [
        values[start : start + size]
        for size in {short, max(short, FEWEST_ROWS)}
        for start in (*range(0, len(values) - size, size // 2), max(0, len(values) - size))
    ]
    counted = [(bins, bins.count(window)) for bins in monitored.histograms for window in windows]
    # The noise is taken off a second time, since the highest of many windows is far above a typical one.
    if all(psi(bins.training, own) - sampling_noise(bins.training, own) <= THRESHOLD / 2 for bins, own in counted):
        return 0
    return round(max(window_psi(bins, own) for bins, own in counted), 3)


def _rises(values: NDArray[np.float64], order: NDArray[Any]) -> bool:
    """Whether it never falls as the rows go on, like a year or a running number."""
    known = ~np.isnan(values) & ~np.isnan(order)
    values, order = values[known], order[known]
    return bool((np.diff(values[np.lexsort((values, order))]) >= 0).all())
