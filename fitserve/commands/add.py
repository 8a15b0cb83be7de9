"""`fitserve add`: stores a network that was trained elsewhere, through `fitserve.add`."""

import csv
from pathlib import Path
from typing import Annotated, Any, cast, get_args

from typer import Argument, Exit, Option

import fitserve
from fitserve.commands import options
from fitserve.commands.train import announce
from fitserve.defaults import DEFAULT_MODELS
from fitserve_core.model.card import OutputType, PixelRange
from fitserve_core.model.score import RegressionMetric


def _of_rows(help: str, metavar: str | None = None) -> Any:
    return Option(help=help, metavar=metavar, rich_help_panel="Measuring it on labelled rows")


@options.takes(options.table_options)
def add(
    how: options.TableOptions,
    name: options.Name,
    model: Annotated[
        Path, Argument(help="A .keras or .h5 file, a SavedModel, or a folder of numbered ones.", show_default=False)
    ],
    data: Annotated[Path | None, _of_rows("Rows that it did not learn from.", "TABLE")] = None,
    target: Annotated[list[str] | None, _of_rows("The true values. Repeat it for more.", "COLUMN")] = None,
    weight: Annotated[str | None, _of_rows("How much each row counts.", "COLUMN")] = None,
    columns: Annotated[str | None, _of_rows("The columns that fill its inputs, in order.", "A,B,C")] = None,
    ignore: Annotated[list[str] | None, _of_rows("A column that is no input.", "COLUMN")] = None,
    output: Annotated[list[str] | None, _of_rows("The network's output for each target.", "NAME")] = None,
    output_type: Annotated[list[str] | None, _of_rows("What that gives.", "|".join(get_args(OutputType)))] = None,
    classes: Annotated[list[str] | None, _of_rows("The labels in the output's order.", "A,B,C")] = None,
    pixels: Annotated[PixelRange | None, _of_rows("The scale on which it takes the pixels of image files.")] = None,
    metric: Annotated[RegressionMetric | None, _of_rows("The error to judge a number by.")] = None,
    threshold: Annotated[float | None, _of_rows("The probability from which the rarer class is the label.")] = None,
    public: Annotated[list[str] | None, _of_rows("Callers may see its values.", "COLUMN")] = None,
    private: Annotated[list[str] | None, _of_rows("Callers may not see its values.", "COLUMN")] = None,
    signature: Annotated[str | None, Option(help="The signature to serve, if not the default one.")] = None,
    allow_code: Annotated[
        bool, Option("--allow-code", help="Let the file run its code, as in a Lambda layer.")
    ] = False,
    custom_objects: Annotated[Path | None, Option(metavar="FILE.py", help="It defines your own layers.")] = None,
    release: Annotated[bool, Option(help="Release it if it may be, or only store it.")] = True,
    models: options.Models = DEFAULT_MODELS,
) -> None:
    """Store a network that was trained elsewhere as a new version. With --data and --target, also measure it.

    It is then released if it passes the gate, and the exit status is 3 if not. Otherwise only a first version is.
    """
    added = fitserve.add(
        model,
        name=name,
        data=data,
        target=target or None,
        weight=weight,
        columns=_split(columns) if columns else None,
        ignore=ignore or None,
        output=output or None,
        output_type=cast("list[OutputType] | None", output_type or None),
        classes=list(map(_split, classes)) if classes else None,
        pixels=pixels,
        metric=metric,
        threshold=threshold,
        public=public or None,
        private=private or None,
        reading=how.reading,
        sheet=how.sheet,
        signature=signature,
        allow_code=allow_code,
        custom_objects=custom_objects,
        models=models,
        release=release,
    )
    raise Exit(announce(added, release, models))


def _split(text: str) -> list[str]:
    """The names in a list with commas. One that holds a comma stands in double quotes, as in CSV."""
    return next(csv.reader([text], skipinitialspace=True))
