"""Keeping a retrained model compatible with the released version's callers.

It takes over that version's task, classes, kinds and order of columns, unless the table or the options rule that out.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from fitserve_core.errors import InputError, StoreError
from fitserve_core.model.card import Column, ColumnKind, Reading, Task
from fitserve_core.model.report import read_report
from fitserve_core.tables.columns import KINDS
from fitserve_core.tables.columns.reader import CellReader
from fitserve_core.tables.reading.cells import Labels, quote
from fitserve_core.tables.reading.names import loosely
from fitserve_training.fitted import Incumbent
from fitserve_training.tables.inputs import Input, LeftOut, read_input
from fitserve_training.tables.raw_table import RawTable
from fitserve_training.tables.table_reader import TableReader
from fitserve_training.tables.target import Targets


class ReleasedSchema:
    """Adjusts what was inferred from a new table, and notes each change for `remarks`."""

    def __init__(self, incumbent: Incumbent, table: RawTable, reader: CellReader) -> None:
        self._incumbent, self._table, self._reader = incumbent, table, reader
        self._targets = {target.name: target for target in incumbent.card.targets}
        self._changes: list[str] = []

    def targets(self, fresh: Targets, read_as: Callable[[Task], Targets] | None) -> Targets:
        """The `fresh` targets under the released task, and in its spellings and order of the classes.

        `read_as` reads them again for another task. It is None if the user gave the task.
        """
        targets, name, task = fresh, fresh.target.name, fresh.target.task
        if not (released := self._targets.get(name)):
            return fresh
        if task != released.task and read_as:
            with suppress(InputError):
                targets = read_as(released.task)
                option = quote(f"{name}={task}") if self._table.targets[1:] else task
                self._changes.append(f"take the task for {task} (--task {option})")
        old, labels = released.classes, Labels(released.classes)
        new = [labels.find(each) or each for each in targets.target.classes]
        if not old or sorted(new) != sorted(old):
            return targets
        places = np.array(list(map(old.index, new)))
        return targets._replace(target=structs.replace(targets.target, classes=old), values=places[targets.values])

    def inputs(self, fresh: dict[int, Input | LeftOut], given: set[int]) -> dict[int, Input | LeftOut]:
        """The `fresh` inputs with the released kinds and order, and without the columns that the release left out.

        The columns at the positions in `given` were set by an option, and keep their kind.
        """
        names, released = self._table.names, {column.name: column for column in self._incumbent.card.columns}
        left_out, roles = self._left_out(), dict(fresh)
        for at, role in fresh.items():
            name, kind = names[at], role.column.kind if isinstance(role, Input) else None
            if at in given:
                continue
            if name in released and kind != released[name].kind and (kept := self._as(released[name], at)):
                roles[at] = kept
            elif kind and name in left_out:
                roles[at] = LeftOut(f"as in version {self._incumbent.version}")
            if roles[at] is not role:
                option = f"--kind {quote(f'{name}={kind}')}" if kind else f"--ignore {quote(name)}"
                self._changes.append(
                    f"{f'read {quote(name)} as {kind}' if kind else f'leave {quote(name)} out'} ({option})"
                )
        order = {name: place for place, name in enumerate(released)}
        return dict(sorted(roles.items(), key=lambda item: order.get(names[item[0]], len(order))))

    def own_reading(self, kinds: dict[int, ColumnKind]) -> dict[str, NDArray[Any]] | None:
        """The table as the released version would read it when served. None if it could not."""
        card, table = self._incumbent.card, self._table
        reader = TableReader(table, kinds, Reading(), card.reading)
        if not {column.name for column in card.columns} <= set(table.names):
            return None
        for each in (reader, self._reader):  # The options may settle what its own conventions leave open.
            with suppress(InputError):
                return {column.name: self._served(column, each) for column in card.columns}
        return None

    def remarks(self) -> list[str]:
        """A sentence that says what was kept for the callers' sake, and which options undo that.

        Empty if nothing was.
        """
        kept = f"Kept the inputs and task of version {self._incumbent.version}, for its callers."
        return [f"{kept} A fresh reading would {'; '.join(self._changes)}."] if self._changes else []

    def _as(self, column: Column, at: int) -> Input | None:
        try:
            role = read_input(self._table, self._reader, at, column.kind)
            if isinstance(role, Input):
                return role
            return None if role.cause == "empty" else Input(column, self._served(column, self._reader), role.note, [])
        except InputError:
            return None

    def _served(self, column: Column, reader: CellReader) -> NDArray[Any]:
        table = self._table
        values = reader.read(column, table.columns[table.names.index(column.name)], table.lines).array
        tensor, _ = KINDS[column.kind].field(column).read(values.tolist())
        return np.array(list(map(bytes.decode, tensor)), object) if tensor.dtype == object else tensor

    def _left_out(self) -> set[str]:
        """The columns of the released version's table that it did not use, apart from those of its `--ignore`."""
        card = self._incumbent.card
        try:
            notes = read_report(self._incumbent.folder).columns
        except StoreError:
            return set()
        used = {column.name for column in card.columns}
        ignored = set(map(loosely, card.spec.get("ignore", ())))
        return {note.name for note in notes if note.name not in used and loosely(note.name) not in ignored}
