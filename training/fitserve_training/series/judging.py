"""Scoring a rolling-origin backtest against the naive forecasts, for the release gate and the terminal.

It gives the error in the model's metric and as MASE (mean absolute scaled error), overall and by steps ahead.
"""

from dataclasses import replace

import numpy as np
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from fitserve_core.model.forecast import Forecast
from fitserve_core.model.report import Horizon
from fitserve_core.model.score import METRIC_NAMES, Score, UseScore, figure
from fitserve_core.series.grid import Grid, step_ranges
from fitserve_core.tables.reading.cells import plural
from fitserve_training.series.backtest import Backtest, far_ranges, out_of_sample
from fitserve_training.series.features import Features
from fitserve_training.series.forecasters import NAMES
from fitserve_training.series.smoothing import NAIVE, SEASONAL_NAIVE
from fitserve_training.tables.arrays import Floats, codes_of
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.judging import measures
from fitserve_training.tables.judging.findings import Finding, Findings
from fitserve_training.tables.judging.outliers import Outliers

_NOTABLE_WEIGHT = 0.005


class BacktestFindings(Findings):
    """The errors of a backtest. The headline and the gate go by the forecasts within the horizon."""

    def __init__(
        self, dataset: Dataset, forecast: Forecast, features: Features, backtest: Backtest, learnt_rows: int
    ) -> None:
        """`dataset` has the history's rows, in its order. The network had learnt from `learnt_rows` of them."""
        is_near, predictions = backtest.ahead <= forecast.horizon, out_of_sample(backtest, features, learnt_rows)
        # The forecasts from the first origin only serve to weigh the forecasters at the next, unless there are few.
        origins = np.unique(backtest.origins[is_near])
        is_stated = backtest.origins >= origins[1 if len(origins) > 2 else 0]
        self._all, self._all_predictions = backtest.only(is_stated), predictions[is_stated]
        self._backtest, self.predictions = backtest.only(is_stated & is_near), predictions[is_stated & is_near]
        self.dataset, self._forecast = dataset, forecast
        self.targets, time = self._backtest.targets, dataset.structure.time
        assert time is not None
        horizon = time.values[self._backtest.rows] - Grid(forecast).moments_at(self._backtest.origins)
        self.leading = Finding(dataset, replace(self._backtest.validation(), horizon=horizon), self.predictions)
        self.all, self.outliers = [self.leading], Outliers(np.zeros(0, np.intp), 0.0, 0.0)
        names = (NAIVE, SEASONAL_NAIVE) if forecast.seasons else (NAIVE,)
        self.baselines = {"time": {name: self._backtest.values[:, NAMES.index(name)] for name in names}}

    def score(self, held_out: str) -> Score:
        finding, forecast = self.leading, self._forecast
        use = UseScore(
            "time",
            finding.losses.error,
            finding.losses.standard_error(finding.validation.clusters),
            len(self.targets),
            baselines={name: finding.losses_of(each).error for name, each in self.baselines["time"].items()},
            columns=(forecast.time,),
            horizon=forecast.horizon * forecast.step,
            new_subjects=0.0 if forecast.series else None,
        )
        return Score(
            self.dataset.metric,
            use.error,
            use.rows,
            standard_error=use.standard_error,
            forecast=use.error,
            mase=_mase(self._backtest, self.predictions),
            split="time",
            held_out=held_out,
            uses=(use,),
            learnt_rows=len(self.dataset.targets),
            **measures.of(self.dataset.head, self.targets, self.predictions, None),
        )

    def held_out(self) -> str:
        """How the backtest was run, in words."""
        origins, grid = np.unique(self._backtest.origins), Grid(self._forecast)
        when = " to ".join(dict.fromkeys(map(grid.spell, origins[[0, -1]])))
        steps = plural(self._forecast.horizon, "step")
        return f"Held out: the next {steps} from {plural(len(origins), 'origin')}, {when}."

    def by_step(self) -> list[Horizon]:
        """The error and the MASE for each range of steps ahead, also past the horizon as far as the backtest went."""
        ahead, horizon, horizons = self._all.ahead, self._forecast.horizon, []
        for first, last in step_ranges(horizon) + far_ranges(horizon, int(ahead.max())):
            if (own := (ahead >= first) & (ahead <= last)).any():
                backtest, predictions = self._all.only(own), self._all_predictions[own]
                error = self.dataset.losses(backtest.rows, predictions).error
                horizons.append(Horizon(first, last, int(own.sum()), error, _mase(backtest, predictions)))
        return horizons


def _mase(backtest: Backtest, predictions: Floats) -> float | None:
    """The mean over the series of each one's mean absolute scaled error, so that small series count as much."""
    scaled = np.abs(predictions - backtest.targets) / backtest.mase_scales
    kept = ~np.isnan(scaled)
    series = codes_of(backtest.series[kept])
    return float(np.mean(np.bincount(series, scaled[kept]) / np.bincount(series))) if kept.any() else None


def describe_weights(weights: Floats) -> str:
    """A sentence on the combination within the horizon."""
    parts = (f"{NAMES[at]} {weights[at]:.0%}" for at in np.argsort(-weights) if weights[at] >= _NOTABLE_WEIGHT)
    return f"The forecast is a weighted mean: {', '.join(parts)}."


def print_steps(console: Console, score: Score, horizons: list[Horizon], horizon: int) -> None:
    """Print the error by how many steps ahead a forecast reached, with the headline after those of the `horizon`."""
    columns = (Column(name, justify="right") for name in (METRIC_NAMES[score.metric], "MASE"))
    table = Table("Steps ahead", *columns, box=None, header_style="dim")

    def add_row(steps: str, errors: Horizon | Score, style: str = "") -> None:
        table.add_row(steps, figure(errors.error), "" if errors.mase is None else f"{errors.mase:.2f}", style=style)

    for each in (each for each in horizons if each.end <= horizon):
        add_row(_spell_range(each), each)
    add_row("the whole horizon", score, "bold")
    for each in (each for each in horizons if each.end > horizon):
        add_row(f"{_spell_range(each)}, past the horizon", each, "dim")
    console.print(table)
    console.print(Text("MASE is a series' mean error over its usual change in a season, averaged over the series."))


def _spell_range(steps: Horizon) -> str:
    return f"{steps.start:,.0f} to {steps.end:,.0f}" if steps.end > steps.start else f"{steps.start:,.0f}"
