"""`update`: adding the latest rows to a forecast's history. The network and the combination stay as they are."""

from dataclasses import replace

import numpy as np
from msgspec import structs
from rich.console import Console
from rich.text import Text

from fitserve_core.errors import InputError
from fitserve_core.evaluation.losses import Losses
from fitserve_core.evaluation.scoreboard import metric_of
from fitserve_core.model.card import Reading
from fitserve_core.model.report import read_report
from fitserve_core.model.score import METRIC_NAMES, figure
from fitserve_core.series.grid import Grid
from fitserve_core.series.reading import TableRows, read_table
from fitserve_core.tables.columns.category import gather
from fitserve_core.tables.reading.cells import plural
from fitserve_core.tables.reading.source import Source
from fitserve_core.terminal import printable
from fitserve_core.wire import Tensors, rows_of
from fitserve_training.fitted import Fitted, Incumbent
from fitserve_training.series.encoding import Key
from fitserve_training.series.fit import as_fitted
from fitserve_training.series.graph import ServedForecast
from fitserve_training.series.history import History, Rows, check_times, describe, without_duplicates
from fitserve_training.series.model import Model
from fitserve_training.series.recognition import with_keys
from fitserve_training.tables.arrays import Floats

_FAR_OUTSIDE = 3
"""In half-widths of the interval. If most new values lie so far from their forecasts, a changed unit is likelier than
a change in the world."""
_FEWEST_ROWS = 5
"""Fewer rows may all be far off by chance, as on a holiday."""


def update_forecast(incumbent: Incumbent, source: Source, options: Reading, console: Console) -> Fitted:
    """The forecast `incumbent` with the rows of `source` added. Raises InputError."""
    model = Model.read(incumbent.folder)
    card = structs.replace(incumbent.card, columns=model.columns)
    target = card.target
    assert target is not None and target.interval is not None
    table = read_table(card, source, options, required=model.forecast.key, target=target)
    table, remarks = _usable(table, Grid(model.forecast), source)
    objections = _check_against(incumbent, table, remarks)

    before = model.history
    model, tensors = _with_new_series(model, table.inputs)
    rows = model.encoder().in_numpy(tensors)

    def place(row: int) -> str:
        return source.place(int(table.lines[row]))

    check_times(rows.steps, before.rows.steps, place)
    kept, values, duplicates = without_duplicates(rows, table.targets, model.forecast, place)
    history = _merged(before, rows.take(kept), values, len(model.keys))
    forecast = structs.replace(model.forecast, last=int(history.rows.steps.max()))
    model = replace(model, forecast=forecast, history=history)

    added = len(history.values) - len(before.values)
    changes = [f"Added {plural(added, 'row')}"]
    if len(kept) > added:
        changes.append(f"replaced {len(kept) - added:,} that the history had")
    if history.count > before.count:
        changes.append(f"began {history.count - before.count:,} new series")
    summary = f"{', '.join(changes)}. The forecast now starts after {Grid(forecast).spell(forecast.last)}."
    for line in (*remarks, *duplicates, summary, *describe(history, forecast)):
        console.print(Text(printable(line)))
    report = read_report(incumbent.folder)
    origin = f"Updated from version {incumbent.version}, with no refit: {summary[0].lower()}{summary[1:]}"
    report = structs.replace(report, updated=origin, comparisons=[])
    card = structs.replace(card, objections=objections)
    return as_fitted(card, report, model, ServedForecast(model, target.interval))


def _usable(table: TableRows, grid: Grid, source: Source) -> tuple[TableRows, list[str]]:
    """The rows that have a time and a target, and what was left out."""
    moments = grid.moments(table.inputs)
    kept = ~np.isnan(moments) & ~np.isnan(table.targets)
    if not kept.any():
        raise InputError(f"{source.name} has no row with both a time and a value")
    if len(off := np.flatnonzero(kept & ~grid.is_on_step(moments))):
        raise InputError(
            f"The time on {source.place(int(table.lines[off[0]]))} of {source.name} is at none of the model's steps, "
            f"which are of {grid.describe()}. Correct it or, if the steps have changed, train again."
        )
    remarks = list(table.remarks)
    if not kept.all():
        remarks.append(f"Left out: {plural(int(np.sum(~kept)), 'row')} with no time or value.")
    return TableRows(rows_of(table.inputs, kept), table.targets[kept], table.lines[kept], table.absent, []), remarks


def _check_against(incumbent: Incumbent, table: TableRows, remarks: list[str]) -> tuple[str, ...]:
    """Add a remark on how well the version had forecast the rows, and return an objection if they look corrupt."""
    card, name = incumbent.card, f"version {incumbent.version}"
    assert card.forecast is not None
    outputs, grid = incumbent.model.run(table.inputs), Grid(card.forecast)
    misses, widths = np.abs(outputs["value"] - table.targets), outputs["upper"] - outputs["value"]
    ahead = grid.ahead(grid.moments(table.inputs))
    if (is_near := (ahead > 0) & (ahead <= card.forecast.horizon)).any() and card.score:
        error = Losses.of(metric_of(card), table.targets[is_near], outputs["value"][is_near]).error
        remarks.append(
            f"On the {plural(int(is_near.sum()), 'row')} within its horizon, the {METRIC_NAMES[metric_of(card)]} of "
            f"{name} was {figure(error)}, where it stated {figure(card.score.error)}. "
            f"Its intervals held {np.mean((misses <= widths)[is_near]):.0%}."
        )
    # The rows that restate the past must not hide corrupt new ones.
    is_far = (misses > _FAR_OUTSIDE * widths)[ahead > 0 if ahead.any() else slice(None)]
    if len(is_far) >= _FEWEST_ROWS and is_far.mean() > 0.5:
        return (f"{is_far.mean():.0%} of the new values lie far outside the intervals of {name}; check their unit",)
    return ()


def _with_new_series(model: Model, tensors: Tensors) -> tuple[Model, Tensors]:
    """The model that also knows the keys of new series, whose static values are unknown, and the rows with those."""
    forecast = model.forecast
    # A new key may come in several spellings.
    texts = {name: gather([cell.decode() for cell in tensors[name]]).texts for name in forecast.series}
    new: list[Key] = sorted(set(zip(*texts.values(), strict=True)).difference(model.keys))
    columns = tuple(
        with_keys(column, texts[column.name].tolist(), not column.unlisted) if column.name in texts else column
        for column in model.columns
    )
    features = model.features._replace(static=np.pad(model.features.static, [(0, len(new)), (0, 0)]))
    return replace(model, columns=columns, keys=model.keys + new, features=features), tensors | texts


def _merged(history: History, rows: Rows, values: Floats, count: int) -> History:
    """A row for a step that the history has takes its place, as a correction does."""
    rows, values = (
        Rows._make(map(np.concatenate, zip(rows, history.rows, strict=True))),
        np.append(values, history.values),
    )
    cells = rows.series * (np.ptp(rows.steps) + 1) + rows.steps - rows.steps.min()
    kept = np.unique(cells, return_index=True)[1]
    return History(rows.take(kept), values[kept], count)
