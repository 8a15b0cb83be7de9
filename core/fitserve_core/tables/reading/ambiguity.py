"""Resolving a spelling that has two readings, such as 1.234 or 01/02/2024, from the file's unambiguous cells.

The two candidate formats are numbered: 0 is the decimal point, or the day first, and 1 is the other. A cell is evidence
for a format if only that one can read it, as with 12,5 and 13/02/2024.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from fitserve_core.model.card import Ambiguity, Override
from fitserve_core.tables.reading.cells import Cell
from fitserve_core.tables.reading.column import Cells

Scan = Callable[[], Iterable[tuple[str, Cells]]]
"""A pass over a whole file, which yields the name and some cells of each column of one kind."""
Parsed = Mapping[Cell, Any]
"""Each cell's value in format 0 and in format 1, either of which is None if it is impossible."""

_FIRST_ROWS = 16
"""Evidence mostly comes at once, so these are looked at before a whole column is encoded."""


class Disambiguator:
    """Resolves one ambiguity in one file. `given` is the user's format, and `trained` that of the training file."""

    def __init__(
        self,
        ambiguity: Ambiguity,
        parse: Callable[[Cell], Sequence[Any] | None],
        scan: Scan,
        given: int | None,
        trained: int | None,
        overrides: Iterable[Override],
    ) -> None:
        self._ambiguity, self._parse, self._scan, self.given, self._trained = ambiguity, parse, scan, given, trained
        self._overrides = {each.column: each for each in overrides if each.ambiguity == ambiguity}
        self._evidence: dict[str, set[int]] = defaultdict(set)
        """The formats that each column has evidence for, in the cells read so far."""
        self._used: dict[str, int] = {}
        self.latest: int | None = None
        """The format in which an ambiguous cell was last read."""

    def resolve(self, name: str, parsed: Parsed, fallback: Callable[[int | None], set[int]]) -> dict[Cell, Any] | None:
        """The value of each of these cells of a column, or None if nothing decides between their readings.

        If the file has no evidence, `fallback` is given training's format, and returns the formats that remain.
        """
        self._evidence[name] |= {int(both[0] is None) for both in parsed.values() if None in both}
        if not undecided(parsed):
            return chosen(parsed, 0)
        override = self._overrides.get(name)
        formats = self._formats(name) or fallback(override.format if override else self._trained)
        if len(formats) != 1:
            return None
        self.latest = format = formats.pop()
        self._used.setdefault(name, format)
        return chosen(parsed, format)

    def confirms(self, name: str, cells: Cells, format: int) -> bool:
        """The fast path: whether cells that hold no evidence for the other format can all be read in `format`."""
        is_contested = name in self._overrides or 1 - format in self._evidence[name]
        if format != (self.given if is_contested or self.given is not None else self.first_evidence(cells)):
            return False
        self._evidence[name].add(format)
        self._used.setdefault(name, format)
        return True

    def first_evidence(self, cells: Cells) -> int | None:
        """The format of the first unambiguous cell, if there is one. Bare digits and stored values never are."""
        if not cells.text or cells.text.isdecimal():
            return None
        for part in (cells[:_FIRST_ROWS], cells):
            for both in map(self._parse, part.distinct):
                if both and None in both:
                    return int(both[0] is None)
        return None

    def of_file(self) -> int | None:
        """The whole file's format. None if its columns hold no evidence, or disagree."""
        formats = set(self._scanned.values()) if self.given is None else {self.given}
        return formats.pop() if len(formats) == 1 else None

    def departing_column(self, default: int | None = None) -> str | None:
        """A column whose cells all spoke against training's format, or against `default` if training had none.

        None if there is no such column, or if the user gave the format.
        """
        trained = default if self._trained is None else self._trained
        for name, evidence in self._evidence.items() if self.given is None else ():
            usual = self._overrides[name].format if name in self._overrides else trained
            if usual is not None and evidence == {1 - usual}:
                return name
        return None

    def overrides(self, names: Iterable[str]) -> Iterator[Override]:
        """Yield an override for each named column that was read in one format despite evidence for the other."""
        anywhere = set(self._scanned.values())
        for name in names:
            own = self._evidence[name] | self._scanned_in(name)
            format = self._used.get(name, min(own) if len(own) == 1 else None)
            if format is not None and 1 - format in own | anywhere:
                yield Override(name, self._ambiguity, format, 1 - format in own)

    def _formats(self, name: str) -> set[int]:
        """The candidate formats: the user's, else the column's, else those of the other columns.

        Evidence that training overrode does not count.
        """
        if self.given is not None:
            return {self.given}
        override = self._overrides.get(name)
        if override and override.despite_own_cells:
            return set()
        return set(self._evidence[name]) or self._scanned_in(name) or set(() if override else self._scanned.values())

    def _scanned_in(self, name: str) -> set[int]:
        return {self._scanned[name]} if name in self._scanned else set()

    @cached_property
    def _scanned(self) -> dict[str, int]:
        """The first evidence in each column. It costs a pass over the file, so it is computed only when needed."""
        formats = {}
        for name, cells in self._scan():
            if name not in formats and (format := self.first_evidence(cells)) is not None:
                formats[name] = format
        return formats


def undecided(parsed: Parsed) -> dict[Cell, Any]:
    """The cells whose two readings are both possible, and differ."""
    return {cell: both for cell, both in parsed.items() if both[0] != both[1] and None not in both}


def chosen(parsed: Parsed, format: int) -> dict[Cell, Any]:
    """Each cell's value in `format`, or its only one."""
    return {cell: both[1 - format] if both[format] is None else both[format] for cell, both in parsed.items()}
