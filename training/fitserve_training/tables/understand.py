"""From a user's file to a dataset, with an account of every choice made on the way."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fitserve_core.columns.reader import CellReader
from fitserve_core.errors import InputError, LimitError
from fitserve_core.model.card import ColumnKind, Reading
from fitserve_core.model.report import ColumnNote
from fitserve_core.tabular.cells import Cell, plural, quote, quote_all
from fitserve_core.tabular.style import DECIMAL_MARKS, Markers
from fitserve_training.tables import suspects
from fitserve_training.tables.answers import Answers, read_answers
from fitserve_training.tables.contents import Contents
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.inputs import ROW_COUNTER, Input, read_input
from fitserve_training.tables.kinds import guess_kind
from fitserve_training.tables.spec import TableSpec

MAX_INPUTS = 1000


def load_dataset(spec: TableSpec) -> Dataset:
    """Read and understand the spec's table. Raises InputError."""
    contents = Contents(spec)
    if not contents.lines:
        raise InputError(f"{contents.name} has a header but no rows")
    used = [at for at in range(len(contents.names)) if at not in contents.ignored]
    markers = Markers(spec.missing)
    kinds = {at: contents.kinds.get(at) or guess_kind(contents.columns[at], markers) for at in used}

    def survey(kind: ColumnKind) -> Iterator[tuple[str, Sequence[Cell]]]:
        return ((contents.names[at], contents.columns[at]) for at in used if kinds[at] == kind)

    options = Reading(decimal=spec.decimal, day_first=spec.day_first, missing=spec.missing)
    reader = CellReader(contents.source, options, Reading(), survey)
    decimal, order = reader.decimal.of_file(), reader.order.of_file()

    answers = read_answers(spec, contents, reader, kinds[contents.target])
    remarks = contents.remarks() + answers.remarks
    if not answers.known.all():
        first = contents.lines[int(answers.known.argmin())]
        remarks.append(f"Left out: {plural(int((~answers.known).sum()), 'row')} with no target, from line {first}.")
        contents.keep(answers.known.tolist())

    outcomes = _read_inputs(contents, reader, {at: kind for at, kind in kinds.items() if at != contents.target})
    inputs = [outcome for outcome in outcomes.values() if isinstance(outcome, Input)]
    remarks += [remark for each in inputs for remark in each.remarks]
    reading = Reading(
        contents.source.encoding,
        None if decimal is None else DECIMAL_MARKS[decimal],
        None if order is None else order == 0,
        spec.missing,
        {name: unit for name in (each.column.name for each in inputs) if (unit := reader.units.get(name))},
    )
    return Dataset(
        columns=tuple(each.column for each in inputs),
        inputs={each.column.name: each.values for each in inputs},
        target=answers.target,
        answers=answers.values,
        reading=reading,
        notes=[
            ColumnNote(name, "target", answers.note) if at == contents.target else _note(name, outcomes.get(at))
            for at, name in enumerate(contents.names)
        ],
        remarks=[*remarks, *_suspect_values(inputs, answers), *_leaks(inputs, answers)],
    )


def _read_inputs(contents: Contents, reader: CellReader, kinds: dict[int, ColumnKind]) -> dict[int, Input | str]:
    outcomes = {at: read_input(contents, reader, at, kind) for at, kind in kinds.items()}
    count = sum(isinstance(outcome, Input) for outcome in outcomes.values())
    if count > MAX_INPUTS:
        raise LimitError(f"{contents.name} has {count:,} usable columns, and a model takes up to {MAX_INPUTS:,}.")
    if count:
        return outcomes
    if counters := [at for at, outcome in outcomes.items() if outcome == ROW_COUNTER]:
        # With nothing else to learn from, 1, 2, 3... is the x of a curve.
        contents.kinds |= dict.fromkeys(counters, "number")
        return _read_inputs(contents, reader, kinds)
    reasons = [f"{quote(contents.names[at])} ({outcome})" for at, outcome in outcomes.items()][:10]
    advice = f" Left out: {', '.join(reasons)}. To use one anyway, give its kind with --kind." if reasons else ""
    raise InputError(f"{contents.name} has no column to predict {quote(contents.names[contents.target])} from.{advice}")


def _note(name: str, outcome: Input | str | None) -> ColumnNote:
    if isinstance(outcome, Input):
        return ColumnNote(name, outcome.column.kind, outcome.note)
    return ColumnNote(name, "left out", outcome or "ignored, as asked")


def _suspect_values(inputs: list[Input], answers: Answers) -> Iterator[str]:
    numbers: dict[str, NDArray[Any]] = {
        each.column.name: each.values for each in inputs if each.column.kind == "number"
    }
    for name in filter(lambda name: suspects.may_be_serial_dates(numbers[name]), numbers):
        yield f"{quote(name)} may hold a spreadsheet's day numbers. If so, add --kind {quote(f'{name}=date')}."
    if answers.target.task == "regression":
        numbers = {answers.target.name: answers.values} | numbers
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


def _leaks(inputs: list[Input], answers: Answers) -> Iterator[str]:
    for column, values, *_ in inputs:
        comparable = values if column.kind == "number" else _codes(values)
        if suspects.gives_away(comparable, answers.values, answers.target.task):
            yield (
                f"{quote(column.name)} all but gives the target away. "
                f"If it is not known when you predict, add --ignore {quote(column.name)}."
            )


def _codes(texts: NDArray[Any]) -> NDArray[np.int64]:
    """Numbers in the order of the texts, which NumPy sorts far faster."""
    codes = {text: code for code, text in enumerate(sorted(set(texts)))}
    return np.array(list(map(codes.__getitem__, texts)), np.int64)
