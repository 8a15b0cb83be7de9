"""Rows of a Parquet file."""

from collections.abc import Generator
from pathlib import Path
from typing import Any

from fitserve_core.errors import InputError, SetupError
from fitserve_core.tabular.cells import Cell
from fitserve_core.tabular.source import Row, as_cell

try:
    import pyarrow
    import pyarrow.parquet
except ImportError:
    raise SetupError("Reading Parquet needs pyarrow. Install it with: pip install 'fitserve[train]'") from None

_BATCH_ROWS = 2000


class ParquetSource:
    """The names count as line 1, so a row has the line that it would have in a CSV file."""

    delimiter: str | None = None
    encoding: str | None = None

    def __init__(self, path: Path) -> None:
        self._path, self.name, self.done = path, path.name, 0.0

    def rows(self) -> Generator[Row]:
        try:
            with self._path.open("rb") as file:
                table = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
                yield 1, list(table.schema_arrow.names)
                read = 0
                for batch in table.iter_batches(_BATCH_ROWS, use_threads=False):
                    self.done = (read + len(batch)) / table.metadata.num_rows
                    yield from enumerate(map(list, zip(*map(_cells, batch.columns), strict=True)), read + 2)
                    read += len(batch)
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            raise InputError(f"{self.name} is no readable Parquet file ({error})") from None


def _cells(column: Any) -> list[Cell]:
    if pyarrow.types.is_float32(column.type) or pyarrow.types.is_decimal(column.type):
        # By way of text, a float32's 0.1 stays 0.1.
        column = column.cast(pyarrow.string()).cast(pyarrow.float64())
    elif pyarrow.types.is_timestamp(column.type):
        column = column.cast(pyarrow.timestamp("us", column.type.tz and "UTC"), safe=False)
    return list(map(as_cell, column.to_pylist()))
