"""Finding subjects, such as patients or shops, by the gap between blocked and random cross-validation.

Each column whose values repeat is a possible grouping, and so is each set of columns that move together. The grouping
with the largest gap is taken. Names play no part, and the file's layout decides only which error is the headline.
"""

from collections.abc import Iterator, Sequence
from itertools import compress, islice
from typing import NamedTuple

import numpy as np

from fitserve_core.evaluation.comparison import LARGE
from fitserve_core.tables.reading.cells import quote, quote_all
from fitserve_training.tables.arrays import Indices, codes_of, count_of, paired
from fitserve_training.tables.splits.probe import Probe, whole_groups
from fitserve_training.tables.splits.structure import NEARLY_ALL, Candidate, Subjects, Time

_FEWEST_SUBJECTS = 8
"""Fewer values are a plain category, and too few for an error on a new one to mean much."""
_MOST_TRIED = 24
"""The most columns that are searched, and groupings that are measured. It bounds the time for a wide table."""
_SAMPLE_ROWS = 5000
"""Enough to count the combinations of two columns."""
_MOST_COMBINATIONS = 1 / 3
"""Two columns move together if they make under this share of the new combinations that chance would make."""
_UNEQUAL_SIZES = 3**-0.5
"""The coefficient of variation of sizes that are spread evenly from zero up. A category's counts usually vary more."""


class _Grouping(NamedTuple):
    """A way to divide the rows into groups, which may be subjects."""

    columns: tuple[Candidate, ...]
    """The first has the most values. The others move with it."""
    codes: Indices

    @property
    def has_key(self) -> bool:
        """Whether the first column alone tells the groups apart."""
        return bool(self.codes.max() == _group_codes(self.columns[0]).max())

    @property
    def is_contiguous(self) -> bool:
        """Whether most groups are one run of rows in the file, as if they had been added one by one.

        People also sort a table by a category. So the runs of a few large groups of very unequal size show nothing.
        """
        sizes, runs = np.bincount(self.codes), np.bincount(self.codes[np.diff(self.codes, prepend=-1) != 0])
        is_category = len(sizes) < sizes.mean() and sizes.std() > _UNEQUAL_SIZES * sizes.mean()
        return not is_category and bool(np.mean(((runs == 1) & (sizes > 1))[self.codes]) > 0.5)


def find_subjects(candidates: Sequence[Candidate], time: Time | None, probe: Probe) -> Subjects | None:
    """The grouping whose new groups are hardest to predict, if they are harder than random rows.

    A headline has to be right, so any material gap counts for it. A second error is stated only for a large one.
    """
    others = _apart_from(time, candidates) if time else candidates
    gaps = [(probe.gap(each.codes), each) for each in islice(_groupings(others, probe), _MOST_TRIED)]
    found: list[tuple[tuple[bool, float], _Grouping, Subjects]] = []
    for gap, grouping in gaps:
        # Finer keys come first. A region adds nothing once its shops are the subjects.
        is_coarser = any(finer.has_key and _determines(finer.codes, grouping.codes) for _, finer, _ in found)
        if gap == 1 or is_coarser:
            continue
        first = grouping.columns[0]
        may_be_id = grouping.has_key and (grouping.is_contiguous or not _has_smooth_histogram(first))
        is_id = may_be_id and _is_id(first, grouping.codes, probe)
        leads = not time and _expects_new_subjects(grouping, is_id)
        is_measurement = not (is_id or len(grouping.columns) > 1 or grouping.is_contiguous)
        if not is_measurement and (leads or gap >= LARGE or grouping.is_contiguous):
            # An id whose rows lie together is the plainest sign of subjects. Otherwise the largest gap wins.
            rank = grouping.has_key and grouping.is_contiguous, gap
            found.append((rank, grouping, _subjects(grouping, is_id, leads)))
    return max(found, key=lambda each: each[0])[2] if found else None


def given_subjects(column: Candidate, probe: Probe, why: str, leads: bool) -> Subjects:
    """The subjects that `column` names, whether or not they show a gap."""
    codes = _group_codes(column)
    is_id = column.is_input and _is_id(column, codes, probe)
    return Subjects.of((column.name,), codes, column.name if is_id else None, why, leads)


def _subjects(grouping: _Grouping, is_id: bool, leads: bool) -> Subjects:
    first, count = grouping.columns[0], f"{grouping.codes.max() + 1:,} subjects"
    names = (first.name,) if is_id else tuple(each.name for each in grouping.columns)
    who = f"{quote(first.name)} names {count}" if len(names) == 1 else f"{quote_all(names, 3)} tell {count} apart"
    id_column = first.name if is_id and first.is_input else None
    return Subjects.of(names, grouping.codes, id_column, f"{who}, and a new one is harder to predict", leads)


