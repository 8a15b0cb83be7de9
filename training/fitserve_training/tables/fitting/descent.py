"""Training the networks of an ensemble side by side, each on its own rows.

The optimiser is AdamW, with a warm-up, a cosine schedule and a moving average of the weights. Training runs in rounds,
so that the caller can measure the validation loss after each one and stop early.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitserve_training.adamw import State, learning_rates
from fitserve_training.framework import tf
from fitserve_training.tables.arrays import Indices
from fitserve_training.tables.fitting.features import Encoded, Features
from fitserve_training.tables.fitting.masking import masked, random_masks
from fitserve_training.tables.fitting.network import Basis, Network
from fitserve_training.tables.heads.base import TrainingHead

ROUNDS = 40
_LEARNING_RATE = 0.01
_WEIGHT_DECAY = 0.1
_LASSO_PENALTY = 10.0
_ROWS_PER_MASKED_ROW = 4
_MASKED_WEIGHT = 0.4
"""On three public tables, this weight cut the error with a cell missing by up to half, and cost whole rows nothing."""
_ENOUGH_GAPS = 10
"""From this many rows with a gap, the networks can learn what it means there, and masking would only blur that."""


class TrainingSet(NamedTuple):
    """The whole table as one member sees it, and the rows that it is trained on."""

    encoded: Encoded
    rows: Indices
    targets: NDArray[Any]
    """For each row of the table, as the member fits them: encoded, and perhaps divided by the size of a series."""


@dataclass(frozen=True)
class Round:
    """The members after one more stretch of training."""

    step: int
    members: list[Network]
    training_loss: float


def train_members(
    features: Features,
    head: TrainingHead,
    training_sets: Sequence[TrainingSet],
    layers: Sequence[int],
    seed: int,
) -> Iterator[Round]:
    """Train a network on each training set, and yield them all after each of up to ROUNDS rounds."""
    table_rows = len(training_sets[0].targets)
    batch, steps = _schedule(table_rows)
    randoms = np.random.default_rng(seed).spawn(len(training_sets))
    # Given the time, a network would learn to recover masked cells from it, and could then not forecast as well.
    extra = batch // _ROWS_PER_MASKED_ROW if features.time is None else 0
    bases, states, streams, counts = [], [], [], []
    for (encoded, rows, targets), random in zip(training_sets, randoms, strict=True):
        counts.append(np.bincount(encoded.indices[rows].ravel(), minlength=features.size))
        basis, bias = Basis.of(features, counts[-1], extra > 0), head.constant_estimate(targets[rows])
        bases.append(tf.nest.map_structure(tf.constant, basis))
        states.append(State.starting_from(basis.initial(len(features.sources), layers, bias, random)))
        streams.append(_batches(rows, steps, batch, random))
    smoothing = tf.constant(1 / table_rows)  # It is both the label smoothing and the weight of the penalty.
    rates = learning_rates(_LEARNING_RATE, ROUNDS, steps)

    def advance(member: int, number: int) -> tuple[Network, float]:
        batches = next(streams[member])
        whole = training_sets[member].encoded.take(batches)
        copies = _masked(features, whole.take(np.s_[:, :extra]), counts[member], randoms[member])
        rows = Encoded(*map(np.hstack, zip(whole, copies, strict=True))), training_sets[member].targets[batches]
        # Steps this small gain little from a GPU, and on the CPU they are repeatable.
        with tf.device("CPU"):
            states[member], loss = _train_round(
                head.loss, bases[member], states[member], *rows, rates[number], smoothing
            )
            return tf.nest.map_structure(np.asarray, bases[member].network(states[member].average)), float(loss)

    with ThreadPoolExecutor(len(training_sets)) as pool:
        for number in range(ROUNDS):
            members, losses = zip(
                *pool.map(advance, range(len(training_sets)), [number] * len(training_sets)), strict=True
            )
            yield Round((number + 1) * steps, list(members), float(np.mean(losses)))


def _schedule(rows: int) -> tuple[int, int]:
    """The rows in a batch and the steps in a round. Their product grows more slowly than the table."""
    batch = int(np.clip(16 * round(rows**0.5 / 9), 32, 1024))
    return batch, 5 * round(13 * max(rows / 16000, 0.02) ** 0.2)


def _batches(rows: Indices, steps: int, batch: int, random: np.random.Generator) -> Iterator[Indices]:
    """The batches of one round after another, from shuffled epochs."""
    waiting = rows[:0]
    while True:
        epochs = -((len(waiting) - steps * batch) // len(rows))
        waiting = np.concatenate([waiting, *(random.permutation(rows) for _ in range(epochs))])
        yield waiting[: steps * batch].reshape(steps, batch)
        waiting = waiting[steps * batch :]


def _masked(features: Features, encoded: Encoded, counts: Indices, random: np.random.Generator) -> Encoded:
    """With random cells missing or unseen. Where the table has such gaps itself, they keep their own meaning."""
    # An id absorbs its subject's effect. Without it the networks have to learn what the traits say of a new subject.
    is_id = np.isin(np.arange(len(features.sources)), features.unseen_in_use)
    encoded = encoded._replace(indices=np.where(is_id, features.unseen, encoded.indices))
    shape = encoded.indices.shape[:-1]
    gaps = np.where(random.random((*shape, 1)) < 0.5, features.missing, features.unseen)
    columns = random_masks(features, shape, random) & (counts[gaps[..., features.firsts]] < _ENOUGH_GAPS)
    return masked(features, encoded, columns, gaps)


def _round(
    loss_of: Callable[..., Any],
    bases: Basis,
    state: State,
    encoded: Encoded,
    targets: Any,
    rates: Any,
    smoothing: Any,
) -> tuple[State, Any]:
    """A round of AdamW as one loop without variables or constants, so that all members share one compilation.

    Each batch of `encoded` ends with masked copies of its first rows.
    """
    steps = rates.shape[0]

    def step(index: Any, state: State, total: Any) -> tuple[Any, State, Any]:
        with tf.GradientTape() as tape:
            tape.watch(state.parameters)
            estimates = bases.network(state.parameters)(encoded.take(index))
            batch, extra = targets.shape[1], estimates.shape[0] - targets.shape[1]
            losses = loss_of(tf.concat([targets[index], targets[index, :extra]], 0), estimates, smoothing)
            loss, masked_loss = tf.reduce_mean(losses[:batch]), tf.reduce_mean(losses[batch:])
            # The logarithm scales the penalty with the noise: it is light on a table that can be fitted closely.
            cost = tf.math.log(loss + 1e-12) + _LASSO_PENALTY * smoothing * state.parameters.group_lasso()
            cost += _MASKED_WEIGHT * tf.math.log(masked_loss + 1e-12) if extra else 0
        gradients = tape.gradient(cost, state.parameters)
        return index + 1, state.after(gradients, rates[index], _WEIGHT_DECAY, steps), total + loss

    _, state, total = tf.while_loop(lambda index, *_: index < steps, step, (0, state, 0.0))
    return state, total / steps


_train_round = tf.function(_round, jit_compile=True, autograph=False)
