"""Parsing a target column, and inferring from it whether the task is regression or classification."""

import re
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitserve_core.errors import InputError, LimitError
from fitserve_core.model.anonymity import is_too_short_to_identify
from fitserve_core.model.card import Column, ColumnKind, Target, Task
from fitserve_core.model.score import Metric
from fitserve_core.tables.columns.category import gather
from fitserve_core.tables.columns.number import describe_briefly
from fitserve_core.tables.columns.reader import CellReader
from fitserve_core.tables.columns.sample import words_of
from fitserve_core.tables.reading.cells import clean, label_identity, plural, quote, quote_all
from fitserve_training.tables.arrays import Flags
from fitserve_training.tables.association import encode_cells, is_unordered, trend_share
from fitserve_training.tables.inputs import FEW_VALUES, are_few, note_unparsed, report_unparsed
from fitserve_training.tables.kinds import are_years, is_whole
from fitserve_training.tables.raw_table import RawTable

MIN_ROWS = 10
"""Five folds of two rows. A 90% conformal interval needs nine errors."""
MAX_CLASSES = 100
MAX_LABEL_LENGTH = 200
_MOST_NUMBERED_CLASSES = 10
_RARE = 5
_LARGEST_TARGET = 1e100
_WIDE_RANGE = 1e4
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 4000, 300
_CLASS_WORDS = {"class", "type", "category", "code", "kind", "cluster", "segment", "species", "genus", "digit", "id"}
_LIKELY_CLASS_WORDS = {"label", "group", "status", "state", "variety", "diagnosis", "outcome", "grade", "tier"}
_COUNT_WORDS = {"n", "num", "number", "count", "cnt", "total", "qty", "quantity", "rating", "score", "stars"}


class Targets(NamedTuple):
    """A parsed target column."""

    target: Target
    known: Flags
    """Which rows of the file have a target."""
    values: NDArray[Any]
    """Those rows' numbers, or their indices into `target.classes`."""
    note: str
    remarks: list[str]
    warnings: tuple[str, ...] = ()
    single: tuple[int, ...] = ()
    """The rows that are not `known` because no other row has their class."""

    @property
    def filled(self) -> NDArray[Any]:
        """A value for every row. One that has none gets the median, which tells the rows apart least."""
        filled = np.full(len(self.known), np.quantile(self.values, 0.5, method="lower"))
        filled[self.known] = self.values
        return filled


def read_targets(
    task: Task | None, table: RawTable, reader: CellReader, at: int, kind: ColumnKind, counted: Flags
) -> Targets:
    """Parse the target at position `at`, whose cells suggest `kind`. Without a `task`, infer one. Raises InputError.

    The rows that are not `counted`, since their weight is 0, are taken to have no value.
    """
    name, cells = table.names[at], table.columns[at]
    if kind == "date" and task is None:
        raise InputError(f"The target {quote(name)} holds dates. A model predicts a number or a class.")
    if kind == "time" and task is None and len(set(cells)) > min(MAX_CLASSES, len(cells) / _RARE):
        task = "regression"  # A marathon's 3:45:10 looks like a time of day.
    if kind != "number" and task != "regression":
        texts = reader.read(Column(name, "category"), cells, table.lines).array
        return _classes(table, name, np.where(counted, texts, ""), "", [])

    numbers, unparsed = reader.read(Column(name, "number"), cells, table.lines)
    numbers = np.where(counted, numbers, np.nan)
    known = ~np.isnan(numbers)
    remarks = [report_unparsed(table, at, "number", unparsed)] if unparsed else []
    if not are_few(unparsed, int(known.sum())):
        if task == "classification" or (task is None and len(set(cells)) <= _MOST_NUMBERED_CLASSES):
            return read_targets(task, table, reader, at, "category", counted)
        words = {clean(cells[row]) for row in unparsed}
        # Leaving out "pending" loses nothing, but leaving out "<0.5" or "3 Seasons" would bias the model.
        if not known.any() or len(words) > FEW_VALUES or any(map(str.isdigit, "".join(words))):
            raise InputError(
                f"{remarks[0]} "
                "Name markers of a missing value with --missing, or predict classes with --task classification."
            )
    _check_rows(table, name, int(known.sum()))
    distinct, first, inverse = np.unique(numbers[known], return_index=True, return_inverse=True)
    if len(distinct) == 1:
        raise InputError(f"The target {quote(name)} is {distinct[0]:.15g} in every row, so there is nothing to learn.")
    if task == "classification" or (task is None and _are_codes(table, at, numbers)):
        texts = np.full(len(cells), "", object)
        texts[known] = np.array([clean(cells[row]) for row in np.flatnonzero(known)[first]], object)[inverse]
        advice = "; --task regression predicts a number instead" if task is None and len(distinct) > 2 else ""
        return _classes(table, name, texts, advice, remarks)
    if np.abs(distinct).max() > _LARGEST_TARGET:
        raise InputError(f"{quote(name)} holds a number beyond {_LARGEST_TARGET:g}; correct or rescale it")
    note = f"regression, {describe_briefly(numbers, reader.units.get(name))}{note_unparsed(table, unparsed)}"
    if task is None and len(distinct) <= _MOST_NUMBERED_CLASSES and is_whole(distinct):
        note += "; if these are codes, add --task classification"
    return Targets(Target(name, "regression"), known, numbers[known], note, remarks)


