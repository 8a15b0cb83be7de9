"""Starting each server on the servers' core."""

import json
import os
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.speed import dialects
from benchmarks.speed.environments import programs
from benchmarks.speed.workloads import MODELS
from fitserve_core.store import Store
from tests.support import servers

SERVER_CORE, LOAD_CORE = sorted(os.sched_getaffinity(0))[:2]
PEERS = Path(__file__).with_name("peers")

EMBEDDED = "fitserve, embedded"
OVER_MODEL_SERVER = "fitserve → fitserve model-server"
OVER_TF_SERVING = "fitserve → TF Serving"
TF_SERVING = "TF Serving"
TF_SERVINGS = (TF_SERVING, "TF Serving, batching")
RELEASE = "fitserve, last release"
UNDER_GUNICORN = "fitserve, under gunicorn"
TUTORIAL = "tutorial gateway → TF Serving"
PYTHON_PEERS = ("KServe", "MLServer", "MLServer, batching")
LIGHTGBMS = ("LightGBM on MLServer", "LightGBM on MLServer, batching")

# The peers get TensorFlow's fastest setting for small calls, which is fitserve's default.
_PEER_ENV = {"TF_ENABLE_ONEDNN_OPTS": "0", "TF_CPP_MIN_LOG_LEVEL": "3", "PYTHONPATH": str(PEERS), "DO_NOT_TRACK": "1"}
# With no timeout a batch is whatever has queued, which TF Serving's guide advises for a CPU.
_BATCHING = """
max_batch_size { value: 1000 } batch_timeout_micros { value: 0 }
num_batch_threads { value: 1 } max_enqueued_batches { value: 1000 }
"""


class Contender(NamedTuple):
    name: str
    dialect: object
    server: servers.Server
    behind: servers.Server | None = None
    models: Path | None = None
    """Its store, if that is not the one which all others serve."""
    own_models: bool = False
    """Whether it has fitted its own models of the tables. Their answers differ from ours, and it lacks `bp`."""

    def mebibytes(self):
        """Resident memory of all its processes."""
        roots = [psutil.Process(each.process.pid) for each in (self.server, self.behind) if each]
        return sum(each.memory_info().rss for root in roots for each in (root, *root.children(recursive=True))) / 2**20


@contextmanager
def on_server_core():
    """Processes that start in the block stay on the servers' core. This one then moves to the other."""
    os.sched_setaffinity(0, {SERVER_CORE})
    try:
        yield
    finally:
        os.sched_setaffinity(0, {LOAD_CORE})


def start_ours(models, running):
    predict = dialects.Instances("/predict/{}")
    embedded = running.enter_context(servers.stack("embedded", models)).gateway
    yield Contender(EMBEDDED, predict, embedded)
    yield Contender(EMBEDDED, dialects.TfServingGrpc(), embedded)
    port = servers.free_port()
    command = [
        sys.executable,
        "-m",
        "gunicorn",
        "--bind",
        f"127.0.0.1:{port}",
        "--threads",
        32,
        "fitserve:create_app()",
    ]
    env = {"FITSERVE_MODELS": str(models), "XDG_STATE_HOME": str(models.with_name("state"))}
    hosted = running.enter_context(servers.Server(command, http_port=port, env=env))
    yield Contender(UNDER_GUNICORN, predict, hosted.wait_for_ports())
    split = running.enter_context(servers.stack("model-server", models))
    yield Contender(OVER_MODEL_SERVER, predict, split.gateway, split.model_server)
    if servers.TF_SERVING:
        real = running.enter_context(servers.stack("tf-serving", models))
        yield Contender(OVER_TF_SERVING, predict, real.gateway, real.model_server)


def start_release(models, running):
    """The last release, on the `models` that it has trained itself."""
    http, grpc = servers.free_port(), servers.free_port()
    command = [*release_command(), "serve", "--models", models, "--port", http, "--grpc-port", grpc]
    env = {"XDG_STATE_HOME": str(models.with_name("release-state"))}
    server = running.enter_context(servers.Server(command, http_port=http, grpc_port=grpc, env=env)).wait_for_ports()
    yield Contender(RELEASE, dialects.Instances("/predict/{}"), server, models=models)
    yield Contender(RELEASE, dialects.TfServingGrpc(), server, models=models)


