"""The bins in which drift counts a column's values. The last is for missing ones."""

from bisect import bisect_left
from collections.abc import Callable
from itertools import pairwise
from typing import Protocol

import numpy as np

from fitserve_core.model.card import Column
from fitserve_core.wire import Tensor

FEW_VALUES = 16
"""Up to here a Python loop is faster than NumPy."""


class Bins(Protocol):
    training: list[int]
    """Training's rows in each bin."""

    def count(self, values: Tensor, counts: list[int]) -> None:
        """Add a checked tensor's values to `counts`."""

    def labels(self) -> list[str]: ...


def _spell_number(edge: float) -> str:
    return f"{edge:,.0f}" if abs(edge) >= 1e4 else f"{edge:.4g}"


class RangeBins:
    """Between the card's edges. `measure` turns a tensor into numbers of `dtype`, and `spell` an edge into text."""

    def __init__(
        self,
        column: Column,
        dtype: str = "float64",
        measure: Callable[[Tensor], Tensor] | None = None,
        spell: Callable[[float], str] = _spell_number,
    ) -> None:
        self.training = [*column.counts, column.missing]
        self._column, self._measure, self._spell = column, measure, spell
        # Rounded as the inputs are, so that a value on an edge stays in its bin.
        self._edges: list[float] = np.array(column.edges, dtype).tolist()

    def count(self, values: Tensor, counts: list[int]) -> None:
        if self._measure:
            values = self._measure(values)
        if len(values) <= FEW_VALUES:
            for value in values.tolist():
                counts[bisect_left(self._edges, value) if value == value else -1] += 1
            return
        known = len(values) - np.count_nonzero(np.isnan(values))
        up_to = [0, *np.searchsorted(np.sort(values), self._edges, side="right").tolist(), known, len(values)]
        for index, (below, above) in enumerate(pairwise(up_to)):
            counts[index] += int(above - below)

    def labels(self) -> list[str]:
        edges = list(map(self._spell, self._column.edges))
        return [f"≤ {edges[0]}", *(f"{low} to {high}" for low, high in pairwise(edges)), f"> {edges[-1]}", "missing"]


def edge_at(column: Column, share: float) -> float:
    """The upper bound of the bin that holds this quantile."""
    bounds = (*column.edges, column.maximum or 0.0)
    return bounds[int(np.searchsorted(np.cumsum(column.counts), (share - 0.01) * sum(column.counts)))]
