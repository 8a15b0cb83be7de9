"""The base class of the writers, which sets the added columns beside a chunk's own, skipped rows included."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, BinaryIO

import numpy as np
import pyarrow
from numpy.typing import NDArray

from fitserve_core.errors import InputError
from fitserve_core.rows.added import NOTICES, Added, free_names
from fitserve_core.tables.buffers import Array, from_numpy, from_texts
from fitserve_core.tables.reading.cells import Cell
from fitserve_core.tables.reading.chunks import Chunk, Table
from fitserve_core.tables.reading.column import Cells

_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:([.,])[0-9]+)?")


class Writer(ABC):
    """Writes `table` with its added columns to `file`. `decimal` is the mark of its numbers, if anything shows it.

    Call `begin`, then `append` each chunk that `encode` has prepared, then `finish`.
    """

    def __init__(self, table: Table, file: BinaryIO, decimal: str | None) -> None:
        self._table, self._file, self._decimal = table, file, decimal
        self.names: dict[str, str] = {}
        """The name of each added column, and the one it goes by in this file."""
        self._no_rows: Added = {}

    def begin(self, added: Added) -> None:
        """Write the header. `added` are the columns of some rows, which show their names and types."""
        self.names = dict(zip(added, free_names(list(added), self._table.names), strict=True))
        self._no_rows = without_rows(added)
        self._begin(self._table.header if self._table.header_line else self._table.names)

    def encode(self, chunk: Chunk, added: Added) -> Any:
        """A chunk with the `added` columns of its data, in the format's own form. Several threads may call it."""
        if added and added.keys() != self.names.keys():
            raise InputError("the model's outputs differ in size from row to row, which no table can hold")
        return self._encode(chunk.block.columns, beside(chunk, added or self._no_rows, self._spell))

    @abstractmethod
    def append(self, encoded: Any) -> None:
        """Write the next chunk."""

    @abstractmethod
    def finish(self) -> None:
        """Complete the file, after the last chunk."""

    def release(self) -> None:  # noqa: B027
        """Let go of what the writer holds, finished or not."""

    @abstractmethod
    def _begin(self, header: list[str]) -> None: ...

    @abstractmethod
    def _encode(self, own: list[Cells], added: Iterable[Array]) -> Any: ...

    def _spell(self, values: NDArray[Any]) -> Array:
        """An added column as the format wants it."""
        return as_arrow(values)

    def _typed(self, cell: Cell) -> Cell:
        """A text file's cell as a number, if that loses nothing. 007 and 1,234.5 stay as they are."""
        if not (self._table.source.delimiter and isinstance(cell, str) and len(cell) <= 24):
            return cell
        if not (plain := _PLAIN_NUMBER.fullmatch(cell)):
            return cell
        if plain[1] is None:
            return int(cell) if len(cell) <= 15 else cell
        return float(cell.replace(",", ".")) if plain[1] == self._decimal else cell


def as_arrow(values: NDArray[Any]) -> Array:
    """An added column as an Arrow array."""
    return from_texts(values.tolist()) if values.dtype == object else from_numpy(values)


def without_rows(added: Added) -> Added:
    """The added columns with their types, and no rows."""
    return {name: _as_array(values)[:0] for name, values in added.items()}


def field_for(name: str, values: NDArray[Any]) -> Any:
    """The Arrow field of an added column."""
    return pyarrow.field(name, pyarrow.string() if values.dtype == object else pyarrow.from_numpy_dtype(values.dtype))


def beside(chunk: Chunk, added: Added, convert: Callable[[NDArray[Any]], Array] = as_arrow) -> list[Array]:
    """The added columns with a value for every row of a chunk. A skipped row has nulls, and its notice if any."""
    if not chunk.skipped:
        return [convert(_as_array(values)) for values in added.values()]
    rows = np.maximum(np.cumsum(chunk.is_data) - 1, 0)
    arrays = {name: convert(_as_array(values)).take(from_numpy(rows, chunk.is_data)) for name, values in added.items()}
    if NOTICES in added:
        notices = np.empty(len(rows), object)
        notices[chunk.is_data], notices[~chunk.is_data] = added[NOTICES], [row.notice for row in chunk.skipped]
        has_notice = chunk.is_data | (notices != "")
        arrays[NOTICES] = convert(notices).take(from_numpy(np.arange(len(rows)), has_notice))
    return list(arrays.values())


def _as_array(values: list[Any] | NDArray[Any]) -> NDArray[Any]:
    """Texts become objects, since NumPy's own strings would all be as wide as the longest."""
    if isinstance(values, np.ndarray):
        return values
    return np.array(values, object if not values or isinstance(values[0], str) else None)
