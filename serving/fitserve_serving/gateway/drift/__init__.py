"""Comparing recent inputs with the training distribution. It keeps counts, never rows."""

from fitserve_serving.gateway.drift.score import Drift
from fitserve_serving.gateway.drift.watch import DriftWatch

__all__ = ["Drift", "DriftWatch"]
