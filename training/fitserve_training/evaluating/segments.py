"""Slice analysis: the segments of rows on which a version does worse than its own intervals or probabilities foretell.

Rows that are merely hard, and that the model knows to be hard, are no finding. Each segment is tested as two versions
are, with Bonferroni's correction for the number of segments.
"""

from dataclasses import replace

import numpy as np

from fitserve_core.evaluation.comparison import ALPHA, LARGE
from fitserve_core.evaluation.figures import Segment
from fitserve_core.evaluation.losses import Losses
from fitserve_core.evaluation.segments import FEWEST_ROWS, Rows, divide
from fitserve_core.model.card import Card, Column
from fitserve_core.wire import Tensor, Tensors

_MOST = 5
_MOST_RANGES = 12


def worst_segments(card: Card, inputs: Tensors, losses: Losses, expected: Losses) -> list[Segment]:
    """At most one segment of each column, the furthest above its expected error first.

    `expected` is scaled to the whole file's error, so a version that is worse everywhere has no worst segment.
    """
    expected = replace(expected, weights=losses.weights)
    expected = replace(expected, per_row=expected.per_row * (losses.mean / (expected.mean or 1)))
    segments = [(column.name, *each) for column in card.columns for each in _segments(column, inputs[column.name])]
    ratios = [losses.only(rows).over(expected.only(rows)) for *_, rows in segments]
    worst: dict[str, Segment] = {}
    for ratio, (name, value, rows) in sorted(zip(ratios, segments, strict=True), key=lambda each: -each[0].value):
        if ratio.value > LARGE and ratio.verdict(ALPHA / len(segments)) == "worse" and name not in worst:
            worst[name] = Segment(name, value, len(rows), losses.only(rows).error, expected.only(rows).error)
    return list(worst.values())[:_MOST]


def _segments(column: Column, cells: Tensor) -> list[Rows]:
    """Those that have enough rows for the test."""
    if column.kind == "text":
        cells = np.where(cells == b"", b"", b"any text").astype(object)
    values = np.array([cell.decode() for cell in cells.tolist()], object) if cells.dtype == object else cells
    return [each for each in divide(column.kind, values, _MOST_RANGES) if len(each.indices) >= FEWEST_ROWS]
