"""`fitserve.forecast` and `fitserve.update`, and the steps that they share with the commands."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fitserve.defaults import DEFAULT_MODELS
from fitserve.extras import require
from fitserve_core.errors import InputError
from fitserve_core.model.card import Card, Reading
from fitserve_core.terminal import console

if TYPE_CHECKING:
    from fitserve.training import Table
    from fitserve_client.client import Client
    from fitserve_client.prediction import Prediction
    from fitserve_core.tables.reading.frames import FrameSource
    from fitserve_core.tables.reading.source import Source
    from fitserve_training.fitted import Trained


class NextSteps(NamedTuple):
    """The rows that a version's forecast is made for."""

    version: int
    rows: dict[str, list[Any]]
    remarks: list[str]

    @property
    def source(self) -> "FrameSource":
        from fitserve_core.tables.reading.frames import ColumnsSource

        return ColumnsSource("the forecast", self.rows)


def forecast(
    name: str,
    future: "Table | None" = None,
    *,
    version: int | None = None,
    models: str | os.PathLike[str] = DEFAULT_MODELS,
    client: "Client | None" = None,
    reading: Reading | None = None,
    sheet: str | None = None,
) -> "Prediction":
    """Forecast the next steps of every series that has not ended, up to the model's horizon.

    Args:
        name: The model's name.
        future: A DataFrame or a table's path, with the inputs that are known ahead. Those that it lacks are missing.
        version: Any stored version. By default it is the released one.
        models: The store, which has the list of the series.
        client: A connection to a server that is to make the predictions, so that a gateway records them.
        reading: The encoding, decimal mark, order of dates and missing markers, where `future` leaves them open.
        sheet: A workbook's sheet.

    Returns:
        The `rows` and their `predictions`. `to_pandas()` has both as one table.

    Raises:
        FitserveError: If the model is no forecast, or `future` does not fit it.
    """
    from fitserve.loading import load

    steps = next_steps(name, future, version, Path(models), reading or Reading(), sheet)
    if client:
        prediction = client.predict(name, steps.source, version=steps.version)
    else:
        prediction = load(name, steps.version, models).predict(steps.source)
    prediction.rows = steps.rows
    return prediction


def update(
    name: str,
    table: "Table",
    *,
    models: str | os.PathLike[str] = DEFAULT_MODELS,
    release: bool = True,
    reading: Reading | None = None,
    sheet: str | None = None,
    quiet: bool = False,
) -> "Trained":
    """Store a new version of a forecast, with the latest rows added to the released one's history. Nothing is refitted.

    Args:
        name: The model's name.
        table: A DataFrame or a table's path. A row for a step that the history has replaces the old one.
        models: The store.
        release: With False, the version is only stored.
        reading: The encoding, decimal mark, order of dates and missing markers, where the table leaves them open.
        sheet: A workbook's sheet.
        quiet: With True, nothing is printed.

    Returns:
        The stored version, as `train` returns it. It is not released if most new values are far from their forecasts.

    Raises:
        FitserveError: If nothing was stored.
    """
    require("train", "Updating a forecast")
    from fitserve_core.runtime.servable import Servable
    from fitserve_core.store import Store
    from fitserve_training.trainer import Trainer

    options, trainer = reading or Reading(), Trainer(Store(Path(models)), Servable, console(quiet=quiet))
    return trainer.update(name, lambda card: _open(table, card, options, sheet), options, release)


def next_steps(
    name: str, future: "Table | None", version: int | None, models: Path, options: Reading, sheet: str | None
) -> NextSteps:
    """Each running series of a stored forecast at each step of its horizon, with the inputs that `future` has."""
    from fitserve.loading import stored_version
    from fitserve_core.series.future import next_rows
    from fitserve_core.series.grid import Grid
    from fitserve_core.series.listing import forecast_of, read_listing
    from fitserve_core.series.reading import read_table
    from fitserve_core.store import Store
    from fitserve_core.tables.reading.cells import plural, quote_all

    store = Store(models)
    card = store.card(name, version := stored_version(store, name, version))
    about, listing = forecast_of(name, card), read_listing(store.folder(name, version), card.id)
    known, grid = [column.name for column in card.columns if column.name not in about.key], Grid(about)
    span = f"{plural(about.horizon, 'step')}, {grid.spell(about.last + 1)} to {grid.spell(about.last + about.horizon)}"
    remarks = [f"Version {version} forecasts {len(listing.keys):,} series for {span}."]
    remarks += [f"Left out: {listing.ended:,} that have ended."] if listing.ended else []
    if future is None or not known:
        remarks += [f"To give the values of {quote_all(known)}, add --future TABLE."] if known else []
        return NextSteps(version, next_rows(card, about, listing.keys, {}), remarks)
    table = read_table(card, source := _open(future, card, options, sheet), options, required=[about.time])
    given = {column: cells for column, cells in table.inputs.items() if column not in table.absent}
    rows = next_rows(card, about, listing.keys, given)
    if all(cell is None for column in known for cell in rows[column]):
        raise InputError(f"{source.name} has no value of {quote_all(known)} for any series in the next {span}.")
    return NextSteps(version, rows, remarks)


def _open(table: "Table", card: Card, options: Reading, sheet: str | None) -> "Source":
    from fitserve_core.tables.reading.files import file_source
    from fitserve_core.tables.reading.frames import frame_source, table_path

    names = [column.name for column in card.columns]
    return frame_source(table) or file_source(
        table_path(table), names, encoding=options.encoding, sheet=sheet, trained=card.reading
    )