def natural_metric(targets: Targets) -> Metric:
    """The default metric: log loss for classes, and RMSE for numbers unless they span many orders of magnitude.

    RMSE would then depend on the few largest rows alone, so it is RMSLE.
    """
    if targets.target.classes:
        return "log_loss"
    if targets.values.min() < 0:
        return "rmse"
    low, high = np.quantile(targets.values[targets.values > 0], [0.025, 0.975])
    return "rmsle" if high / low >= _WIDE_RANGE and high > 100 else "rmse"


def _are_codes(table: RawTable, at: int, numbers: NDArray[np.float64]) -> bool:
    """Whether a target of numbers, with NaN for missing, names classes.

    The evidence is its name, then whether the other columns follow its order, then the shape of its histogram.
    """
    distinct, rows = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    if len(distinct) == 2:
        return True
    words = words_of(table.names[at])
    if len(distinct) > min(MAX_CLASSES, rows.sum() / _RARE) or not is_whole(distinct) or _COUNT_WORDS & set(words):
        return False
    is_short = len(distinct) <= _MOST_NUMBERED_CLASSES
    if _CLASS_WORDS & set(words if is_short else words[-1:]) or (is_short and _LIKELY_CLASS_WORDS & set(words)):
        return True
    is_enumeration = distinct[-1] - distinct[0] < 2 * len(distinct) and rows.mean() >= 10
    if are_years(distinct) or not (is_short or is_enumeration):
        return False
    is_ordered = _is_ordered(table, at, numbers, len(distinct))
    if is_ordered is False:
        return True
    steps = np.diff(distinct[rows >= 0.05 * rows.sum()])
    if is_short and len(steps) and steps.max() > 3 * steps.min():
        return True
    if is_ordered and len(distinct) >= 5:
        return False
    if _LIKELY_CLASS_WORDS & set(words):
        return True
    # Counts and ratings grow rarer away from the commonest value. Codes have dips, or are about equally common.
    beside = np.minimum(np.maximum.accumulate(rows), np.maximum.accumulate(rows[::-1])[::-1])
    has_dip = distinct[0] != 0 and (beside - rows > np.maximum(3 * np.sqrt(beside), 0.7 * beside)).any()
    is_plural = re.search(r"[^ius]s$", "".join(words)) is not None
    has_shape = (has_dip or rows.min() > 0.6 * rows.max()) if is_short else (has_dip and distinct[0] == 1)
    return bool(has_shape and not is_plural)


