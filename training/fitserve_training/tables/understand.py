"""Schema inference: from a user's table to a `Dataset`, with a note on every choice.

The steps are: parse the targets and choose their tasks, infer each input's kind, find any series or else choose how to
hold rows out, keep to the released version's schema, and hide private values.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np
from msgspec import structs

from fitserve_core.errors import InputError
from fitserve_core.model.card import ColumnKind, Reading, Task
from fitserve_core.model.report import ColumnNote
from fitserve_core.tables.columns.reader import CellReader
from fitserve_core.tables.reading.cells import plural, quote, quote_all
from fitserve_core.tables.reading.names import locate
from fitserve_training.fitted import Incumbent
from fitserve_training.series.recognition import Layout, find_layout
from fitserve_training.tables import cautions, privacy
from fitserve_training.tables.arrays import Flags, Floats, codes_of, paired
from fitserve_training.tables.association import encode_targets
from fitserve_training.tables.candidates import structure_of
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.inputs import Input, LeftOut, infer_input, read_input
from fitserve_training.tables.kinds import are_codes, is_id_name
from fitserve_training.tables.raw_table import MAX_INPUTS, RawTable, place_in, rows_of_file
from fitserve_training.tables.released_schema import ReleasedSchema
from fitserve_training.tables.sentences import merged
from fitserve_training.tables.spec import Sources, TableSpec
from fitserve_training.tables.splits.structure import Structure
from fitserve_training.tables.table_reader import TableReader
from fitserve_training.tables.target import Targets, read_targets
from fitserve_training.tables.target_options import by_position, target_columns
from fitserve_training.tables.weights import checked_weights, describe_weights, read_weights

Roles = dict[int, Input | LeftOut]
"""By the position of each column that is neither ignored nor reserved: an input, or why it is none."""
Parsed = dict[int, Targets]
"""The targets by their position, in the order in which they were asked for."""


def load_dataset(spec: TableSpec, source: Sources = None, incumbent: Incumbent | None = None) -> Dataset:
    """Read the spec's table, or `source` in its place, and infer its schema. Raises InputError."""
    table = RawTable(spec, source)
    names, given = table.names, set(table.kinds)
    kinds = {at: table.kind_of(at) for at in range(len(names)) if at not in table.ignored}
    options = Reading(decimal=spec.decimal, day_first=spec.day_first, missing=spec.missing)
    reader = TableReader(table, kinds, options, Reading())

    released, before = None, None
    if incumbent and {each.name for each in incumbent.card.targets} & {names[at] for at in table.targets}:
        released, before = ReleasedSchema(incumbent, table, reader), incumbent.card
    weights = read_weights(table, reader)
    counted = np.ones(len(table.lines), bool) if weights is None else weights != 0
    targets = _read_targets(spec, table, reader, kinds, counted, released)
    kept, left_out = _drop_rows_without_target(table, targets, counted)
    targets = {at: each._replace(known=each.known[kept]) for at, each in targets.items()}
    weights = None if weights is None else checked_weights(table, weights[kept])
    remarks = [*table.remarks, *_remarks_on(targets)]

    encoded = np.hstack([encode_targets(each.filled) for each in targets.values()])
    roles = _read_inputs(table, reader, {at: kind for at, kind in kinds.items() if at not in table.reserved}, encoded)
    if len(table.reserved) > 1:
        layout = None
        remarks += _instead_of_a_forecast(spec, table, reader, roles, targets)
    elif layout := find_layout(spec, table, reader, roles, targets[table.targets[0]], before):
        roles, given, spec = roles | layout.roles, given | layout.roles.keys(), _with_private_keys(spec, layout)
    structure = layout.structure if layout else structure_of(spec, table, reader, roles, targets.values(), before)
    roles |= _inputs_for(structure, table, reader, {at: roles[at] for at in roles.keys() - given}, encoded)
    repeats, of_ignored = privacy.repeated_ids(roles, table, structure.subjects, spec)
    roles |= {at: role for at, role in repeats.items() if not (layout and names[at] in layout.forecast.key)}
    if released:
        roles = released.inputs(roles, given | of_ignored)
    inputs = _check_inputs(table, roles)
    settled = {names[at] for at in given} | {column.name for column in (before.columns if before else ())}
    predicted = target_columns(spec, table, targets, weights, before)
    notes = {at: ColumnNote(names[at], "target", each.note) for at, each in targets.items()}
    if table.weight is not None and weights is not None:
        notes[table.weight] = ColumnNote(names[table.weight], "weight", describe_weights(weights))
    warnings = {
        each.target.name: [*each.warnings, *_cautions(inputs, each, structure, layout)] for each in targets.values()
    }
    dataset = Dataset(
        columns=tuple(each.column for each in inputs),
        inputs={each.column.name: each.values for each in inputs},
        target=predicted[0].target,
        targets=predicted[0].values,
        metric=predicted[0].metric,
        several=tuple(predicted) if len(predicted) > 1 else (),
        weight=None if table.weight is None else names[table.weight],
        weights=weights,
        structure=structure,
        layout=layout,
        lines=np.array(table.lines),
        place=partial(place_in, table.sources),
        reading=reader.reading([*(each.column.name for each in inputs), *(names[at] for at in targets)]),
        key=_key(table, roles),
        notes=[notes.get(at) or _note(name, roles.get(at)) for at, name in enumerate(names)],
        remarks=[
            *remarks,
            *(line for each in inputs for line in each.remarks),
            *(released.remarks() if released else ()),
        ],
        left_out=left_out,
        warnings=merged(warnings),
        as_released=released.own_reading(kinds) if released else None,
        provisional_inputs=frozenset(each.column.name for each in inputs if each.column.kind == "text") - settled,
    )
    return privacy.protect(dataset, spec, settled)


