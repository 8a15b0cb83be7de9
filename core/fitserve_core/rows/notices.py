"""Notices: which rows of a batch deserve less trust, and why. A reply lists the first, and a scored file has all."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitserve_core.errors import Detail
from fitserve_core.limits import MAX_DETAILS
from fitserve_core.tables.reading.cells import plural, quote
from fitserve_core.tables.reading.column import Encoded, decoded, encode
from fitserve_core.tables.reading.source import Source
from fitserve_core.wire import Tensor

_MOST_IN_A_ROW = 5


class Notice(NamedTuple):
    """One reason to trust some rows less: the column, a remark on it, and the rows that it applies to."""

    column: str
    remark: str
    rows: Sequence[int]
    message: Callable[[Any], str] | None = None
    """The remark with a value in it."""
    values: Tensor | None = None
    """The column's tensor, which has the value for `message` in each row."""

    def detail(self, row: int) -> Detail:
        """The notice for one of its rows, as a reply lists it."""
        if self.message is None or self.values is None:
            return Detail(row, self.column, self.remark)
        return Detail(row, self.column, self.message(self.values.item(row)))

    def sentences(self) -> NDArray[Any]:
        """The notice for each of its rows, with the column's name. It is worded once for each distinct value."""
        if self.message is None or self.values is None:
            return np.array([f"{self.column}: {self.remark}"], object).repeat(len(self.rows))
        values, codes = encode(self.values[self.rows].tolist())
        return decoded(Encoded([f"{self.column}: {self.message(value)}" for value in values], codes))


def first_details(notices: Sequence[Notice]) -> list[Detail]:
    """What a reply lists: the first MAX_DETAILS, by row and then by column."""
    places = sorted((row, at) for at, each in enumerate(notices) for row in each.rows[:MAX_DETAILS])
    return [notices[at].detail(row) for row, at in places[:MAX_DETAILS]]


def superseded(notices: Sequence[Notice], by: Sequence[Notice]) -> list[Notice]:
    """Both lists as one, where a cell that `by` speaks of loses its other notice."""
    taken = {each.column: set(each.rows) for each in by}
    rest = (each._replace(rows=[row for row in each.rows if row not in taken.get(each.column, ())]) for each in notices)
    return [*(each for each in rest if each.rows), *by]


def in_words(notices: Iterable[Notice], rows: int) -> NDArray[Any]:
    """For each of `rows` rows, its notices as the text of one cell."""
    cells, counts = np.full(rows, "", object), np.zeros(rows, np.intp)
    for notice in notices:
        noticed, sentences = np.array(notice.rows, np.intp), notice.sentences()
        counts[noticed] += 1
        is_first = counts[noticed] == 1
        is_further = ~is_first & (counts[noticed] <= _MOST_IN_A_ROW)
        cells[noticed[is_first]] = sentences[is_first]
        cells[noticed[is_further]] += "; " + sentences[is_further]
    for row in np.flatnonzero(counts > _MOST_IN_A_ROW).tolist():
        cells[row] += f"; and {counts[row] - _MOST_IN_A_ROW:,} more"
    return cells


class NoticeSummary:
    """Counts the notices of a whole file, by column and reason."""

    def __init__(self) -> None:
        self._rows: Counter[tuple[str, str]] = Counter()
        self._first: dict[tuple[str, str], str] = {}

    def add(self, notices: Iterable[Notice], source: Source, lines: NDArray[np.int64]) -> None:
        """Count a chunk's notices. `lines` are the lines of its rows in `source`."""
        for column, remark, rows, *_ in notices:
            self._rows[column, remark] += len(rows)
            self._first.setdefault((column, remark), source.place(lines[rows[0]]))

    def sentences(self) -> list[str]:
        """A sentence for each column and reason, the commonest first."""
        return [
            f"In {plural(rows, 'row')}, from {self._first[column, remark]}, {quote(column)} {remark}."
            for (column, remark), rows in self._rows.most_common()
        ]
