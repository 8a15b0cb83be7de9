"""`evaluate --by`: a version's figures in each segment of the columns that the user names, which need not be inputs."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitserve_core.errors import InputError
from fitserve_core.evaluation.figures import PeriodLength
from fitserve_core.evaluation.ground_truth import TableFile, position_of
from fitserve_core.evaluation.scoreboard import ScoredRows
from fitserve_core.evaluation.segments import FEWEST_ROWS, MISSING, Errors, Rows, divide, pooled
from fitserve_core.model.card import Card, Column, ColumnKind, Target
from fitserve_core.model.heads import Head
from fitserve_core.model.report import Breakdown
from fitserve_core.model.score import Metric
from fitserve_core.tables.columns import KINDS
from fitserve_core.tables.columns.category import gather
from fitserve_core.tables.columns.kind import is_missing
from fitserve_core.tables.columns.reader import CellReader
from fitserve_core.tables.reading.cells import plural, quote
from fitserve_core.tables.reading.chunks import Table
from fitserve_core.tables.reading.column import Cells, concatenate
from fitserve_core.tables.reading.locale import Markers
from fitserve_core.tables.reading.names import suggest
from fitserve_core.tables.reading.stacked import find_table
from fitserve_training.tables.inputs import are_few
from fitserve_training.tables.kinds import guess_kind

_FEWEST_SEGMENTS, _MOST_SEGMENTS = 5, 31
"""Numbers and dates get as many as the rows can fill, within these. Of more categories, the small ones are pooled."""
_MOST_CATEGORIES = 100


class _Parsed(NamedTuple):
    kind: ColumnKind
    values: NDArray[Any]
    unparsed: list[int]


class ByColumns:
    """Some columns of a labelled file, by which its rows are divided."""

    def __init__(self, names: Sequence[str], card: Card, file: TableFile, length: PeriodLength | None) -> None:
        """Read the columns of these `names`. Dates go by periods of `length`. Raises InputError if one is absent."""
        self._length, self._lines = length, np.zeros(0, np.int64)
        self._columns: dict[str, _Parsed] = {}
        if not names:
            return
        wanted = [*(column.name for column in card.columns), *(target.name for target in card.targets), *names]
        table = find_table(file.source(wanted, card.reading), wanted)
        places = {table.names[at]: at for at in (_position(name, table) for name in names)}
        chunks = [(chunk.lines, [chunk.column(at) for at in places.values()]) for chunk in table.chunks()]
        if not chunks:
            return
        self._lines = np.concatenate([lines for lines, _ in chunks])
        cells = dict(zip(places, map(concatenate, zip(*(columns for _, columns in chunks), strict=True)), strict=True))
        inputs = {position_of(column.name, table): column for column in card.columns}
        markers = Markers((*card.reading.missing, *file.options.missing))
        columns = {
            name: inputs.get(at) or Column(name, guess_kind(cells[name], markers)) for name, at in places.items()
        }

        def of_kind(kind: ColumnKind) -> list[tuple[str, Cells]]:
            return [(name, cells[name]) for name, column in columns.items() if column.kind == kind]

        reader = CellReader(table.source, file.options, card.reading, of_kind)
        self._columns = {name: self._parse(column, cells[name], reader) for name, column in columns.items()}

    def warnings(self, scored: ScoredRows, target: Target) -> Iterator[str]:
        """What the segments of these rows leave out, or may be mistaken for."""
        rows = self._rows_of(scored)
        for name, column in self._columns.items():
            if column.kind == "number" and name == target.name:
                yield f"By {quote(name)} itself, every model shows a bias to the middle, by regression to the mean."
            if unparsed := int(np.isin(rows, column.unparsed).sum()):
                noun = KINDS[column.kind].noun
                yield f"In {plural(unparsed, 'row')}, {quote(name)} is not {noun}, and counts as missing."
            values = set(column.values[rows].tolist()) - {""} if column.kind == "category" else ()
            if len(values) > _MOST_SEGMENTS:
                yield (
                    f"{quote(name)} has {len(values):,} different values. Only those with {FEWEST_ROWS} rows or more "
                    f"are listed, {_MOST_CATEGORIES} at most."
                )

    def breakdowns(self, scored: ScoredRows, head: Head, metric: Metric) -> Iterator[Breakdown]:
        """One version's figures by each of the columns."""
        clusters = [each for each in (scored.subjects, scored.days) if each is not None]
        residuals = scored.predictions - scored.targets if head.has_level else None
        errors = Errors(scored.losses(metric), clusters, residuals, scored.hits)
        for name, column in self._columns.items():
            yield errors.by(name, self._segments(column, self._rows_of(scored)))

    def _rows_of(self, scored: ScoredRows) -> NDArray[np.intp]:
        """Their places in the columns. A scored row's id is its line."""
        return np.searchsorted(self._lines, scored.ids)

    def _parse(self, column: Column, cells: Cells, reader: CellReader) -> _Parsed:
        """Free text counts as a category, and so does a column whose cells are of several kinds."""
        if column.kind not in ("category", "text"):
            values, unparsed = reader.read(column, cells, self._lines)
            if column.minimum is not None or are_few(unparsed, int(np.sum(~is_missing(values)))):
                return _Parsed(column.kind, values, unparsed)
        texts = reader.read(Column(column.name, "category"), cells, self._lines).array
        return _Parsed("category", gather(texts.tolist()).texts, [])

    def _segments(self, column: _Parsed, rows: NDArray[np.intp]) -> list[Rows]:
        most = min(max(len(rows) // FEWEST_ROWS, _FEWEST_SEGMENTS), _MOST_SEGMENTS)
        segments = divide(column.kind, column.values[rows], most, self._length)
        named = [each for each in segments if each.value != MISSING]
        if column.kind != "category" or len(named) <= _MOST_SEGMENTS:
            return segments
        kept = [each.value for each in named[:_MOST_CATEGORIES] if len(each.indices) >= FEWEST_ROWS]
        return pooled(segments, {*kept, MISSING})


def _position(name: str, table: Table) -> int:
    if (at := position_of(name, table)) is None:
        raise InputError(f"{table.name} has no column {quote(name)} for --by. {suggest(name, table.names)}")
    return at
