"""Recognising a table in memory: a pandas or Polars DataFrame, or anything with Arrow's stream interface.

No such library is imported here, so none is needed, and pyarrow is imported only for a table.
"""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fitserve_core.errors import InputError
from fitserve_core.tables.reading.column import Cells
from fitserve_core.tables.reading.source import CHUNK_ROWS, ColumnarSource, as_cell


def frame_source(value: object) -> "FrameSource | None":
    """`value` as a source, or None if it is no table. This uses a stream up, so keep the result. Raises InputError."""
    if isinstance(value, FrameSource):
        return value
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    is_pandas = pandas and isinstance(value, pandas.DataFrame)
    is_polars = polars and isinstance(value, polars.DataFrame | polars.LazyFrame)
    is_series = any(library and isinstance(value, library.Series) for library in (pandas, polars))
    if is_series or not (is_pandas or is_polars or hasattr(value, "__arrow_c_stream__")):
        return None
    from fitserve_core.tables.reading import libraries

    if is_pandas:
        return libraries.PandasSource(value)
    return libraries.polars_source(value) if is_polars else libraries.StreamSource(value, "the table")


def table_path(table: object) -> Path:
    """The path of a table that is not in memory. Raises InputError."""
    if isinstance(table, str | os.PathLike):
        return Path(table)
    library, kind = type(table).__module__.partition(".")[0], type(table).__name__
    got = kind if library == "builtins" else f"{kind} from {library}"
    raise InputError(f"expected a path, a pandas or Polars DataFrame, or an Arrow stream, got {got}")


class FrameSource(ColumnarSource):
    """A table in memory. Rows count from 0, as `iloc` does."""

    name = "the DataFrame"
    counts = "row"
    first_line = 0
    labels: Any = None
    """pandas' index."""


class ColumnsSource(FrameSource):
    """Rows that fitserve has made itself, as a list for each column."""

    def __init__(self, name: str, columns: Mapping[str, Sequence[Any]]) -> None:
        self.name, self.names, self._columns = name, list(columns), list(columns.values())
        self.declared_cells = sum(map(len, self._columns))

    def batches(self) -> Iterator[list[Cells]]:
        for start in range(0, len(self._columns[0]), CHUNK_ROWS):
            yield [Cells.of(list(map(as_cell, column[start : start + CHUNK_ROWS]))) for column in self._columns]