def _read_targets(
    spec: TableSpec,
    table: RawTable,
    reader: CellReader,
    kinds: dict[int, ColumnKind],
    counted: Flags,
    released: ReleasedSchema | None,
) -> Parsed:
    if spec.is_forecast and len(table.reserved) > 1:
        raise InputError(
            "A forecast takes one --target and no --weight. Train one for each target, "
            "or drop --horizon and --series for a table model."
        )
    tasks: dict[int, Task] = by_position(spec.task or ("regression" if spec.is_forecast else None), "--task", table)
    targets = {}
    for at in table.targets:
        read = partial(read_targets, table=table, reader=reader, at=at, kind=kinds[at], counted=counted)
        fresh = read(tasks.get(at))
        targets[at] = released.targets(fresh, None if at in tasks else read) if released else fresh
    return targets


def _remarks_on(targets: Parsed) -> Iterator[str]:
    for each in targets.values():
        yield from each.remarks
        if lacking := int(np.sum(~each.known)):
            single = ", or a class that no other row has" if each.single else ""
            yield (
                f"No {quote(each.target.name)}{single} in {plural(lacking, 'row')}, "
                "from which the other targets are still learnt."
            )


def _instead_of_a_forecast(
    spec: TableSpec, table: RawTable, reader: CellReader, roles: Roles, targets: Parsed
) -> Iterator[str]:
    """A remark if the table would have been forecast, had it one target and no weights."""
    with suppress(InputError):
        if find_layout(
            spec, table, reader, roles, (first := targets[table.targets[0]])._replace(values=first.filled), None
        ):
            yield (
                "The rows are regular series, but a forecast takes one target and no weights. So this is a table "
                "model, which does not use a series' latest values. For a forecast, train each target by itself."
            )


def _with_private_keys(spec: TableSpec, layout: Layout) -> TableSpec:
    """The list of a forecast's series is data, so only the user can make it public."""
    keys = (name for name in layout.forecast.series if not any(locate(spec.public, [name]).values()))
    return structs.replace(spec, private=(*spec.private, *keys))


def _cautions(inputs: list[Input], targets: Targets, structure: Structure, layout: Layout | None) -> Iterator[str]:
    """What tells series apart explains much by nature, and a forecast states no error for a new one."""
    if layout:
        of_series = (*layout.forecast.series, *layout.static)
        inputs, structure = [each for each in inputs if each.column.name not in of_series], Structure(structure.time)
    if not targets.known.all():
        rows = np.flatnonzero(targets.known)
        inputs, structure = [each._replace(values=each.values[rows]) for each in inputs], structure.take(rows)
    return cautions.about_columns(inputs, targets, structure)