def release_command():
    return [programs("release") / "python", "-I", "-m", "fitserve"]


def start_peers(models, tables, running):
    open_inference = dialects.OpenInferenceGrpc()
    kserve = running.enter_context(_kserve(models)).wait_for_ports()
    yield Contender("KServe", dialects.Instances("/v1/models/{}:predict"), kserve)
    yield Contender("KServe", open_inference, kserve)
    saved = {model: ("mlserver_runtime.SavedModel", {"uri": f"{models}/{model}/1"}) for model in MODELS}
    boosted = {
        model: ("lightgbm_runtime.LightGbm", {"uri": str(table), "extra": {"inputs": _inputs(models, model)}})
        for model, table in tables.items()
    }
    for names, runtimes in ((PYTHON_PEERS[1:], saved), (LIGHTGBMS, boosted)):
        for name, batching in zip(names, ({}, {"max_batch_size": 32, "max_batch_time": 0.002}), strict=True):
            mlserver = running.enter_context(_mlserver(runtimes, models.parent / name, batching)).wait_for_ports()
            for model in runtimes:
                servers.eventually(lambda path=f"/v2/models/{model}/ready", server=mlserver: server.get(path).ok, 300)
            yield Contender(name, dialects.OpenInferenceJson(), mlserver, own_models=runtimes is boosted)
            if runtimes is saved:
                yield Contender(name, open_inference, mlserver)
    if servers.TF_SERVING:
        config = models / "models.native.config"
        real = running.enter_context(servers.model_server(config, "--grpc_max_threads=256", real=True))
        yield Contender(TF_SERVING, dialects.Instances("/v1/models/{}:predict"), real)
        yield Contender(TF_SERVING, dialects.TfServingGrpc(), real)
        (parameters := models.with_name("batching.config")).write_text(_BATCHING)
        flags = "--grpc_max_threads=256", "--enable_batching", f"--batching_parameters_file={parameters}"
        batching = running.enter_context(servers.model_server(config, *flags, "--rest_api_num_threads=64", real=True))
        yield Contender(TF_SERVINGS[1], dialects.Instances("/v1/models/{}:predict"), batching)
        yield Contender(TF_SERVINGS[1], dialects.TfServingGrpc(), batching)
        tutorial = running.enter_context(_tutorial(real.grpc)).wait_for_ports()
        yield Contender(TUTORIAL, dialects.Instances("/predict/{}"), tutorial, real)


def _kserve(models):
    http, grpc = servers.free_port(), servers.free_port()
    flags = ["--http_port", http, "--grpc_port", grpc, "--enable_latency_logging", "false"]
    command = [programs("kserve") / "python", PEERS / "kserve_server.py", *flags]
    return servers.Server(command, http_port=http, grpc_port=grpc, env=_PEER_ENV | {"MODELS": str(models)})


def _inputs(models, model):
    return [column.name for column in Store(models).card(model, 1).columns]


def _mlserver(runtimes, folder, batching):
    """`runtimes` has each model's class and parameters."""
    ports = {name: servers.free_port() for name in ("http_port", "grpc_port", "metrics_port")}
    for model, (implementation, parameters) in runtimes.items():
        settings = {"name": model, "implementation": implementation, "parameters": parameters, **batching}
        (folder / model).mkdir(parents=True)
        (folder / model / "model-settings.json").write_text(json.dumps(settings))
    # On one core, its pool of inference processes would only add a hop.
    (folder / "settings.json").write_text(
        json.dumps({"host": "127.0.0.1", "debug": False, "parallel_workers": 0, **ports})
    )
    command = [programs("mlserver") / "mlserver", "start", folder]
    return servers.Server(
        command, http_port=ports["http_port"], grpc_port=ports["grpc_port"], env=_PEER_ENV, cwd=folder
    )


def _tutorial(backend):
    port = servers.free_port()
    command = [programs("tutorial") / "gunicorn", "--bind", f"127.0.0.1:{port}", "--threads", 8, "tutorial_gateway:app"]
    return servers.Server(command, http_port=port, env=_PEER_ENV | {"BACKEND": backend})
