"""Reading a table of a forecast's future inputs or latest rows, as a file to score is read. It may lack some inputs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitserve_core.errors import InputError
from fitserve_core.evaluation.ground_truth import GroundTruthReader
from fitserve_core.model.card import Card, Reading, Target
from fitserve_core.rows.batches import ChunkReader
from fitserve_core.rows.table_schema import TableSchema
from fitserve_core.series.future import with_columns
from fitserve_core.tables.columns import KINDS
from fitserve_core.tables.reading.cells import quote_all
from fitserve_core.tables.reading.chunks import SkipSummary
from fitserve_core.tables.reading.names import locate
from fitserve_core.tables.reading.source import Source
from fitserve_core.tables.reading.stacked import find_table
from fitserve_core.wire import Tensors, joined


class TableRows(NamedTuple):
    inputs: Tensors
    """All of the card's. Those that the table lacks are missing in every row."""
    targets: NDArray[Any]
    lines: NDArray[Any]
    absent: list[str]
    """The inputs that the table lacks."""
    remarks: list[str]


def read_table(
    card: Card, source: Source, options: Reading, required: Sequence[str], target: Target | None = None
) -> TableRows:
    """The checked rows of a table that has at least the `required` inputs, and any `target`. Raises InputError."""
    names = [column.name for column in card.columns]
    found = locate(names, find_table(source, names).names)
    absent = [name for name in names if not found[name] and name not in required]
    present = with_columns(card, [name for name in names if name not in absent])
    reader = ChunkReader(present, TableSchema(present), source, options, strict=False)
    ground_truth = target and GroundTruthReader(target, card, reader.table, options)
    parts, targets, lines, skipped = [], [], [], SkipSummary()
    for chunk in reader.table.chunks():
        skipped.add(chunk.skipped)
        if chunk:
            parts.append(reader.read(chunk).batch.tensors)
            targets.append(ground_truth.read(chunk) if ground_truth else np.zeros(0))
            lines += chunk.lines.tolist()
    if not lines:
        raise InputError(f"{source.name} has a header but no rows")
    missing = {
        column.name: KINDS[column.kind].field(column).read([None] * len(lines))[0]
        for column in card.columns
        if column.name in absent
    }
    remarks = [*reader.table.remarks, *(f"Left out: {phrase}." for phrase in skipped.phrases(source))]
    remarks += [f"{source.name} has no column {quote_all(absent)}, so its rows have no value there."] * bool(absent)
    return TableRows(joined(parts) | missing, np.concatenate(targets), np.array(lines), absent, remarks)
