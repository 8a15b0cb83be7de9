"""The report: the loss curve, the confusion matrix, feature importance, and errors by segment and horizon."""

from collections.abc import Mapping

import numpy as np

from fitserve_core.evaluation.segments import MISSING, Errors, divide, pooled
from fitserve_core.model.anonymity import FEWEST_ROWS
from fitserve_core.model.report import Breakdown, Horizon, Report
from fitserve_training.tables.arrays import Indices
from fitserve_training.tables.fitting.graph import CalibratedModel
from fitserve_training.tables.fitting.model import Model
from fitserve_training.tables.judging import measures
from fitserve_training.tables.judging.findings import Findings
from fitserve_training.tables.judging.gate import Verdict

_HORIZONS = 6
_MOST_BREAKDOWNS = 24
_MOST_SEGMENTS = 12


def report_of(findings: Findings, served: CalibratedModel, verdict: Verdict) -> Report:
    """Build the training report from the cross-validated `findings`, the served model and the gate's `verdict`."""
    cv, dataset = findings.cv, findings.dataset
    time, weights = dataset.structure.time, findings.leading.losses.weights
    return Report(
        loss=cv.curve,
        agreement=cv.head.agreement(findings.targets, findings.predictions, weights),
        importance=served.importance,
        by=breakdowns(findings, served.importance, cv.head.labels(findings.predictions)),
        columns=dataset.notes,
        remarks=dataset.left_out,
        origins=[time.spell(time.values[rows].max()) for rows in cv.split.training_rows] if time else [],
        future=_future(findings, served.model),
        horizons=_horizons(findings) if time else [],
        thresholds=measures.thresholds(dataset.target, findings.targets, findings.predictions, weights),
        comparisons=verdict.comparisons,
        trimmed=verdict.trimmed,
    )


def breakdowns(findings: Findings, importance: Mapping[str, float], labels: Indices | None = None) -> list[Breakdown]:
    """The leading error by each of the most important columns. A classifier gives its `labels` for those rows.

    Callers can read the report, so private values and small segments are pooled. A pool of a few rows is left out.
    """
    dataset, validation = findings.dataset, findings.leading.validation
    residuals = findings.predictions - findings.targets if dataset.head.has_level else None
    hits = None if labels is None else np.asarray(labels) == findings.targets
    errors = Errors(findings.leading.losses, validation.clusters, residuals, hits)
    found: list[Breakdown] = []
    for column in sorted(dataset.columns, key=lambda column: -importance.get(column.name, 0)):
        if column.kind == "text" or len(found) == _MOST_BREAKDOWNS:
            continue
        segments = divide(column.kind, dataset.inputs[column.name][validation.rows], _MOST_SEGMENTS)
        shown = [each.value for each in segments if len(each.indices) >= FEWEST_ROWS]
        if column.kind == "category":
            shown = list({*column.categories[:_MOST_SEGMENTS], MISSING}.intersection(shown))
        segments = [each for each in pooled(segments, shown) if len(each.indices) >= FEWEST_ROWS]
        if len(segments) > 1:
            found.append(errors.by(column.name, segments))
    return found


def _future(findings: Findings, model: Model) -> str | None:
    """In words. A trend that is slight beside the error is not worth the mention."""
    if model.features.time is None:
        return None
    cv, later = findings.cv, findings.all[0].validation
    change = model.trend.slope * later.horizon.max()
    if not change or abs(change) < np.std(cv.targets[later.rows] - cv.out_of_fold(later).estimates[:, 0]) / 4:
        return "the recent level is held"
    return f"the {'rising' if change > 0 else 'falling'} trend is carried on"


def _horizons(findings: Findings) -> list[Horizon]:
    later = findings.all[0]
    edges = np.unique(np.quantile(later.validation.horizon, np.arange(1, _HORIZONS) / _HORIZONS))
    bins = np.searchsorted(edges, later.validation.horizon)
    horizons = []
    for own in (bins == index for index in np.unique(bins)):
        reach = later.validation.horizon[own]
        horizons.append(Horizon(float(reach.min()), float(reach.max()), len(reach), later.losses.only(own).error))
    return horizons
