"""What watches predictions."""

from pathlib import Path

from fitserve_serving.inference.catalog import Catalog
from fitserve_serving.inference.observer import Observer
from fitserve_serving.monitoring.counters import Counters
from fitserve_serving.monitoring.drift import DriftWatch
from fitserve_serving.monitoring.metrics import Metrics
from fitserve_serving.periodic import repeat
from fitserve_serving.settings import Settings

_SHARE_SECONDS = 1


class Monitors:
    """One worker's observers, and what reads their figures. `shared` is a folder that all workers share."""

    def __init__(self, catalog: Catalog, settings: Settings, shared: Path) -> None:
        counters = Counters(shared)
        self.drift = DriftWatch(shared)
        self.metrics = Metrics(counters, catalog, self.drift)
        self.observers: list[Observer] = [counters, self.drift]
        repeat(counters.restore, _SHARE_SECONDS)
        repeat(self.drift.share, _SHARE_SECONDS)
