"""Training the members side by side, each on its own rows."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitserve_training.framework import tf
from fitserve_training.tables.features import Cells, Indices
from fitserve_training.tables.network import Architecture, Network, Parameters
from fitserve_training.tables.objective import Objective

ROUNDS = 40
_RATE = 0.01
_WEIGHT_DECAY = 0.1
_PENALTY = 10.0
_DECAYS = 0.9, 0.95


@dataclass(frozen=True)
class Round:
    """The members after one more stretch of training."""

    step: int
    members: list[Network]
    training_loss: float


class _State(NamedTuple):
    parameters: Parameters
    momentum: Parameters
    variance: Parameters
    average: Parameters
    """A moving average of the parameters. It predicts, so that an early round is as settled as a late one."""


def train_members(
    architecture: Architecture,
    objective: Objective,
    cells: Cells,
    goals: NDArray[Any],
    rows: Sequence[Indices],
    seed: int,
) -> Iterator[Round]:
    """Train a member on each set of `rows`, for up to ROUNDS rounds."""
    batch, steps = _effort(max(map(len, rows)))
    randoms = np.random.default_rng(seed).spawn(len(rows))
    guesses = [objective.first_guess(goals[own]) for own in rows]
    states = [_first_state(architecture.initial(*start)) for start in zip(guesses, randoms, strict=True)]
    streams = [_batches(own, steps, batch, random) for own, random in zip(rows, randoms, strict=True)]
    progress = (np.arange(ROUNDS * steps, dtype=np.float32).reshape(ROUNDS, steps) + 1) / (ROUNDS * steps)
    rates = _RATE * np.minimum(progress * ROUNDS, 1) * (1 + np.cos(np.pi * progress)) / 2
    descend = _descent(architecture, objective, smoothing=1 / steps, penalty=_PENALTY / len(goals))

    def advance(member: int, number: int) -> tuple[Network, float]:
        batches = next(streams[member])
        # Steps this small gain little from a GPU, and on the CPU they are repeatable.
        with tf.device("CPU"):
            states[member], loss = descend(states[member], cells.take(batches), goals[batches], rates[number])
            return tf.nest.map_structure(np.asarray, architecture.network(states[member].average)), float(loss)

    with ThreadPoolExecutor(len(rows)) as pool:
        for number in range(ROUNDS):
            members, losses = zip(*pool.map(advance, range(len(rows)), [number] * len(rows)), strict=True)
            yield Round((number + 1) * steps, list(members), float(np.mean(losses)))


def _effort(rows: int) -> tuple[int, int]:
    """The rows in a batch and the steps in a round. Their product grows more slowly than the table."""
    batch = int(np.clip(16 * round(rows**0.5 / 8), 32, 1024))
    return batch, round(65 * max(rows / 13000, 0.02) ** 0.2)


def _batches(rows: Indices, steps: int, batch: int, random: np.random.Generator) -> Iterator[Indices]:
    """The batches of one round after another, going through all rows before any comes again."""
    waiting = rows[:0]
    while True:
        epochs = -((len(waiting) - steps * batch) // len(rows))
        waiting = np.concatenate([waiting, *(random.permutation(rows) for _ in range(epochs))])
        yield waiting[: steps * batch].reshape(steps, batch)
        waiting = waiting[steps * batch :]


def _first_state(parameters: Parameters) -> _State:
    zeros = tf.nest.map_structure(np.zeros_like, parameters)
    state: _State = tf.nest.map_structure(tf.constant, _State(parameters, zeros, zeros, parameters))
    return state


def _descent(
    architecture: Architecture, objective: Objective, smoothing: float, penalty: float
) -> Callable[..., tuple[_State, Any]]:
    """A round of AdamW as one compiled loop without variables, which all members share."""
    each = tf.nest.map_structure

    def step(state: _State, cells: Cells, goals: Any, rate: Any) -> tuple[_State, Any]:
        with tf.GradientTape() as tape:
            tape.watch(state.parameters)
            loss = tf.reduce_mean(objective.loss(goals, architecture.network(state.parameters)(cells)))
            # The logarithm scales the penalty with the noise: it is light on a table that can be fitted closely.
            cost = tf.math.log(loss + 1e-12) + penalty * architecture.complexity(state.parameters)
        gradients = tape.gradient(cost, state.parameters)
        momentum = each(lambda old, new: old + (1 - _DECAYS[0]) * (new - old), state.momentum, gradients)
        variance = each(lambda old, new: old + (1 - _DECAYS[1]) * (new * new - old), state.variance, gradients)
        parameters = each(
            lambda value, mean, square: value - rate * (mean * tf.math.rsqrt(square + 1e-16) + _WEIGHT_DECAY * value),
            state.parameters,
            momentum,
            variance,
        )
        average = each(lambda old, new: old + smoothing * (new - old), state.average, parameters)
        return _State(parameters, momentum, variance, average), loss

    def descend(state: _State, cells: Cells, goals: Any, rates: Any) -> tuple[_State, Any]:
        def body(index: Any, state: _State, total: Any) -> tuple[Any, _State, Any]:
            state, loss = step(state, cells.take(index), goals[index], rates[index])
            return index + 1, state, total + loss

        _, state, total = tf.while_loop(lambda index, *_: index < rates.shape[0], body, (0, state, 0.0))
        return state, total / rates.shape[0]

    compiled: Callable[..., tuple[_State, Any]] = tf.function(descend, jit_compile=True, autograph=False)
    return compiled