def _groupings(candidates: Sequence[Candidate], probe: Probe) -> Iterator[_Grouping]:
    """The possible groupings, each once. A wide table's search is spent on its likeliest columns."""
    repeating = [each for each in candidates if each.codes.max() and np.mean(count_of(each.codes) > 1) > 0.5]
    contiguous = {each for each in repeating if _Grouping((each,), each.codes).is_contiguous}
    repeating.sort(key=lambda each: (each not in contiguous, each.is_input, -probe.importance(each)))
    searched = sorted(
        repeating[:_MOST_TRIED],
        key=lambda each: (-each.codes.max(), each.is_ordered, not each.is_whole, not each.is_input),
    )
    seen: list[Indices] = []
    for first in (each for each in searched if each.codes.max() + 1 >= _FEWEST_SUBJECTS):
        alone, together = _groupings_with(first, [each for each in searched if each is not first])
        may_be_key = len(alone.columns) > 1 or first.is_whole or first in contiguous
        may_be_trait = first.is_ordered and first not in contiguous
        for grouping in compress((alone, together), (may_be_key, may_be_trait)):
            sizes = count_of(grouping.codes)
            is_new = not any(_determines(grouping.codes, each) and _determines(each, grouping.codes) for each in seen)
            if is_new and np.mean(sizes > 1) > 0.5 and sizes.max() <= len(sizes) / 2:
                seen.append(grouping.codes)
                if len(grouping.columns) > 1 or grouping is alone:
                    yield grouping


def _groupings_with(first: Candidate, others: Sequence[Candidate]) -> tuple[_Grouping, _Grouping]:
    """`first` with the columns that are constant in its groups, and with all that split them far less than chance.

    The second finds subjects that have no id, but only traits such as an age and a height.
    """
    own, random = _group_codes(first), np.random.default_rng(0)
    rows = whole_groups(own, np.arange(len(own)), _SAMPLE_ROWS)
    constant, moving, codes = [first], [first], own
    for other in others:
        groups, values = codes_of(codes[rows]), other.codes[rows]
        shuffled = random.choice(other.codes, len(rows))
        found, by_chance = (paired(groups, each).max() - groups.max() for each in (values, shuffled))
        if found < _MOST_COMBINATIONS * by_chance and by_chance > _MOST_COMBINATIONS * groups.max():
            moving, codes = [*moving, other], paired(codes, other.codes)
            if _determines(own, other.codes):
                constant.append(other)
    return _Grouping(tuple(constant), own), _Grouping(tuple(moving), codes)


def _is_id(column: Candidate, codes: Indices, probe: Probe) -> bool:
    """Whether the column is an id. A whole number is one unless, like an age, it helps to predict values never seen."""
    if not column.is_ordered:
        return True
    return column.kind == "number" and column.is_whole and probe.gain(column, codes) == 1


def _has_smooth_histogram(column: Candidate) -> bool:
    """Von Neumann's ratio: neighbouring values of a measurement are about equally common, and those of an id are not.

    Counts that vary by no more than twice their mean could be those of equally common values, and show nothing.
    """
    counts = np.bincount(column.codes)
    is_smooth = np.mean(np.diff(np.log(counts)) ** 2) < np.log(counts).var()
    return bool(column.is_ordered and is_smooth and counts.var() > 2 * counts.mean())


def _expects_new_subjects(grouping: _Grouping, is_id: bool) -> bool:
    """Whether the table grows subject by subject: each one's rows lie together, or all have equally many.

    A few large groups of equal size with no id are the levels of a designed experiment, which recur.
    """
    sizes = np.bincount(grouping.codes)
    is_balanced = np.mean(sizes[grouping.codes] == np.median(sizes)) >= NEARLY_ALL
    return grouping.is_contiguous or bool(is_balanced and (is_id or len(sizes) > np.median(sizes)))


def _group_codes(column: Candidate) -> Indices:
    """A row that names nobody is a subject of its own."""
    unknown = np.isnan(column.values)
    return codes_of(np.where(unknown, len(unknown) + np.arange(len(unknown)), column.codes))


def _determines(first: Indices, second: Indices) -> bool:
    """Whether each group of `first` lies within one group of `second`."""
    return bool(first.max() >= second.max() and paired(first, second).max() == first.max())


def _apart_from(time: Time, candidates: Sequence[Candidate]) -> list[Candidate]:
    """Leave out the time, and the columns that change only as it does, like a month or a day's weather."""
    order = np.argsort(time.values, kind="stable")
    fewest_changes = min(len(np.unique(time.values)), len(order) / 2)
    others = (each for each in candidates if each.name != time.column)
    return [each for each in others if np.count_nonzero(np.diff(each.codes[order])) >= fewest_changes]
