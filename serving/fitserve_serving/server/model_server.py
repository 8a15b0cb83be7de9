"""`fitserve model-server`: the embedded model server alone."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from fitserve_serving.backends.embedded.source import Source
from fitserve_serving.inference.models import BareModels
from fitserve_serving.inference.pipeline import Pipeline
from fitserve_serving.protocols import tf_serving
from fitserve_serving.server.edge import Edge
from fitserve_serving.server.supervisor import run_workers
from fitserve_serving.settings import Settings


def run_model_server(source: Source, settings: Settings, on_listening: Callable[[], None]) -> None:
    source.entries()  # a bad config should end the command, not a worker
    run_workers(partial(_assemble, source), settings, on_listening)


def _assemble(source: Source, settings: Settings, shared: Path) -> Edge:
    from fitserve_serving.backends.embedded.start import start_backend  # only the worker needs TensorFlow

    models = BareModels(start_backend(source, settings.device))
    return Edge(Pipeline(models, (), settings), [tf_serving.endpoints(models)], settings)
