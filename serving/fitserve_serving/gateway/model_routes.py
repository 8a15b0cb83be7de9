"""The routes that only read: models, versions, metrics and health."""

from flask import Blueprint, Response
from msgspec.structs import asdict, replace
from prometheus_client import CONTENT_TYPE_LATEST

from fitserve_core.errors import StoreError, UnavailableError
from fitserve_core.model.report import read_report
from fitserve_core.rows.example import example_row, tf_serving_call
from fitserve_core.store.summary import summarise
from fitserve_serving.gateway.catalog import Catalog, ServedModel
from fitserve_serving.gateway.replies import ModelDetails, ModelList, ModelOverview, Status, VersionDetails
from fitserve_serving.monitoring.drift import Drift, DriftWatch
from fitserve_serving.monitoring.metrics import Metrics, Traffic
from fitserve_serving.web.edge import json_response


def model_routes(catalog: Catalog, metrics: Metrics, drift: DriftWatch) -> Blueprint:
    routes = Blueprint("models", __name__)
    store = catalog.store

    def overview(model: ServedModel, traffic: dict[str, Traffic], shift: Drift | None) -> ModelOverview:
        service = model.service
        route = service.route
        return ModelOverview(
            **asdict(replace(summarise(store, model.name), error=service.health.error)),
            state=service.health.state,
            serving=route.version if route else None,
            target=route.card.target if route else None,
            canary_state=service.canary_health and service.canary_health.state,
            canary_error=service.canary_health and service.canary_health.error,
            traffic=traffic.get(model.name, Traffic()),
            drift_state=shift.state if shift else None,
        )

    def drift_of(model: ServedModel) -> Drift | None:
        route = model.service.route
        return drift.report(model.name, route) if route else None

    @routes.get("/models")
    def models() -> Response:
        traffic = metrics.traffic()
        return json_response(ModelList([overview(each, traffic, drift_of(each)) for each in catalog.models.values()]))

    @routes.get("/models/<name>")
    def model(name: str) -> Response:
        model = catalog.model(name)
        route, shift = model.service.route, drift_of(model)
        details = ModelDetails(
            **asdict(overview(model, metrics.traffic(), shift)),
            card=route.card if route else None,
            example=example_row(route.card) if route else None,
            tf_serving_call=tf_serving_call(name, route.card) if route else None,
            drift=shift,
        )
        return json_response(details)

    @routes.get("/models/<name>/versions/<int(max=999999999):version>")
    def version(name: str, version: int) -> Response:
        store.require(name, version)
        try:
            card, report = store.card(name, version), read_report(store.folder(name, version))
        except StoreError as error:
            raise UnavailableError(str(error)) from None
        return json_response(VersionDetails(name, version, card, report))

    # PredictRoute answers it. With the rule in place, Flask answers other methods with 405.
    routes.add_url_rule("/predict/<name>", "predict", methods=["POST"], provide_automatic_options=False)

    @routes.get("/metrics")
    def prometheus() -> Response:
        return Response(metrics.exposition(), content_type=CONTENT_TYPE_LATEST)

    @routes.get("/healthz")
    def healthz() -> Response:
        return json_response(Status("alive"))

    @routes.get("/readyz")
    def readyz() -> Response:
        if not catalog.is_ready:
            raise UnavailableError("the released models are not ready; /models has the state of each")
        return json_response(Status("ready"))

    return routes
