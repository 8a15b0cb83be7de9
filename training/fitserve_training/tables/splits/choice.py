"""Choosing how rows are held out, by the options or else by what the table shows, and saying so."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fitserve_core.errors import InputError
from fitserve_core.tabular.cells import quote
from fitserve_training.tables.splits.probe import Probe
from fitserve_training.tables.splits.structure import Clue, Structure, Time
from fitserve_training.tables.splits.subjects import find_subjects, given_subjects
from fitserve_training.tables.splits.time_order import find_time

_ASKED = "as asked"


def find_structure(
    clues: Sequence[Clue], answers: NDArray[Any], has_classes: bool, time: Clue | None, group: Clue | None
) -> Structure:
    """Naming `time`, `group` or both says all that there is, and nothing more is looked for."""
    probe = Probe(clues, answers, has_classes)
    if not time and not group:
        found = find_time(clues, answers, probe)
        return Structure(found, find_subjects(clues, found, probe))
    if group and group.codes.max() < 2:
        raise InputError(f"--group needs three or more subjects, and {quote(group.name)} has {group.codes.max() + 1}.")
    subjects = given_subjects(group, probe, f"by {quote(group.name)}, {_ASKED}") if group else None
    return Structure(_given_time(time) if time else None, subjects)


def describe(structure: Structure, asked_for_random: bool) -> str:
    parts = [f"later rows ({structure.time.why})"] if structure.time else []
    parts += [f"new subjects ({structure.subjects.why})"] if structure.subjects else []
    why = _ASKED if asked_for_random else "the table shows no order in time and no subjects"
    return f"Held out: {' and '.join(parts) or f'rows at random ({why})'}."


def _given_time(clue: Clue) -> Time:
    if clue.kind not in ("date", "number"):
        raise InputError(f"--time takes a column of dates or numbers, and {quote(clue.name)} is read as a {clue.kind}.")
    known = clue.values[~np.isnan(clue.values)]
    if len(np.unique(known)) < 2 or len(known) < len(clue.values) / 2:
        raise InputError(f"--time needs a value in most rows, and two different ones. {quote(clue.name)} has fewer.")
    return Time(clue.name, clue.values, clue.kind == "date", f"by {quote(clue.name)}, {_ASKED}")
