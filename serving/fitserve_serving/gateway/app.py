"""Putting one gateway worker together."""

import gc
from pathlib import Path
from wsgiref.types import WSGIApplication

from fitserve_core.backend import Backend
from fitserve_core.store import Store
from fitserve_serving.console import console_routes, is_console_path
from fitserve_serving.gateway.catalog import Catalog
from fitserve_serving.gateway.model_routes import model_routes
from fitserve_serving.gateway.openapi import openapi_routes
from fitserve_serving.gateway.predict_route import PredictRoute
from fitserve_serving.monitoring.counters import Counters
from fitserve_serving.monitoring.drift import DriftWatch
from fitserve_serving.monitoring.metrics import Metrics
from fitserve_serving.periodic import repeat
from fitserve_serving.settings import Settings
from fitserve_serving.web.edge import Edge, flask_app
from fitserve_serving.web.tf_rest import tf_rest_api

_REFRESH_SECONDS = 0.5
_SHARE_SECONDS = 1


def create_app(store: Store, backend: Backend, settings: Settings, shared: Path, *, merge: bool) -> WSGIApplication:
    """`merge` pays where a call to the backend costs far more than a row does."""
    catalog = Catalog(store, backend, merge=merge)
    counters, drift = Counters(shared), DriftWatch(shared)
    catalog.refresh()
    repeat(catalog.refresh, _REFRESH_SECONDS)
    repeat(drift.share, _SHARE_SECONDS)

    app = flask_app(__name__)
    app.register_blueprint(model_routes(catalog, Metrics(counters, catalog, drift), drift))
    app.register_blueprint(tf_rest_api(backend))
    app.register_blueprint(openapi_routes(store, settings))
    app.register_blueprint(console_routes(settings))
    # A large body makes a list for each row. They die with the request, so collecting them is wasted time.
    gc.set_threshold(50_000)
    return Edge(PredictRoute(app, catalog, drift), settings, counters.observe, needs_no_key=is_console_path)
