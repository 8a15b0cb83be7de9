"""`fitserve forecast` and `fitserve update`: the next steps of a forecast's series, and their latest rows."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from fitserve import forecasting
from fitserve.commands import options, say
from fitserve.commands.predict import advising_on_servers
from fitserve.commands.train import announce
from fitserve.defaults import DEFAULT_MODELS
from fitserve_core.files import exit_on_sigterm
from fitserve_core.tables.reading.cells import plural


@options.takes(options.table_options)
def forecast(
    how: options.TableOptions,
    name: options.Name,
    out: Annotated[Path, Option(help="Where to write it: a name in .csv, .tsv, .parquet or .xlsx.")],
    future: Annotated[Path | None, Option(help="A table of the inputs that are known ahead.")] = None,
    version: Annotated[int | None, Option(help="A stored version, in place of the released one.")] = None,
    models: options.Models = DEFAULT_MODELS,
    server: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Predict through this gRPC port, so that a gateway records it.")
    ] = None,
    tls: options.Tls = False,
    ca_file: options.CaFile = None,
    timeout: options.Timeout = 30,
) -> None:
    """Write the next steps of every series, with their predictions and intervals. It needs no server."""
    from fitserve.loading import load
    from fitserve_client.client import Client
    from fitserve_client.scoring import check_name

    check_name(out, future)
    with exit_on_sigterm():
        steps = forecasting.next_steps(name, future, version, models, how.reading, how.sheet)
        if server:
            with advising_on_servers("drop it"), Client(server, timeout=timeout, tls=tls, ca_file=ca_file) as client:
                scored = client.score_file(name, steps.source, out, version=steps.version)
        else:
            scored = load(name, steps.version, models).score_file(steps.source, out)
    for line in (*steps.remarks, *scored.notices, f"Wrote {plural(scored.rows, 'row')} to {out}"):
        say(line)


@options.takes(options.table_options)
def update(
    how: options.TableOptions,
    name: options.Name,
    table: Annotated[Path, Argument(help="The latest rows, with their true values.", show_default=False)],
    release: Annotated[bool, Option(help="Release it unless the rows look spoilt, or only store it.")] = True,
    models: options.Models = DEFAULT_MODELS,
) -> None:
    """Add the latest rows to a forecast's history, as a new version. Nothing is refitted.

    The exit status is 3 if the version was held back.
    """
    trained = forecasting.update(name, table, models=models, release=release, reading=how.reading, sheet=how.sheet)
    raise typer.Exit(announce(trained, release, models))
