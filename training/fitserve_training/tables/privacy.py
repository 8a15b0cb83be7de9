"""Keeping identifiers out of a table model: which columns only repeat an id, and which values are private.

`fitserve_core.model.anonymity` has the rule for values. Here it gets what only training knows: each row's subject.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from hashlib import blake2b
from itertools import combinations
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from fitserve_core.errors import InputError
from fitserve_core.model.anonymity import count_public
from fitserve_core.model.card import Column
from fitserve_core.model.privacy import describe_values
from fitserve_core.tables.columns import unparsed
from fitserve_core.tables.columns.category import gather
from fitserve_core.tables.columns.hashing import HashedVocabulary
from fitserve_core.tables.columns.kind import is_missing
from fitserve_core.tables.reading.cells import clean, quote, quote_all
from fitserve_core.tables.reading.names import locate, suggest
from fitserve_training.tables.arrays import Indices, codes_of, paired
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.inputs import Input, LeftOut
from fitserve_training.tables.raw_table import RawTable
from fitserve_training.tables.spec import TableSpec
from fitserve_training.tables.splits.identity import row_hashes
from fitserve_training.tables.splits.structure import Subjects

_LONGEST_NAME = 40
"""A longer text describes its subject, and so can tell the model something about a new one."""
_FEWEST_DIGITS = 6
_MOST_COMPARED = 30
"""At most this many private columns are compared with each other, which bounds the work on a wide table."""
_TYPOS = 1.1
"""How many spellings of its name a subject may have on average."""
_NAMESAKES = 0.75
"""How many different names there must be for each subject."""


def repeated_ids(
    roles: Mapping[int, Input | LeftOut], table: RawTable, subjects: Subjects | None, spec: TableSpec
) -> tuple[dict[int, LeftOut], set[int]]:
    """The inputs that map one to one onto an id, and the positions of those whose id is an ignored column.

    An id is that of the subjects, an ignored column or an earlier private one. A name beside an id adds nothing to it,
    and would undo `--ignore`. A column that the spec names is always kept.
    """
    asked_for = _located([*spec.kinds, *spec.public], table.names)
    inputs = {at: role for at, role in roles.items() if isinstance(role, Input) and role.column.name not in asked_for}
    labels = {at: each for at, each in inputs.items() if _may_be_a_name(each)}
    codes = {at: _codes(each.values) for at, each in labels.items()}
    of_subjects = [at for at in labels if subjects and _is_one_to_one(codes[at], subjects.codes)]
    kept = (subjects and subjects.id_column) or next((table.names[at] for at in of_subjects), "")
    repeats = {at: LeftOut(f"only repeats {quote(kept)}") for at in of_subjects if table.names[at] != kept}

    # Beside an ignored code, an ordinary category such as a district is what the user meant to keep.
    private = [at for at, each in labels.items() if at in of_subjects or not _count_public(each.column, each.values)]
    for first, at in combinations([at for at in private if at not in of_subjects][:_MOST_COMPARED], 2):
        if not {first, at} & repeats.keys() and _is_one_to_one(codes[at], codes[first]):
            repeats[at] = LeftOut(f"only repeats {quote(table.names[first])}")
    of_ignored = set()
    for ignored in sorted(table.ignored) if private else ():
        keys = _codes(gather(table.columns[ignored].mapped(clean).tolist()).texts)
        for at in (at for at in private if _is_one_to_one(codes[at], keys)):
            repeats[at] = LeftOut(f"only repeats the ignored {quote(table.names[ignored])}")
            of_ignored.add(at)
    return repeats, of_ignored


def protect(dataset: Dataset, spec: TableSpec, settled: set[str]) -> Dataset:
    """Mark the dataset's private values, and give its columns the model's salt.

    A number that looks like an id is kept only if it lowers the validation error, since the card would show some of its
    values. That test spares the `settled` columns, whose kind the user or the released version chose.
    """
    names = [note.name for note in dataset.notes]
    public, private = _checked(spec.public, names, "--public"), _checked(spec.private, names, "--private")
    if both := sorted(public & private):
        raise InputError(f"{quote(both[0])} cannot be both --public and --private.")
    salt, columns = _salt(dataset), []
    for column in dataset.columns:
        values = dataset.inputs[column.name]
        column = with_values_from(column, values)
        if column.name in private and column.kind not in ("category", "text"):
            raise InputError(
                f"--private hides the values of a category, and {quote(column.name)} is read as a {column.kind}. "
                f"Add --kind {quote(f'{column.name}=category')}, or --ignore it."
            )
        if column.name in public | private:
            count = len(column.values) if column.name in public else 0
        else:
            count = _count_public(column, values, dataset.structure.subjects)
        if not column.salt:  # A column that is taken over from the released version has one.
            column = structs.replace(column, salt=salt, unparsed=unparsed.salted(column.unparsed, salt))
        columns.append(structs.replace(column, categories=column.values[:count], unlisted=column.values[count:]))

    hidden = {column.name: describe_values(column) for column in columns if column.unlisted}
    advice = f"Callers will not see the private values of {quote_all(list(hidden))}. To show them: --public COLUMN."
    time = dataset.structure.time
    ids = {column.name for column in columns if _looks_like_ids(dataset.inputs[column.name])}
    return replace(
        dataset,
        columns=tuple(columns),
        notes=[structs.replace(note, note=hidden.get(note.name, note.note)) for note in dataset.notes],
        remarks=[*dataset.remarks, *([advice] if hidden.keys() - private else [])],
        provisional_inputs=dataset.provisional_inputs | (ids - settled - public - {time.column if time else ""}),
    )


def with_values_from(column: Column, values: NDArray[Any]) -> Column:
    """A stored version's column with those of `values` that its hashes know as text, so that it can be fitted again."""
    if not column.hashes:
        return column
    vocabulary, public = HashedVocabulary(column), len(column.categories)
    found = {index: text for text in sorted(set(values)) if (index := vocabulary.index(text)) is not None}
    private = sorted(index for index in found if index >= public)
    counts = (*column.counts[:public], *(column.counts[index] for index in private))
    return structs.replace(column, unlisted=tuple(found[index] for index in private), counts=counts, hashes=())


