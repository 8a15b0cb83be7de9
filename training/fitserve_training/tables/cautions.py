"""Warnings from the table alone, before any fit: target leakage, sentinel values, a short span or few subjects."""

from collections.abc import Iterator

import numpy as np

from fitserve_core.model.heads import head_of
from fitserve_core.series.grid import YEAR
from fitserve_core.tables.reading.cells import plural, quote, quote_all
from fitserve_training.tables import suspects
from fitserve_training.tables.inputs import Input
from fitserve_training.tables.splits.structure import Structure
from fitserve_training.tables.target import Targets

_FEW_SUBJECTS = 20
"""With fewer subjects, the estimated error for a new one has a relative standard error of over a sixth."""


def about_columns(inputs: list[Input], targets: Targets, structure: Structure) -> Iterator[str]:
    """Yield a warning for each property of the table that may make the stated error or intervals untrue."""
    head = head_of(targets.target)
    yield from _suspect_values(inputs, targets)
    time, subjects = structure.time, structure.subjects
    # The time and the names of series or subjects explain much by nature, and the split already allows for them.
    related = {time and time.column, *(subjects.columns if subjects and (time or subjects.leads) else ())}
    for column, values, *_ in inputs:
        is_judged = column.kind != "text" and column.name not in related
        if is_judged and suspects.gives_away(values, targets.values, head.column_kind):
            yield (
                f"{quote(column.name)} all but gives the target away. "
                f"If it is not known when you predict, add --ignore {quote(column.name)}."
            )
    if time and time.is_date and time.span < YEAR:
        yield (
            f"The rows span {plural(int(time.span) + 1, 'day')}, which is too short to prove a yearly cycle. "
            "If the target has one, the stated error and the intervals may not hold in another season."
        )
    if time and time.column not in {each.column.name for each in inputs} and head.has_level:
        yield f"{quote(time.column)} is no input, so the intervals cannot widen as time goes on."
    if subjects and (count := subjects.codes.max() + 1) < _FEW_SUBJECTS:
        yield f"With only {count} subjects, the error for a new one is a rough figure."


def _suspect_values(inputs: list[Input], targets: Targets) -> Iterator[str]:
    numbers = {each.column.name: each.values for each in inputs if each.column.kind == "number"}
    for name in filter(lambda name: suspects.may_be_serial_dates(numbers[name]), numbers):
        yield f"{quote(name)} may hold a spreadsheet's day numbers. If so, add --kind {quote(f'{name}=date')}."
    if head_of(targets.target).column_kind == "number":
        numbers = {targets.target.name: targets.values} | numbers
    places: dict[float, list[str]] = {}
    for name, values in numbers.items():
        if (marker := suspects.suspect_marker(values)) is not None:
            places.setdefault(marker, []).append(name)
    for marker, names in places.items():
        cells = sum(np.count_nonzero(numbers[name] == marker) for name in names)
        yield (
            f"{marker:.15g} stands apart from the other values in {cells:,} cells of {quote_all(names, 3)}. "
            f"If it means missing, add --missing={marker:.15g}."
        )
