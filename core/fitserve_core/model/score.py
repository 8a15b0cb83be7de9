"""How good a version is, as its card states it: the cross-validated error in each way of using the model."""

from typing import Literal

from msgspec import Struct, field

from fitserve_core import notebook

RegressionMetric = Literal["rmse", "mae", "rmsle"]
Metric = Literal[RegressionMetric, "log_loss"]
UseKind = Literal["random", "time", "group", "known"]
"""Rows like the table's; later rows; new subjects; further rows of known subjects."""

METRIC_NAMES = {"loss": "Loss", "rmse": "RMSE", "mae": "MAE", "rmsle": "RMSLE", "log_loss": "Log loss"}
USE_NAMES = {"random": "new rows", "time": "later rows", "group": "new subjects", "known": "known subjects"}


class UseScore(Struct, frozen=True, omit_defaults=True):
    """The error on one validation set, which stands for one way of using the model."""

    split: UseKind
    error: float
    standard_error: float
    rows: int
    baselines: dict[str, float]
    """The errors of the baselines on the same rows, by their names in words."""
    columns: tuple[str, ...] = ()
    """The column of time, or those that tell subjects apart."""
    demeaned: float | None = field(default=None, name="levelled")
    """For a forecast of a number, the error once the mean error of each period is taken out."""
    horizon: float | None = None
    """How far ahead the backtest reached, in days or in the time column's own unit."""
    new_subjects: float | None = None
    """For later or random rows, the share whose subject their fold had not learnt."""


class ClassScore(Struct, frozen=True):
    """One class against the others. A figure is None where no row could show it."""

    label: str
    rows: int
    found: int
    """Its rows that were given its label."""
    false_alarms: int
    """Other rows that were given its label."""
    recall: float | None
    precision: float | None
    roc_auc: float | None
    average_precision: float | None


class Score(Struct, frozen=True, omit_defaults=True):
    """A version's error, with figures to judge it by. Lower is better.

    A table model's figures are those of its expected use, which `split` names and which is first in `uses`.
    """

    metric: Literal["loss", Metric]
    error: float
    rows: int
    standard_error: float | None = None
    constant: float | None = None
    """The error of always giving the same answer."""
    linear: float | None = None
    forecast: float | None = None
    """The error on later rows."""
    accuracy: float | None = None
    constant_accuracy: float | None = None
    """The accuracy of always giving the commonest label."""
    rmse: float | None = None
    mae: float | None = None
    mase: float | None = None
    """For a forecast, the mean absolute scaled error: each series' MAE over its usual change in a season."""
    relative_error: float | None = None
    """The median of the error over the true value, for a target that is never negative."""
    classes: tuple[ClassScore, ...] = ()
    split: UseKind | None = None
    held_out: str | None = None
    """How rows were held out and why, in words."""
    uses: tuple[UseScore, ...] = ()
    learnt_rows: int | None = None
    """How many different rows the version learnt from."""

    @property
    def summary(self) -> str:
        """The headline, such as "RMSE 23,410 on new rows"."""
        use = f" on {USE_NAMES[self.split]}" if self.split else ""
        return f"{METRIC_NAMES[self.metric]} {figure(self.error)}{use}"

    def __repr__(self) -> str:
        constant = "" if self.constant is None else f", against {figure(self.constant)} for a constant guess"
        return f"<Score: {self.summary}{constant}>"

    def _repr_html_(self) -> str:
        """The error in each use, above those of the baselines."""
        rows: list[tuple[str, ...]] = []
        for use in self.uses:
            name = USE_NAMES[use.split]
            rows.append((name, "this model", figure(use.error), figure(use.standard_error), f"{use.rows:,}"))
            rows += [(name, baseline, figure(error), "", "") for baseline, error in use.baselines.items()]
        header = "Measured on", "Predictor", METRIC_NAMES[self.metric], "Standard error", "Rows"
        accuracy = "" if self.accuracy is None else f", accuracy {self.accuracy:.1%}"
        return notebook.heading(self.summary + accuracy) + notebook.table(header, rows)


def figure(value: float) -> str:
    """Four significant digits, and no exponent for sums of money."""
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"
