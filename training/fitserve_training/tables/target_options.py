"""Settling each target's task, metric and decision threshold: from the options, the released version, or its values."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

import numpy as np
from msgspec import structs

from fitserve_core.errors import InputError
from fitserve_core.model.card import Card, Target
from fitserve_core.model.score import Metric, RegressionMetric
from fitserve_core.tables.reading.cells import quote
from fitserve_training.tables.arrays import Floats, take
from fitserve_training.tables.dataset import TargetColumn
from fitserve_training.tables.raw_table import RawTable
from fitserve_training.tables.spec import TableSpec
from fitserve_training.tables.target import Targets, natural_metric
from fitserve_training.tables.weights import lopsided

Value = TypeVar("Value")


def by_position(
    given: Value | dict[str, Value] | None, option: str, table: RawTable, suited: Iterable[int] = ()
) -> dict[int, Value]:
    """An option's value for each target that has one, by the target's position. Raises InputError.

    A single value goes to the `suited` targets or, if there are none, to all.
    """
    if not isinstance(given, dict):
        return {} if given is None else dict.fromkeys(list(suited) or table.targets, given)
    values = {table.position(name, option): value for name, value in given.items()}
    if others := sorted(values.keys() - table.targets):
        raise InputError(f"{option} names {quote(table.names[others[0]])}, which is no target.")
    return values


def target_columns(
    spec: TableSpec, table: RawTable, parsed: Mapping[int, Targets], weights: Floats | None, released: Card | None
) -> list[TargetColumn]:
    """The `parsed` targets, which go by their position, with their settings. Raises InputError."""
    classes = {at: len(each.target.classes) for at, each in parsed.items()}
    metrics: dict[int, RegressionMetric] = by_position(
        spec.metric, "--metric", table, (at for at in parsed if not classes[at])
    )
    thresholds = by_position(spec.threshold, "--threshold", table, (at for at in parsed if classes[at] == 2))
    cards, columns = released.by_target() if released else {}, []
    for at, each in parsed.items():
        before = cards.get(each.target.name)
        if fault := lopsided(own := take(weights, each.known), each.target.name):
            raise InputError(f"{fault} Correct or cap the largest ones.")
        target = _target(each, own, spec.interval, thresholds.get(at), before)
        columns.append(TargetColumn(target, each.filled, each.known, _metric(each, metrics.get(at), before)))
    return columns


def _target(
    targets: Targets, weights: Floats | None, interval: float, threshold: float | None, released: Card | None
) -> Target:
    target, old = targets.target, released.target if released else None
    if threshold is not None and len(target.classes) != 2:
        raise InputError(f"--threshold is for a target of two classes, and {quote(target.name)} is none.")
    if len(target.classes) != 2:
        return structs.replace(target, interval=None if target.classes else interval)
    if old and old.threshold and old.classes == target.classes:
        return structs.replace(old, threshold=threshold or old.threshold)
    # Weights may balance a rare class, or count the rows of a summary. So the more lopsided of the two shares decides.
    rarer = int(np.mean(targets.values) + np.average(targets.values, weights=weights) <= 1)
    return structs.replace(target, positive=target.classes[rarer], threshold=threshold)


def _metric(targets: Targets, given: Metric | None, released: Card | None) -> Metric:
    name = quote(targets.target.name)
    if given and targets.target.classes:
        raise InputError(f"--metric is for numbers, and {name} is read as classes. Drop it, or add --task regression.")
    may_be_negative = not targets.target.classes and targets.values.min() < 0
    if given == "rmsle" and may_be_negative:
        raise InputError(f"--metric rmsle needs a target that is never negative, and {name} is.")
    old = released.score.metric if released and released.score and not targets.target.classes else None
    if old == "rmse" or old == "mae" or (old == "rmsle" and not may_be_negative):
        return given or old
    return given or natural_metric(targets)
