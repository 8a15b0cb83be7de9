"""Reason codes: the columns that a scored table gains with `--explain`, for each row's largest contributions."""

from collections.abc import Sequence
from typing import Any

from fitserve_core.evaluation.explaining.explainer import Explanation
from fitserve_core.model.card import Target
from fitserve_core.model.heads import Heads
from fitserve_core.rows.added import Added

_REASONS = 3


def reason_columns(explanations: Sequence[Any], targets: Sequence[Target]) -> Added:
    """For each target the base, then the columns that moved each prediction most, with their contributions."""
    heads = Heads(targets)
    return heads.join(list(map(_reasons, heads.unnest(explanations))))


def _reasons(explanations: Sequence[Explanation]) -> Added:
    ranked = [sorted(each["contributions"].items(), key=lambda share: -abs(share[1])) for each in explanations]
    columns: Added = {"base": [each["base"] for each in explanations]}
    for rank in range(min(_REASONS, len(ranked[0]))):
        columns[f"reason_{rank + 1}"] = [shares[rank][0] for shares in ranked]
        columns[f"effect_{rank + 1}"] = [shares[rank][1] for shares in ranked]
    return columns
