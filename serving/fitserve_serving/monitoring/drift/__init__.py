"""Comparing recent rows with the training distribution. It keeps counts, never rows."""

from fitserve_serving.monitoring.drift.report import Drift
from fitserve_serving.monitoring.drift.watch import DriftWatch

__all__ = ["Drift", "DriftWatch"]
