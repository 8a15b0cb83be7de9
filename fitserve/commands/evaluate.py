"""`fitserve evaluate`: prints what `fitserve.evaluate` finds."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import fitserve
from fitserve.commands import options
from fitserve.commands.figures import print_evaluation
from fitserve.defaults import DEFAULT_MODELS
from fitserve_core.store import Store


@options.takes(options.table_options)
def evaluate(
    how: options.TableOptions,
    name: options.Name,
    table: Annotated[Path, Argument(help="Rows with their true values.", show_default=False)],
    version: Annotated[
        list[int] | None, Option(help="A stored version; repeat it for more. By default the released and the newest.")
    ] = None,
    by: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Also give the figures for each segment of this column. It can be repeated."),
    ] = None,
    period: options.Period = None,
    as_json: options.AsJson = False,
    models: options.Models = DEFAULT_MODELS,
) -> None:
    """Measure stored versions on a labelled table, and compare them on the same rows. It needs no server."""
    reading, sheet = how
    found = fitserve.evaluate(
        name, table, version=version, by=by or (), period=period, models=models, reading=reading, sheet=sheet
    )
    print_evaluation(found, Store(models).release(name).released, as_json)
