"""A column of cells, and its dictionary encoding: the distinct cells, and an index into them for each row.

A rule for reading a cell is a Python function. It is applied to the distinct cells only, and NumPy spreads the results
over the rows.
"""

import sys
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, count
from operator import length_hint
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fitserve_core.tables.reading.cells import Cell, is_gap

Rows = slice | NDArray[Any]
"""Some rows: a slice, their indices, or a flag for each."""


class Encoded(NamedTuple):
    """A dictionary-encoded column: row `i` has `values[codes[i]]`."""

    values: list[Any]
    codes: NDArray[Any]


class PlainNumbers(NamedTuple):
    """The cells of a column that are stored as numbers, or written as programs write them."""

    array: NDArray[np.float64]
    """NaN in all other rows."""
    mark: str = ""
    """The decimal mark that they were read with, if the column has one."""


class Cells(Sequence[Cell]):
    """One column's cells, as a file has them."""

    is_text = False
    """Whether every cell is known to be a text."""

    @staticmethod
    def of(cells: Sequence[Cell]) -> "Cells":
        """Any sequence of cells as a column."""
        return cells if isinstance(cells, Cells) else EncodedCells(encode(cells))

    @staticmethod
    def repeated(cell: Cell, rows: int) -> "Cells":
        """A column with the same cell in every row."""
        return EncodedCells(Encoded([cell] if rows else [], np.zeros(rows, np.intp)))

    @abstractmethod
    def encoded(self) -> Encoded:
        """The distinct cells in the order of their first rows, and each row's index among them."""

    @property
    def distinct(self) -> list[Cell]:
        """The different cells, in the order of their first rows."""
        return self.encoded().values

    def counts(self) -> NDArray[np.intp]:
        """The number of rows with each of the `distinct` cells."""
        return np.bincount(self.encoded().codes)

    def mapped(self, rule: Callable[[Any], Any], dtype: DTypeLike = object) -> NDArray[Any]:
        """What `rule` gives for each row. It is called once for each distinct cell."""
        distinct, codes = self.encoded()
        return np.asarray(np.fromiter(map(rule, distinct), dtype, len(distinct))[codes])

    def where(self, test: Callable[[Any], object]) -> NDArray[np.bool_]:
        """For each row, whether its cell passes `test`."""
        return self.mapped(lambda cell: bool(test(cell)), bool)

    def gaps(self) -> NDArray[np.bool_]:
        """For each row, whether its cell passes `is_gap`."""
        return self.where(is_gap)

    @cached_property
    def plain_numbers(self) -> PlainNumbers:
        """The numbers that need no parsing by rule."""
        return PlainNumbers(self.mapped(_stored_number, np.float64))

    @cached_property
    def text(self) -> str:
        """Every text of the column, run together. A search in it can rule out all rows at once."""
        return "".join(cell for cell in self.distinct if isinstance(cell, str))

    @property
    def size(self) -> int:
        """About how many characters all rows hold."""
        return int(self.mapped(length_hint, np.int64).sum())

    def take(self, rows: Rows) -> "Cells":
        """The column with only these rows."""
        distinct, codes = self.encoded()
        used, codes = renumbered(codes[rows], len(distinct))
        return EncodedCells(Encoded([distinct[at] for at in used.tolist()], codes))

    def followed_by(self, later: Sequence["Cells"]) -> "Cells":
        """This column and the `later` ones as one."""
        if not later:
            return self
        parts = [each.encoded() for each in (self, *later)]
        distinct, merged = encode(list(chain.from_iterable(part.values for part in parts)))
        starts = np.cumsum([0, *(len(part.values) for part in parts[:-1])])
        codes = np.concatenate([part.codes + start for part, start in zip(parts, starts, strict=True)])
        return EncodedCells(Encoded(distinct, merged[codes]))

    @overload
    def __getitem__(self, index: int) -> Cell: ...
    @overload
    def __getitem__(self, index: Rows) -> "Cells": ...
    def __getitem__(self, index: int | Rows) -> "Cell | Cells":
        if isinstance(index, slice):
            return self if index.indices(len(self)) == (0, len(self), 1) else self.take(index)
        if isinstance(index, np.ndarray):
            return self.take(index)
        cell: Cell = self.distinct[self.encoded().codes[index]]
        return cell

    def __iter__(self) -> Iterator[Cell]:
        yield from decoded(self.encoded()).tolist()


class EncodedCells(Cells):
    """Cells that are held as Python objects, such as a workbook's."""

    def __init__(self, encoded: Encoded) -> None:
        self._encoded = encoded

    def encoded(self) -> Encoded:
        return self._encoded

    def __len__(self) -> int:
        return len(self._encoded.codes)


def encode(values: Sequence[Any]) -> Encoded:
    """The distinct `values` in the order of their first rows, and each row's index among them."""
    indices = dict(zip(dict.fromkeys(values), count(), strict=False))
    return Encoded(list(indices), np.fromiter(map(indices.__getitem__, values), np.intp, len(values)))


def decoded(column: NDArray[Any] | Encoded) -> NDArray[Any]:
    """Each row's value. Those of an encoded column come as an array of objects."""
    return np.asarray(np.array(column.values, object)[column.codes]) if isinstance(column, Encoded) else column


def renumbered(codes: NDArray[Any], size: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The codes below `size` that occur, in the order of their first rows, and each row's index among them."""
    first_rows = np.full(size, len(codes))
    np.minimum.at(first_rows, codes, np.arange(len(codes)))
    used = codes[np.sort(first_rows[first_rows < len(codes)])]
    indices = np.empty(size, np.intp)
    indices[used] = np.arange(len(used))
    return used, indices[codes]


def concatenate(parts: Iterable[Cells]) -> Cells:
    """Consecutive parts of a column as one."""
    first, *later = [part for part in parts if len(part)] or [Cells.of([])]
    return first.followed_by(later)


def _stored_number(cell: Cell) -> float:
    return np.nan if isinstance(cell, str) or abs(cell) > sys.float_info.max else cell