def _drop_rows_without_target(table: RawTable, targets: Parsed, counted: Flags) -> tuple[Flags, list[str]]:
    """Drop the rows that have no target to learn. Returns which rows were kept, and the sentences that say so."""
    kept, is_single = np.any([each.known for each in targets.values()], axis=0), np.zeros(len(counted), bool)
    is_single[[row for each in targets.values() for row in each.single]] = True
    reasons = {
        "with a weight of 0": ~counted,
        "with no target": counted & ~kept & ~is_single,
        "whose class no other row has": ~kept & is_single,
    }
    return kept, table.drop(reasons)


def _read_inputs(table: RawTable, reader: CellReader, kinds: dict[int, ColumnKind], encoded: Floats) -> Roles:
    roles = {
        at: read_input(table, reader, at, kind) if at in table.kinds else infer_input(table, reader, at, kind, encoded)
        for at, kind in kinds.items()
    }
    count = sum(isinstance(role, Input) for role in roles.values())
    if count > MAX_INPUTS:
        raise table.too_wide()
    # With nothing else to learn from, 1, 2, 3... is the x of a curve.
    counters = [] if count else [at for at, role in roles.items() if _is_left_out(role, "counter")]
    return roles | {at: read_input(table, reader, at, "number") for at in counters}


def _inputs_for(structure: Structure, table: RawTable, reader: CellReader, roles: Roles, encoded: Floats) -> Roles:
    """A counter that tells the time is an input after all. Subjects' numbers and other codes become categories."""
    changed: Roles = {}
    for at, role in roles.items():
        name = table.names[at]
        if structure.time and name == structure.time.column:
            if _is_left_out(role, "counter"):
                changed[at] = read_input(table, reader, at, "number")
        elif isinstance(role, Input) and role.column.kind == "number":
            if structure.subjects and name == structure.subjects.id_column:
                changed[at] = read_input(table, reader, at, "category")
            elif not reader.units.get(name) and _are_lasting_codes(role.values, encoded, structure):
                remark = f"{quote(name)} is read as codes, since the target does not follow their order."
                if isinstance(codes := read_input(table, reader, at, "category"), Input):
                    changed[at] = codes._replace(remarks=[f"{remark} To overrule it: --kind {quote(f'{name}=number')}"])
    return changed


def _are_lasting_codes(values: Floats, encoded: Floats, structure: Structure) -> bool:
    """A category only helps if the rows to come have its values, unlike a week's number or a subject's weight."""
    known = ~np.isnan(values)
    if not are_codes(values[known], encoded[known]):
        return False
    if time := structure.time:
        is_late = time.values > np.nanquantile(time.values, 0.8)
        if 2 * np.isin(values[is_late], values[~is_late]).sum() < is_late.sum():
            return False
    if not (subjects := structure.subjects):
        return True
    codes, count = codes_of(values), subjects.codes.max() + 1
    return bool(paired(subjects.codes, codes).max() + 1 > count or 5 * (codes.max() + 1) <= count)


def _check_inputs(table: RawTable, roles: Roles) -> list[Input]:
    if inputs := [role for role in roles.values() if isinstance(role, Input)]:
        return inputs
    reasons = [f"{quote(table.names[at])} ({role.note})" for at, role in roles.items()][:10]
    advice = f" Left out: {', '.join(reasons)}. To use one anyway, give its kind with --kind." if reasons else ""
    targets = quote_all([table.names[at] for at in table.targets])
    raise InputError(f"{table.name} has no column to predict {targets} from.{advice}")


def _key(table: RawTable, roles: Roles) -> str | None:
    """The column that is no input, and names each row."""
    for at, (name, cells) in enumerate(zip(table.names, table.columns, strict=True)):
        role = roles.get(at)
        is_id = _is_left_out(role, "id", "counter") or (is_id_name(name) and not isinstance(role, Input))
        first = cells[rows_of_file(table.lines, 0)]
        if is_id and at not in table.reserved and len(first.distinct) >= 0.99 * len(first):
            return name
    return None


def _note(name: str, role: Input | LeftOut | None) -> ColumnNote:
    if isinstance(role, Input):
        return ColumnNote(name, role.column.kind, role.note)
    return ColumnNote(name, "left out", role.note if role else "ignored, as asked")


def _is_left_out(role: Input | LeftOut | None, *causes: str) -> bool:
    return isinstance(role, LeftOut) and role.cause in causes
