"""What `evaluate` and `outcomes` find, as they print it in JSON and as the gateway passes it on."""

from typing import Literal

from msgspec import Struct

from fitserve_core import notebook
from fitserve_core.model.report import Breakdown
from fitserve_core.model.score import METRIC_NAMES, ClassScore, Metric, figure
from fitserve_core.tables.reading.cells import plural, quote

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
    by: list[Breakdown] = []
    """The figures in each segment of the columns that were asked for."""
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
    """The same for each further target. All else here is about `target`."""

    def __repr__(self) -> str:
        errors = [f"version {each.version} has {_error(each)} on {plural(each.rows, 'row')}" for each in self.versions]
        others = f", and {plural(len(self.other_targets), 'other target')}" if self.other_targets else ""
        found = "; ".join(errors) or "not measured"
        return f"<Evaluation of {self.model}, predicting {quote(self.target)}: {found}{others}>"

    def _repr_html_(self) -> str:
        """For each target, the versions' errors, how they compare, the segments asked for, and the warnings."""
        comparisons = [
            (each.version, each.against, f"{each.rows:,}", _optional(each.ratio), each.verdict)
            for each in self.comparisons
        ]
        return "".join(
            [
                notebook.heading(f"{self.model}, predicting {self.target}"),
                _versions_html(self.versions),
                notebook.table(("Version", "Against", "Rows", "Ratio of errors", "Verdict"), comparisons),
                *(_breakdown_html(each.version, by) for each in self.versions for by in each.by),
                notebook.bullets(f"Warning: {warning}" for warning in self.warnings),
                *(other._repr_html_() for other in self.other_targets),
            ]
        )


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
    other_targets: list["LiveEvaluation"] = []  # type: ignore[assignment]


def _versions_html(versions: list[VersionFigures]) -> str:
    rows = []
    for each in versions:
        shares = {"in interval": each.coverage, "right": each.accuracy}
        hits = "".join(f"{share:.1%} {words}" for words, share in shares.items() if share is not None)
        errors = _error(each), _optional(each.standard_error), _optional(each.stated.error)
        rows.append((each.version, f"{each.rows:,}", *errors, hits))
    return notebook.table(("Version", "Rows", "Error", "Standard error", "Stated error", ""), rows)


def _breakdown_html(version: int, by: Breakdown) -> str:
    rows = [(each.value, f"{each.rows:,}", figure(each.error), _optional(each.standard_error)) for each in by.segments]
    return notebook.table((by.column, "Rows", f"Error of version {version}", "Standard error"), rows)


def _error(figures: VersionFigures) -> str:
    return f"{METRIC_NAMES[figures.metric]} {figure(figures.error)}"


def _optional(value: float | None) -> str:
    return "" if value is None else figure(value)
