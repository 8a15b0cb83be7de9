"""`fitserve model-server`: the embedded model server alone."""

import logging.config
import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from wsgiref.types import WSGIApplication

from fitserve_serving.backends.embedded.source import Source
from fitserve_serving.logs import log_config
from fitserve_serving.preflight import preflight
from fitserve_serving.settings import Settings
from fitserve_serving.web.edge import Edge, flask_app
from fitserve_serving.web.supervisor import run_workers
from fitserve_serving.web.tf_rest import tf_rest_api


def run_model_server(source: Source, settings: Settings, on_listening: Callable[[], None]) -> None:
    source.entries()  # a bad config should end the command, not a worker
    if settings.http_port:
        run_workers(partial(_rest_app, source), settings, on_listening)
    else:
        _serve_grpc_only(source, replace(settings, host=preflight(settings)), on_listening)


def _rest_app(source: Source, settings: Settings, shared: Path, cleanup: ExitStack) -> WSGIApplication:
    from fitserve_serving.backends.embedded.start import start_runtime  # only the worker needs TensorFlow

    app = flask_app(__name__)
    app.register_blueprint(tf_rest_api(start_runtime(source, settings, cleanup)))
    return Edge(app, settings)


def _serve_grpc_only(source: Source, settings: Settings, on_listening: Callable[[], None]) -> None:
    from fitserve_serving.backends.embedded.start import start_runtime

    logging.config.dictConfig(log_config(settings.json_logs))
    with ExitStack() as cleanup:
        start_runtime(source, settings, cleanup)
        stopping = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stopping.set())
        on_listening()
        stopping.wait()
