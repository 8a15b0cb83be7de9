"""Five members, each kept from one fold. Every row trains four of them and tests the fifth."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitserve_core.model.report import LossCurve
from fitserve_training.framework import tf
from fitserve_training.tables.calibration import best_temperature
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.descent import train_members
from fitserve_training.tables.features import Cells, Features, Floats, Indices
from fitserve_training.tables.folds import FOLDS
from fitserve_training.tables.network import Architecture, Network
from fitserve_training.tables.objective import Classification, Objective, objective_for

_CHUNK_ROWS = 8192
_PATIENCE = 5


@dataclass(frozen=True)
class Ensemble:
    features: Features
    objective: Objective
    members: list[Network]
    rounds: int
    """How long the members that were kept had trained."""
    temperature: float = 1.0

    def held_out(self, cells: Cells, folds: Indices) -> Floats:
        """Each row's prediction by the member that was kept from it."""
        outputs = _held_out_outputs(self.members, cells, folds)
        return np.asarray(self.objective.predictions(outputs / self.temperature))

    def predictions(self, inputs: dict[str, Any]) -> Any:
        """Every member's predictions, along the first axis, as operations on constants."""
        stacked = tf.nest.map_structure(lambda *arrays: np.stack(arrays), *self.members)
        stacked.kernels[-1] /= self.temperature
        stacked.biases[-1] /= self.temperature
        return self.objective.predictions(stacked(self.features.locate(inputs)))


def fit_ensemble(
    dataset: Dataset, folds: Indices, layers: Sequence[int], seed: int, on_round: Callable[[], object]
) -> tuple[Ensemble, LossCurve]:
    """Keep the round with the least held-out loss.

    It is one round for all members. Were each to pick its own by its own fold, that fold's errors would look too small.
    """
    features = Features(dataset.columns, dataset.inputs)
    cells = features.cells(dataset.inputs)
    objective = objective_for(dataset.target, dataset.answers)
    goals = objective.goals(dataset.answers)
    architecture = Architecture(features, cells, layers)
    rows = [np.flatnonzero(folds != fold) for fold in range(FOLDS)]

    curve = LossCurve("step", [], [], [])
    for number, done in enumerate(train_members(architecture, objective, cells, goals, rows, seed), 1):
        outputs = _held_out_outputs(done.members, cells, folds)
        loss = float(np.mean(objective.loss(goals, outputs)))
        if not curve.held_out or loss < min(curve.held_out):
            best, best_outputs = Ensemble(features, objective, done.members, number), outputs
        curve.at.append(done.step)
        curve.training.append(done.training_loss)
        curve.held_out.append(loss)
        on_round()
        if number >= 2 * best.rounds + _PATIENCE:
            break

    if isinstance(objective, Classification):
        best = replace(best, temperature=best_temperature(objective, dataset.answers, best_outputs))
    return best, curve


def _held_out_outputs(members: Sequence[Network], cells: Cells, folds: Indices) -> Floats:
    outputs = np.empty((len(folds), members[0].biases[-1].shape[-1]), np.float32)
    for fold, member in enumerate(members):
        rows = np.flatnonzero(folds == fold)
        for start in range(0, len(rows), _CHUNK_ROWS):
            chunk = rows[start : start + _CHUNK_ROWS]
            outputs[chunk] = member(cells.take(chunk))
    return outputs
