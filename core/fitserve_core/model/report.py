"""The training report: what the console draws for a version. It lies beside the card."""

from pathlib import Path

import msgspec
from msgspec import Struct

from fitserve_core.model import documents
from fitserve_core.model.score import UseKind

REPORT_FILE = "assets.extra/report.json"


class LossCurve(Struct, frozen=True):
    unit: str
    """What `at` counts: "step" or "epoch"."""
    at: list[int]
    training: list[float]
    held_out: list[float] = []


class FitFrame(Struct, frozen=True):
    step: int
    y: list[float]
    loss: float | None = None


class FittedCurve(Struct, frozen=True):
    """A one-input network's points, and one output over `grid` as training went on."""

    x: list[float]
    y: list[float]
    grid: list[float]
    frames: list[FitFrame]


class Weights(Struct, frozen=True):
    """One layer. `weights[i][j]` leads from input i to neuron j."""

    weights: list[list[float]]
    biases: list[float]


class FarRows(Struct, frozen=True):
    """Held-out rows that lie close together, and whose actual or predicted value is far from all the others."""

    rows: int
    actual: tuple[float, float]
    predicted: tuple[float, float]
    """The least and the greatest of their values."""
    is_exact: bool = True
    """Format 2 kept only the bounds of the bins that they fell in."""


class Agreement(Struct, frozen=True, omit_defaults=True):
    """Held-out rows counted by actual (the rows of `counts`) and predicted value.

    Classification has the card's classes. Regression has bins between `edges` on both axes, and the rows beyond them
    are in `far`.
    """

    counts: list[list[int]]
    edges: list[float] = []
    far: list[FarRows] = []
    log_from: float | None = None
    """For a skewed target, the bins are of equal width in asinh(value / log_from), a logarithm that allows 0."""


class ColumnNote(Struct, frozen=True):
    """How one column of the file was understood."""

    name: str
    role: str
    """A column kind, "target", "left out", or "static" for one whose value a forecast keeps for each series."""
    note: str


class Horizon(Struct, frozen=True):
    """The error of forecasts that reach about equally far.

    Distances are in a forecast's steps. For another table model they are in days, or in the time column's own unit.
    """

    start: float
    end: float
    rows: int
    error: float
    mase: float | None = None


class SegmentError(Struct, frozen=True):
    """A model's figures on the rows that share a category, a period or a range of values."""

    value: str
    rows: int
    error: float
    standard_error: float | None
    """None if the rows are too few to tell."""
    bias: float | None
    """For a number, the mean of the prediction less the true value."""
    hit_rate: float | None
    """The share of true values within the interval, or of labels that are right."""


class Breakdown(Struct, frozen=True):
    """The error in each segment of one column."""

    column: str
    segments: list[SegmentError]


class Threshold(Struct, frozen=True):
    """What labelling a row as the rarer of two classes, from this probability on, did to the held-out rows."""

    probability: float
    found: int
    missed: int
    false_alarms: int


class Comparison(Struct, frozen=True):
    """This version beside the one that was released when it was trained, on the same rows unless `stated`."""

    version: int
    split: UseKind
    rows: int
    error: float
    released_error: float
    refitted: bool
    """Whether the released version's spec was fitted again, for want of rows that it had not learnt from."""
    stated: bool = False
    """Whether `released_error` is the one on that version's card, which was measured on its own table."""
    demeaned: bool = False
    """Whether both errors are without each period's mean error."""
    objected: bool = False
    """Whether the gate's objection quotes these two errors."""


class Trimmed(Struct, frozen=True):
    """This version beside the baseline that came closest to it, with so many `outliers` left out of both errors."""

    split: UseKind
    outliers: int
    baseline: str
    error: float
    baseline_error: float


class Distillation(Struct, frozen=True):
    """How one network, the student, did at learning from an ensemble of networks and trees, the teacher."""

    served: bool
    """Whether the student is served. If not, the ensemble of networks is, without the trees."""
    networks: int
    """How many the teacher has."""
    shares: dict[str, float]
    """The teacher's blend of "networks", "linear" and "trees"."""
    ensemble_error: float
    teacher_error: float
    student_error: float
    """These three are out-of-fold errors in the score's metric, with one network for each fold."""
    shortfall: float
    """By what share the served student's loss is expected to pass the ensemble's. An RMSE's is half of this."""


class Report(Struct, frozen=True, omit_defaults=True):
    """What training found beyond the card's figures, for the console's charts."""

    loss: LossCurve | None = None
    curve: FittedCurve | None = None
    other_curves: list[FittedCurve] = []
    """Those of the second and later outputs."""
    layers: list[Weights] = []
    """Only for a network that is small enough to draw."""
    agreement: Agreement | None = None
    importance: dict[str, float] = {}
    """By how much the error on a sample of rows rises when a column is shuffled."""
    importance_held_out: bool = False
    """Whether the model had not learnt from that sample."""
    by: list[Breakdown] = []
    """The error on the rows of the card's score, by the most important columns. It names no private value."""
    columns: list[ColumnNote] = []
    remarks: list[str] = []
    """What training said of the file, such as the rows that it left out. They quote no cell."""
    origins: list[str] = []
    """The last time that each fold of the backtest learnt from."""
    future: str | None = None
    """How the model treats time past its last row, in words."""
    horizons: list[Horizon] = []
    updated: str | None = None
    """What `update` changed, if it made this version. All else here is of the version that was trained."""
    thresholds: list[Threshold] = []
    comparisons: list[Comparison] = []
    trimmed: list[Trimmed] = []
    """The errors that the gate quotes, where they are not those on the card."""
    distillation: Distillation | None = None
    combination: str | None = None
    """The weights of a forecast's parts, in words."""
    other_targets: list["Report"] = []
    """A whole report for each of the card's `other_targets`. All else here is about the first target."""
    format: int = msgspec.field(default_factory=lambda: documents.FORMAT)
    """It comes from a factory, since `omit_defaults` would leave a plain default out of the file."""


def read_report(version_folder: Path) -> Report:
    """A model made elsewhere has an empty one."""
    path = version_folder / REPORT_FILE
    return documents.read(path, Report, if_absent=Report())
