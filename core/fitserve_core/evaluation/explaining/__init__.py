"""Explanations of a table model's predictions: each column's contribution, as an estimate of its Shapley value."""

from fitserve_core.evaluation.explaining.explainer import Explained, Explainer
from fitserve_core.evaluation.explaining.reasons import reason_columns

__all__ = ["Explained", "Explainer", "reason_columns"]
