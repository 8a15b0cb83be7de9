"""Printing a fit's cross-validated figures on the terminal, and writing its loss curves for TensorBoard."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from fitserve_core.model.card import Target
from fitserve_core.model.report import LossCurve, Report, Threshold
from fitserve_core.model.score import METRIC_NAMES, USE_NAMES, ClassScore, Score, UseScore, figure
from fitserve_core.tables.reading.cells import quote
from fitserve_core.terminal import printable
from fitserve_training.framework import tf

_CLASSES_SHOWN = 10
_RECALLS = 0.25, 0.5, 0.75, 0.9


def print_figures(console: Console, target: Target, score: Score, report: Report) -> None:
    """Print each validation set's error beside its baselines, and then the secondary metrics."""
    if sum(each.rows for each in score.classes) not in (0, score.rows):
        console.print(Text("In the counts of each class, a row counts as often as its weight."))
    if rarer := _rarer(target, score):
        console.print(
            Text(
                f"It found {rarer.found:,} of the {rarer.rows:,} held-out rows of {quote(rarer.label)} and missed "
                f"{rarer.rows - rarer.found:,}, with {rarer.false_alarms:,} false alarms.",
                "bold",
            )
        )
    for use in score.uses:
        console.print(Text(f"{METRIC_NAMES[score.metric]} on {USE_NAMES[use.split]} ({use.rows:,} rows held out):"))
        console.print(_errors(use, report))
    if report.future:
        console.print(
            Text(f"The backtest forecast from {', '.join(report.origins)}. Past the last row, {report.future}.")
        )
    if score.classes:
        console.print(
            Text(
                f"{score.accuracy:.1%} labelled rightly, "
                f"against {score.constant_accuracy:.1%} by always giving the commonest label."
            )
        )
        console.print(_classes(score.classes))
    else:
        relative = (
            "" if score.relative_error is None else f" Half the rows are off by at most {score.relative_error:.1%}."
        )
        console.print(Text(f"RMSE {figure(score.rmse or 0)}, MAE {figure(score.mae or 0)}.{relative}"))
    if rarer and rarer.rows:
        console.print(_thresholds(report.thresholds, target.threshold or 0.5))


def missed_classes(target: Target, score: Score, report: Report) -> Iterator[str]:
    """A warning that suggests a decision threshold, if the recall of the rarer class is under a quarter."""
    rarer = _rarer(target, score)
    if rarer and rarer.found < rarer.rows / 4 and target.threshold is None:
        half = _finding(report.thresholds, 0.5)
        yield (
            f"The label misses {rarer.rows - rarer.found:,} of {rarer.rows:,} rows of {quote(rarer.label)}. "
            f"--threshold {half.probability:g} would find {half.found:,}, with {half.false_alarms:,} false alarms."
        )


def write_logs(logs: Path, curves: Mapping[str, LossCurve]) -> None:
    """Write the training and validation losses of the `curves`, by name, as two TensorBoard runs under `logs`."""
    for run in ("training", "held_out"):
        writer = tf.summary.create_file_writer(str(logs / run))
        with writer.as_default():
            for name, curve in curves.items():
                for step, loss in zip(curve.at, getattr(curve, run), strict=True):
                    tf.summary.scalar(name, loss, step)
        writer.close()


def _rarer(target: Target, score: Score) -> ClassScore | None:
    return next((each for each in score.classes if each.label == target.positive), None)


def _errors(use: UseScore, report: Report) -> Table:
    table = Table.grid(Column(), Column(justify="right"), Column(style="dim"), padding=(0, 2), pad_edge=True)
    spread = figure(float(f"{use.standard_error:.2g}"))
    table.add_row("this model", Text(figure(use.error), "bold"), f"± {spread} (standard error)")
    for each in report.comparisons:
        if each.split == use.split and not (each.stated or each.demeaned):
            how = (
                "its spec, fitted on the same split"
                if each.refitted
                else f"on {each.rows:,} rows new to both, where this model has {figure(each.error)}"
            )
            table.add_row(f"released version {each.version}", figure(each.released_error), how)
    for name, error in use.baselines.items():
        table.add_row(name, figure(error))
    return table


def _classes(classes: tuple[ClassScore, ...]) -> Table:
    """A line for each class, the lowest recall first."""
    table = _table("Class", "Rows", "Recall", "Precision", "ROC AUC", "Average precision")
    for each in sorted(classes, key=lambda each: each.recall or 0)[:_CLASSES_SHOWN]:
        shares = ("-" if share is None else f"{share:.1%}" for share in (each.recall, each.precision))
        areas = ("-" if area is None else f"{area:.3f}" for area in (each.roc_auc, each.average_precision))
        table.add_row(Text(printable(each.label)), f"{each.rows:,}", *shares, *areas)
    if len(classes) > _CLASSES_SHOWN:
        table.add_row(f"{len(classes) - _CLASSES_SHOWN} better ones")
    return table


def _thresholds(thresholds: list[Threshold], in_use: float) -> Table:
    table = _table("--threshold", "Found", "Missed", "False alarms")
    shown = {in_use, *(_finding(thresholds, recall).probability for recall in _RECALLS)}
    for each in reversed(thresholds):
        if each.probability in shown:
            name = f"{each.probability:g}{' (in use)' * (each.probability == in_use)}"
            table.add_row(name, f"{each.found:,}", f"{each.missed:,}", f"{each.false_alarms:,}")
    return table


def _finding(thresholds: list[Threshold], recall: float) -> Threshold:
    """The highest threshold that finds this share of the class."""
    enough = [each for each in thresholds if each.found >= recall * (each.found + each.missed)]
    return (enough or thresholds[:1])[-1]


def _table(first: str, *others: str) -> Table:
    return Table(first, *(Column(name, justify="right") for name in others), box=None, header_style="dim")
