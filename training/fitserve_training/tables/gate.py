"""Whether a new version may be released unasked. Each check gives its reasons against."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from msgspec import structs

from fitserve_core.model.card import Card
from fitserve_training.fitted import Incumbent
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.figures import figure
from fitserve_training.tables.folds import Folds, Keys, assign_folds
from fitserve_training.tables.graph import MEMBERS_SIGNATURE
from fitserve_training.tables.losses import Losses
from fitserve_training.tables.rows import written_answers

RECURRING_FILE = "recurring_inputs.u64"
"""What it takes, beside a table, to find the folds that a version used."""

_CHUNK_ROWS = 8192
# Another seed alone moves the error by about this much, and enough rows would call that clear.
_TOLERATED = 1.02


def recurring_file(folds: Folds) -> dict[str, bytes]:
    return {RECURRING_FILE: folds.recurring.astype("<u8").tobytes()}


def in_released_order(dataset: Dataset, released: Card) -> Dataset:
    """Callers send rows and read probabilities by position, so the same names keep the positions that they have."""
    columns = {column.name: column for column in dataset.columns}
    if columns.keys() == {column.name for column in released.columns}:
        dataset = replace(dataset, columns=tuple(columns[column.name] for column in released.columns))
    classes = released.target.classes if released.target else ()
    if classes and set(classes) == set(dataset.target.classes):
        places = np.array([classes.index(label) for label in dataset.target.classes])
        dataset = replace(
            dataset, target=structs.replace(dataset.target, classes=classes), answers=places[dataset.answers]
        )
    return dataset


def released_losses(dataset: Dataset, incumbent: Incumbent) -> Losses | None:
    """The released version's losses on this table, each from its member that was kept from the row's fold.

    That member has seen neither an old row nor a new one, and the new version is judged by one member too.
    None where it answers another question, or needs a column that the table lacks.
    """
    card, path = incumbent.card, incumbent.folder / "assets.extra" / RECURRING_FILE
    kinds = {column.name: column.kind for column in dataset.columns}
    if not path.exists() or any(_target_changes(dataset, card)):
        return None
    if any(kinds.get(column.name) != column.kind for column in card.columns):
        return None
    inputs = {column.name: dataset.inputs[column.name] for column in card.columns}
    folds = assign_folds(inputs, written_answers(dataset), np.fromfile(path, "<u8")).of_rows
    predictions = []
    for rows in np.array_split(np.arange(len(folds)), len(folds) // _CHUNK_ROWS + 1):
        members = incumbent.model.run({name: cells[rows] for name, cells in inputs.items()}, MEMBERS_SIGNATURE)
        predictions.append(members["members"][np.arange(len(rows)), folds[rows]])
    return Losses.of(dataset.answers, np.concatenate(predictions))


def against_constant(new: Losses, constant: Losses, keys: Keys) -> Iterator[str]:
    if not new.clearly_below(constant, keys):
        yield f"its error, {figure(new.error)}, does not clearly beat a constant guess's, {figure(constant.error)}"


def against_released(
    dataset: Dataset, new: Losses, released: Losses | None, keys: Keys, incumbent: Incumbent
) -> Iterator[str]:
    card, version = incumbent.card, f"version {incumbent.version}"
    if card.kind != "table":
        yield f"{version} is not a table model, so its callers send other inputs"
        return
    changes = [*_target_changes(dataset, card), *_input_changes(dataset, card)]
    if changes:
        yield f"it would break the callers of {version}: {'; '.join(changes)}"
    elif released is None:
        yield f"it cannot be compared with {version}, which has lost its {RECURRING_FILE}"
    if released is not None and new.error > _TOLERATED * released.error and released.clearly_below(new, keys):
        yield (
            f"its error, {figure(new.error)}, is clearly worse than "
            f"that of {version} on the same rows, {figure(released.error)}"
        )


def _target_changes(dataset: Dataset, card: Card) -> Iterator[str]:
    new, old = dataset.target, card.target
    if old is None or new.name != old.name:
        yield f"it predicts {new.name!r}" + (f", not {old.name!r}" if old else "")
    elif new.task != old.task:
        yield f"its task is {new.task}, not {old.task}"
    else:
        yield from _named("it has the new class", [label for label in new.classes if label not in old.classes])
        yield from _named("it lacks the class", [label for label in old.classes if label not in new.classes])


def _input_changes(dataset: Dataset, card: Card) -> Iterator[str]:
    """Even a dropped column breaks those who send rows as lists, or call TF Serving itself."""
    new = {column.name: column.kind for column in dataset.columns}
    old = {column.name: column.kind for column in card.columns}
    yield from _named("it needs the new input", [name for name in new if name not in old])
    yield from _named("it no longer takes", [name for name in old if name not in new])
    for name, kind in new.items():
        if old.get(name, kind) != kind:
            yield f"{name!r} is now a {kind}, not a {old[name]}"


def _named(change: str, names: list[str]) -> Iterator[str]:
    if names:
        yield f"{change} {names[0]!r}" + (f" and {len(names) - 1} more" if names[1:] else "")
