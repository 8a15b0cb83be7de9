"""Prometheus metrics, summed over workers. Labels hold only names and numbers that the server knows."""

from collections import Counter as Sums
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from msgspec import Struct
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from fitserve_serving.gateway.catalog import Catalog
from fitserve_serving.gateway.drift import DriftWatch
from fitserve_serving.web.exchange import Exchange

_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_LABELS = ("model", "version")

_REQUESTS = Counter("fitserve_requests", "Prediction requests", (*_LABELS, "status"), registry=None)
_ERRORS = Counter("fitserve_errors", "Prediction requests that were refused or failed", _LABELS, registry=None)
_ROWS = Counter("fitserve_rows", "Rows predicted", _LABELS, registry=None)
_SECONDS = Histogram("fitserve_request_seconds", "Time to answer", _LABELS, buckets=_BUCKETS, registry=None)


class Traffic(Struct):
    """Since the gateway started. The latencies are estimates from the histogram's buckets."""

    requests: int = 0
    errors: int = 0
    rows: int = 0
    p50_ms: float | None = None
    p99_ms: float | None = None


def observe(exchange: Exchange, seconds: float) -> None:
    requests, errors, rows, latency = _series(exchange.model, exchange.version, exchange.status)
    requests.inc()
    latency.observe(seconds)
    if exchange.status < 400:
        rows.inc(exchange.rows)
    else:
        errors.inc()


@cache
def _series(model: str, version: int | None, status: int) -> tuple[Counter, Counter, Counter, Histogram]:
    labels = (model, "" if version is None else version)
    return _REQUESTS.labels(*labels, status), _ERRORS.labels(*labels), _ROWS.labels(*labels), _SECONDS.labels(*labels)


class Metrics(Collector):
    def __init__(self, shared: Path, catalog: Catalog, drift: DriftWatch) -> None:
        self._catalog, self._drift = catalog, drift
        self._registry = CollectorRegistry()
        self._workers = MultiProcessCollector(self._registry, str(shared))  # type: ignore[no-untyped-call]
        self._registry.register(self)

    def exposition(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        """The gauges, which are worked out when asked for so that a model that is gone leaves none behind."""
        ready = GaugeMetricFamily("fitserve_model_ready", "1 if the released version answers rightly", labels=["model"])
        drift = GaugeMetricFamily("fitserve_drift_score", "Shift from the training data", labels=[*_LABELS, "column"])
        for name, model in self._catalog.models.items():
            service = model.service
            if service.health.state != "unreleased":
                ready.add_metric([name], service.health.state == "ready")
            for route in filter(None, (service.route, service.canary)):
                report = self._drift.report(name, route)
                for column in report.columns if report else ():
                    if column.score is not None:
                        drift.add_metric([name, str(route.version), column.name], column.score)
        yield from (ready, drift)

    def traffic(self) -> dict[str, Traffic]:
        sums: dict[str, Sums[tuple[str, float]]] = {}
        for family in self._workers.collect():  # type: ignore[no-untyped-call]
            for name, labels, value, *_ in family.samples:
                sums.setdefault(labels["model"], Sums())[name, float(labels.get("le", 0))] += int(value)
        return {model: _traffic(counts) for model, counts in sums.items()}


def _traffic(counts: Sums[tuple[str, float]]) -> Traffic:
    requests, errors, rows = (counts[f"fitserve_{name}_total", 0] for name in ("requests", "errors", "rows"))
    up_to = [counts["fitserve_request_seconds_bucket", bound] for bound in _BUCKETS]
    return Traffic(requests, errors, rows, *(_milliseconds(up_to, share * requests) for share in (0.5, 0.99)))


def _milliseconds(up_to: list[int], rank: float) -> float | None:
    for low, high, below, within in zip((0, *_BUCKETS), _BUCKETS, (0, *up_to), up_to, strict=False):
        if within >= rank > 0:
            return round(1000 * (low + (high - low) * (rank - below) / (within - below)), 3)
    return None
