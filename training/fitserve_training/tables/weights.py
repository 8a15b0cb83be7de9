"""Reading the column of row weights (sample weights), which say how much each row counts."""

from collections.abc import Iterator

import numpy as np

from fitserve_core.errors import InputError
from fitserve_core.evaluation.weights import effective_size, in_counting_unit
from fitserve_core.model.card import Column
from fitserve_core.tables.columns.reader import CellReader
from fitserve_core.tables.reading.cells import plural, quote
from fitserve_training.fitted import Incumbent
from fitserve_training.tables.arrays import Floats
from fitserve_training.tables.inputs import report_unparsed
from fitserve_training.tables.raw_table import RawTable
from fitserve_training.tables.target import MIN_ROWS


def read_weights(table: RawTable, reader: CellReader) -> Floats | None:
    """Each row's weight, with NaN for missing. None if the table has no such column. Raises InputError."""
    if (at := table.weight) is None:
        return None
    name = quote(table.names[at])
    weights, unparsed = reader.read(Column(table.names[at], "number"), table.columns[at], table.lines)
    if unparsed:
        raise InputError(f"{report_unparsed(table, at, 'number', unparsed)} --weight takes numbers of 0 or more.")
    if len(negative := np.flatnonzero(weights < 0)):
        raise InputError(
            f"A weight cannot be negative, but {name} is in {plural(len(negative), 'row')}, "
            f"from {table.place(table.lines[negative[0]])}."
        )
    if not (weights > 0).any():
        raise InputError(f"All weights in {name} are zero or missing, so no row would count.")
    return weights


def checked_weights(table: RawTable, weights: Floats) -> Floats:
    """The weights of the rows that are left to learn from, in the unit of the figures. Raises InputError."""
    assert table.weight is not None
    if len(missing := np.flatnonzero(np.isnan(weights))):
        raise InputError(
            f"The weight {quote(table.names[table.weight])} is missing in {plural(len(missing), 'row')}, "
            f"from {table.place(table.lines[missing[0]])}. Give each row one; 0 leaves a row out."
        )
    return in_counting_unit(weights)


def lopsided(weights: Floats | None, target: str) -> str | None:
    """A sentence that says so, if a few rows outweigh the others so far that no error can be measured."""
    if weights is None or (size := effective_size(weights)) >= min(MIN_ROWS, len(weights) / 4):
        return None
    return (
        f"The weights are so uneven that the {len(weights):,} rows with {quote(target)} give as much evidence as "
        f"{size:.2g} of equal weight, and measuring an error takes at least {MIN_ROWS}."
    )


def other_weights(weight: str | None, incumbent: Incumbent | None) -> Iterator[str]:
    """A warning if the released version had a column of weights, and `weight` is not that one."""
    if incumbent and incumbent.card.weight not in (None, weight):
        yield (
            f"Version {incumbent.version} was measured with --weight {quote(str(incumbent.card.weight))}, and this one "
            "was not, so their stated errors cannot be compared."
        )


def describe_weights(weights: Floats) -> str:
    """The note on the column."""
    return f"no input; the rows give as much evidence as {effective_size(weights):,.0f} of equal weight"
