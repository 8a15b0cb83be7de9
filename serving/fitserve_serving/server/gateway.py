"""`fitserve serve`: the gateway, on the embedded model server or in front of another."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from fitserve_core.backend import Backend
from fitserve_core.store import Store
from fitserve_serving.backends.embedded.source import store_source
from fitserve_serving.backends.remote import Remote
from fitserve_serving.console import console_routes
from fitserve_serving.inference.catalog import Catalog
from fitserve_serving.inference.pipeline import Pipeline
from fitserve_serving.monitoring import Monitors
from fitserve_serving.periodic import repeat
from fitserve_serving.protocols import native, open_inference, tf_serving
from fitserve_serving.protocols.endpoints import Endpoints
from fitserve_serving.protocols.openapi import openapi_routes
from fitserve_serving.server.edge import Edge
from fitserve_serving.server.supervisor import run_workers
from fitserve_serving.settings import Settings

_REFRESH_SECONDS = 0.5


def serve(store: Store, remote: Remote | None, settings: Settings, on_listening: Callable[[], None]) -> None:
    store.check_format()
    if remote:
        remote.connect().close()  # a bad key or file should end the command, not a worker
    run_workers(partial(_assemble, store, remote), settings, on_listening)


def _assemble(store: Store, remote: Remote | None, settings: Settings, shared: Path) -> Edge:
    catalog = Catalog(store, remote.connect() if remote else _embedded(store, settings))
    catalog.refresh()
    repeat(catalog.refresh, _REFRESH_SECONDS)
    monitors = Monitors(catalog, settings, shared)
    protocols = [
        native.endpoints(catalog, monitors),
        tf_serving.endpoints(catalog),
        open_inference.endpoints(catalog),
        Endpoints(pages=[openapi_routes(store, settings), console_routes(settings, store)]),
    ]
    return Edge(Pipeline(catalog, monitors.observers, settings), protocols, settings)


def _embedded(store: Store, settings: Settings) -> Backend:
    from fitserve_serving.backends.embedded.start import start_backend  # only this worker needs TensorFlow

    return start_backend(store_source(store), settings.device)
