"""Showing how good a fit is: on the terminal, and in TensorBoard."""

from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from fitserve_core.model.report import LossCurve
from fitserve_core.model.score import Score
from fitserve_training.framework import tf
from fitserve_training.tables.forecast import Forecast


def figure(value: float) -> str:
    """Four significant digits, and no exponent for sums of money."""
    return f"{value:,.0f}" if 1e3 <= value < 1e15 else f"{value:.4g}"


def print_figures(console: Console, score: Score, others: dict[str, float], forecast: Forecast | None) -> None:
    """`others` are the errors of other models on the same rows."""
    metric = "RMSE" if score.metric == "rmse" else "Log loss"
    console.print(f"{metric} on {score.rows:,} rows, each held out from the network that predicts it:", highlight=False)
    table = Table.grid(padding=(0, 2), pad_edge=True)
    table.add_column()
    table.add_column(justify="right")
    table.add_column(style="dim")
    remark = f"± {figure(float(f'{score.standard_error:.2g}'))} (standard error)"
    remark += "" if score.accuracy is None else f", {score.accuracy:.1%} labelled rightly"
    table.add_row("this model", Text(figure(score.error), "bold"), remark)
    for name, error in others.items():
        table.add_row(name, figure(error))
    console.print(table)
    if forecast:
        console.print(
            f"For forecasts, expect {figure(forecast.error)}: the error on the {forecast.rows:,} rows whose "
            f"{forecast.column!r} is {forecast.start} or later, of a fit on the earlier ones.",
            markup=False,
            emoji=False,
            highlight=False,
        )


def write_logs(logs: Path, curve: LossCurve) -> None:
    for run, losses in (("training", curve.training), ("held_out", curve.held_out)):
        writer = tf.summary.create_file_writer(str(logs / run))
        with writer.as_default():
            for step, loss in zip(curve.at, losses, strict=True):
                tf.summary.scalar("loss", loss, step)
        writer.close()
