"""`fitserve serve`: the gateway, on the embedded model server or in front of another."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple
from wsgiref.types import WSGIApplication

from fitserve_client.connection import Connection
from fitserve_core.store import Store
from fitserve_serving.backends.embedded.source import store_source
from fitserve_serving.gateway.app import create_app
from fitserve_serving.settings import Settings
from fitserve_serving.web.supervisor import run_workers


class Remote(NamedTuple):
    """A model server behind gRPC."""

    address: str
    api_key: str | None = None
    ca_file: Path | None = None

    def connect(self) -> Connection:
        return Connection(self.address, api_key=self.api_key, ca_file=self.ca_file)


def serve(store: Store, remote: Remote | None, settings: Settings, on_listening: Callable[[], None]) -> None:
    store.check_format()
    if remote:
        remote.connect().close()  # a bad key or file should end the command, not a worker
        settings = replace(settings, grpc_port=0)
    run_workers(partial(_worker_app, store, remote), settings, on_listening)


def _worker_app(
    store: Store, remote: Remote | None, settings: Settings, shared: Path, cleanup: ExitStack
) -> WSGIApplication:
    if remote:
        return create_app(store, remote.connect(), settings, shared, merge=True)

    from fitserve_serving.backends.embedded.start import start_runtime  # only this worker needs TensorFlow

    return create_app(store, start_runtime(store_source(store), settings, cleanup), settings, shared, merge=False)
