"""The JSON replies of the read-only routes, as types. The OpenAPI document takes its schemas from these."""

from typing import Any, Literal

from msgspec import Struct

from fitserve_core.errors import Detail
from fitserve_core.evaluation.figures import LiveEvaluation
from fitserve_core.model.card import Card, Target
from fitserve_core.model.report import Report
from fitserve_core.store.summary import ModelSummary
from fitserve_serving.monitoring.drift import Drift
from fitserve_serving.monitoring.metrics import Traffic
from fitserve_serving.monitoring.records import RecordCounts
from fitserve_serving.monitoring.shadow import Disagreement
from fitserve_serving.pipeline.probe import State


class ModelOverview(ModelSummary, kw_only=True):
    """`state` and `error` are the released version's. Until it is ready, `serving` may be the release before it."""

    state: State
    serving: int | None
    target: Target | None
    canary_state: State | None
    canary_error: str | None
    shadow_state: State | None
    shadow_error: str | None
    store_error: str | None
    """Why its release cannot be read now. What is loaded stays in service."""
    traffic: Traffic
    drift_state: str | None
    recording: bool
    live_error: float | None
    """Of the version in `serving`, when `fitserve outcomes` last ran."""


class ModelDetails(ModelOverview, kw_only=True):
    """`card`, `example` and `drift` are those of the version in `serving`."""

    card: Card | None
    example: Any
    tf_serving_call: dict[str, Any] | None
    drift: Drift | None
    canary_drift: Drift | None
    disagreement: Disagreement | None
    records: RecordCounts | None
    live: LiveEvaluation | None


class ModelList(Struct):
    models: list[ModelOverview]
    store_error: str | None
    """Why the store as a whole cannot be read now."""


class VersionDetails(Struct):
    name: str
    version: int
    card: Card
    report: Report


class SeriesList(Struct):
    """The series that still run, of the forecast in service."""

    version: int
    keys: list[tuple[str, ...]]


class SeriesHistory(Struct):
    """The latest values of one series, with null for a gap."""

    version: int
    times: list[str]
    values: list[float | None]


class Status(Struct, omit_defaults=True):
    status: Literal["alive", "ready"]
    store_error: str | None = None


class Refusal(Struct):
    """The form of every error."""

    error: str
    details: list[Detail]
