"""The bins of one column. The last is for missing values."""

from bisect import bisect_left
from collections import Counter
from itertools import pairwise

import numpy as np

from fitserve_core.model.card import Column
from fitserve_core.wire import Tensor

_MOST_CATEGORIES = 15
_FEW_VALUES = 16
"""Up to here a Python loop is faster than NumPy."""


class NumberBins:
    def __init__(self, column: Column, dtype: str = "float64") -> None:
        self.training = [*column.counts, column.missing]
        self._column = column
        # Rounded as the inputs are, so that a value on an edge stays in its bin.
        self._edges: list[float] = np.array(column.edges, dtype).tolist()

    def count(self, values: Tensor, counts: list[int]) -> None:
        if len(values) <= _FEW_VALUES:
            for value in values.tolist():
                counts[bisect_left(self._edges, value) if value == value else -1] += 1
            return
        known = len(values) - np.count_nonzero(np.isnan(values))
        up_to = [0, *np.searchsorted(np.sort(values), self._edges, side="right").tolist(), known, len(values)]
        for index, (below, above) in enumerate(pairwise(up_to)):
            counts[index] += int(above - below)

    def labels(self) -> list[str]:
        edges = [self._spell(edge) for edge in self._column.edges]
        return [f"≤ {edges[0]}", *(f"{low} to {high}" for low, high in pairwise(edges)), f"> {edges[-1]}", "missing"]

    def _spell(self, edge: float) -> str:
        return f"{edge:,.0f}" if abs(edge) >= 1e4 else f"{edge:.4g}"


class DateBins(NumberBins):
    def count(self, values: Tensor, counts: list[int]) -> None:
        moments = values.astype("S19").astype("datetime64[s]")
        super().count((moments - np.datetime64(0, "s")) / np.timedelta64(1, "D"), counts)

    def _spell(self, edge: float) -> str:
        return str(np.datetime64(int(edge), "D"))


class CategoryBins:
    """The commonest categories have a bin each. Rare and unseen ones share one."""

    def __init__(self, column: Column) -> None:
        self._names = column.categories[:_MOST_CATEGORIES]
        self.training = [*column.counts[:_MOST_CATEGORIES], sum(column.counts[_MOST_CATEGORIES:]), column.missing]
        self._bins = {name.encode(): index for index, name in enumerate(self._names)} | {b"": -1}

    def count(self, values: Tensor, counts: list[int]) -> None:
        if len(values) <= _FEW_VALUES:
            for value in values.tolist():
                counts[self._bins.get(value, -2)] += 1
            return
        for value, times in Counter(values.tolist()).items():
            counts[self._bins.get(value, -2)] += times

    def labels(self) -> list[str]:
        return [*self._names, "other", "missing"]


Bins = NumberBins | CategoryBins


def bins_for(column: Column, dtype: str) -> Bins:
    if column.kind == "number":
        return NumberBins(column, dtype)
    return DateBins(column) if column.kind == "date" else CategoryBins(column)
