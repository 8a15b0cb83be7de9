"""What the training report says about the held-out rows."""

from functools import partial

import numpy as np

from fitserve_core.model.report import Agreement, Comparison, Horizon, Report
from fitserve_training.tables.arrays import Flags
from fitserve_training.tables.fitting.features import Cells
from fitserve_training.tables.fitting.model import Model
from fitserve_training.tables.judging import measures
from fitserve_training.tables.judging.findings import Findings

_BINS = 24
_HORIZONS = 6
_SHUFFLED_CELLS = 50_000


def report_of(findings: Findings, model: Model, comparisons: list[Comparison]) -> Report:
    trials, dataset = findings.trials, findings.dataset
    time = dataset.structure.time
    return Report(
        loss=trials.curve,
        agreement=_agreement(findings),
        importance=_importance(findings),
        columns=dataset.notes,
        remarks=dataset.left_out,
        origins=[time.spell(time.values[rows].max()) for rows in trials.split.learnt] if time else [],
        future=_future(findings, model),
        horizons=_horizons(findings) if time else [],
        thresholds=measures.thresholds(dataset.target, findings.answers, findings.predictions),
        comparisons=comparisons,
    )


def _future(findings: Findings, model: Model) -> str | None:
    """In words. A trend that is slight beside the error is not worth the mention."""
    if model.features.time is None:
        return None
    trials, later = findings.trials, findings.all[0].use
    change = model.outlook.slope * later.horizon.max()
    if not change or abs(change) < np.std(trials.goals[later.rows] - trials.estimates(later)[:, 0]) / 4:
        return "the recent level is held"
    return f"the {'rising' if change > 0 else 'falling'} trend is carried on"


def _agreement(findings: Findings) -> Agreement:
    answers, predictions = findings.answers, findings.predictions
    if classes := len(findings.dataset.target.classes):
        pairs = np.bincount(answers * classes + findings.labels, minlength=classes**2)
        return Agreement(pairs.reshape(classes, classes).tolist())
    # Far outliers get a bin of their own, or they would squeeze every other row into one.
    values = np.concatenate([answers, predictions])
    low, high = np.quantile(values, [0.01, 0.99])
    near = values[np.abs(values - (low + high) / 2) <= 2 * (high - low or np.inf)]
    inner = np.linspace(near.min(), near.max() if near.max() > near.min() else near.min() + 1, _BINS + 1)
    if values.max() > inner[-1]:  # a bin does not hold its upper edge
        inner[-1] = np.nextafter(inner[-1], np.inf)
    edges = np.unique([values.min(), *inner, values.max()])
    return Agreement(np.histogram2d(answers, predictions, [edges, edges])[0].astype(int).tolist(), edges.tolist())


def _horizons(findings: Findings) -> list[Horizon]:
    later = findings.all[0]
    edges = np.unique(np.quantile(later.use.horizon, np.arange(1, _HORIZONS) / _HORIZONS))
    bins = np.searchsorted(edges, later.use.horizon)
    horizons = []
    for own in (bins == index for index in np.unique(bins)):
        reach = later.use.horizon[own]
        horizons.append(Horizon(float(reach.min()), float(reach.max()), len(reach), later.losses.only(own).error))
    return horizons


def _importance(findings: Findings) -> dict[str, float]:
    """By how much the held-out error of a sample rises when each column is shuffled, the greatest rise first."""
    trials, columns, use = findings.trials, findings.dataset.columns, findings.leading.use
    sample = use.only(np.random.default_rng(0).permutation(len(use.rows))[: max(200, _SHUFFLED_CELLS // len(columns))])

    def error(column: str) -> float:
        own = np.array([source == column for source in trials.features.sources])
        return trials.losses(sample, shuffle=partial(_shuffled, own)).error

    before = trials.losses(sample).error
    rises = {column.name: error(column.name) - before for column in columns}
    return dict(sorted(rises.items(), key=lambda item: -item[1]))


def _shuffled(features: Flags, cells: Cells) -> Cells:
    others = cells.take(np.random.default_rng(0).permutation(len(cells.slots)))
    return Cells(*(np.where(features, theirs, ours) for theirs, ours in zip(others, cells, strict=True)))
