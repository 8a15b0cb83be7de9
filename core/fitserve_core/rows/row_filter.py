"""Deciding which rows of a file to skip when scoring it: empty rows, headings and notes.

The method is a rule of thumb. A row with two or more filled cells is data. A single filled cell is checked against the
column's type and known categories in the model card.
"""

from collections.abc import Mapping

from fitserve_core.model.card import Column
from fitserve_core.tables.columns import KINDS
from fitserve_core.tables.columns.unparsed import is_remembered
from fitserve_core.tables.reading.cells import Cell, clean, is_gap
from fitserve_core.tables.reading.numbers import is_amount


class CardRowFilter:
    """The `RowFilter` for a table model, whose columns are `inputs`, by their position in the file.

    In a request, only a total is ever skipped.
    """

    def __init__(self, inputs: Mapping[int, Column], *, is_request: bool) -> None:
        self._inputs, self._is_request = inputs, is_request
        self._belongs = {at: KINDS[column.kind].belonging(column) for at, column in inputs.items()}

    def skip_reason(self, cells: list[Cell]) -> str | None:
        """Why the row of `cells` should be skipped, as a phrase for the user, or None if it is data."""
        if len(cells) < 2:
            return None
        filled = [at for at, cell in enumerate(cells) if not is_gap(cell)]
        if not filled:
            return None if any(self._holds(at, cell) for at, cell in enumerate(cells) if cell != "") else "empty"
        if len(filled) > 1:
            return None
        at, cell = filled[0], cells[filled[0]]
        if at not in self._inputs:
            # Beside an id, the one input of a model may well be missing.
            is_data = len(self._inputs) == 1 and (at > 0 or " " not in clean(cell))
            return None if is_data else "a row with none of the model's inputs"
        column = self._inputs[at]
        is_data = is_amount(cell) or is_remembered(column, cell) or self._belongs[at](clean(cell))
        is_alone = len(self._inputs) == 1 and column.kind == "category"
        # Training never saw a row with nothing but its text.
        is_unheard_of = column.kind == "text" and sum(not other.missing for other in self._inputs.values()) > 2
        return None if (is_data or is_alone) and not is_unheard_of else "a heading or a note"

    def is_value(self, at: int, cell: Cell) -> bool:
        """Whether `cell`, at position `at`, counts as data: a known category or, in a request, any category or text."""
        column = self._inputs.get(at)
        if column is None or column.kind not in ("category", "text"):
            return False
        return self._is_request or (column.kind == "category" and self._holds(at, cell))

    def _holds(self, at: int, cell: Cell) -> bool:
        return (
            at in self._inputs and self._inputs[at].kind in ("category", "boolean") and self._belongs[at](clean(cell))
        )
