"""Finding the columns of a table that fill each input of an imported network.

An input takes the column of its name, or those numbered after it. Another matrix takes the other columns: in the
released network's order, or else the table's. If a Normalization layer shows that they belong in another order, an
assignment of columns to its means and deviations gives that one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from fitserve_core.errors import InputError
from fitserve_core.model.card import Card, Column, TensorSpec
from fitserve_core.tables.columns.reader import CellReader
from fitserve_core.tables.reading.cells import plural, quote, quote_all
from fitserve_core.tables.reading.names import locate, suggest
from fitserve_training.imported.network import Network, width_of
from fitserve_training.imported.tensors import holds_tensors
from fitserve_training.tables.arrays import Floats
from fitserve_training.tables.kinds import is_id_name
from fitserve_training.tables.raw_table import RawTable

_MOST_MISFIT = 0.5
"""A column fits a feature if their means are within about half a standard deviation, and their spreads alike."""
_ADVICE = "Name them in the network's order with --columns A,B,C."


class Matched(NamedTuple):
    """The positions of the columns that fill each input, and what to tell the user about that choice."""

    positions: dict[str, list[int]]
    remarks: list[str]


def match_columns(
    network: Network, table: RawTable, reader: CellReader, given: Sequence[str], released: Card | None
) -> Matched:
    """Match by the `given` names if there are any, and else as the module says. Raises InputError."""
    if given:
        return Matched(_as_given(network.inputs, table, given), [])
    for option, reserved in ("--target", table.targets), ("--weight", [] if table.weight is None else [table.weight]):
        found = locate([spec.name for spec in network.inputs], [table.names[at] for at in reserved])
        if both := [name for name, places in found.items() if places]:
            raise InputError(f"{quote(both[0])} is an input of the network, so it cannot be the {option}.")
    free = [at for at in range(len(table.names)) if at not in table.reserved | table.ignored]
    found = locate([spec.name for spec in network.inputs], [table.names[at] for at in free])
    named = {spec: free[found[spec.name][0]] for spec in network.inputs if found[spec.name]}
    positions = {spec.name: [at] for spec, at in named.items() if _columns_needed(spec, table, at) == 1}
    places = {table.names[at]: at for at in free}
    for spec in network.inputs:
        if spec.name not in positions and places.keys() >= set(own := numbered(spec.name, width_of(spec) or 1)):
            positions[spec.name] = [places[name] for name in own]
    unnamed = [spec for spec in network.inputs if spec.name not in positions]
    if not unnamed:
        return Matched(positions, [])
    absent = [spec.name for spec in unnamed if width_of(spec) == 1]
    if absent and len(network.inputs) > 1:
        raise InputError(
            f"{table.name} has no column for the network's input {quote_all(absent)}. "
            f"{suggest(absent[0], table.names)} If the columns have other names: {_ADVICE}"
        )
    if len(unnamed) > 1:
        raise InputError(f"Which columns fill the inputs {_listed(network.inputs)}? {_ADVICE}")
    rest = [at for at in free if not any(at in own for own in positions.values())]
    columns, remarks = _for_unnamed(unnamed[0], network, table, reader, rest, released)
    return Matched(positions | {unnamed[0].name: columns}, remarks)


def numbered(name: str, count: int) -> list[str]:
    """The names of the columns that an array of this name is split into."""
    return [name] if count == 1 else [f"{name}_{at}" for at in range(1, count + 1)]


def _as_given(inputs: Sequence[TensorSpec], table: RawTable, names: Sequence[str]) -> dict[str, list[int]]:
    places = [table.position(name, "--columns") for name in names]
    if len(set(places)) < len(places) or set(places) & table.reserved:
        raise InputError("--columns must name each column once, and no target or weight.")
    positions, start = {}, 0
    for spec in inputs:
        count = _columns_needed(spec, table, places[min(start, len(places) - 1)])
        positions[spec.name], start = places[start : start + count], start + count
    if start != len(places):
        raise InputError(f"--columns names {len(places):,}, and the network takes {start:,}: {_listed(inputs)}.")
    return positions


def _columns_needed(spec: TensorSpec, table: RawTable, first: int) -> int:
    """How many columns the input takes, if it starts with the one at `first`."""
    return 1 if holds_tensors(spec, table, first) else width_of(spec) or 1


def _for_unnamed(
    spec: TensorSpec, network: Network, table: RawTable, reader: CellReader, free: list[int], released: Card | None
) -> tuple[list[int], list[str]]:
    whole = [at for at in free if holds_tensors(spec, table, at)]
    width = width_of(spec)
    if len(whole) == 1:
        return whole, []
    if whole or width is None:
        raise InputError(f"Which column has the files or lists for {_listed([spec])}? Name it with --columns.")

    usable = [at for at in free if (table.kind_of(at) in ("number", "boolean")) != (spec.dtype == "string")]
    ids = {at for at in free if is_id(table, at)}
    choices = usable, [at for at in usable if at not in ids], [at for at in free if at not in ids]
    usual = next((each for each in choices if len(each) == width), None)
    remark = "in the table's order"
    if (before := _as_released(released, table, free)) and len(before) == width:
        usual, remark = before, "in the released version's order"
    if network.keras and (moments := network.keras.moments()) and 1 < len(moments[0]) == width <= len(usable):
        misfits = {at: _misfits(table, reader, at, *moments) for at in free}
        if not (usual and max(misfits[at][place] for place, at in enumerate(usual)) < _MOST_MISFIT):
            if assigned := _assigned(table, misfits):
                usual, remark = assigned, "in the order that fits its Normalization layer"
            else:
                remark += ", though they are unlike what its Normalization layer was adapted to"
    if usual is None:
        raise InputError(
            f"The network takes {plural(width, 'column')} in {_listed([spec])}, and {table.name} has "
            f"{len(usable):,} for it: {quote_all([table.names[at] for at in usable], 20)}. {_ADVICE}"
        )
    return usual, [f"The columns fill {quote(spec.name)} {remark}. To overrule it: --columns A,B,C."] * (width > 1)


def _as_released(released: Card | None, table: RawTable, free: list[int]) -> list[int]:
    """The free columns that the released version takes, in its network's order, which may not be its callers'."""
    names = (released.spec.get("columns") or [column.name for column in released.columns]) if released else ()
    found = locate(names, table.names)
    return [places[0] for places in found.values() if places and places[0] in free]


def _misfits(table: RawTable, reader: CellReader, at: int, means: Floats, deviations: Floats) -> Floats:
    """How far the column at `at` is from each feature: its mean in deviations, plus half the log ratio of the two."""
    if (kind := table.kind_of(at)) not in ("number", "boolean"):
        return np.full(len(means), np.inf)
    values = reader.read(Column(table.names[at], kind), table.columns[at], table.lines).array
    numbers = (values[values != ""] == "true") if kind == "boolean" else values[~np.isnan(values)]
    if not len(numbers):
        return np.full(len(means), np.inf)
    deviations, own = np.maximum(deviations, 1e-7), max(numbers.std(), 1e-7)
    return np.asarray(np.abs(numbers.mean() - means) / deviations + np.abs(np.log(own / deviations)) / 2)


def _assigned(table: RawTable, misfits: dict[int, Floats]) -> list[int] | None:
    """The column for each feature, or None if no assignment fits. Raises InputError if several do."""
    costs = np.minimum(np.column_stack(list(misfits.values())), 1e6)
    features, chosen = linear_sum_assignment(costs)
    if costs[features, chosen].max() >= _MOST_MISFIT:
        return None
    positions = [list(misfits)[at] for at in chosen]
    if np.count_nonzero(costs < _MOST_MISFIT) > len(features):
        guess = ",".join(table.names[at] for at in positions)
        raise InputError(f"It is unclear which columns the network takes, or in which order. {_ADVICE} Maybe: {guess}")
    return positions


def is_id(table: RawTable, at: int) -> bool:
    """Whether the column at position `at` only names the rows."""
    cells, name = table.columns[at], table.names[at]
    return (name in table.source.index or is_id_name(name)) and len(set(cells)) == len(cells)


def _listed(inputs: Sequence[TensorSpec]) -> str:
    return ", ".join(f"{quote(spec.name)} ({spec.summary})" for spec in inputs)
