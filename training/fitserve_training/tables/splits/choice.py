"""Choosing the validation scheme: a backtest in time, group k-fold by subject, or random k-fold.

The options decide if they name a column. Otherwise the table is searched for a time and for subjects, which are groups
of related rows, such as a patient's. `describe` states the choice in a sentence.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fitserve_core.errors import InputError
from fitserve_core.model.score import Score
from fitserve_core.tables.reading.cells import quote
from fitserve_training.tables.splits.probe import Probe
from fitserve_training.tables.splits.structure import Candidate, Structure, Time
from fitserve_training.tables.splits.subjects import find_subjects, given_subjects
from fitserve_training.tables.splits.time_order import find_time

_ASKED, _AS_BEFORE = "as asked", "as for the released version"


def find_structure(
    candidates: Sequence[Candidate],
    targets: NDArray[Any],
    has_classes: bool,
    time: Candidate | None = None,
    group: Candidate | None = None,
    released: Score | None = None,
) -> Structure:
    """The table's time and subjects. `time` and `group` are the columns that the user named, if any.

    Naming a group alone asks for new subjects as the headline, so no time is looked for. A few new rows may not show
    what the `released` version was tested by, so its columns are the fallback.
    """
    probe = Probe(candidates, targets, has_classes)
    by_name: dict[tuple[str, ...], Candidate] = {(each.name,): each for each in candidates}
    before = {use.split: by_name.get(use.columns) for use in released.uses} if released else {}

    found_time = _given_time(time, _ASKED) if time else None
    if not (time or group):
        found_time = find_time(candidates, targets, probe)
    if not (found_time or group) and (old := before.get("time")):
        with suppress(InputError):
            found_time = _given_time(old, _AS_BEFORE)

    if group:
        if (count := group.codes.max() + 1) < 3:
            raise InputError(f"--group needs three or more subjects, and {quote(group.name)} has {count}.")
        why = f"by {quote(group.name)}, {_ASKED}"
        return Structure(found_time, given_subjects(group, probe, why, leads=not found_time))
    subjects = find_subjects(candidates, found_time, probe)
    if not subjects and (old := before.get("group")) and old.codes.max() >= 2:
        subjects = given_subjects(old, probe, f"by {quote(old.name)}, {_AS_BEFORE}", leads=False)
    if subjects and released and "group" in before:
        # The fit is tuned for its headline, so a retrain that changed it would be worse at what callers rely on.
        subjects = replace(subjects, leads=not found_time and released.split == "group")
    return Structure(found_time, subjects)


def describe(structure: Structure, asked_for_random: bool) -> str:
    """How rows are held out and why, with the headline first."""
    time, subjects = structure.time, structure.subjects
    if not time and not subjects:
        why = _ASKED if asked_for_random else "the table shows no order in time and no subjects"
        return f"Held out: rows at random ({why})."
    parts = []
    if time:
        parts.append(f"later rows ({time.why})")
    elif not (subjects and subjects.leads):
        parts.append("rows at random")
    if subjects:
        parts.append(f"new subjects ({subjects.why})")
    return f"Held out: {' and '.join(parts)}."


def _given_time(column: Candidate, why: str) -> Time:
    name = quote(column.name)
    if column.kind not in ("date", "number"):
        raise InputError(f"--time takes a column of dates or numbers, and {name} is read as a {column.kind}.")
    known = column.values[~np.isnan(column.values)]
    if len(np.unique(known)) < 2 or len(known) < len(column.values) / 2:
        raise InputError(f"--time needs a value in most rows, and two different ones. {name} has fewer.")
    return Time(column.name, column.values, column.kind == "date", f"by {name}, {why}")
