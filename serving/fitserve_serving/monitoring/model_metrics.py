"""The metrics of each model's state: readiness, drift, records, the shadow and live error."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec.structs import asdict
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from fitserve_core.evaluation.figures import LiveEvaluation
from fitserve_core.records.folder import RecordFolder
from fitserve_core.records.live import figures_of, read_live
from fitserve_serving.monitoring.drift import DriftMonitor
from fitserve_serving.monitoring.records import Recorder
from fitserve_serving.monitoring.shadow import Shadow
from fitserve_serving.pipeline.catalog import Catalog
from fitserve_serving.pipeline.served_model import Service

_Sample = tuple[str, dict[str, str], float | None]
"""A metric, its labels beside the model, and its value if it has one."""

_MEANINGS = {
    "model_ready": "1 if the released version answers rightly",
    "drift_score": "Shift of an input from the training data",
    "prediction_drift_score": "Shift of the predictions from those for the training data",
    "records_total": "Rows to be recorded, by what became of them",
    "shadow_rows_total": "Rows for the shadow, by what became of them",
    "shadow_disagreement": "Share of the rows on which the shadow disagrees with the answer",
    "live_rows": "Recorded rows that have an outcome",
    "live_error": "Error on the recorded rows that have an outcome",
    "live_coverage": "Share of the outcomes within their interval",
    "stated_error": "The error that training stated",
    "stated_coverage": "The share that the interval should hold",
    "outcomes_unmatched": "Outcomes whose key no record has",
    "outcomes_ambiguous": "Outcomes left out because their key stands for more than one row",
    "outcomes_measured_timestamp_seconds": "When `fitserve outcomes` last ran",
}


class ModelMetrics(Collector):
    """A Prometheus collector that reads each model's state at the time of the scrape."""

    def __init__(
        self,
        catalog: Catalog,
        drift: DriftMonitor,
        shadow: Shadow,
        recorder: Recorder | None,
        folder: RecordFolder | None,
    ) -> None:
        self._catalog, self._drift, self._shadow = catalog, drift, shadow
        self._recorder, self._folder = recorder, folder

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily(
            "fitserve_store_readable", "0 while the store cannot be read", not self._catalog.watch.error
        )
        families = {
            name: (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(f"fitserve_{name}", meaning)
            for name, meaning in _MEANINGS.items()
        }
        for model, served in self._catalog.models.items():
            for name, labels, value in self._samples(model, served.service):
                if value is not None:
                    families[name].add_sample(f"fitserve_{name}", {"model": model, **labels}, value)
        yield from families.values()

    def _samples(self, model: str, service: Service) -> Iterator[_Sample]:
        if service.health.state != "unreleased":
            yield "model_ready", {}, service.health.state == "ready"
        for served in service.versions:
            if not (drift := self._drift.report(served)):
                continue
            version = {"version": str(drift.version)}
            yield from (("drift_score", version | {"column": each.name}, each.score) for each in drift.columns)
            predictions = filter(None, [drift.predictions, *drift.other_predictions])
            for target, each in zip(served.card.targets, predictions, strict=False):
                yield "prediction_drift_score", version | _label(target.name, drift.other_predictions), each.score
        if self._recorder:
            for fate, rows in asdict(self._recorder.counts(model)).items():
                yield "records_total", {"fate": fate}, rows
        if found := self._shadow.disagreement(service):
            version = {"version": str(found.version)}
            for fate, rows in (("compared", found.rows), ("dropped", found.dropped), ("failed", found.failed)):
                yield "shadow_rows_total", version | {"fate": fate}, rows
            for each_target in (found, *found.other_targets):
                yield (
                    "shadow_disagreement",
                    version | _label(each_target.target, found.other_targets),
                    each_target.share,
                )
        if live := read_live(self._folder, self._catalog.store, model):
            yield "outcomes_measured_timestamp_seconds", {}, datetime.fromisoformat(live.measured).timestamp()
            for own in (live, *live.other_targets):
                yield from _live_samples(own, service, _label(own.target, live.other_targets))


def _label(target: str | None, other_targets: Sequence[object]) -> dict[str, str]:
    """Only a model with several targets has the label `target`."""
    return {"target": target} if target and other_targets else {}


def _live_samples(live: LiveEvaluation, service: Service, target: dict[str, str]) -> Iterator[_Sample]:
    yield "outcomes_unmatched", target, live.unmatched
    yield "outcomes_ambiguous", target, live.ambiguous
    candidates = {"canary": service.canary, "shadow": service.shadow}
    roles = {"released": service.serving} | {
        role: candidate.version for role, candidate in candidates.items() if candidate
    }
    for role, version in roles.items():
        if version and (figures := figures_of(live, version.number, version.card)):
            labels = {"version": str(figures.version), "role": role, **target}
            yield "stated_error", labels, figures.stated.error
            yield "stated_coverage", labels, figures.stated.coverage
            for span, found in (("all", figures), ("recent", figures.recent)):
                if found:
                    yield "live_rows", labels | {"span": span}, found.rows
                    yield "live_error", labels | {"span": span}, found.error
                    yield "live_coverage", labels | {"span": span}, found.coverage
