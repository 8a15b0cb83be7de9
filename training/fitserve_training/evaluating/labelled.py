"""Running one version on a labelled file, which it reads as it would when served."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitserve_core.errors import InputError
from fitserve_core.evaluation.ground_truth import GroundTruthReader, TableFile, target_of
from fitserve_core.evaluation.periods import NO_DAY
from fitserve_core.evaluation.scoreboard import ScoredRows
from fitserve_core.model.card import Card, Target
from fitserve_core.model.examples import Run
from fitserve_core.model.heads import head_of
from fitserve_core.rows import schema_for
from fitserve_core.rows.batches import ChunkReader, wanted_names
from fitserve_core.series.grid import Grid
from fitserve_core.tables.columns.kind import is_missing
from fitserve_core.tables.reading.cells import clean, plural, quote
from fitserve_core.tables.reading.chunks import Chunk, SkipSummary, Table
from fitserve_core.tables.reading.column import Cells
from fitserve_core.wire import Tensors, joined, rows_of


class Labelled(NamedTuple):
    """The rows that have a true value."""

    inputs: Tensors
    outputs: Tensors
    scored: ScoredRows
    remarks: list[str]


def predict(name: str, card: Card, run: Run, file: TableFile, dated_by: str | None) -> Labelled:
    """The version's inputs, outputs and scores for the file's rows. The date column `dated_by` gives each its day."""
    target, schema = target_of(name, card), schema_for(card)
    source = file.source([*wanted_names(card), target.name], card.reading)
    reader = ChunkReader(card, schema, source, file.options, strict=False)
    ground_truth = GroundTruthReader(target, card, reader.table, file.options)
    parts: list[list[Tensors]] = []
    skipped, unlabelled = SkipSummary(), 0
    for chunk in reader.table.chunks():
        skipped.add(chunk.skipped)
        if not chunk:
            continue
        targets, batch = ground_truth.read(chunk), reader.read(chunk).batch
        with reader.naming_lines(chunk):
            outputs = run(batch.tensors)
            schema.predictions(outputs, batch.rows)  # it refuses what a server would
        known = ~is_missing(targets)
        unlabelled += int(np.sum(~known))
        about = {"lines": chunk.lines, "targets": targets, "subjects": _subjects(card, reader, chunk)}
        parts.append([rows_of(side, known) for side in (batch.tensors, outputs, about)])
    if not any(len(about["lines"]) for _, _, about in parts):
        raise InputError(f"{source.name} has no row with a value for {quote(target.name)}")
    inputs, outputs, about = map(joined, zip(*parts, strict=True))
    dates = [inputs[column.name] for column in card.columns if (column.name, column.kind) == (dated_by, "date")]
    days = _days(dates[0]) if dates else np.full(len(about["lines"]), NO_DAY)
    scored = _scored(target, outputs, about, days)
    if card.forecast:
        grid = Grid(card.forecast)
        scored = scored._replace(ahead=grid.ahead(grid.moments(inputs)))
    return Labelled(inputs, outputs, scored, list(_remarks(reader.table, skipped, unlabelled, target)))


def _subjects(card: Card, reader: ChunkReader, chunk: Chunk) -> NDArray[np.int64]:
    """The same number for the rows of one subject, and for all rows if the file names none.

    Subjects that recur are all that the model will meet, not a sample of them, so they add no uncertainty.
    """
    uses = card.score.uses if card.score else ()
    recur = uses and uses[0].new_subjects is not None and uses[0].new_subjects < 0.5
    names = (name for use in uses if use.split == "group" and not recur for name in use.columns)
    columns = [cells for name in names if (cells := reader.cells_under(name, chunk))] or [
        Cells.repeated("", len(chunk))
    ]
    return np.array([hash(tuple(map(clean, cells))) for cells in zip(*columns, strict=True)])


def _days(dates: NDArray[Any]) -> NDArray[np.int64]:
    days = dates.astype("S10").astype("datetime64[D]")
    return np.where(np.isnat(days), NO_DAY, days.astype(np.int64))


def _scored(target: Target, outputs: Tensors, about: Tensors, days: NDArray[np.int64]) -> ScoredRows:
    return ScoredRows(about["lines"], days, *head_of(target).score(about["targets"], outputs), about["subjects"])


def _remarks(table: Table, skipped: SkipSummary, unlabelled: int, target: Target) -> Iterator[str]:
    yield from table.remarks
    yield from (f"Left out: {phrase}." for phrase in skipped.phrases(table.source))
    if unlabelled:
        yield f"Left out: {plural(unlabelled, 'row')} with no value for {quote(target.name)}."
