"""A weighted sample of a column's distinct cells, from which training infers its kind."""

import re
from collections import Counter
from collections.abc import Callable
from functools import cached_property

import numpy as np

from fitserve_core.tables.reading.cells import Cell, clean, identity, is_blank
from fitserve_core.tables.reading.column import Cells
from fitserve_core.tables.reading.locale import Markers

_SIZE = 1000
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+")


class Sample:
    """About 1,000 of the distinct `cells`, leaving out blanks and the user's `markers` of a missing value."""

    def __init__(self, cells: Cells, markers: Markers) -> None:
        self._markers = markers
        self.distinct, self._counts = cells.distinct, cells.counts()
        # A spread of the distinct cells, with the commonest, stands for a long column.
        spread = range(0, len(self.distinct), len(self.distinct) // _SIZE + 1)
        weight = len(self.distinct) / len(spread)
        weights = {self.distinct[at]: int(self._counts[at]) * weight for at in spread}
        weights |= {self.distinct[at]: int(self._counts[at]) for at in np.argsort(-self._counts, kind="stable")[:20]}
        self.cells = {cell: rows for cell, rows in weights.items() if self._is_known(clean(cell))}
        """Cells that are not missing, and how many rows each stands for."""

    def share(self, test: Callable[[Cell], object]) -> float:
        """The estimated share of the rows with a value whose cell passes `test`."""
        return sum(rows for cell, rows in self.cells.items() if test(cell)) / (sum(self.cells.values()) or 1)

    @cached_property
    def texts(self) -> Counter[str]:
        """The rows with each text in the whole column, however it is spelt."""
        texts: Counter[str] = Counter()
        for cell, rows in zip(self.distinct, self._counts.tolist(), strict=True):
            if self._is_known(text := clean(cell)):
                texts[identity(text)] += rows
        return texts

    def _is_known(self, text: str) -> bool:
        return not is_blank(text) and text not in self._markers


def words_of(name: str) -> list[str]:
    """The words of a name such as store_id or zipCode, in lower case."""
    return [word.lower() for word in _WORDS.findall(name)]
