"""Flattening predictions into the columns that scoring adds to a table, under names that the table does not have."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
import orjson

from fitserve_core.errors import InputError
from fitserve_core.model.card import Card, Target
from fitserve_core.model.heads import Heads
from fitserve_core.rows.notices import Notice, in_words
from fitserve_core.tables.reading.cells import clean
from fitserve_core.tables.reading.names import loosely

Added = dict[str, Any]
"""A list or an array of numbers, booleans or texts, by the column's name."""
NOTICES = "notices"


def added_columns(card: Card, predicted: Added, notices: Sequence[Notice], rows: int) -> Added:
    """The columns that a scored table gains: the `predicted` ones and, if the card has statistics, the notices."""
    return predicted | ({NOTICES: in_words(notices, rows)} if card.columns else {})


def prediction_columns(predictions: Any, targets: Sequence[Target]) -> Added:
    """The predictions of a reply as flat columns, by name. `targets` are the model's, if it has any."""
    return Heads(targets).as_columns(predictions) if targets else dict(_flattened("prediction", as_lists(predictions)))


def as_lists(predictions: Any) -> list[Any]:
    """Predictions as Python lists. A float32 gets the digits that it has in a JSON reply, and no more."""
    if isinstance(predictions, np.ndarray):
        return list(orjson.loads(orjson.dumps(np.ascontiguousarray(predictions), option=orjson.OPT_SERIALIZE_NUMPY)))
    return list(predictions)


def free_names(added: Sequence[str], taken: Sequence[str]) -> list[str]:
    """Names for the `added` columns that are not `taken`.

    If one is taken they all get a suffix, so that it is clear which belong together.
    """
    likenesses = set(map(loosely, taken))
    suffixes = (f"_{number}" if number > 1 else "" for number in count(1))
    suffix = next(each for each in suffixes if likenesses.isdisjoint(loosely(name + each) for name in added))
    return [name + suffix for name in added]


def _flattened(name: str, values: Sequence[Any]) -> Iterator[tuple[str, list[Any]]]:
    first = values[0]
    if isinstance(first, list):
        if len(set(map(len, values))) > 1:
            raise InputError("the model's outputs differ in size from row to row, which no table can hold")
        for number, column in enumerate(zip(*values, strict=True), 1):
            yield from _flattened(name if len(first) == 1 else f"{name}_{number}", column)
    elif isinstance(first, dict) and first.keys() != {"b64"}:
        for key in first:
            yield from _flattened(f"{name}_{clean(key)}", [value[key] for value in values])
    else:
        yield name, [value["b64"] if isinstance(value, dict) else value for value in values]
