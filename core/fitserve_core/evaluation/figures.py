"""What `evaluate` and `outcomes` find, as they print it in JSON and as the gateway passes it on."""

from typing import Literal

from msgspec import Struct

from fitserve_core.model.score import ClassScore, Metric

Verdict = Literal["better", "worse", "unclear"]
PeriodLength = Literal["day", "week", "month", "year"]


class Period(Struct):
    start: str
    """Its first day."""
    rows: int
    error: float
    coverage: float | None
    accuracy: float | None


class Steps(Struct):
    """A forecast's rows that lay so many steps past its history. 0 is the past, and None has no end."""

    first: int
    last: int | None
    rows: int
    error: float
    coverage: float


class Segment(Struct):
    """The rows with one category, or with values in one range."""

    column: str
    value: str
    rows: int
    error: float
    expected: float
    """The error that the model's own intervals or probabilities foretold for these rows."""


class Stated(Struct, omit_defaults=True):
    """What training said."""

    error: float | None
    coverage: float | None
    accuracy: float | None
    baselines: dict[str, float] = {}
    """Their errors on the rows that `error` was measured on. Only `evaluate` has them."""


class VersionFigures(Struct, kw_only=True, omit_defaults=True):
    version: int
    metric: Metric
    error: float
    rows: int
    standard_error: float | None
    coverage: float | None
    """The share of true values within the interval."""
    accuracy: float | None
    stated: Stated
    periods: list[Period]
    recent: Period | None
    """The latest days, as many as hold 200 rows."""
    steps: list[Steps] = []
    constant_accuracy: float | None = None
    classes: tuple[ClassScore, ...] = ()

    # These need all rows at once, so only `evaluate` has them.
    rmse: float | None = None
    mae: float | None = None
    relative_error: float | None = None
    baselines: dict[str, float] = {}
    segments: list[Segment] = []
    """Those whose error is clearly above what the model expected, worst first."""
    learnt_rows: int | None = None
    """How many of the rows it learnt from, if it has a record of that."""


class Comparison(Struct):
    """Two versions' errors, by the metric of `against`."""

    version: int
    against: int
    rows: int
    metric: Metric
    error: float
    against_error: float
    ratio: float | None
    low: float | None = None
    high: float | None = None
    """The 95% interval of the ratio."""
    verdict: Verdict = "unclear"
    paired: bool = True
    """Whether both answered the same rows. If not, they answered different rows on the same days."""
    against_rows: int | None = None


class Evaluation(Struct, kw_only=True):
    model: str
    target: str
    measured: str
    versions: list[VersionFigures]
    comparisons: list[Comparison]
    period: PeriodLength
    period_column: str | None
    """The date column that the periods go by. Without one, live periods go by the time of the request."""
    warnings: list[str]
    weight: str | None = None
    """The column by which the rows were weighted."""
    other_targets: list["Evaluation"] = []
    """The same for each further target that has true values. All else here is about `target`."""


class LiveEvaluation(Evaluation, kw_only=True):
    outcomes: int
    """The keys that have a true value."""
    unmatched: int
    """Those of them that no record has."""
    waiting: int
    """The recorded keys that have no true value yet."""
    ambiguous: int = 0
    """The outcomes that were left out, because their key stands for more than one row."""
    ids: dict[int, str] = {}
    """The ids of the versions that were measured."""
