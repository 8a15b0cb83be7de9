"""Running one version on a labelled file, which it reads as it would when served."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitserve_core.errors import InputError
from fitserve_core.evaluation.ground_truth import (
    GroundTruthReader,
    NoGroundTruthError,
    TableFile,
    position_of,
    target_of,
)
from fitserve_core.evaluation.periods import NO_DAY
from fitserve_core.evaluation.scoreboard import ScoredRows
from fitserve_core.evaluation.weights import in_counting_unit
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
from fitserve_core.tables.reading.names import suggest
from fitserve_core.tables.reading.stacked import find_table
from fitserve_core.wire import Tensors, joined, rows_of

_Answer = Callable[[Chunk], tuple[Tensors, Tensors]]
"""Gives a version's inputs and outputs for a chunk's rows."""


class Labelled(NamedTuple):
    """The rows that have a true value."""

    inputs: Tensors
    outputs: Tensors
    scored: ScoredRows
    remarks: list[str]


def predict(name: str, card: Card, run: Run, file: TableFile, dated_by: str | None) -> Labelled:
    """The version's inputs, outputs and scores for the file's rows. The date column `dated_by` gives each its day."""
    target = target_of(name, card)
    table, answer = _of_tensors(card, run, file) if card.tensor_reading else _of_columns(card, run, file)
    ground_truth = GroundTruthReader(target, card, table, file.options)
    parts: list[list[Tensors]] = []
    skipped, unlabelled = SkipSummary(), 0
    for chunk in table.chunks():
        skipped.add(chunk.skipped)
        if not chunk:
            continue
        targets = ground_truth.read(chunk)
        inputs, outputs = answer(chunk)
        weights = ground_truth.weights(chunk, targets)
        known = ~is_missing(targets) if weights is None else weights > 0
        unlabelled += int(np.sum(~known))
        about = {"lines": chunk.lines, "targets": targets, "subjects": _subjects(card, table, chunk)}
        about |= {} if weights is None else {"weights": weights}
        parts.append([rows_of(side, known) for side in (inputs, outputs, about)])
    wanted = quote(target.name) + (" or no weight" if card.weight else "")
    if not any(len(about["lines"]) for _, _, about in parts):
        weighted = " and a weight" if card.weight else ""
        raise NoGroundTruthError(f"{table.name} has no row with a value for {quote(target.name)}{weighted}")
    inputs, outputs, about = map(joined, zip(*parts, strict=True))
    dates = [inputs[column.name] for column in card.columns if (column.name, column.kind) == (dated_by, "date")]
    days = _days(dates[0]) if dates else np.full(len(about["lines"]), NO_DAY)
    scored = _scored(target, outputs, about, days)
    if "weights" in about:
        scored = scored._replace(weights=in_counting_unit(about["weights"]))
    if card.forecast:
        grid = Grid(card.forecast)
        scored = scored._replace(ahead=grid.ahead(grid.moments(inputs)))
    return Labelled(inputs, outputs, scored, list(_remarks(table, skipped, unlabelled, wanted)))


def _of_columns(card: Card, run: Run, file: TableFile) -> tuple[Table, _Answer]:
    schema = schema_for(card)
    source = file.source([*wanted_names(card), *(target.name for target in card.targets)], card.reading)
    reader = ChunkReader(card, schema, source, file.options, strict=False)

    def answer(chunk: Chunk) -> tuple[Tensors, Tensors]:
        batch = reader.read(chunk).batch
        with reader.naming_lines(chunk):
            outputs = run(batch.tensors)
            schema.predictions(outputs, batch.rows)  # It refuses what a server would.
        return batch.tensors, outputs

    return reader.table, answer


def _of_tensors(card: Card, run: Run, file: TableFile) -> tuple[Table, _Answer]:
    """For an imported model of images or token ids. Its inputs are not kept, since they may not fit in memory."""
    from fitserve_training.imported.tensors import TensorReader  # Only this needs TensorFlow's slow import.

    reading = card.tensor_reading
    assert reading is not None
    names = [name for own in reading.columns.values() for name in own]
    table = find_table(file.source(names, card.reading), names)
    positions = {name: at for name in names if (at := position_of(name, table)) is not None}
    if absent := [name for name in names if name not in positions]:
        raise InputError(f"{table.name} has no column {quote(absent[0])}. {suggest(absent[0], table.names)}")
    reader = TensorReader(card.inputs, reading, file.path.parent if isinstance(file.path, Path) else Path())

    def answer(chunk: Chunk) -> tuple[Tensors, Tensors]:
        cells = {name: list(chunk.column(at)) for name, at in positions.items()}
        batches = reader.batches(cells, lambda row: f"{table.name}, {table.source.place(chunk.lines[row])}")
        outputs = joined(list(map(run, batches)))
        schema_for(card).predictions(outputs, len(chunk))
        return {}, outputs

    return table, answer


def _subjects(card: Card, table: Table, chunk: Chunk) -> NDArray[np.int64]:
    """The same number for the rows of one subject, and for all rows if the file names none.

    Subjects that recur are all that the model will meet, not a sample of them, so they add no uncertainty.
    """
    uses = card.score.uses if card.score else ()
    recur = uses and uses[0].new_subjects is not None and uses[0].new_subjects < 0.5
    names = (name for use in uses if use.split == "group" and not recur for name in use.columns)
    columns = [chunk.column(at) for name in names if (at := position_of(name, table)) is not None] or [
        Cells.repeated("", len(chunk))
    ]
    return np.array([hash(tuple(map(clean, cells))) for cells in zip(*columns, strict=True)])


def _days(dates: NDArray[Any]) -> NDArray[np.int64]:
    days = dates.astype("S10").astype("datetime64[D]")
    return np.where(np.isnat(days), NO_DAY, days.astype(np.int64))


def _scored(target: Target, outputs: Tensors, about: Tensors, days: NDArray[np.int64]) -> ScoredRows:
    return ScoredRows(about["lines"], days, *head_of(target).score(about["targets"], outputs), about["subjects"])


def _remarks(table: Table, skipped: SkipSummary, unlabelled: int, wanted: str) -> Iterator[str]:
    yield from table.remarks
    yield from (f"Left out: {phrase}." for phrase in skipped.phrases(table.source))
    if unlabelled:
        yield f"Left out: {plural(unlabelled, 'row')} with no value for {wanted}."
