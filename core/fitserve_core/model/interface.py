"""Backward compatibility: the changes of inputs or outputs between two cards that would break a version's callers."""

from collections.abc import Iterator, Sequence

from fitserve_core.model.card import Card, Target, TensorSpec


def interface_changes(old: Card, new: Card) -> list[str]:
    """A lower-case clause for each change that a caller of `old` would meet in `new`. Empty if there is none."""
    return [*_output_changes(old, new), *_input_changes(old, new)]


def target_changes(old: Target, new: Target) -> Iterator[str]:
    """A clause for each way in which the two differ in what they predict."""
    if new.name != old.name:
        yield f"it predicts {new.name!r}, not {old.name!r}"
    elif new.task != old.task:
        yield f"its task is {new.task}, not {old.task}"
    else:
        yield from _name_changes(old.classes, new.classes, "it has the new class", "it lacks the class")
        yield from _order_change(old.classes, new.classes, "classes")


def _output_changes(old: Card, new: Card) -> Iterator[str]:
    if old.forecast and not new.forecast:
        yield "it is no forecast"
    if old.targets and new.targets:
        yield from _changes_of_targets(old.targets, new.targets)
    elif old.targets or new.targets:
        yield f"it gives {_listed(new.outputs)}, not {_listed(old.outputs)}"
    else:
        before, after = _by_name(old.outputs), _by_name(new.outputs)
        yield from _name_changes(list(before), list(after), "it has the new output", "it no longer gives")
        for name, spec in after.items():
            if name in before and not _conforms(spec, before[name]):
                yield f"the output {name!r} is now {spec.summary}, not {before[name].summary}"


def _changes_of_targets(old: Sequence[Target], new: Sequence[Target]) -> Iterator[str]:
    if len(old) == len(new) == 1:
        yield from target_changes(old[0], new[0])
        return
    before, after = ({target.name: target for target in targets} for targets in (old, new))
    yield from _name_changes(list(before), list(after), "it also predicts", "it no longer predicts")
    for name in (name for name in after if name in before):
        yield from (f"for {name!r}, {change}" for change in target_changes(before[name], after[name]))


def _input_changes(old: Card, new: Card) -> Iterator[str]:
    """Even a dropped or moved column breaks those who send rows as lists, or call TF Serving."""
    if new.signature != old.signature:
        yield f"its signature is {new.signature!r}, not {old.signature!r}"
    if old.takes_columns != new.takes_columns:
        yield f"it takes {_what_it_takes(new)}, not {_what_it_takes(old)}"
        return
    before, after = _by_name(old.inputs), _by_name(new.inputs)
    yield from _name_changes(list(before), list(after), "it needs the new input", "it no longer takes")
    if new.takes_columns:
        yield from _column_changes(old, new)
        return
    for name, spec in after.items():
        if name in before and not _conforms(before[name], spec):
            yield f"the input {name!r} is now {spec.summary}, not {before[name].summary}"


def _column_changes(old: Card, new: Card) -> Iterator[str]:
    before, after = ({column.name: column.kind for column in card.columns} for card in (old, new))
    yield from _order_change(list(before), list(after), "columns")
    for name, kind in after.items():
        if before.get(name, kind) != kind:
            yield f"{name!r} is now a {kind}, not a {before[name]}"
    for name, unit in new.reading.units.items():
        if old.reading.units.get(name, unit) != unit:
            yield f"{name!r} is now in {unit}, not {old.reading.units[name]}"


def _conforms(spec: TensorSpec, to: TensorSpec) -> bool:
    """Whether every tensor that fits `spec` also fits `to`. An input may so grow looser, and an output stricter."""
    if spec.dtype != to.dtype or to.shape is None:
        return spec.dtype == to.dtype
    if spec.shape is None or len(spec.shape) != len(to.shape):
        return False
    return all(wanted in (None, size) for size, wanted in zip(spec.shape, to.shape, strict=True))


def _name_changes(old: Sequence[str], new: Sequence[str], added: str, removed: str) -> Iterator[str]:
    for change, ours, theirs in ((added, new, set(old)), (removed, old, set(new))):
        if names := [name for name in ours if name not in theirs]:
            yield f"{change} {_first_of(names)}"


def _order_change(old: Sequence[str], new: Sequence[str], what: str) -> Iterator[str]:
    if new != old and set(new) == set(old):
        yield f"its {what} are in another order"


def _what_it_takes(card: Card) -> str:
    return f"the {'column' if card.takes_columns else 'tensor'} {_first_of([spec.name for spec in card.inputs])}"


def _first_of(names: Sequence[str]) -> str:
    return repr(names[0]) + (f" and {len(names) - 1} more" if names[1:] else "")


def _listed(specs: Sequence[TensorSpec]) -> str:
    return ", ".join(repr(spec.name) for spec in specs)


def _by_name(specs: Sequence[TensorSpec]) -> dict[str, TensorSpec]:
    return {spec.name: spec for spec in specs}
