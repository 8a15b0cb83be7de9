"""Callers' rows, checked against a card. The gateway and the client share this."""

from typing import Any

from fitserve_core.errors import InputError, LimitError
from fitserve_core.limits import MAX_ROWS
from fitserve_core.model.card import Card
from fitserve_core.rows.schema import Batch, Schema
from fitserve_core.rows.table_schema import TableSchema
from fitserve_core.rows.tensor import TensorSchema

__all__ = ["Batch", "Schema", "read_rows", "schema_for"]


def schema_for(card: Card) -> Schema:
    return TableSchema(card) if card.kind == "table" else TensorSchema(card)


def read_rows(card: Card, schema: Schema, document: Any) -> Batch:
    """Check a whole request: a row, a record or a list of either, bare or under "instances"."""
    if type(document) is dict and type(document.get("instances")) is list and not _is_record(card, document):
        document = document["instances"]
    if type(document) is list and len(document) > MAX_ROWS:
        raise LimitError(f"a request holds at most {MAX_ROWS:,} rows, and this one has {len(document):,}")
    if document is None:
        raise InputError("expected a row, a record or a list of them, got null")
    return schema.read(document)


def _is_record(card: Card, document: dict[str, Any]) -> bool:
    """A model's own input may be called "instances". A table's cell is never a list."""
    return (
        card.kind != "table"
        and any(spec.name == "instances" for spec in card.inputs)
        and (len(document) > 1 or len(card.inputs) == 1)
    )
