"""`fitserve model-server`: the embedded model server alone, as a stand-in for `tensorflow_model_server`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import Context, Option

from fitserve.commands import say
from fitserve.commands.listening import DEFAULT, server_options
from fitserve.commands.options import takes
from fitserve.extras import require
from fitserve_core.errors import InputError
from fitserve_serving.settings import Settings


@takes(server_options)
def model_server(
    settings: Settings,
    context: Context,
    port: Annotated[int, Option("--port", min=0, max=65535, help="The gRPC port.")] = DEFAULT.grpc_port,
    rest_api_port: Annotated[int, Option("--rest_api_port", min=0, max=65535, help="0 for no REST API.")] = 0,
    model_name: Annotated[str, Option("--model_name", help="The name for --model_base_path.")] = "default",
    base_path: Annotated[Path | None, Option("--model_base_path", help="A folder of version folders.")] = None,
    config_file: Annotated[Path | None, Option("--model_config_file", help="It wins over the two above.")] = None,
    config_seconds: Annotated[float, Option("--model_config_file_poll_wait_seconds", help="0 reads it once.")] = 0,
    folder_seconds: Annotated[float, Option("--file_system_poll_wait_seconds", help="0 looks once.")] = 1,
    timeout_ms: Annotated[int, Option("--rest_api_timeout_in_ms", min=1, help="For gRPC too.")] = 30_000,
    warm_up: Annotated[Literal["true", "false"], Option("--enable_model_warmup")] = "true",
) -> None:
    """Run the embedded model server alone, with the flags of tensorflow_model_server."""
    require("all", "The embedded model server")
    from fitserve_serving.backends.embedded.config import read_config_file
    from fitserve_serving.backends.embedded.flags import check_other_flags
    from fitserve_serving.backends.embedded.source import Source, single_model
    from fitserve_serving.server.launch import run_model_server

    check_other_flags(context.args)
    if config_file:
        read_config = partial(read_config_file, config_file)
    elif base_path:
        read_config, config_seconds = partial(single_model, model_name, base_path), 0
    else:
        raise InputError("name the models, with --model_config_file or with --model_name and --model_base_path")
    settings = replace(settings, http_port=rest_api_port, grpc_port=port, timeout=timeout_ms / 1000)
    ports = [f"{kind} on {settings.address(each)}" for kind, each in (("gRPC", port), ("REST", rest_api_port)) if each]
    source = Source(read_config, config_seconds, folder_seconds, warm_up == "true")
    run_model_server(source, settings, f"Serving {' and '.join(ports)}", say)
