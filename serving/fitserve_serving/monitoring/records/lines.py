"""Encoding records as JSON Lines: one line for each predicted row, with its key, inputs and prediction."""

import math
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice, repeat
from typing import Any, NamedTuple

import msgspec
import numpy as np

from fitserve_core.errors import InputError
from fitserve_core.records.keys import key_text, recorded_values, request_key
from fitserve_core.rows.added import as_lists
from fitserve_core.wire import Tensor, Tensors, joined, nested, rows_of
from fitserve_serving.monitoring.backlog import Rows
from fitserve_serving.pipeline.version import ServedVersion

_CELLS_AT_ONCE = 20_000
"""The encoder holds the GIL, so it works in pieces, and requests are served between them."""


class Entry(NamedTuple):
    """One request, as one version answered it."""

    time: float
    request_id: str
    keys: Sequence[Any] | None
    rows: Rows
    is_shadow: bool = False


class Record(msgspec.Struct, gc=False):
    """One line of a file of records. docs/monitoring.md describes the fields."""

    time: datetime
    version: int
    shadow: bool
    key: str
    request_id: str
    row: int
    inputs: Any
    prediction: Any


def encode(version: ServedVersion, entries: Sequence[Entry]) -> Iterator[tuple[int, bytes]]:
    """Yield the entries' records in pieces of whole lines, each with its count of rows."""
    encoder, metadata = msgspec.json.Encoder(), _metadata(entries)
    for count, inputs, outputs in _pieces(version, [entry.rows for entry in entries]):
        columns = islice(metadata, count), _inputs(version, inputs, count), _predictions(version, outputs, count)
        records = [Record(*fields, given, answer) for fields, given, answer in zip(*columns, strict=True)]
        yield count, encoder.encode_lines(records)


def _metadata(entries: Sequence[Entry]) -> Iterator[tuple[datetime, int, bool, str, str, int]]:
    for time, request_id, keys, rows, is_shadow in entries:
        moment = datetime.fromtimestamp(time, UTC)
        for row, key in enumerate(keys if keys is not None and len(keys) == rows.length else repeat(None, rows.length)):
            yield moment, rows.version.number, is_shadow, key_text(key) or request_key(request_id, row), request_id, row


def _pieces(version: ServedVersion, requests: list[Rows]) -> Iterator[tuple[int, Tensors, Tensors]]:
    if not version.can_batch:  # Its tensors may differ in shape from one request to the next.
        yield from ((each.length, each.inputs, each.outputs) for each in requests)
        return
    inputs, outputs = joined([each.inputs for each in requests]), joined([each.outputs for each in requests])
    total, cells = sum(each.length for each in requests), sum(each.size for each in (inputs | outputs).values())
    step = math.ceil(_CELLS_AT_ONCE * total / cells)
    for start in range(0, total, step):
        cut = slice(start, start + step)
        yield min(step, total - start), rows_of(inputs, cut), rows_of(outputs, cut)


def _inputs(version: ServedVersion, tensors: Tensors, count: int) -> list[dict[str, Any]]:
    """Each row's inputs as the model got them, in the form that `/predict` takes."""
    if not version.card.takes_columns:
        return _by_row(tensors, count)
    names = [column.name for column in version.card.columns]
    columns = [recorded_values(column, tensors[column.name]) for column in version.card.columns]
    return list(map(dict, map(zip, repeat(names), zip(*columns, strict=True))))


def _predictions(version: ServedVersion, outputs: Tensors, count: int) -> list[Any]:
    try:
        return as_lists(version.schema.predictions(outputs, count))
    except (InputError, KeyError):  # A model server's protocols also give outputs that `/predict` cannot.
        return _by_row(outputs, count)


def _by_row(tensors: Tensors, count: int) -> list[dict[str, Any]]:
    columns = {name: _values(name, array, count) for name, array in tensors.items()}
    return [{name: values[row] for name, values in columns.items()} for row in range(count)]


def _values(name: str, array: Tensor, count: int) -> list[Any]:
    """A tensor that has no rows stands whole in the first one."""
    values = nested.encode(name, np.asarray(array))
    return values if array.shape[:1] == (count,) else [values, *repeat(None, count - 1)]
