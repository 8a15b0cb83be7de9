"""The record of one start: for TensorBoard, the picture and the report."""

import math
from pathlib import Path

import numpy as np

from fitserve_core.model.report import FitFrame, FittedCurve, LossCurve
from fitserve_core.wire import nested
from fitserve_training.framework import tf
from fitserve_training.networks.data import Points
from fitserve_training.networks.network import Descent

_MOST_POINTS = 1000
_MOST_SNAPSHOTS = 100
_MOST_CURVES = 4
_GRID = 120
_FRAME_RATIO = 1.3


class Journal:
    def __init__(self, descent: Descent, points: Points, entries: list[int], logs: Path) -> None:
        """`entries` are the steps whose loss is kept. A long run keeps only some of their weights and curves."""
        self.loss = LossCurve("step", [], [])
        self.curves = _empty_curves(points) if points.rows.shape[1] == 1 else []
        self._descent = descent
        self._entries = set(entries)
        self._snapshots = {*entries[:: math.ceil(len(entries) / _MOST_SNAPSHOTS)], entries[-1]}
        # Most is learnt in the first steps, so the replay has its frames closest there.
        early = {round(_FRAME_RATIO**power) for power in range(int(math.log(entries[-1], _FRAME_RATIO)))}
        self._frames = self._snapshots | early if self.curves else set()
        self._writer = tf.summary.create_file_writer(str(logs))
        with self._writer.as_default():
            tf.summary.graph(descent.graph())

    @property
    def steps(self) -> list[int]:
        """Those at which there is something to record."""
        return sorted(self._entries | self._frames)

    def record(self, step: int, loss: float) -> None:
        with self._writer.as_default(step):
            if step in self._entries:
                self.loss.at.append(step)
                self.loss.training.append(loss)
                tf.summary.scalar("loss", loss)
            if step in self._snapshots:
                for number, (weights, biases) in enumerate(self._descent.parameters(), 1):
                    tf.summary.histogram(f"layer_{number}/weights", weights)
                    tf.summary.histogram(f"layer_{number}/biases", biases)
        if step in self._frames:
            outputs = self._descent.predict(np.array(self.curves[0].grid, np.float32)[:, None])
            for curve, values in zip(self.curves, outputs.T, strict=False):
                curve.frames.append(FitFrame(step, nested.encode("", values), loss))

    def close(self) -> None:
        self._writer.close()


def _empty_curves(points: Points) -> list[FittedCurve]:
    shown = slice(None, None, math.ceil(len(points.rows) / _MOST_POINTS))
    x, grid = points.rows[shown, 0].tolist(), np.linspace(points.rows.min(), points.rows.max(), _GRID).tolist()
    return [FittedCurve(x, y.tolist(), grid, []) for y in points.targets[shown, :_MOST_CURVES].T]
