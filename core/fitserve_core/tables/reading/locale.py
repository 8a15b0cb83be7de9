"""A file's locale: its markers of a missing value, its decimal mark, the order of its dates, and its units."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Literal

from fitserve_core.model.card import ColumnKind, Reading
from fitserve_core.tables.reading.ambiguity import Disambiguator
from fitserve_core.tables.reading.cells import Cell, clean
from fitserve_core.tables.reading.column import Cells
from fitserve_core.tables.reading.dates import Date, has_points, parse_date
from fitserve_core.tables.reading.numbers import parse_number
from fitserve_core.tables.reading.source import Source
from fitserve_core.tables.reading.zones import Zone

DECIMAL_MARKS: tuple[Literal["."], Literal[","]] = (".", ",")


class Markers:
    """The user's own spellings of a missing value. -200 also covers -200.0 and -200,0."""

    def __init__(self, markers: Iterable[str]) -> None:
        self._texts = {clean(marker).casefold() for marker in markers}
        numbers = [number for number in map(parse_number, self._texts) if number and not number.unit]
        self.numbers = [comma if point is None else point for point, comma, _ in numbers]

    def __bool__(self) -> bool:
        return bool(self._texts)

    def __contains__(self, text: str) -> bool:
        if text.casefold() in self._texts:
            return True
        number = parse_number(text) if self.numbers else None
        return number is not None and not number.unit and all(v is None or v in self.numbers for v in number[:2])


class Locale:
    """The conventions of one file, and what is learnt of them while it is read.

    A spelling with two readings goes by `options`, then by the file's other cells, then by `trained`. `scan` makes a
    pass over the file's columns of one kind.
    """

    def __init__(
        self,
        source: Source,
        options: Reading,
        trained: Reading,
        scan: Callable[[ColumnKind], Iterable[tuple[str, Cells]]],
    ) -> None:
        self.source, self.trained, self._options = source, trained, options
        self.markers = Markers((*trained.missing, *options.missing))
        numbers, dates = partial(scan, "number"), partial(scan, "date")
        # A file with another separator comes from another program, which need not share the faults of training's.
        overrides = trained.overrides if source.delimiter == trained.delimiter else ()
        marks = _format(options.decimal, "."), _format(trained.decimal, ".")
        self.decimal = Disambiguator("decimal", parse_number, numbers, *marks, overrides)
        given = _format(options.day_first, True)
        self.order = Disambiguator(
            "order", _date_with_year_last, dates, given, _format(trained.day_first, True), overrides
        )
        self.order_with_points = Disambiguator(
            "order_with_points", _date_with_points, dates, given, int(trained.month_first_with_points), overrides
        )
        """Where people write dates with points the day comes first, whatever they do with slashes."""
        self.units: dict[str, str] = {}
        """Each column's unit, or a notation such as h:mm or yy-mm-dd, where training saw none."""
        self.zones: dict[str, Zone] = {}
        """The zone of each training column of dates or times."""
        self.inferred_decimal: int | None = None
        """The format that a whole column suggested in training, though no single cell was evidence for it."""
        self.spans: dict[str, tuple[float, float]] = {}
        """The range of each column that had numbers beyond the card's."""

    def parsed(self, parse: Callable[[Cell], Any], distinct: Iterable[Cell]) -> dict[Cell, Any]:
        """What `parse` makes of each of the `distinct` cells, leaving out markers and those for which it gives None."""
        unmarked = (cell for cell in distinct if clean(cell) not in self.markers) if self.markers else distinct
        return {cell: value for cell in unmarked if (value := parse(cell)) is not None}

    def reading(self, names: Sequence[str]) -> Reading:
        """What a card keeps of a training file's locale, once the columns of these names have been read."""
        decimal, order = self.decimal.of_file(), self.order.of_file()
        decimal = self.inferred_decimal if decimal is None else decimal
        order = self.order.latest if order is None else order
        conventions = self.decimal, self.order, self.order_with_points
        return Reading(
            self.source.encoding,
            None if decimal is None else DECIMAL_MARKS[decimal],
            None if order is None else order == 0,
            self._options.missing,
            {name: unit for name in names if (unit := self.units.get(name))},
            self.source.delimiter,
            self.source.sheet,
            month_first_with_points=self.order_with_points.of_file() == 1,
            overrides=tuple(override for each in conventions for override in each.overrides(names)),
            spans={name: self.spans[name] for name in names if name in self.spans},
        )


def _format(choice: object, first: object) -> int | None:
    return None if choice is None else int(choice != first)


def _date_with_year_last(cell: Cell) -> Date | None:
    return None if str(cell)[:4].isdecimal() else parse_date(cell)


def _date_with_points(cell: Cell) -> Date | None:
    return parse_date(cell) if has_points(cell) else None
