"""`fitserve predict`."""

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fitserve.commands import options, say
from fitserve_client.client import DEFAULT_SERVER, Client
from fitserve_core.errors import InputError
from fitserve_core.model.card import Reading
from fitserve_core.terminal import console
from fitserve_core.wire.jsontext import parse_strict


def predict(
    model: options.Name,
    rows: Annotated[str | None, Argument(help="JSON such as '[5,10]', or - to read it.", show_default=False)] = None,
    file: Annotated[Path | None, Option(help="A table to score.")] = None,
    out: Annotated[Path | None, Option(help="The CSV file to write it to.")] = None,
    version: Annotated[int | None, Option(help="A loaded version, in place of the released one.")] = None,
    server: Annotated[str, Option(envvar="FITSERVE_SERVER", metavar="HOST:PORT", help="A gRPC port.")] = DEFAULT_SERVER,
    tls: Annotated[bool, Option("--tls", envvar="FITSERVE_TLS", help="Use TLS.")] = False,
    ca_file: Annotated[
        Path | None, Option(envvar="FITSERVE_CA_FILE", help="Use TLS, trusting this certificate.")
    ] = None,
    timeout: options.Timeout = 30,
    missing: options.Missing = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    day_first: options.DayFirst = None,
    sheet: options.Sheet = None,
) -> None:
    """Predict over gRPC: print the gateway's JSON for some rows, or score a table with --file and --out."""
    with Client(server, timeout=timeout, tls=tls, ca_file=ca_file) as client:
        if rows is not None and not (file or out):
            document = parse_strict(sys.stdin.buffer.read() if rows == "-" else os.fsencode(rows))
            print(client.predict(model, document, version=version).to_json())
        elif rows is None and file and out:
            _score(
                client, model, version, file, out, Reading(encoding, decimal, day_first, tuple(missing or ())), sheet
            )
        else:
            raise InputError("give either rows as JSON, such as '[5,10]', or both --file and --out")


def _score(
    client: Client, model: str, version: int | None, file: Path, out: Path, reading: Reading, sheet: str | None
) -> None:
    from rich.progress import Progress

    screen = console(stderr=True)
    with Progress(console=screen, transient=True, disable=not screen.is_terminal) as progress:
        bar = progress.add_task("scoring", total=1)
        scored = client.score_file(
            model,
            file,
            out,
            version=version,
            reading=reading,
            sheet=sheet,
            progress=lambda done: progress.update(bar, completed=done),
        )
    for notice in scored.notices:
        say(notice)
    say(f"Wrote {scored.rows:,} scored rows to {out}")
