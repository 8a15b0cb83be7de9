"""What every file format comes down to: numbered rows of cells."""

from collections.abc import Generator
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Protocol

from fitserve_core.tabular.cells import Cell
from fitserve_core.tabular.clock import spell_duration

MAX_COLUMNS = 20_000

Row = tuple[int, list[Cell]]
"""The line on which a row starts, counted from 1, and its cells."""


class Source(Protocol):
    name: str
    delimiter: str | None
    """None where the format has no separators."""
    encoding: str | None
    done: float
    """The share of the file that the latest call of `rows` has read."""

    def rows(self) -> Generator[Row]:
        """Every row from the top. Several calls may be under way at once. Raises InputError."""


def as_cell(value: object) -> Cell:
    """A workbook's or Parquet file's value, with everything but numbers as a CSV file would have it."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str | int | float):
        return value if value == value else ""
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return spell_duration(value)
    if isinstance(value, Decimal):
        # Digits that a float would lose stay as text.
        return as_cell(float(value)) if value.is_nan() or Decimal(repr(float(value))) == value else f"{value:f}"
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return "" if value is None else str(value)
