"""Finding a table's time and subjects: every column is offered as a candidate to `splits`.

That includes the ignored columns, since ignoring one does not make the rows independent.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fitserve_core.errors import InputError
from fitserve_core.model.card import Card, Column, ColumnKind
from fitserve_core.tables.columns.date import days_of
from fitserve_core.tables.columns.reader import CellReader
from fitserve_core.tables.reading.cells import clean, quote
from fitserve_core.tables.reading.names import locate, suggest
from fitserve_training.tables.arrays import Floats, codes_of
from fitserve_training.tables.inputs import Input, LeftOut, are_few
from fitserve_training.tables.raw_table import RawTable
from fitserve_training.tables.spec import TableSpec
from fitserve_training.tables.splits.choice import find_structure
from fitserve_training.tables.splits.structure import Candidate, Structure
from fitserve_training.tables.target import Targets


def structure_of(
    spec: TableSpec,
    contents: RawTable,
    reader: CellReader,
    outcomes: dict[int, Input | LeftOut],
    targets: Iterable[Targets],
    released: Card | None,
) -> Structure:
    """The time and subjects that the options name, or that the table shows. Raises InputError.

    `outcomes` says of each column, by its position, whether it became an input. Rows that are related for any one of
    the `targets` are held out together for all.
    """
    if spec.split == "random":
        if spec.time or spec.group:
            raise InputError(
                "--split random holds out neither later rows nor subjects. Drop it, or --time and --group."
            )
        return Structure()
    others = [at for at in range(len(contents.names)) if at not in contents.reserved]
    candidates = [_candidate(contents, reader, at, outcomes.get(at)) for at in others]

    def named(name: str | None, option: str) -> Candidate | None:
        if name is None:
            return None
        names = [each.name for each in candidates]
        if not (found := locate([name], names)[name]):
            raise InputError(f"{contents.name} has no column {quote(name)} for {option}. {suggest(name, names)}")
        return candidates[found[0]]

    time, group = named(spec.time, "--time"), named(spec.group, "--group")
    score = released.score if released else None
    found = [find_structure(candidates, each.filled, bool(each.target.classes), time, group, score) for each in targets]
    when = next((each.time for each in found if each.time), None)
    who = next((each.subjects for each in found if each.subjects), None)
    return Structure(when, replace(who, leads=False) if who and when else who)


def _candidate(contents: RawTable, reader: CellReader, at: int, outcome: Input | LeftOut | None) -> Candidate:
    name, cells = contents.names[at], contents.columns[at]
    if isinstance(outcome, Input):
        return Candidate(name, outcome.column.kind, _as_numbers(outcome.column.kind, outcome.values), True)
    kind = contents.kind_of(at)
    if kind in ("category", "text") and len(cells.distinct) == len(cells):  # No two rows share it, so any codes do.
        return Candidate(name, kind, np.arange(len(cells), dtype=float), False)
    with suppress(InputError):  # An ambiguous cell in a column that is no input must not stop training.
        values, unparsed = reader.read(Column(name, kind), cells, contents.lines)
        if are_few(unparsed, len(cells)):
            return Candidate(name, kind, _as_numbers(kind, values), False)
    return Candidate(name, "category", _as_numbers("category", cells.mapped(clean)), False)


def _as_numbers(kind: ColumnKind, values: NDArray[Any]) -> Floats:
    if kind == "date":
        return days_of(values)
    return np.where(values == "", np.nan, codes_of(values)) if values.dtype == object else values
