"""Reading the tables of pandas, Polars, DuckDB and other libraries, as Arrow arrays wherever that changes no cell."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pyarrow
from pyarrow import types

from fitserve_core.errors import InputError
from fitserve_core.tables.reading.arrow import ArrowSource
from fitserve_core.tables.reading.arrow_cells import ArrowCells
from fitserve_core.tables.reading.column import Cells
from fitserve_core.tables.reading.frames import FrameSource
from fitserve_core.tables.reading.source import CHUNK_ROWS, as_cell, date_index_name


class StreamSource(ArrowSource, FrameSource):
    """Anything with `__arrow_c_stream__`. A stream can be read only once, so its rows are held in memory."""

    _format = "stream of rows"

    def __init__(self, stream: object, name: str) -> None:
        self.name = name
        try:
            self._table = pyarrow.RecordBatchReader.from_stream(stream).read_all()
        except Exception as error:  # A query runs only now, and raises whatever its engine does.
            raise InputError(f"{name} is no readable {self._format} ({error})") from error
        super().__init__(self._table.schema, len(self._table))
        self.categoricals = [field.name for field in self.schema if types.is_dictionary(field.type)]

    def _record_batches(self) -> Iterator[Any]:
        for start in range(0, len(self._table), CHUNK_ROWS):
            yield from self._table.slice(start, CHUNK_ROWS).combine_chunks().to_batches()


def polars_source(frame: Any) -> FrameSource:
    """A Polars DataFrame or LazyFrame. Python objects and 128-bit integers become text, since Arrow has neither."""
    polars, frame = sys.modules["polars"], frame.lazy().collect()
    texts = [
        polars.Series(column.name, [str(as_cell(value)) for value in column], polars.String)
        for column in frame.get_columns()
        if column.dtype == polars.Object or str(column.dtype).endswith("Int128")
    ]
    return StreamSource(frame.with_columns(texts), FrameSource.name)


class PandasSource(FrameSource):
    """An index with a name is a column too, as is one of dates. Training learns from it only if it holds dates."""

    def __init__(self, frame: Any) -> None:
        columns = [
            (" ".join(map(str, name)) if type(name) is tuple else str(name), each) for name, each in frame.items()
        ]
        levels = {str(name): at for at, name in enumerate(frame.index.names) if name is not None}
        if not levels and frame.index.inferred_type in ("datetime64", "period", "date"):
            levels = {date_index_name(dict(columns)): 0}
        self.index = [name for name in levels if name not in dict(columns)]
        self.labels = frame.index
        self.categoricals = [name for name, column in columns if column.dtype == "category"]
        index = [(name, frame.index.get_level_values(levels[name]).to_series()) for name in self.index]
        self.names, self._columns = [name for name, _ in index + columns], [each for _, each in index + columns]
        self.declared_cells = len(frame) * len(self.names)

    def stored_type(self, at: int) -> Any:
        column = self._columns[at]
        cells = _series_cells(column.iloc[:0])
        return cells.array.type if isinstance(cells, ArrowCells) else None

    def batches(self) -> Iterator[list[Cells]]:
        for start in range(0, len(self.labels), CHUNK_ROWS):
            yield [_series_cells(column.iloc[start : start + CHUNK_ROWS]) for column in self._columns]


def _series_cells(series: Any) -> Cells:
    """Python objects other than texts, and pandas' own types such as periods, are read one by one."""
    with suppress(pyarrow.ArrowException, ValueError, TypeError, OverflowError):
        array = pyarrow.array(series, from_pandas=True)
        array = array.combine_chunks() if isinstance(array, pyarrow.ChunkedArray) else array
        dtype = array.type.value_type if types.is_dictionary(array.type) else array.type
        is_typed = series.dtype != object and types.is_primitive(dtype)
        if is_typed or types.is_string(dtype) or types.is_large_string(dtype):
            return ArrowCells(array)
    stored = series.to_numpy() if series.dtype.kind == "f" else series.tolist()  # A list would widen short floats.
    values = zip(stored, series.isna().tolist(), strict=True)
    return Cells.of(["" if is_missing else as_cell(value) for value, is_missing in values])
