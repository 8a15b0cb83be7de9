"""The read-only routes of fitserve's own API: /models, /metrics, /healthz and /readyz."""

from contextlib import suppress

from flask import Blueprint, Response
from msgspec.structs import asdict, replace
from prometheus_client import CONTENT_TYPE_LATEST

from fitserve_core.errors import StoreError, UnavailableError
from fitserve_core.evaluation.figures import LiveEvaluation
from fitserve_core.model.privacy import public_card, public_report
from fitserve_core.model.report import read_report
from fitserve_core.records.live import read_live
from fitserve_core.rows.example import example_row, tf_serving_call
from fitserve_core.store.release import Release
from fitserve_core.store.summary import StoredModel, summarise
from fitserve_serving.monitoring import Monitors
from fitserve_serving.monitoring.drift import Drift
from fitserve_serving.monitoring.metrics import Traffic
from fitserve_serving.pipeline.catalog import Catalog
from fitserve_serving.pipeline.served_model import ServedModel, Service
from fitserve_serving.protocols.endpoints import json_response
from fitserve_serving.protocols.native.replies import ModelDetails, ModelList, ModelOverview, Status, VersionDetails
from fitserve_serving.store_watch import StoreWatch


def pages(catalog: Catalog, monitors: Monitors) -> Blueprint:
    """The blueprint with those routes."""
    routes = Blueprint("models", __name__)
    store, metrics, drift = catalog.store, monitors.metrics, monitors.drift

    def overview(
        model: ServedModel, traffic: dict[str, Traffic], shift: Drift | None, live: LiveEvaluation | None
    ) -> ModelOverview:
        service = model.service
        serving = service.serving
        stored = _as_served(model, catalog.watch)
        summary = summarise(stored, live, _load_errors(service, stored.release))
        own = next((each for each in summary.versions if serving and each.version == serving.number), None)
        return ModelOverview(
            **asdict(replace(summary, error=service.health.error)),
            state=service.health.state,
            serving=serving.number if serving else None,
            target=serving.card.target if serving else None,
            canary_state=service.canary.health.state if service.canary else None,
            canary_error=service.canary.health.error if service.canary else None,
            shadow_state=service.shadow.health.state if service.shadow else None,
            shadow_error=service.shadow.health.error if service.shadow else None,
            store_error=summary.error,
            traffic=traffic.get(model.name, Traffic()),
            drift_state=shift.state if shift else None,
            recording=monitors.recorder is not None,
            live_error=own.live_error if own else None,
        )

    def drift_of(model: ServedModel) -> Drift | None:
        serving = model.service.serving
        return drift.report(serving) if serving else None

    def live_of(model: ServedModel) -> LiveEvaluation | None:
        return read_live(monitors.folder, store, model.name)

    @routes.get("/models")
    def models() -> Response:
        traffic = metrics.traffic()
        overviews = [overview(each, traffic, drift_of(each), live_of(each)) for each in catalog.models.values()]
        return json_response(ModelList(overviews, catalog.watch.error))

    @routes.get("/models/<name>")
    def model(name: str) -> Response:
        model = catalog.model(name)
        service, shift, live = model.service, drift_of(model), live_of(model)
        serving, canary = service.serving, service.canary and service.canary.version
        details = ModelDetails(
            **asdict(overview(model, metrics.traffic(), shift, live)),
            card=public_card(serving.card) if serving else None,
            example=example_row(serving.card) if serving else None,
            tf_serving_call=tf_serving_call(name, serving.card) if serving else None,
            drift=shift,
            canary_drift=drift.report(canary) if canary else None,
            disagreement=monitors.shadow.disagreement(service),
            records=monitors.recorder.counts(name) if monitors.recorder else None,
            live=live,
        )
        return json_response(details)

    @routes.get("/models/<name>/versions/<int(max=999999999):version>")
    def version(name: str, version: int) -> Response:
        store.require(name, version)
        try:
            card, report = store.card(name, version), read_report(store.folder(name, version))
        except StoreError as error:
            raise UnavailableError(str(error)) from None
        return json_response(VersionDetails(name, version, public_card(card), public_report(report, card)))

    @routes.get("/metrics")
    def prometheus() -> Response:
        return Response(metrics.exposition(), content_type=CONTENT_TYPE_LATEST)

    @routes.get("/healthz")
    def healthz() -> Response:
        return json_response(Status("alive"))

    @routes.get("/readyz")
    def readyz() -> Response:
        if not catalog.is_ready:
            raise UnavailableError(
                catalog.watch.error or "the released models are not ready; /models has the state of each"
            )
        return json_response(Status("ready", catalog.watch.error))

    return routes


def _as_served(model: ServedModel, watch: StoreWatch) -> StoredModel:
    """The stored model. Where the store cannot be read, the release and the cards that are in service stand in."""
    stored = StoredModel.read(watch.store, model.name)
    with suppress(StoreError):  # It has never been readable, and `stored` says why.
        stored = stored._replace(release=watch.release(model.name), release_error=watch.error_of(model.name))
    return stored._replace(cards={each.number: each.card for each in model.service.versions} | stored.cards)


def _load_errors(service: Service, release: Release) -> dict[int, str]:
    """Why the canary or the shadow has failed. One that is loading or out of reach may be sound."""
    candidates = ((release.canary_version, service.canary), (release.shadow, service.shadow))
    return {
        version: str(candidate.health.error)
        for version, candidate in candidates
        if version and candidate and candidate.health.state == "failed"
    }
