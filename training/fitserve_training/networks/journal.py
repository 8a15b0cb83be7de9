"""The record of one start: for TensorBoard, the picture and the report."""

import math
from pathlib import Path

import numpy as np

from fitserve_core.model.report import FitFrame, FittedCurve, LossCurve
from fitserve_training.framework import tf
from fitserve_training.networks.data import Points
from fitserve_training.networks.network import Descent

_MOST_POINTS = 1000
_MOST_SNAPSHOTS = 100
_GRID = 120


class Journal:
    def __init__(self, descent: Descent, points: Points, entries: int, logs: Path) -> None:
        """`entries` is how many will be recorded. A long run keeps only some of its weights and curves."""
        self.loss = LossCurve("step", [], [])
        self.curve = _empty_curve(points) if points.rows.shape[1] == 1 else None
        self._descent = descent
        self._entries = entries
        self._writer = tf.summary.create_file_writer(str(logs))
        with self._writer.as_default():
            tf.summary.graph(descent.graph())

    def record(self, step: int, loss: float) -> None:
        entry = len(self.loss.at)
        self.loss.at.append(step)
        self.loss.training.append(loss)
        with self._writer.as_default(step):
            tf.summary.scalar("loss", loss)
            if entry % math.ceil(self._entries / _MOST_SNAPSHOTS) == 0 or entry == self._entries - 1:
                self._snapshot(step)

    def close(self) -> None:
        self._writer.close()

    def _snapshot(self, step: int) -> None:
        for number, (weights, biases) in enumerate(self._descent.parameters(), 1):
            tf.summary.histogram(f"layer_{number}/weights", weights)
            tf.summary.histogram(f"layer_{number}/biases", biases)
        if self.curve:
            outputs = self._descent.predict(np.array(self.curve.grid, np.float32)[:, None])
            self.curve.frames.append(FitFrame(step, outputs[:, 0].tolist()))


def _empty_curve(points: Points) -> FittedCurve:
    shown = slice(None, None, math.ceil(len(points.rows) / _MOST_POINTS))
    grid = np.linspace(points.rows.min(), points.rows.max(), _GRID)
    return FittedCurve(points.rows[shown, 0].tolist(), points.targets[shown, 0].tolist(), grid.tolist(), [])
