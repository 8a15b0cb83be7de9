"""A card's requests and predictions as JSON Schema. It mirrors `fitserve_core.rows`; Schemathesis compares the two."""

from fitserve_core.limits import MAX_ROWS
from fitserve_core.model.card import Card, TensorSpec
from fitserve_core.model.heads import Heads
from fitserve_core.rows.groups import outputs_by_row
from fitserve_serving.protocols.openapi.schemas import Json, any_of, list_of, record, titled
from fitserve_serving.protocols.openapi.values import cell, element, of_any_rank


def record_schema(card: Card) -> Json:
    """The schema of one row, as an object with a key for each input."""
    if card.takes_columns:
        return record({column.name: cell(column) for column in card.columns})
    return record({spec.name: _input_row(spec) for spec in card.inputs})


def request_schema(card: Card, a_record: Json) -> Json:
    """The schema of a request in any of its forms. `a_record` is a reference to the card's `record_schema`."""
    forms = {}
    for name, one in {"record": a_record, **_unnamed_rows(card)}.items():
        forms[f"One {name}"] = one
        forms[f"{name.title()}s"] = list_of(one, 1, MAX_ROWS)
    lists = [form for form in forms.values() if form.get("type") == "array"]
    forms["A list under instances"] = record({"instances": any_of(*lists)})
    columns = {name: list_of(cell, 1, MAX_ROWS) for name, cell in record_schema(card)["properties"].items()}
    if card.takes_columns:  # pandas writes a column as an object whose keys are the index.
        columns = {name: any_of(each, {"type": "object"}) for name, each in columns.items()}
    forms["Columns of one length"] = record(columns)
    forms["A frame as pandas splits it"] = record(
        {"columns": list_of({}, 1), "data": list_of({"type": "array"}, 1, MAX_ROWS)}
    )
    return any_of(*map(titled, forms, forms.values()))


def prediction_schema(card: Card) -> Json:
    """The schema of one row's prediction."""
    if card.targets:
        return for_each_target(card, [record(head.json_schema()) for head in Heads(card.targets)])
    # An output whose first dimension does not count the rows is the single row's prediction, whole.
    by_row = outputs_by_row(card)
    outputs = {
        spec.name: _row_of(spec) if spec.name in by_row else _nested(spec.dtype, spec.shape) for spec in card.outputs
    }
    return record(outputs) if len(outputs) > 1 else outputs[card.outputs[0].name]


def for_each_target(card: Card, schemas: list[Json]) -> Json:
    """The schema of one row's entry in a reply, from that of each of the card's targets."""
    heads = Heads(card.targets)
    return record(heads.nest(schemas)) if heads.are_several else schemas[0]


def _unnamed_rows(card: Card) -> dict[str, Json]:
    """The ways to give a row by position. Where a row is a single value, that value stands for it too."""
    if card.takes_columns:
        cells = list(map(cell, card.columns))
        row = {"type": "array", "prefixItems": cells, "minItems": len(cells), "maxItems": len(cells)}
        return {"row": row} | ({"value": cells[0]} if len(cells) == 1 else {})
    if len(card.inputs) > 1:
        return {}
    return {"row": _input_row(card.inputs[0])}


def _input_row(spec: TensorSpec) -> Json:
    return any_of(_row_of(spec), element(spec.dtype)) if (spec.shape or ())[1:] == (1,) else _row_of(spec)


def _row_of(spec: TensorSpec) -> Json:
    return _nested(spec.dtype, spec.shape and spec.shape[1:])


def _nested(dtype: str, shape: tuple[int | None, ...] | None) -> Json:
    if shape is None:
        return of_any_rank(dtype)
    return list_of(_nested(dtype, shape[1:]), shape[0], shape[0]) if shape else element(dtype)
