"""Training a forecast: backtest the forecasters, judge their combination, and train on to the end of the history."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Literal

import numpy as np
from msgspec import structs
from rich.console import Console
from rich.text import Text

from fitserve_core.errors import InputError, LimitError
from fitserve_core.evaluation.drift.reference import with_reference
from fitserve_core.model import examples
from fitserve_core.model.card import Card, Column, Layer
from fitserve_core.model.forecast import Forecast
from fitserve_core.model.privacy import hashed
from fitserve_core.model.report import ColumnNote, Report
from fitserve_core.series.grid import Grid
from fitserve_core.tables.reading.cells import plural, quote_all
from fitserve_core.tables.reading.names import locate
from fitserve_core.terminal import printable
from fitserve_core.wire import as_tensor
from fitserve_training.fitted import Fitted, Incumbent
from fitserve_training.progress import stage
from fitserve_training.series import backtest, judging
from fitserve_training.series.encoding import Encoder, Scaling
from fitserve_training.series.features import Features
from fitserve_training.series.forecasters import Global
from fitserve_training.series.graph import ServedForecast
from fitserve_training.series.history import History, check_times, describe, without_duplicates
from fitserve_training.series.model import Model
from fitserve_training.series.network import MEMBERS, SETTINGS
from fitserve_training.tables.arrays import Indices, codes_of
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.fit import card_of, layers_of, run_eagerly
from fitserve_training.tables.fitting import graph
from fitserve_training.tables.heads.choice import training_head
from fitserve_training.tables.judging import figures, gate
from fitserve_training.tables.judging.insights import breakdowns
from fitserve_training.tables.samples import made_up_rows
from fitserve_training.tables.spec import TableSpec

LAYERS = (64, 64)
_MOST_CELLS_PER_ROW = 100
_STATIC_VALUES = 30
"""A static number with more values than this is cut into deciles."""


def fit_forecast(dataset: Dataset, spec: TableSpec, incumbent: Incumbent | None, console: Console) -> Fitted:
    """Fit a forecast to a dataset that holds series, gate it against `incumbent`, and print its figures."""
    assert dataset.layout is not None
    forecast = structs.replace(dataset.layout.forecast, public=_public(spec, dataset.layout.forecast))
    layers, random = layers_of(spec, LAYERS), np.random.default_rng(spec.seed)
    static = [column for column in dataset.columns if column.name in dataset.layout.static]
    with stage(console, "Sorting the rows into series"):
        series = _Series(dataset, forecast, static)
    dataset, history = series.dataset, series.history
    remarks = [*series.remarks, *describe(history, forecast)]
    for line in (*_introduction(forecast, history, dataset.columns), *remarks):
        console.print(Text(printable(line)))

    steps, encoder = int(np.ptp(history.rows.steps)) + 1, series.encoder
    reach = backtest.reach_of(steps, forecast.horizon)
    features = Features.of(forecast, steps, reach, encoder.missing, encoder.size, series.static, dataset.metric)
    origins = backtest.origins_of(history, features)
    earlier, rounds = _first_part(history, origins, forecast.horizon), _rounds(len(history.values))
    with stage(console, "Backtesting", len(SETTINGS) * rounds + len(origins)) as on_round:
        learnt = Global.fitted(features, earlier, list(layers), rounds, random, on_round)
        tested = backtest.run(history, features, learnt, origins, on_round)
        findings = judging.BacktestFindings(dataset, forecast, features, tested, len(earlier.values))
        combination = backtest.combination_of(tested, features, len(history.values), spec.interval)
        verdict = gate.judge(findings, incumbent, on_round)
    further = max(3, rounds // 2)
    with stage(console, "Learning from all rows", len(SETTINGS) * further) as on_round:
        learnt = Global.fitted(features, history, learnt, further, random, on_round)
        model = Model(forecast, dataset.columns, series.keys, series.scalings, features, learnt, combination, history)
        served = ServedForecast(model, spec.interval)

    score, weights = findings.score(findings.held_out()), judging.describe_weights(combination.weights[0])
    report = Report(
        agreement=training_head(dataset).agreement(findings.targets, findings.predictions),
        by=breakdowns(findings, {}),
        columns=dataset.notes,
        remarks=[*dataset.left_out, *remarks],
        horizons=findings.by_step(),
        comparisons=verdict.comparisons,
        combination=weights,
    )
    console.print(Text(f"{score.held_out} {weights}"))
    figures.print_figures(console, dataset.target, score, report)
    judging.print_steps(console, score, report.horizons, forecast.horizon)
    card = structs.replace(
        card_of(dataset, spec, dataset.columns),
        layers=(*(Layer(size, "relu") for size in layers), Layer(learnt.networks[0].biases[-1].shape[-1], "linear")),
        members=MEMBERS * len(SETTINGS),
        score=score,
        objections=tuple(verdict.objections),
        warnings=(*dataset.warnings, *verdict.warnings),
    )
    card = with_reference(card, dataset.inputs, lambda rows: run_eagerly(served, rows), dataset.structure.order)
    return as_fitted(card, report, replace(model, columns=card.columns), served)


def as_fitted(card: Card, report: Report, model: Model, served: ServedForecast) -> Fitted:
    """The version to store: the card gets the model's inputs, its horizon, and examples that lie within that."""
    forecast = model.forecast
    steps = forecast.last + np.array([0, 1, (forecast.horizon + 1) // 2, forecast.horizon])
    cells = {
        name: np.array(each, object if isinstance(each[0], str) else float)
        for name, each in Grid(forecast).cells(steps).items()
    }
    rows = made_up_rows(model.columns) | {name: as_tensor(each[1:]) for name, each in cells.items()}
    latest, first, _, last = Grid(structs.replace(forecast, clock=None)).moments(cells).tolist()
    tested = first, last  # A row outside the horizon gets a notice.
    columns = tuple(
        structs.replace(column, maximum=latest, tested=tested) if column.name == forecast.time else column
        for column in model.columns
    )
    card = structs.replace(
        card, forecast=forecast, columns=columns, examples=examples.record(rows, run_eagerly(served, rows))
    )
    return Fitted(hashed(card), report, served, {graph.MEMBERS: [graph.MEMBERS]}, model.files())


class _Series:
    """A dataset's rows as a history. `dataset` has the same rows in the same order, and no static columns."""

    def __init__(self, dataset: Dataset, forecast: Forecast, static: Sequence[Column]) -> None:
        time = dataset.structure.time
        assert time is not None
        undated = int(np.isnan(time.values).sum())
        dataset = dataset.take(np.flatnonzero(~np.isnan(time.values))) if undated else dataset
        inputs = [column for column in dataset.columns if column not in static]
        known = [column for column in inputs if column.name not in forecast.key]
        self.keys = sorted(set(zip(*(dataset.inputs[name] for name in forecast.series), strict=True))) or [()]
        numbers = sorted(column.name for column in known if column.kind == "number")
        self.scalings = [Scaling.of(name, dataset.inputs[name]) for name in numbers]
        self.encoder = Encoder(forecast, inputs, self.keys, self.scalings)
        rows = self.encoder.in_numpy({column.name: dataset.inputs[column.name] for column in inputs})

        def place(row: int) -> str:
            return dataset.place(row if dataset.lines is None else int(dataset.lines[row]))

        check_times(rows.steps, rows.steps[:0], place)
        kept, values, self.remarks = without_duplicates(rows, dataset.targets, forecast, place)
        self.remarks += [f"Left out: {plural(undated, 'row')} with no time."] if undated else []
        self.history = History(rows.take(kept), values, len(self.keys))
        if np.median(self.history.ends - self.history.starts) > _MOST_CELLS_PER_ROW * np.median(self.history.lengths):
            raise LimitError(
                f"Hardly any step of {Grid(forecast).describe()} has a row. Sum the rows by longer periods."
            )
        dataset = replace(dataset.take(kept), targets=values)
        self.static = _static_indices(dataset, forecast, static, self.history.lengths.cumsum() - 1)
        dataset = reduce(lambda rest, column: rest.without(column.name, ""), static, dataset)
        notes = {column.name: ColumnNote(column.name, "static", "one value for each series") for column in static}
        # A missing input is trained for, but it costs accuracy, which a notice should say.
        columns = tuple(structs.replace(column, needed=not column.missing) for column in inputs)
        self.dataset = replace(dataset, columns=columns, notes=[notes.get(each.name, each) for each in dataset.notes])


def _static_indices(dataset: Dataset, forecast: Forecast, static: Sequence[Column], rows: Indices) -> Indices:
    """For each series, given one of its `rows`, an embedding index for each key and static column. They start at 1."""
    indices: list[Indices] = []
    first = 1
    for name in sorted((*forecast.series, *(column.name for column in static))):
        values = dataset.inputs[name][rows]
        if values.dtype != object and len(np.unique(values)) > _STATIC_VALUES:
            values = np.searchsorted(np.nanquantile(values, np.arange(1, 10) / 10), values)
        indices.append(codes_of(values) + first)
        first = indices[-1].max() + 1
    return np.column_stack(indices or [np.zeros(1, int)]).astype(np.int32)


def _first_part(history: History, origins: list[int], horizon: int) -> History:
    """The history up to the first origin. Raises InputError if that leaves nothing to learn from or to test."""
    earlier, steps = history.until(origins[0]), history.rows.steps
    is_tested = (steps > origins[-1]) & (history.starts <= origins[-1])[history.rows.series]
    if earlier.lengths.max() < 2 or not is_tested.any():
        raise InputError(f"The series are too short to test a forecast of {plural(horizon, 'step')}.")
    return earlier


def _rounds(rows: int) -> int:
    """Training has no early stopping, which would take rows from a short history. Its length follows the table's."""
    return int(np.clip(rows**0.5 / 7, 4, 80))


def _public(spec: TableSpec, forecast: Forecast) -> Literal["nothing", "keys", "history"]:
    def is_public(name: str) -> bool:
        return any(locate(spec.public, [name]).values())

    return (
        "nothing" if not all(map(is_public, forecast.series)) else "history" if is_public(spec.targets[0]) else "keys"
    )


def _introduction(forecast: Forecast, history: History, columns: Sequence[Column]) -> list[str]:
    grid, by = Grid(forecast), f" by {quote_all(forecast.series)}" if forecast.series else ""
    lines = [
        f"A forecast of {history.count:,} series{by}, {plural(forecast.horizon, 'step')} ahead. A step is "
        f"{grid.describe()}, and the last is {grid.spell(forecast.last)}. "
        "To overrule it: --horizon N, --series COLUMN, or --horizon 0 for a table model."
    ]
    if known := [column.name for column in columns if column.name not in forecast.key]:
        lines.append(f"Taken as known ahead: {quote_all(known)}. If one is not known when you forecast, --ignore it.")
    return lines
