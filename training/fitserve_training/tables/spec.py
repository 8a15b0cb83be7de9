"""The settings of a table model, which come from a spec file, the command line or `fitserve.train`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from fitserve_core.model.card import ColumnKind, Task
from fitserve_core.model.score import RegressionMetric
from fitserve_core.tables.reading.source import Source

Sources = Source | Sequence[Source | Path] | None
"""What may take the place of a spec's file: a DataFrame's rows, or several tables to stack."""
Probability = Annotated[float, Meta(gt=0, lt=1)]

MAX_TARGETS = 50
"""Each target has its own linear model, calibration and part of the graph, so time and size grow with their number."""


class TableSpec(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """The settings for training on a table, from a spec file or from options."""

    table: str
    """The file. In a spec file, a relative path starts at the spec's folder."""
    target: str | Annotated[tuple[str, ...], Meta(min_length=1, max_length=MAX_TARGETS)]
    weight: str | None = None
    """The column that says how much each row counts."""
    task: Task | dict[str, Task] | None = None
    """Like `metric` and `threshold`, it is one value for all the targets that it suits, or one for each by name."""
    ignore: tuple[str, ...] = ()
    public: tuple[str, ...] = ()
    private: tuple[str, ...] = ()
    """The columns whose values callers may see, and may not, whatever the values look like."""
    kinds: dict[str, ColumnKind] = {}
    missing: tuple[str, ...] = ()
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    sheet: str | None = None
    time: str | None = None
    group: str | None = None
    split: Literal["random"] | None = None
    horizon: Annotated[int, Meta(ge=0, le=10_000)] | None = None
    """How many steps ahead to forecast. 0 asks for a table model, even of regular series."""
    series: tuple[str, ...] = ()
    """The columns that name a series."""
    metric: RegressionMetric | dict[str, RegressionMetric] | None = None
    threshold: Probability | dict[str, Probability] | None = None
    layers: tuple[Annotated[int, Meta(ge=1, le=4096)], ...] | None = None
    """The sizes of each member's hidden layers."""
    interval: Probability = 0.9
    seed: Annotated[int, Meta(ge=0, lt=2**31)] = 0

    @property
    def targets(self) -> tuple[str, ...]:
        """The names of the columns to predict."""
        return (self.target,) if isinstance(self.target, str) else self.target

    @property
    def is_forecast(self) -> bool:
        """Whether a forecast is asked for. Regular series get one without that."""
        return bool(self.horizon or self.series)
