"""What a fit hands over to be stored."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from fitserve_core.card import Card
from fitserve_core.report import Report

Computation = Callable[[dict[str, Any]], dict[str, Any]]
"""TensorFlow operations from the card's inputs, by name, to named outputs."""


@dataclass(frozen=True)
class Fitted:
    card: Card
    """With `examples` whose outputs come from the fit itself, so that the export can be checked."""
    report: Report
    predict: Computation
    """Holds its weights as constants: the export has no variables, tables or assets to track."""
    other_signatures: Mapping[str, Computation] = field(default_factory=dict)
    extra_files: Mapping[str, bytes] = field(default_factory=dict)
    """Written to `assets.extra/`, and never served."""
    objections: tuple[str, ...] = ()
    """Why this version should be stored without being released."""
