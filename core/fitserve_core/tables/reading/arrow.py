"""Reading Parquet and Feather files with pyarrow, a batch of rows at a time."""

import json
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pyarrow
from pyarrow import compute

from fitserve_core.errors import InputError
from fitserve_core.limits import MIB
from fitserve_core.tables.buffers import from_numpy
from fitserve_core.tables.reading.arrow_cells import ArrowCells, parquet_interval, without_views
from fitserve_core.tables.reading.cells import Cell
from fitserve_core.tables.reading.column import Cells
from fitserve_core.tables.reading.packing import File
from fitserve_core.tables.reading.source import CHUNK_ROWS, ColumnarSource, date_index_name

_BATCH_BYTES = 4 * MIB
_LONG_CELL = 1 << 14
_UNMEASURED_ROWS = 64
"""The rows in a batch, where the size of a cell cannot be told without reading it."""


class ArrowSource(ColumnarSource):
    """So many `rows` in record batches of one `schema`, with what pandas has noted in that."""

    _format: str

    def __init__(self, schema: Any, rows: int) -> None:
        schema, self._range = _with_range_index(schema, rows)
        self.schema = pyarrow.schema([each.with_type(without_views(each.type)) for each in schema], schema.metadata)
        self.declared_cells = rows * len(schema)
        pandas = schema.pandas_metadata or {}
        self.categoricals = [
            each.get("field_name") for each in pandas.get("columns", ()) if each.get("pandas_type") == "categorical"
        ]
        periods = list(map(_period_frequency, schema))
        self._spellings: list[Callable[[Any], Cell] | None] = [
            partial(_period, frequency=each) if each else None for each in periods
        ]
        self.names, self.index = list(schema.names), []
        for at, field in enumerate(schema):
            if field.name in pandas.get("index_columns", ()):
                has_dates = periods[at] or pyarrow.types.is_timestamp(field.type)
                if has_dates and field.name.startswith("__index_level_"):
                    self.names[at] = date_index_name(self.names)
                self.index.append(self.names[at])

    def batches(self) -> Iterator[list[Cells]]:
        labels = self._range
        with self._readable():
            for batch in self._record_batches():
                columns = batch.columns
                if labels is not None:
                    columns.append(from_numpy(labels.start + labels.step * np.arange(len(batch), dtype=np.int64)))
                    labels = labels[len(batch) :]
                yield list(map(ArrowCells, map(_checked, columns), self._spellings))

    @abstractmethod
    def _record_batches(self) -> Iterator[Any]: ...

    @contextmanager
    def _readable(self) -> Iterator[None]:
        try:
            yield
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            raise InputError(f"{self.name} is no readable {self._format} ({error})") from None


class FeatherSource(ArrowSource):
    """A Feather file or an Arrow IPC stream, which is held in memory."""

    _format = "Feather file"

    def __init__(self, file: File) -> None:
        from pyarrow import feather

        self.name = file.name
        with self._readable(), file.open() as content:
            is_stream = file.start() == b"\xff" * 4
            self._table = pyarrow.ipc.open_stream(content).read_all() if is_stream else feather.read_table(content)
            super().__init__(self._table.schema, len(self._table))

    def _record_batches(self) -> Iterator[Any]:
        yield from self._table.to_batches(CHUNK_ROWS)


