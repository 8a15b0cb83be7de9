"""The options that `serve`, `up` and `model-server` share, and how they and their variables become `Settings`."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

import typer
from typer import Option

from fitserve.commands.options import Timeout, takes
from fitserve_core.errors import InputError, SetupError
from fitserve_core.limits import MIB
from fitserve_core.runtime.device import Device
from fitserve_serving.backends.remote import Remote
from fitserve_serving.settings import Settings, Tls

DEFAULT = Settings()


def _option(variable: str, help: str, *names: str, **bounds: Any) -> Any:
    return Option(*names, envvar=f"FITSERVE_{variable}", help=help, rich_help_panel="Server", **bounds)


def _origin(url: str) -> str:
    """The origin of `url`, spelt as browsers send it."""
    with suppress(ValueError):
        if (parts := urlsplit(url.lower())).scheme and parts.hostname and "*" not in url:
            default_port = {"http": ":80", "https": ":443"}.get(parts.scheme, "")
            return f"{parts.scheme}://{parts.netloc.removesuffix(default_port)}"
    raise InputError(f"--allow-origin takes one site's address, such as https://app.example.com, not {url!r}")


def server_options(
    host: Annotated[str, _option("HOST", "The address to listen on.")] = DEFAULT.host,
    no_auth: Annotated[bool, _option("NO_AUTH", "Listen beyond loopback with no API key.", "--no-auth")] = False,
    allow_host: Annotated[list[str] | None, _option("ALLOW_HOST", "A domain name to answer to with no key.")] = None,
    allow_origin: Annotated[
        list[str] | None, _option("ALLOW_ORIGIN", "A site whose pages may call, through CORS.", metavar="URL")
    ] = None,
    keep_alive: Annotated[
        float, _option("KEEP_ALIVE", "Seconds after which an idle connection is closed.", min=1, max=86_400)
    ] = DEFAULT.keep_alive,
    tls_cert: Annotated[Path | None, _option("TLS_CERT", "Use TLS, with this PEM certificate.")] = None,
    tls_key: Annotated[Path | None, _option("TLS_KEY", "The certificate's private key.")] = None,
    max_body_mib: Annotated[
        int, _option("MAX_BODY_MIB", "The largest HTTP body.", min=1, max=1024)
    ] = DEFAULT.max_body_bytes // MIB,
    max_queue: Annotated[int, _option("MAX_QUEUE", "Requests a worker holds for a model.", min=1)] = DEFAULT.max_queue,
    json_logs: Annotated[bool, _option("JSON_LOGS", "Log JSON, with a line for each request.", "--json-logs")] = False,
    device: Annotated[
        Device, _option("DEVICE", "Where the embedded model server runs models. With gpu, it fails without one.")
    ] = DEFAULT.device,
) -> Settings:
    """The options that every server takes, as `Settings`. Raises InputError."""
    if bool(tls_cert) != bool(tls_key):
        raise InputError("TLS needs both --tls-cert and --tls-key")
    return Settings(
        host=host,
        # The key has no option, because other users can read a command line. A secret often ends in a line break.
        api_key=os.environ.get("FITSERVE_API_KEY", "").strip() or None,
        no_auth=no_auth,
        allowed_hosts=tuple(name.lower() for name in allow_host or ()),
        allowed_origins=tuple(map(_origin, allow_origin or ())),
        keep_alive=keep_alive,
        tls=Tls(tls_cert, tls_key) if tls_cert and tls_key else None,
        max_body_bytes=max_body_mib * MIB,
        max_queue=max_queue,
        json_logs=json_logs,
        device=device,
    )


@takes(server_options)
def gateway_options(
    settings: Settings,
    port: Annotated[int, _option("PORT", "The gateway's port.", min=1, max=65535)] = DEFAULT.http_port,
    grpc_port: Annotated[int, _option("GRPC_PORT", "The gRPC port; 0 for none.", min=0, max=65535)] = DEFAULT.grpc_port,
    workers: Annotated[int, _option("WORKERS", "Worker processes.", min=1)] = DEFAULT.workers,
    timeout: Timeout = DEFAULT.timeout,
    record: Annotated[
        Path | None, _option("RECORD", "Keep each predicted row in this folder.", file_okay=False)
    ] = None,
    record_days: Annotated[
        float, _option("RECORD_DAYS", "Delete records after so many days.", min=0.001)
    ] = DEFAULT.record_days,
    record_mib: Annotated[
        int, _option("RECORD_MIB", "Delete the oldest records beyond this size.", min=1)
    ] = DEFAULT.record_bytes // MIB,
) -> Settings:
    """`settings` with the options that only the gateway takes."""
    return replace(
        settings,
        http_port=port,
        grpc_port=grpc_port,
        workers=workers,
        timeout=timeout,
        record=record.absolute() if record else None,
        record_days=record_days,
        record_bytes=record_mib * MIB,
    )


def settings_from_environment() -> Settings:
    """The gateway's settings as its FITSERVE_ variables give them, read by the parser of its options."""
    parser = typer.Typer(add_completion=False)
    parser.command()(gateway_options)
    try:
        settings: Settings = parser([], standalone_mode=False)
    except typer.BadParameter as error:
        raise SetupError(error.format_message()) from None
    return settings


def remote_backend(address: str | None, ca_file: Path | None) -> Remote | None:
    """How to reach the model server at `address`, or None for the embedded one."""
    return Remote(address, os.environ.get("FITSERVE_BACKEND_KEY"), ca_file) if address else None