def _salt(dataset: Dataset) -> str:
    """A digest of the whole table. It differs from model to model, and the same table still gives the same model."""
    rows = np.sort(row_hashes({**dataset.inputs, "": dataset.targets.astype(float)}))
    return blake2b(rows.tobytes(), digest_size=16).hexdigest()


def _count_public(column: Column, values: NDArray[Any], subjects: Subjects | None = None) -> int:
    if column.kind != "category":
        return len(column.values)
    holders = []
    if subjects:
        firsts = np.unique(paired(codes_of(values), subjects.codes), return_index=True)[1]
        holders = list(map(Counter(values[firsts].tolist()).__getitem__, column.values))
    return count_public(column.values, column.counts, len(values) - column.missing, holders)


def _codes(values: NDArray[Any]) -> Indices:
    """A number for each different value, and -1 for a missing one."""
    return np.where(is_missing(values), -1, codes_of(values))


def _may_be_a_name(each: Input) -> bool:
    column = each.column
    is_short_text = column.kind == "text" and (column.maximum or 0) <= _LONGEST_NAME
    return column.kind == "category" or is_short_text or _looks_like_ids(each.values)


def _looks_like_ids(values: NDArray[Any]) -> bool:
    """Long whole numbers of one length that are not rounded, as telephone and account numbers are."""
    if values.dtype == object or not len(known := values[~np.isnan(values)]):
        return False
    if known.min() < 10 ** (_FEWEST_DIGITS - 1) or (known % 1).any():
        return False
    return bool(np.ptp(np.floor(np.log10(known))) == 0 and np.mean(known % 10 == 0) < 0.5)


def _is_one_to_one(values: Indices, keys: Indices) -> bool:
    """Whether each key recurs and has a value of its own, but for a few typos and namesakes. -1 is missing."""
    if not 0.5 < (values.max() + 1) / max(1, keys.max() + 1) < 2:  # This spares most pairs the sorting below.
        return False
    is_filled = values >= 0
    is_shared = is_filled & (keys >= 0)
    if not is_shared.any() or is_shared.sum() * _TYPOS < is_filled.sum():
        return False
    ours, theirs = codes_of(values[is_shared]), codes_of(keys[is_shared])
    distinct, pairs = int(theirs.max()) + 1, int(paired(ours, theirs).max()) + 1
    # Any two columns match where the key hardly repeats, so most rows must be repeats that could have differed.
    return pairs <= _TYPOS * distinct and ours.max() + 1 >= _NAMESAKES * distinct and 1.5 * distinct <= len(theirs)


def _located(given: Sequence[str], names: Sequence[str]) -> set[str]:
    return {names[at] for found in locate(given, names).values() for at in found}


def _checked(given: Sequence[str], names: Sequence[str], option: str) -> set[str]:
    for name in given:
        if not _located([name], names):
            raise InputError(f"The table has no column {quote(name)} for {option}. {suggest(name, names)}")
    return _located(given, names)
