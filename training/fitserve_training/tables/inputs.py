"""Deciding whether one column is an input of the model, and of which kind.

Where its cells are mixed, it gets the reading that loses least, and a remark says which that was.
"""

from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from fitserve_core.errors import InputError
from fitserve_core.model.card import Column, ColumnKind
from fitserve_core.tables.columns import KINDS
from fitserve_core.tables.columns.category import are_too_many, count_categories
from fitserve_core.tables.columns.kind import EMPTY, is_missing
from fitserve_core.tables.columns.reader import CellReader
from fitserve_core.tables.columns.unparsed import remember
from fitserve_core.tables.reading.cells import clean, plural, quote
from fitserve_core.tables.reading.column import Cells
from fitserve_training.tables import kinds
from fitserve_training.tables.arrays import Floats
from fitserve_training.tables.raw_table import RawTable, rows_of_file

FEW_VALUES = 20
"""Up to this many different values can each be learnt as a category, or can all be words for "unknown"."""


class Input(NamedTuple):
    """A column that the model takes, with its parsed values."""

    column: Column
    values: NDArray[Any]
    """As the model is to get them."""
    note: str
    """For the report, which callers can read."""
    remarks: list[str]
    """For the terminal only, so they may quote cells."""


class LeftOut(NamedTuple):
    """A column that is no input. Callers can read `note` in the report, so it quotes no cell."""

    note: str
    cause: Literal["id", "counter", "empty", "other"] = "other"


def infer_input(table: RawTable, reader: CellReader, at: int, kind: ColumnKind, targets: Floats) -> Input | LeftOut:
    """Parse the column at position `at`, whose cells suggest `kind`, or say why it is left out.

    `targets` are from `encode_targets`, and help to tell an id from a measurement.
    """
    name, cells = table.names[at], table.columns[at]
    if name in table.source.index and kind != "date":
        return LeftOut("the DataFrame's index")
    values, unparsed = reader.read(Column(name, kind), cells, table.lines)
    known = ~is_missing(values)
    if not are_few(unparsed, int(known.sum())):
        has_unit = bool(reader.units.get(name))
        if (other := _mixed_reading(cells, values[known], unparsed, has_unit)) == "id":
            first = table.place(table.lines[unparsed[0]])
            return LeftOut(f"mixes {kind}s with other text, first on {first}", "id")
        if other == "category":
            remark = f"{report_unparsed(table, at, kind, unparsed)} So each of its values is read as a category."
            category = infer_input(table, reader, at, "category", targets)
            return category._replace(remarks=[remark]) if isinstance(category, Input) else category
    # Ids are judged by the first file, since those of a later one may start again.
    first_file = known & (np.arange(len(cells)) < rows_of_file(table.lines, 0).stop)
    if kind == "number" and not reader.units.get(name) and len(np.unique(values[first_file])) > 1:
        if kinds.is_counter(values[first_file], table.has_more_distinct_rows_than):
            return LeftOut("a row counter", "counter")
        if kinds.is_identifier(name, values[first_file], targets[first_file]):
            return LeftOut("an id", "id")
    if kind == "category":
        count, rows = count_categories(values, cells)
        if are_too_many(count, rows):
            return LeftOut(f"an id or a name: {count:,} different values in {rows:,} rows", "id")
    return _described(table, reader, at, kind, values, unparsed)


def read_input(table: RawTable, reader: CellReader, at: int, kind: ColumnKind) -> Input | LeftOut:
    """Parse the column at position `at` as `kind`. Raises InputError if most of its cells are of another kind."""
    name = table.names[at]
    values, unparsed = reader.read(Column(name, kind), table.columns[at], table.lines)
    if len(unparsed) > np.count_nonzero(~is_missing(values)):
        raise InputError(
            f"{report_unparsed(table, at, kind, unparsed)} Name markers of a missing value with --missing, "
            f"or use --kind {quote(f'{name}=category')} or --ignore."
        )
    return _described(table, reader, at, kind, values, unparsed)


def are_few(unparsed: list[int], parsed: int) -> bool:
    """Whether the unparsed values are typos, and no part of what the column means."""
    return len(unparsed) <= max(min(3, parsed // 4), parsed // 20)


def report_unparsed(table: RawTable, at: int, kind: ColumnKind, unparsed: list[int]) -> str:
    """A sentence with the first of these rows' cells and lines."""
    cells = table.columns[at]
    places = ", ".join(f"{quote(cells[row])} on {table.place(table.lines[row])}" for row in unparsed[:5])
    rest = f" and {len(unparsed) - 5:,} more" if len(unparsed) > 5 else ""
    return f"Column {quote(table.names[at])} should hold {KINDS[kind].noun} in each row, but has {places}{rest}."


def note_unparsed(table: RawTable, unparsed: list[int]) -> str:
    """The same for the end of a column's note, which quotes no cell. It is empty if there are no such rows."""
    if not unparsed:
        return ""
    return (
        f"; {plural(len(unparsed), 'unreadable cell')} taken as missing, from {table.place(table.lines[unparsed[0]])}"
    )


def _mixed_reading(
    cells: Cells, parsed: NDArray[Any], unparsed: list[int], has_unit: bool
) -> Literal["category", "id", "missing"]:
    """How to read a column with many unparsed values.

    Taking them as missing loses what tells them apart, and taking all as categories loses the order of the others.
    """
    others = {clean(cells[row]).casefold() for row in unparsed}
    have_digits = sum(any(map(str.isdigit, text)) for text in others) > 3
    if not are_too_many(*count_categories(cells.mapped(clean), cells)) and (
        have_digits or len(set(parsed)) <= FEW_VALUES
    ):
        return "category"
    are_whole = parsed.dtype != object and not has_unit and kinds.is_whole(parsed)
    return "id" if are_whole and len(others) > FEW_VALUES else "missing"


def _described(
    table: RawTable, reader: CellReader, at: int, kind: ColumnKind, values: NDArray[Any], unparsed: list[int]
) -> Input | LeftOut:
    if is_missing(values).all():
        return LeftOut(EMPTY, "empty")
    described = KINDS[kind].describe(table.names[at], values, reader)
    if isinstance(described, str):
        return LeftOut(described)
    column, values, note = described
    cells, dropped = table.columns[at], table.dropped_columns[at]
    words = [cells[row] for row in unparsed]
    if dropped:  # Training passes over the rows that have no target, but they are the ones that people score.
        words += [dropped[row] for row in reader.read(column, dropped, table.dropped_lines).unparsed]
    note += f"; {column.missing:,} missing" if column.missing else ""
    note += note_unparsed(table, unparsed)
    advice = "Such cells count as missing. Correct them, or name them with --missing."
    remarks = [f"{report_unparsed(table, at, kind, unparsed)} {advice}"] if unparsed else []
    return Input(replace(column, unparsed=remember(words)), values, note, remarks)
