"""The target column: which task it sets, and each row's answer."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitserve_core.columns.category import gather
from fitserve_core.columns.number import describe_briefly
from fitserve_core.columns.reader import CellReader
from fitserve_core.errors import InputError, LimitError
from fitserve_core.model.card import Column, ColumnKind, Target
from fitserve_core.tabular.cells import clean, plural, quote, quote_all
from fitserve_training.tables.contents import Contents
from fitserve_training.tables.inputs import are_few, report_strays
from fitserve_training.tables.kinds import is_whole
from fitserve_training.tables.spec import TableSpec

MIN_ROWS = 20
MAX_CLASSES = 100
MAX_LABEL_LENGTH = 200
_MOST_NUMBERED_CLASSES = 10
_RARE = 5


class Answers(NamedTuple):
    target: Target
    known: NDArray[np.bool_]
    """Which rows of the file have a target."""
    values: NDArray[Any]
    """The answers of those rows."""
    note: str
    remarks: list[str]


def read_answers(spec: TableSpec, contents: Contents, reader: CellReader, kind: ColumnKind) -> Answers:
    name, cells = contents.names[contents.target], contents.columns[contents.target]
    if kind == "date" and spec.task is None:
        raise InputError(f"The target {quote(name)} holds dates. A model predicts a number or a class.")
    if kind != "number" and spec.task != "regression":
        texts = reader.read(Column(name, "category"), cells, contents.lines).array
        return _classes(contents, texts, "", [])

    numbers, strays = reader.read(Column(name, "number"), cells, contents.lines)
    known = ~np.isnan(numbers)
    if not are_few(strays, int(known.sum())):
        if spec.task == "classification":
            return read_answers(spec, contents, reader, "category")
        raise InputError(
            f"{report_strays(contents, contents.target, 'number', strays)} "
            "Name markers of a missing value with --missing, or predict classes with --task classification."
        )
    remarks = [report_strays(contents, contents.target, "number", strays)] if strays else []
    _check_rows(contents, int(known.sum()))
    distinct, first, inverse = np.unique(numbers[known], return_index=True, return_inverse=True)
    if len(distinct) == 1:
        raise InputError(f"The target {quote(name)} is {distinct[0]:.15g} in every row, so there is nothing to learn.")
    are_labels = len(distinct) <= min(_MOST_NUMBERED_CLASSES, known.sum() / _RARE) and is_whole(distinct)
    if spec.task == "classification" or (spec.task is None and (len(distinct) == 2 or are_labels)):
        texts = np.full(len(cells), "", object)
        texts[known] = np.array([clean(cells[row]) for row in np.flatnonzero(known)[first]], object)[inverse]
        advice = "; --task regression predicts a number instead" if spec.task is None and len(distinct) > 2 else ""
        return _classes(contents, texts, advice, remarks)
    note = f"regression, {describe_briefly(numbers, reader.units.get(name))}"
    return Answers(Target(name, "regression", interval=spec.interval), known, numbers[known], note, remarks)


def _classes(contents: Contents, texts: NDArray[Any], advice: str, remarks: list[str]) -> Answers:
    name = contents.names[contents.target]
    labels, counts, merged = gather(texts.tolist())
    rows = sum(counts.values())
    _check_rows(contents, rows)
    classes = sorted(counts, key=lambda label: (not label.isdecimal(), len(label) * label.isdecimal(), label))
    if len(classes) == 1:
        raise InputError(
            f"The target {quote(name)} has only one class, {quote(classes[0])}. A model needs two or more."
        )
    if len(classes) > min(MAX_CLASSES, rows / 2) or max(map(len, classes)) > MAX_LABEL_LENGTH:
        raise LimitError(
            f"The target {quote(name)} has {len(classes):,} different values in {rows:,} rows, such as "
            f"{quote_all(classes, 3)}. A model takes up to {MAX_CLASSES} classes, which must repeat and have "
            f"at most {MAX_LABEL_LENGTH} characters."
        )
    if merged:
        remarks.append(f"In the target, {', '.join(f'{quote(a)} counts as {quote(b)}' for a, b in merged[:5])}.")
    if rare := [label for label in classes if counts[label] < _RARE]:
        remarks.append(f"Too rare to learn well, with fewer than {plural(_RARE, 'row')}: the class {quote_all(rare)}.")
    known = labels != ""
    index = {label: number for number, label in enumerate(classes)}
    values = np.array(list(map(index.__getitem__, labels[known])), np.int64)
    note = f"classification, {len(classes)} classes: {quote_all(classes, 5)}{advice}"
    return Answers(Target(name, "classification", tuple(classes)), known, values, note, remarks)


def _check_rows(contents: Contents, rows: int) -> None:
    if rows < MIN_ROWS:
        raise InputError(
            f"{contents.name} has {plural(rows, 'row')} with a value for {quote(contents.names[contents.target])}. "
            f"Fitting a model and measuring its error take at least {MIN_ROWS}."
        )
