"""Writing a scored table as Parquet with pyarrow, in row groups of a few MiB."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow
from pyarrow import parquet

from fitserve_core.errors import InputError
from fitserve_core.limits import MIB
from fitserve_core.tables.buffers import Array, from_numpy, from_texts
from fitserve_core.tables.reading.arrow_cells import ArrowCells
from fitserve_core.tables.reading.cells import clean
from fitserve_core.tables.reading.column import Cells
from fitserve_core.tables.writing.writer import Writer, field_for

_GROUP_BYTES = 8 * MIB
_SAMPLE_ROWS = 4096


class ParquetWriter(Writer):
    """Writes Parquet. Columns that have a type in the source keep it; others are numbers if all their cells are."""

    _writer: Any = None

    def _begin(self, header: list[str]) -> None:
        table = self._table
        self._stored = [_common_type(table.stored_types(at)) for at in range(len(table.names))]
        """The type that each column has in the source, if it has one."""
        self._schema = self._infer_schema() if table.source.schema is None else table.source.schema
        for name, values in zip(self.names.values(), self._no_rows.values(), strict=True):
            self._schema = self._schema.append(field_for(name, values))
        self._group: list[Any] = []
        self._bytes = 0

    def _encode(self, own: list[Cells], added: Iterable[Array]) -> Any:
        arrays = [*map(self._array, own, self._stored, self._schema.types), *added]
        try:
            return pyarrow.RecordBatch.from_arrays(arrays, schema=self._schema)  # This casts them.
        except pyarrow.ArrowException as error:
            raise InputError(f"{self._table.name} has a column that no one type can hold ({error})") from None

    def append(self, encoded: Any) -> None:
        self._group.append(encoded)
        self._bytes += encoded.nbytes
        if self._bytes > _GROUP_BYTES:
            self._flush()

    def finish(self) -> None:
        self._flush()
        self._writer.close()

    def release(self) -> None:
        if self._writer is not None:
            self._writer.close()

    def _flush(self) -> None:
        if not self._group:
            return
        group, self._group, self._bytes = pyarrow.Table.from_batches(self._group), [], 0
        if self._writer is None:
            repeating = [
                name for name, column in zip(group.schema.names, group.columns, strict=True) if _repeats(column)
            ]
            try:
                self._writer = parquet.ParquetWriter(self._file, self._schema, use_dictionary=repeating)
            except pyarrow.ArrowNotImplementedError as error:
                raise InputError(f"Parquet cannot hold a column of {self._table.name} ({error}). Write CSV.") from None
        self._writer.write_table(group)

    def _array(self, cells: Cells, stored: Any, dtype: Any) -> Array:
        """One of the table's own columns. An empty cell is null."""
        if isinstance(cells, ArrowCells) and stored is not None and not (cells.spell and stored == pyarrow.string()):
            return cells.array
        distinct, codes = cells.encoded()
        if distinct == [""]:
            return pyarrow.nulls(len(cells), dtype)
        if dtype in (pyarrow.int64(), pyarrow.float64()):
            numbers = [self._typed(cell) if cell != "" else 0 for cell in distinct]
            values = from_numpy(np.array(numbers, np.int64 if dtype == pyarrow.int64() else np.float64))
        else:
            values = from_texts([cell if isinstance(cell, str) else clean(cell) for cell in distinct])
        return values.take(from_numpy(codes, codes != distinct.index("") if "" in distinct else None))

    def _infer_schema(self) -> Any:
        """The types must be known before the first row is written, which may cost a pass over the file."""
        types = dict(enumerate(self._stored))
        found: dict[int, set[type]] = {at: set() for at, dtype in types.items() if dtype is None}
        for chunk in self._table.chunks() if found else ():
            for at in (at for at in found if str not in found[at]):
                values = (self._typed(cell) for cell in chunk.block.columns[at].distinct if cell != "")
                found[at].update(str if type(value) is int and abs(value) > 2**53 else type(value) for value in values)
        for at, seen in found.items():
            types[at] = "string" if str in seen or not seen else "float64" if float in seen else "int64"
        return pyarrow.schema(list(zip(_numbered(self._table.names), types.values(), strict=True)))


def _numbered(names: list[str]) -> Iterator[str]:
    """The names, with a number after those that repeat."""
    seen: Counter[str] = Counter()
    for name in names:
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name} ({seen[name]})"


def _common_type(types: list[Any]) -> Any:
    """The Arrow type that holds all of these, or None."""
    with suppress(pyarrow.ArrowException):
        schemas = [pyarrow.schema([("column", dtype)]) for dtype in types]
        return pyarrow.unify_schemas(schemas, promote_options="permissive").types[0] if types else None
    return None


def _repeats(column: Any) -> bool:
    """Whether a dictionary pays. Parquet would try one anew in each row group, at twice the cost of writing."""
    with suppress(pyarrow.ArrowNotImplementedError):
        return bool(len(column[:_SAMPLE_ROWS].unique()) <= 0.8 * len(column[:_SAMPLE_ROWS]))
    return False