def _is_ordered(table: RawTable, target: int, numbers: NDArray[np.float64], groups: int) -> bool | None:
    """Whether the other columns change steadily along the target's values. None if they do not tell."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(numbers)))[:_SAMPLE_ROWS].tolist()
    others = [cells for at, cells in enumerate(table.columns) if at not in (target, table.weight)][:_SAMPLE_COLUMNS]
    encoded = encode_cells([cells[row] for row in rows] for cells in others)
    share = trend_share(numbers[rows], encoded, 1)
    if is_unordered(share, groups, 1):
        return None if groups > 7 and (trend_share(numbers[rows], encoded, 3) or 0) > 0.7 else False
    return True if share and share > 0.6 else None


def _classes(table: RawTable, name: str, texts: NDArray[Any], advice: str, remarks: list[str]) -> Targets:
    labels, written, merged = gather(texts.tolist())
    commonest: dict[object, str] = {}
    spelling = {label: commonest.setdefault(label_identity(label), label) for label in written}
    merged = [(a, spelling[b]) for a, b in merged] + [(a, b) for a, b in spelling.items() if a != b]
    known = labels != ""
    labels = np.array(list(map(spelling.__getitem__, labels[known])), object)
    counts = Counter(labels.tolist())
    rows = sum(counts.values())
    _check_rows(table, name, rows)
    classes = sorted(counts, key=lambda label: (not label.isdecimal(), len(label) * label.isdecimal(), label))
    if len(classes) > min(MAX_CLASSES, rows / 2) or max(map(len, classes)) > MAX_LABEL_LENGTH:
        raise LimitError(
            f"The target {quote(name)} has {len(classes):,} different values in {rows:,} rows, such as "
            f"{quote_all(classes, 3)}. A model takes up to {MAX_CLASSES} classes, which must repeat and have "
            f"at most {MAX_LABEL_LENGTH} characters."
        )
    kept = _classes_to_keep(counts)
    is_single = np.array([label not in kept for label in labels])
    single = np.flatnonzero(known)[is_single]
    known[single], labels, classes = False, labels[~is_single], [label for label in classes if label in kept]
    merged = [(other, label) for other, label in merged if label in kept]
    if len(classes) == 1:
        raise InputError(
            f"The target {quote(name)} has only one class, {quote(classes[0])}"
            f"{', in more than one row' if len(single) else ''}. A model needs two or more."
        )
    if merged:
        remarks.append(
            f"In the target {quote(name)}, {', '.join(f'{quote(a)} counts as {quote(b)}' for a, b in merged[:5])}."
        )
    rare = [label for label in classes if counts[label] < _RARE]
    warning = f"Too rare to learn well, with fewer than {plural(_RARE, 'row')}: the class {quote_all(rare)}."
    index = {label: number for number, label in enumerate(classes)}
    values = np.array(list(map(index.__getitem__, labels)), np.int64)
    note = f"classification, {len(classes)} classes: {quote_all(classes, 5)}{advice}"
    target = Target(name, "classification", tuple(classes))
    return Targets(target, known, values, note, remarks, (warning,) if rare else (), tuple(single.tolist()))


def _classes_to_keep(counts: Counter[str]) -> set[str]:
    """A class that one row has may be a slip, or private, such as an address in the wrong column.

    It stays only among three or more short codes, where it is likely to be one more of them.
    """
    repeated = {label for label, rows in counts.items() if rows > 1}
    return set(counts) if len(repeated) > 2 and all(map(is_too_short_to_identify, counts)) else repeated


def _check_rows(table: RawTable, name: str, rows: int) -> None:
    if rows < MIN_ROWS:
        weighted = "" if table.weight is None else " and a weight above 0"
        raise InputError(
            f"{table.name} has {plural(rows, 'row')} with a value for {quote(name)}{weighted}. "
            f"Fitting a model and measuring its error take at least {MIN_ROWS}."
        )
