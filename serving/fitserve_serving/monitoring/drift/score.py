"""How far recent counts lie from the training counts."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from msgspec import Struct

FEWEST_ROWS = 200
THRESHOLD = 0.2


class ColumnDrift(Struct):
    name: str
    score: float | None
    shifted: bool
    labels: list[str]
    training: list[int]
    recent: list[int]


class Drift(Struct):
    state: Literal["too few requests", "steady", "shifted"]
    version: int
    rows: int
    columns: list[ColumnDrift]
    fewest_rows: int = FEWEST_ROWS
    threshold: float = THRESHOLD


def shift_score(training: Sequence[int], recent: Sequence[int]) -> float:
    """The population stability index, less what sampling alone could give two tables of these sizes."""
    counts = np.array([training, recent], float)
    counts = counts[:, counts.any(axis=0)]
    totals = counts.sum(axis=1, keepdims=True)
    # Half a row of the smaller table in every bin keeps the logarithm finite, and treats both alike.
    before, now = counts / totals + 0.5 / totals.min()
    freedom = counts.shape[1] - 1
    noise = (freedom + 2 * (2 * freedom) ** 0.5) * (1 / totals).sum()  # chi-squared's mean and two deviations
    return max(0.0, float(((now - before) * np.log(now / before)).sum() - noise))
