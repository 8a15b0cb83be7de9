"""The gateway's operations. Swagger UI reads descriptions as Markdown, so they hold none of the user's text."""

import csv
import io
from collections.abc import Sequence

from fitserve_core.model.card import Card
from fitserve_core.model.forecast import Forecast
from fitserve_core.rows.example import example_row
from fitserve_serving.protocols.endpoints import JSON
from fitserve_serving.protocols.native.predict import CSV
from fitserve_serving.protocols.openapi.rows import for_each_target, prediction_schema, request_schema
from fitserve_serving.protocols.openapi.schemas import Json, any_of, list_of, record, ref

_REFUSALS = {
    400: "The request is wrong, or the model's answer to it is not a finite number. `details` names rows and fields.",
    401: "The API key is missing or wrong.",
    404: "There is no such model or version.",
    413: "The request is beyond a limit.",
    503: "The model or the server is not ready, or too busy. The same call may work later.",
    504: "The model did not answer in time.",
}
_VERSION = "The released version, the canary or the shadow. Without it, the canary takes its share."
_TEXT = {"schema": {"type": "string"}}


def responses(meaning: str, content: Json, refusals: Sequence[int], **more: Json) -> Json:
    """An operation's responses: the 200 with `content`, and an error for each status in `refusals`."""
    refusal = {JSON: {"schema": ref("Refusal")}}
    return {"200": {"description": meaning, "content": content, **more}} | {
        str(status): {"description": _REFUSALS[status], "content": refusal} for status in sorted(refusals)
    }


def predict(name: str, card: Card, canary: Card | None, refusals: Sequence[int]) -> Json:
    """The operation POST /predict/NAME, whose reply may come from the release's `card` or the `canary`."""
    reply = record(
        {
            "model": {"type": "string", "const": name},
            "version": {"type": "integer", "minimum": 1},
            "predictions": list_of(any_of(*map(prediction_schema, filter(None, (card, canary)))), 1),
        }
    )
    reply["properties"]["notices"] = list_of(ref("Detail"), 1) | {"description": "Inputs unlike training's, if any."}
    version = {"description": "The version that answered.", "required": True, "schema": {"type": "integer"}}
    return {
        "tags": ["predict"],
        "operationId": f"predict_{name}",
        "summary": f"Predict with {name}",
        "description": (
            "One prediction for each row. A CSV request needs a column for each input, "
            "and with `Accept: text/csv` it comes back scored."
        ),
        "parameters": [
            {
                "name": "version",
                "in": "query",
                "description": _VERSION,
                "schema": {"type": "integer", "minimum": 1, "maximum": 10**18 - 1},
            }
        ],
        "requestBody": {"required": True, "content": _bodies(name, card)},
        "responses": responses(
            "The predictions.",
            {JSON: {"schema": reply}, CSV: _TEXT},
            [*refusals, 404, 413, 503, 504],
            headers={"X-Model-Version": version},
        ),
    }


def explain(name: str, card: Card, canary: Card | None, predicting: Json) -> Json:
    """The operation POST /explain/NAME, made from the model's operation under /predict."""
    answers = predicting["responses"]
    reply = answers["200"]["content"][JSON]["schema"]
    shares = {"type": "object", "additionalProperties": {"type": "number"}}
    one = record({"base": {"type": "number"}, "contributions": shares})
    forms = (for_each_target(each, [one] * len(each.targets)) for each in (card, canary) if each and each.targets)
    explanations = record({"explanations": list_of(any_of(*forms), 1)})
    return predicting | {
        "tags": ["explain"],
        "operationId": f"explain_{name}",
        "summary": f"Explain predictions of {name}",
        "description": "Each column's share of each prediction. It takes up to 1,000 rows, or fewer wide ones.",
        "responses": answers
        | {"200": answers["200"] | {"content": {JSON: {"schema": {"allOf": [reply, explanations]}}}}},
    }


def forecast_paths(name: str, forecast: Forecast, predicting: Json, refusals: Sequence[int]) -> Json:
    """The paths that only a forecast has. `predicting` is the model's operation under /predict."""
    answers, records = predicting["responses"], list_of({"type": "object"}, 0)
    reply = {"allOf": [answers["200"]["content"][JSON]["schema"], record({"rows": records})]}
    paths: Json = {
        f"/forecast/{name}": {
            "post": predicting
            | {
                "tags": ["forecast"],
                "operationId": f"forecast_{name}",
                "summary": f"The next steps of {name}",
                "description": "The records name series, and may have times with the inputs that are known ahead.",
                "requestBody": {"content": {JSON: {"schema": records, "example": []}}},
                "responses": answers | {"200": answers["200"] | {"content": {JSON: {"schema": reply}}}},
            }
        }
    }
    index = in_path("index", {"type": "integer", "minimum": 0}, 0)
    pages = [("", "The series", "SeriesList", []), ("/{index}", "A series' latest values", "SeriesHistory", [index])]
    for ending, summary, schema, parameters in pages[: {"nothing": 0, "keys": 1, "history": 2}[forecast.public]]:
        answers = responses(f"{summary}.", {JSON: {"schema": ref(schema)}}, [*refusals, 404, 503])
        about = {"tags": ["forecast"], "operationId": f"get_{schema}_{name}", "summary": f"{summary} of {name}"}
        paths[f"/models/{name}/series{ending}"] = {"get": about | {"parameters": parameters, "responses": answers}}
    return paths


def _bodies(name: str, card: Card) -> Json:
    bodies: Json = {JSON: {"schema": request_schema(card, ref(f"{name}.Record"))}}
    if (example := example_row(card)) is not None:
        bodies[JSON]["example"] = example
    if card.columns:
        text = io.StringIO()
        csv.writer(text).writerows([example, example.values()] if card.takes_columns else [example])
        bodies[CSV] = {"example": text.getvalue()}
    return bodies


def reading_paths(released: dict[str, int], refusals: Sequence[int]) -> Json:
    """The read-only paths. `refusals` are the statuses that any guarded path can give."""
    first_name, first_version = next(iter(released.items()), ("bp", 1))
    name = in_path("name", {"type": "string", "minLength": 1}, first_name)
    version = in_path("version", {"type": "integer", "minimum": 1}, first_version)

    def get(
        tag: str, identifier: str, summary: str, reply: str | None, statuses: Sequence[int], **more: object
    ) -> Json:
        content = {JSON: {"schema": ref(reply)}} if reply else {"text/plain": _TEXT}
        answers = responses(f"{summary}.", content, statuses)
        return {"get": {"tags": [tag], "operationId": identifier, "summary": summary, "responses": answers, **more}}

    return {
        "/models": get("models", "list_models", "Every model's release, state and traffic", "ModelList", refusals),
        "/models/{name}": get(
            "models", "get_model", "A model's card and drift", "ModelDetails", [*refusals, 404], parameters=[name]
        ),
        "/models/{name}/versions/{version}": get(
            "models",
            "get_version",
            "A version's card and training report",
            "VersionDetails",
            [*refusals, 404, 503],
            parameters=[name, version],
        ),
        "/metrics": get("operations", "get_metrics", "Metrics for Prometheus", None, refusals),
        "/healthz": get("operations", "get_health", "The process lives", "Status", [], security=[]),
        "/readyz": get("operations", "get_readiness", "The models are ready", "Status", [503], security=[]),
    }


def in_path(name: str, schema: Json, example: object) -> Json:
    return {"name": name, "in": "path", "required": True, "schema": schema, "example": example}
