"""How wrong a model is about the future. Random folds cannot tell: each row's neighbours in time were trained on."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.descent import train_members
from fitserve_training.tables.ensemble import Ensemble
from fitserve_training.tables.features import Features
from fitserve_training.tables.losses import Losses
from fitserve_training.tables.network import Architecture
from fitserve_training.tables.objective import objective_for
from fitserve_training.tables.rows import take_rows

_EARLIER = 0.8


@dataclass(frozen=True)
class Forecast:
    column: str
    start: str
    """The first day of the rows that were tested."""
    rows: int
    error: float


def try_forecast(dataset: Dataset, ensemble: Ensemble, layers: Sequence[int], seed: int) -> Forecast | None:
    """Train one member, for as long as the ensemble's, on the earlier rows, and test it on the latest fifth.

    Time is the date column with the fewest gaps. There is no figure unless it has two different days.
    """
    days = {
        column.name: dataset.inputs[column.name].astype("U10") for column in dataset.columns if column.kind == "date"
    }
    if not days:
        return None
    name = min(sorted(days), key=lambda name: np.count_nonzero(days[name] == ""))
    dated = days[name] != ""
    calendar, counts = np.unique(days[name][dated], return_counts=True)
    if len(calendar) < 2:
        return None
    start = str(calendar[1 + np.argmin(np.abs(np.cumsum(counts)[:-1] - _EARLIER * counts.sum()))])
    earlier = take_rows(dataset, np.flatnonzero(dated & (days[name] < start)))
    later = take_rows(dataset, np.flatnonzero(days[name] >= start))

    features = Features(earlier.columns, earlier.inputs)
    cells = features.cells(earlier.inputs)
    objective = objective_for(earlier.target, earlier.answers)
    architecture = Architecture(features, cells, layers)
    goals = objective.goals(earlier.answers)
    *_, last = islice(
        train_members(architecture, objective, cells, goals, [np.arange(len(goals))], seed), ensemble.rounds
    )
    model = Ensemble(features, objective, last.members, ensemble.rounds, ensemble.temperature)
    predictions = model.held_out(features.cells(later.inputs), np.zeros(len(later.answers), np.intp))
    return Forecast(name, start, len(later.answers), Losses.of(later.answers, predictions).error)
