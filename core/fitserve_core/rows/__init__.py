"""Callers' rows, checked against a card. The gateway and the client share this."""

from typing import Any

from fitserve_core.model.card import Card
from fitserve_core.rows.documents import as_rows, raw_column
from fitserve_core.rows.schema import Batch, Schema
from fitserve_core.rows.table_schema import TableSchema
from fitserve_core.rows.tensor import TensorSchema

__all__ = ["Batch", "Schema", "raw_column", "read_rows", "schema_for"]


def schema_for(card: Card) -> Schema:
    """The schema that checks requests for the model of this card, and formats its predictions."""
    return TableSchema(card) if card.takes_columns else TensorSchema(card)


def read_rows(card: Card, schema: Schema, document: Any) -> Batch:
    """Check a request's parsed JSON, in any of its forms, and return its rows as a batch. Raises InputError."""
    return schema.read(as_rows(card, document))
