"""The OpenAPI document, which is written anew for each request from what is released."""

from flask import Blueprint, Response

from fitserve_core.store import Store
from fitserve_serving.gateway.openapi.document import document
from fitserve_serving.settings import Settings
from fitserve_serving.web.edge import json_response


def openapi_routes(store: Store, settings: Settings) -> Blueprint:
    routes = Blueprint("openapi", __name__)

    @routes.get("/openapi.json")
    def openapi() -> Response:
        return json_response(document(store, needs_key=bool(settings.api_key)))

    return routes
