"""A card's first example, as requests that a person can try. A private value is missing in them."""

import base64
from typing import Any

from fitserve_core.model.card import Card, Column
from fitserve_core.model.privacy import public_examples
from fitserve_core.tables.columns import KINDS


def example_row(card: Card) -> Any:
    """A body for `/predict`, or None if the card has no examples."""
    if (first := _first_inputs(card)) is None:
        return None
    if card.takes_columns:
        return {column.name: _as_cell(first[column.name][0], column) for column in card.columns}
    columns = [[first[spec.name]] if spec.shape == () else first[spec.name] for spec in card.inputs]
    if card.kind == "network":
        return columns[0][0]
    records = [dict(zip((spec.name for spec in card.inputs), row, strict=True)) for row in zip(*columns, strict=False)]
    return records[0] if len(records) == 1 else records  # A model may take only batches of one size.


def tf_serving_call(name: str, card: Card) -> dict[str, Any] | None:
    """The path and body of a plain call to TF Serving's REST API."""
    if (first := _first_inputs(card)) is None:
        return None
    return {"path": f"/v1/models/{name}:predict", "body": {"signature_name": card.signature, "inputs": first}}


def _first_inputs(card: Card) -> dict[str, Any] | None:
    """A batch of one row, or the whole batch of an imported model, whose rows may depend on each other."""
    if (examples := public_examples(card)) is None:
        return None
    inputs, is_whole = examples.inputs, card.kind == "imported" and not card.takes_columns
    return inputs if is_whole else {name: values[:1] for name, values in inputs.items()}


def _as_cell(value: Any, column: Column) -> Any:
    if isinstance(value, dict):  # A column whose name ends in _bytes is in base64.
        value = base64.b64decode(value["b64"]).decode()
    return KINDS[column.kind].as_json(value)