class ParquetSource(ArrowSource):
    """A Parquet file, which is streamed one row group at a time."""

    _format = "Parquet file"

    def __init__(self, file: File) -> None:
        self._file, self.name = file, file.name
        with self._open() as table:
            self._metadata = table.metadata
            groups = list(map(self._metadata.row_group, range(self._metadata.num_row_groups)))
            chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
            file.check_growth(sum(chunk.total_uncompressed_size for chunk in chunks))
            super().__init__(table.schema_arrow, self._metadata.num_rows)
            intervals = {column.path for column in table.schema if column.converted_type == "INTERVAL"}
        for at, field in enumerate(self.schema):
            if field.name in intervals:
                self._spellings[at] = parquet_interval
                self.schema = self.schema.set(at, field.with_type(pyarrow.string()))

    def _record_batches(self) -> Iterator[Any]:
        """Batches of a few MiB each. A file stores a repeated cell once, so its sizes do not tell how many rows fit.

        A column with long cells comes dictionary-encoded, which keeps them so.
        """
        for group in range(self._metadata.num_row_groups):
            chunks = list(map(self._metadata.row_group(group).column, range(self._metadata.num_columns)))
            rows = max(1, self._metadata.row_group(group).num_rows)
            longest = self._longest_cells(group, chunks)
            shared = [name for name, size in longest.items() if size > _LONG_CELL]
            width = sum(size for name, size in longest.items() if name not in shared)
            width += sum(chunk.total_uncompressed_size + 16 * chunk.num_values for chunk in chunks) // rows
            is_measured = all(chunk.path_in_schema in longest for chunk in chunks if _may_hide_its_size(chunk))
            size = min(CHUNK_ROWS if is_measured else _UNMEASURED_ROWS, _BATCH_BYTES // (width + 1) + 1)
            with self._open(metadata=self._metadata, read_dictionary=shared) as table:
                yield from table.iter_batches(size, [group], use_threads=False)

    def _longest_cells(self, group: int, chunks: list[Any]) -> dict[str, int]:
        """The bytes in the longest entry of each column's dictionary, which comes with its first row."""
        flat = {field.name for field in self.schema if _is_bytes(field.type)}
        names = [
            chunk.path_in_schema
            for chunk in chunks
            if chunk.path_in_schema in flat and not any(each.startswith("DELTA") for each in chunk.encodings)
        ]
        with self._open(metadata=self._metadata, read_dictionary=names) as table:
            first = next(table.iter_batches(1, [group], names, use_threads=False), None) if names else None
            return {
                name: compute.max(compute.binary_length(column.dictionary)).as_py() or 0
                for name, column in (zip(first.schema.names, first.columns, strict=True) if first else ())
                if pyarrow.types.is_dictionary(column.type)
            }

    @contextmanager
    def _open(self, **options: Any) -> Iterator[Any]:
        from pyarrow import parquet

        with self._readable(), self._file.open() as file:
            # As nanoseconds, the INT96 timestamps of Spark and Hive would end in 2262.
            yield parquet.ParquetFile(
                file, buffer_size=1 << 16, pre_buffer=False, coerce_int96_timestamp_unit="us", **options
            )


def _with_range_index(schema: Any, rows: int) -> tuple[Any, range | None]:
    """The schema with a last column for pandas' named RangeIndex, and that column's values.

    Consecutive ids become such an index, of which pandas stores only the ends. They are stale once rows are dropped.
    """
    pandas = schema.pandas_metadata or {}
    match pandas.get("index_columns"):
        case [{"kind": "range", "name": str(name), "start": int(start), "stop": int(stop), "step": int(step)}] if step:
            if name not in schema.names and len((labels := range(start, stop, step))[: rows + 1]) == rows:
                column = {"name": name, "field_name": name, "pandas_type": "int64", "numpy_type": "int64"}
                pandas |= {"index_columns": [name], "columns": [*pandas["columns"], column | {"metadata": None}]}
                metadata = schema.metadata | {b"pandas": json.dumps(pandas)}
                return schema.append(pyarrow.field(name, pyarrow.int64())).with_metadata(metadata), labels
    return schema, None


def _checked(array: Any) -> Any:
    """The array without views. Raises ArrowInvalid if its texts are not UTF-8, which Parquet's reader lets pass."""
    dtype = without_views(array.type)
    array = array if array.type == dtype else array.cast(dtype)
    array.validate(full=_is_bytes(dtype))
    return array


def _is_bytes(dtype: Any) -> bool:
    dtype = dtype.value_type if pyarrow.types.is_dictionary(dtype) else dtype
    return dtype in (pyarrow.string(), pyarrow.large_string(), pyarrow.binary(), pyarrow.large_binary())


def _may_hide_its_size(chunk: Any) -> bool:
    is_large = chunk.total_uncompressed_size > _LONG_CELL
    return bool(is_large and chunk.physical_type == "BYTE_ARRAY")


def _period_frequency(field: Any) -> str | None:
    """The frequency, such as "M" or "W-SUN", of a column of pandas' periods, or None for any other column.

    Arrow knows that type only once pandas has registered it, so the metadata is read too.
    """
    if getattr(field.type, "extension_name", None) == "pandas.period":
        return str(field.type.freq)
    metadata = field.metadata or {}
    is_period = metadata.get(b"ARROW:extension:name") == b"pandas.period"
    return str(json.loads(metadata[b"ARROW:extension:metadata"])["freq"]) if is_period else None


def _period(ordinal: int, frequency: str) -> Cell:
    """A period, which pandas stores as a count from 1970, in a spelling that reads as its text in a DataFrame does."""
    unit, _, last = frequency.lstrip("0123456789").partition("-")
    match unit:
        case "Y" | "A":
            return 1970 + ordinal
        case "Q":
            return f"{1970 + ordinal // 4}Q{ordinal % 4 + 1}"
        case "W":
            return str(np.busday_offset("1969-12-28", 0, "forward", last.title()) + 7 * ordinal - 6)
        case "B":
            return str(np.busday_offset("1970-01-01", ordinal, "forward"))
    units: Any = {"H": "h", "T": "m", "min": "m", "S": "s"}
    return str(np.datetime64(ordinal, units.get(unit, unit)))
