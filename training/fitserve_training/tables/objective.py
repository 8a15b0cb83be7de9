"""What a member learns, and how its outputs become predictions, for each task."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fitserve_core.model.card import Target
from fitserve_training.framework import tf


class Regression:
    """Members learn the standardised target. A prediction is a number."""

    def __init__(self, answers: NDArray[Any]) -> None:
        self._centre, self._scale = float(answers.mean()), float(answers.std()) or 1.0
        self._never_negative = answers.min() >= 0

    def goals(self, answers: NDArray[Any]) -> NDArray[Any]:
        return np.asarray((answers - self._centre) / self._scale, np.float32)

    def first_guess(self, goals: NDArray[Any]) -> NDArray[Any]:
        return np.array([goals.mean()])

    def loss(self, goals: Any, outputs: Any) -> Any:
        return tf.square(outputs[:, 0] - goals)

    def predictions(self, outputs: Any) -> Any:
        return self.possible(tf.cast(tf.squeeze(outputs, -1), tf.float64) * self._scale + self._centre)

    def possible(self, values: Any) -> Any:
        """A target that was never negative is not predicted to be."""
        return tf.nn.relu(values) if self._never_negative else values


class Classification:
    """Members learn logits. A prediction is a probability for each class."""

    def __init__(self, answers: NDArray[Any], classes: int) -> None:
        self._classes = classes
        # So many rows cannot show that a mistake is rarer than one in so many.
        self._doubt = 1 / (len(answers) + 2)

    def goals(self, answers: NDArray[Any]) -> NDArray[Any]:
        return answers.astype(np.int32)

    def first_guess(self, goals: NDArray[Any]) -> NDArray[Any]:
        return np.log((np.bincount(goals, minlength=self._classes) + 0.5) / len(goals))

    def loss(self, goals: Any, outputs: Any) -> Any:
        wanted = tf.one_hot(goals, self._classes) * (1 - self._doubt) + self._doubt / self._classes
        return -tf.reduce_sum(wanted * tf.nn.log_softmax(outputs), -1)

    def predictions(self, outputs: Any) -> Any:
        return tf.nn.softmax(tf.cast(outputs, tf.float64))


Objective = Regression | Classification


def objective_for(target: Target, answers: NDArray[Any]) -> Objective:
    return Regression(answers) if target.task == "regression" else Classification(answers, len(target.classes))
