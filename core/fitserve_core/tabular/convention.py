"""Settling a spelling that has two readings, such as 1.234 or 01/02/2024, by the file's other cells."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from fitserve_core.tabular.cells import Cell

Survey = Callable[[], Iterable[tuple[str, Sequence[Cell]]]]
"""Goes through a whole file, giving the name and some cells of each column of one kind."""


class Convention:
    """A choice between two sides. `parse` gives a cell's reading on side 0 and on side 1, each None if impossible."""

    def __init__(self, parse: Callable[[Cell], Sequence[Any] | None], given: int | None, survey: Survey) -> None:
        self._parse, self.given, self._survey = parse, given, survey

    def sides(self, name: str, readings: Iterable[Sequence[Any]]) -> set[int]:
        """The sides that speak for a column: the user's, else those of its `readings`, its other rows or the file."""
        if self.given is not None:
            return {self.given}
        if shown := {int(both[0] is None) for both in readings if None in both}:
            return shown
        return {self._shown[name]} if name in self._shown else set(self._shown.values())

    def of_file(self) -> int | None:
        sides = self.sides("", ())
        return sides.pop() if len(sides) == 1 else None

    def first_shown(self, cells: Iterable[Cell]) -> int | None:
        """The side of the first cell that can be read in one way only."""
        return next((int(both[0] is None) for both in map(self._parse, cells) if both and None in both), None)

    @cached_property
    def _shown(self) -> dict[str, int]:
        """Costs a pass over the file, so it is made only when a cell needs it."""
        shown = {}
        for name, cells in self._survey():
            if name not in shown and (side := self.first_shown(dict.fromkeys(cells))) is not None:
                shown[name] = side
        return shown


def undecided(parsed: Mapping[Cell, Any]) -> dict[Cell, Any]:
    """The cells whose two readings are both possible, and differ."""
    return {cell: both for cell, both in parsed.items() if both[0] != both[1] and None not in both}


def chosen(parsed: Mapping[Cell, Any], side: int) -> dict[Cell, Any]:
    """Each cell's reading on `side`, or its only one."""
    return {cell: both[1 - side] if both[side] is None else both[side] for cell, both in parsed.items()}
