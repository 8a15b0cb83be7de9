"""Normalising a request's JSON to rows, from any of its forms: `instances`, columns, or pandas's split form."""

from typing import Any

from fitserve_core.errors import InputError
from fitserve_core.limits import MAX_ROWS, too_many_rows
from fitserve_core.model.card import Card, TensorSpec
from fitserve_core.rows.flat import FlatInputs
from fitserve_core.tables.reading.forms import from_columns, from_split, is_split


def as_rows(card: Card, document: Any) -> Any:
    """A row, a record or a list of either, whatever form they came in. Raises InputError."""
    if type(document) is dict:
        if type(document.get("instances")) is list and not _has_input(card, document, "instances"):
            document = document["instances"]
        elif "data" in document and is_split(document) and not _has_input(card, document, "data"):
            _check_count(document["data"])
            document = _by_name(card, from_split(document))
        elif _is_columns(card, document):
            document = _from_columns(card, document)
    if type(document) is list:
        _check_count(document)
    if document is None:
        raise InputError("expected a row, a record or a list of them, got null")
    return document


def raw_column(card: Card, document: Any, name: str) -> list[Any] | None:
    """The caller's own values under `name`, which need not be an input. None if no row has it."""
    rows = as_rows(card, document)
    records = [row if type(row) is dict else {} for row in (rows if type(rows) is list else [rows])]
    return [record.get(name) for record in records] if any(name in record for record in records) else None


def _from_columns(card: Card, document: dict[str, Any]) -> list[dict[str, Any]]:
    """Keys that are no inputs are ignored, unless they are columns too."""
    inputs = {each.name: document[each.name] for each in (card.columns if card.takes_columns else card.inputs)}
    _check_count(first := next(iter(inputs.values())))
    alike = {name: value for name, value in document.items() if type(value) is type(first) and len(value) == len(first)}
    return from_columns(inputs | alike)


def _check_count(rows: Any) -> None:
    if len(rows) > MAX_ROWS:
        raise too_many_rows(len(rows))


def _has_input(card: Card, document: dict[str, Any], name: str) -> bool:
    """A model's own input may be called "instances" or "data". A table's cell is never a list."""
    return (
        not card.takes_columns
        and any(spec.name == name for spec in card.inputs)
        and (len(document) > 1 or len(card.inputs) == 1)
    )


def _is_columns(card: Card, document: dict[str, Any]) -> bool:
    """Whether each input has a value for each row, where a record has just one."""
    if card.takes_columns:
        return all(type(document.get(column.name)) in (list, dict) for column in card.columns)
    return all(_holds_rows(spec, document.get(spec.name)) for spec in card.inputs)


def _holds_rows(spec: TensorSpec, value: Any) -> bool:
    depth = 0
    while type(value) is list and value:
        depth, value = depth + 1, value[0]
    return spec.shape is not None and (depth == max(1, len(spec.shape)) or (depth, spec.shape[1:]) == (1, (1,)))


def _by_name(card: Card, records: list[dict[str, Any]]) -> list[Any]:
    """The columns of a frame for a model of one wide input are its numbers: by name if they have it, else in order."""
    if card.takes_columns or len(card.inputs) > 1 or card.inputs[0].name in records[0]:
        return records
    named = (naming for naming in FlatInputs(card).namings if any(name in records[0] for name in naming))
    names = next(named, list(records[0]))
    if absent := [name for name in names if name not in records[0]]:
        raise InputError(f"`columns` lacks {absent[0]!r}")
    return [[record[name] for name in names] for record in records]
