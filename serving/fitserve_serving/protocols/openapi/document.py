"""The OpenAPI document of a store: a path for each released model, and the routes that every gateway has."""

from contextlib import suppress
from importlib.metadata import version

import msgspec

from fitserve_core.errors import StoreError
from fitserve_core.model.card import Card
from fitserve_core.store import Store
from fitserve_serving.protocols.native.replies import (
    ModelDetails,
    ModelList,
    Refusal,
    SeriesHistory,
    SeriesList,
    Status,
    VersionDetails,
)
from fitserve_serving.protocols.openapi import operations
from fitserve_serving.protocols.openapi.rows import record_schema
from fitserve_serving.protocols.openapi.schemas import Json
from fitserve_serving.protocols.openapi.tensor_paths import tensor_paths
from fitserve_serving.protocols.openapi.values import SHARED_VALUES

_DESCRIPTION = (
    "Each released model has a path under `/predict/`. Rows count from 0. "
    "The same pipeline answers TF Serving's API under `/v1`, and the Open Inference Protocol under `/v2`."
)


def document(store: Store, *, needs_key: bool) -> Json:
    """The OpenAPI document for what `store` has released now."""
    refusals = [400, 401] if needs_key else [400]
    releases = store.releases()
    released = {name: release.released for name, release in releases.items() if release.released}
    paths, records = {}, {}
    for name, number in released.items():
        if card := _card(store, name, number):
            canary = releases[name].canary
            canary_card = _card(store, name, canary.version) if canary else None
            paths[f"/predict/{name}"] = {"post": (predicting := operations.predict(name, card, canary_card, refusals))}
            if card.takes_columns:
                paths[f"/explain/{name}"] = {"post": operations.explain(name, card, canary_card, predicting)}
            if card.forecast:
                paths |= operations.forecast_paths(name, card.forecast, predicting, refusals)
            records[f"{name}.Record"] = record_schema(card)

    first = next(iter(released.items()), ("bp", 1))
    _, replies = msgspec.json.schema_components(
        [ModelList, ModelDetails, VersionDetails, SeriesList, SeriesHistory, Status, Refusal],
        ref_template="#/components/schemas/{name}",
    )
    whole: Json = {
        "openapi": "3.1.0",
        "info": {"title": "fitserve", "version": version("fitserve"), "description": _DESCRIPTION},
        "paths": paths
        | operations.reading_paths(released, refusals)
        | tensor_paths(*first, _card(store, *first), refusals),
        "components": {"schemas": records | SHARED_VALUES | replies},
    }
    if needs_key:
        whole["components"]["securitySchemes"] = {"api_key": {"type": "http", "scheme": "bearer"}}
        whole["security"] = [{"api_key": []}]
    return whole


def _card(store: Store, name: str, number: int) -> Card | None:
    """A version whose card is damaged is not served, and `/models` says why."""
    with suppress(StoreError):
        return store.card(name, number)
    return None
