"""`fitserve serve`, which runs the gateway, and `fitserve up`, which first trains the specs that have changed."""

import socket
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from fitserve.commands import complain, options, say
from fitserve.commands.listening import DEFAULT, gateway_options, remote_backend
from fitserve.commands.options import takes
from fitserve.commands.train import changed_specs, train_jobs
from fitserve.defaults import DEFAULT_MODELS, DEFAULT_SPECS
from fitserve.extras import require
from fitserve_core.errors import InputError, TrainingError
from fitserve_core.store import Store
from fitserve_serving.settings import Settings


@takes(gateway_options)
def serve(
    settings: Settings,
    backend: Annotated[
        str | None, Option(envvar="FITSERVE_BACKEND", metavar="HOST:PORT", help="TF Serving's gRPC address.")
    ] = None,
    backend_ca: Annotated[
        Path | None, Option(envvar="FITSERVE_BACKEND_CA", help="Use TLS to the backend, trusting this certificate.")
    ] = None,
    models: options.Models = DEFAULT_MODELS,
) -> None:
    """Serve the released models: on the embedded model server, or with --backend in front of TF Serving."""
    require("serve" if backend else "all", "The gateway" if backend else "The embedded model server")
    from fitserve_serving.server.launch import run_gateway

    if backend and settings.grpc_port == DEFAULT.grpc_port and _backend_has_grpc_port(backend, settings):
        settings = replace(settings, grpc_port=0)
    run_gateway(Store(models), remote_backend(backend, backend_ca), settings, say)


@takes(gateway_options)
def up(
    settings: Settings,
    specs: options.Specs = DEFAULT_SPECS,
    examples: options.Examples = True,
    serve: Annotated[bool, Option(help="With --no-serve, stop after training.")] = True,
    models: options.Models = DEFAULT_MODELS,
) -> None:
    """Train every spec that is new or changed, then serve. A spec that fails is named, and the rest is served."""
    store = Store(models)
    if specs != DEFAULT_SPECS and not specs.is_dir():
        raise InputError(f"there is no folder {specs}")
    if not serve:
        require("train", "Training")
        _bring_up_to_date(store, specs, examples)
        return
    require("all", "`fitserve up`")
    from fitserve_core.records.folder import prepare
    from fitserve_serving.server.launch import run_gateway
    from fitserve_serving.server.preflight import preflight

    preflight(settings)
    if settings.record:
        prepare(settings.record)
    _bring_up_to_date(store, specs, examples)
    run_gateway(store, None, settings, say)


def _backend_has_grpc_port(backend: str, settings: Settings) -> bool:
    """Whether a model server on this machine has the gateway's gRPC port, or will have once it has started."""
    port = settings.grpc_port
    if any(f"{host}:{port}" in backend for host in ("localhost", "127.0.0.1", "[::1]")):
        return True
    with suppress(OSError), socket.create_connection((settings.own_host, port), timeout=1):
        return True
    return False


def _bring_up_to_date(store: Store, specs: Path, examples: bool) -> None:
    import multiprocessing

    from fitserve_core.store.writer import Writer
    from fitserve_training.specs import find_specs

    Writer(store).derive_config()
    if jobs := changed_specs(find_specs(specs, examples=examples), store.root):
        # A process of its own gives TensorFlow's memory back, also on a GPU, before serving starts.
        process = multiprocessing.get_context("spawn").Process(target=train_jobs, args=(jobs, store.root), daemon=True)
        process.start()
        process.join()
        if process.exitcode:
            complain(TrainingError(f"training ended early, with status {process.exitcode}"))
