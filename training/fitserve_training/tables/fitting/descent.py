"""Training the networks of an ensemble side by side, each on its own rows.

The optimiser is AdamW, with a warm-up, a cosine schedule and a moving average of the weights. Training runs in rounds,
so that the caller can measure the validation loss after each one and stop early.

The cost is the sum of the logarithms of the heads' mean losses. For squared errors that is the likelihood with each
target's noise profiled out, so targets of any unit, noise and task balance without weights to tune. Row weights act
through the batches, which draw each row in proportion to its weight.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitserve_training.adamw import State, learning_rates
from fitserve_training.framework import tf
from fitserve_training.tables.arrays import Flags, Floats, Indices, resample, take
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
    """One target's table as one member sees it, and the rows that it is trained on."""

    encoded: Encoded
    rows: Indices
    targets: NDArray[Any]
    """For each row of the table, as the member fits them: encoded, and perhaps divided by the size of a series."""
    weights: Floats | None = None


class SharedSet(NamedTuple):
    """The training sets of all targets side by side, for the network that they share."""

    encoded: Encoded
    rows: Indices
    targets: list[NDArray[Any]]
    known: Flags
    """A column for each target. Where it is False, the row lacks that target and has 0 in its place."""
    weights: Floats | None


@dataclass(frozen=True)
class Round:
    """The members after one more stretch of training."""

    step: int
    members: list[Network]
    training_losses: list[float]
    """One for each head."""


def train_members(
    features: Features,
    heads: Sequence[TrainingHead],
    training_sets: Sequence[SharedSet],
    layers: Sequence[int],
    seed: int,
) -> Iterator[Round]:
    """Train a network on each training set, and yield them all after each of up to ROUNDS rounds."""
    table_rows = len(training_sets[0].known)
    batch, steps = _schedule(table_rows)
    randoms = np.random.default_rng(seed).spawn(len(training_sets))
    # Given the time, a network would learn to recover masked cells from it, and could then not forecast as well.
    extra = batch // _ROWS_PER_MASKED_ROW if features.time is None else 0
    bases, states, streams, counts = [], [], [], []
    for (encoded, rows, targets, known, weights), random in zip(training_sets, randoms, strict=True):
        counts.append(np.bincount(encoded.indices[rows].ravel(), minlength=features.size))
        basis = Basis.of(features, counts[-1], extra > 0)
        bias = np.hstack([head.constant_estimate(targets[at][rows[known[rows, at]]]) for at, head in enumerate(heads)])
        bases.append(tf.nest.map_structure(tf.constant, basis))
        states.append(State.starting_from(basis.initial(len(features.sources), layers, bias, random)))
        streams.append(_batches(rows, take(weights, rows), steps, batch, random))
    weights = training_sets[0].weights
    smoothing = tf.constant(1 / (table_rows if weights is None else float(weights.sum())))
    penalty = tf.constant(_LASSO_PENALTY / table_rows)
    outputs = tuple((head.loss, head.width) for head in heads)
    mean_losses = np.ones((len(training_sets), len(heads)), np.float32)
    rates = learning_rates(_LEARNING_RATE, ROUNDS, steps)

    def advance(member: int, number: int) -> Network:
        batches, (encoded, _, targets, known, _) = next(streams[member]), training_sets[member]
        whole = encoded.take(batches)
        copies = _masked(features, whole.take(np.s_[:, :extra]), counts[member], randoms[member])
        both = np.hstack([batches, batches[:, :extra]])
        rows = _Batches(
            Encoded(*map(np.hstack, zip(whole, copies, strict=True))), [each[both] for each in targets], known[both]
        )
        settings = mean_losses[member], rates[number], smoothing, penalty
        # Steps this small gain little from a GPU, and on the CPU they are repeatable.
        with tf.device("CPU"):
            states[member], totals = _train_round(outputs, batch, bases[member], states[member], rows, *settings)
            seen = known[batches].sum(axis=(0, 1))
            np.divide(totals, seen, out=mean_losses[member], where=seen > 0, casting="unsafe")
            network: Network = tf.nest.map_structure(np.asarray, bases[member].network(states[member].average))
        return network

    with ThreadPoolExecutor(len(training_sets)) as pool:
        for number in range(ROUNDS):
            members = list(pool.map(advance, range(len(training_sets)), [number] * len(training_sets)))
            yield Round((number + 1) * steps, members, mean_losses.mean(axis=0).tolist())


def _schedule(rows: int) -> tuple[int, int]:
    """The rows in a batch and the steps in a round. Their product grows more slowly than the table."""
    batch = int(np.clip(16 * round(rows**0.5 / 9), 32, 1024))
    return batch, 5 * round(13 * max(rows / 16000, 0.02) ** 0.2)


def _batches(
    rows: Indices, weights: Floats | None, steps: int, batch: int, random: np.random.Generator
) -> Iterator[Indices]:
    """The batches of one round after another, from shuffled epochs. `weights` are those of the `rows`."""

    def epoch() -> Indices:
        shuffled = random.permutation(len(rows))
        if weights is not None:
            shuffled = random.permutation(shuffled[resample(weights[shuffled], len(rows), random.random())])
        return rows[shuffled]

    waiting = rows[:0]
    while True:
        epochs = -((len(waiting) - steps * batch) // len(rows))
        waiting = np.concatenate([waiting, *(epoch() for _ in range(epochs))])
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


class _Batches(NamedTuple):
    """The batches of one round, along the first axis. Each ends with masked copies of its first rows."""

    encoded: Encoded
    targets: list[Any]
    known: Any


def _round(
    heads: Sequence[tuple[Callable[..., Any], int]],
    batch: int,
    bases: Basis,
    state: State,
    rows: _Batches,
    mean_losses: Any,
    rates: Any,
    smoothing: Any,
    penalty: Any,
) -> tuple[State, Any]:
    """A round of AdamW as one loop without variables or constants, so that all members share one compilation.

    `heads` are each one's loss and width, and `mean_losses` theirs in the round before. Returns the new state, and
    each head's total loss on the whole rows.
    """
    steps, widths = rates.shape[0], [width for _, width in heads]

    def log_mean(losses: Any) -> Any:
        # The logarithm also scales the penalty with the noise: it is light on a table that can be fitted closely.
        return tf.reduce_sum(tf.math.log(tf.reduce_mean(losses, 0) + 1e-12))

    def step(index: Any, state: State, totals: Any) -> tuple[Any, State, Any]:
        with tf.GradientTape() as tape:
            tape.watch(state.parameters)
            estimates = tf.split(bases.network(state.parameters)(rows.encoded.take(index)), widths, 1)
            parts = zip(heads, rows.targets, estimates, strict=True)
            losses = tf.stack([loss_of(targets[index], own, smoothing) for (loss_of, _), targets, own in parts], 1)
            # A missing target counts with the usual loss, which has no gradient. Left out, it would leave a batch's
            # mean to a few rows, whose logarithm is erratic.
            losses = tf.where(rows.known[index], losses, mean_losses)
            cost = log_mean(losses[:batch]) + penalty * state.parameters.group_lasso()
            cost += _MASKED_WEIGHT * log_mean(losses[batch:]) if losses.shape[0] > batch else 0
        gradients = tape.gradient(cost, state.parameters)
        totals += tf.reduce_sum(tf.where(rows.known[index], losses, 0.0)[:batch], 0)
        return index + 1, state.after(gradients, rates[index], _WEIGHT_DECAY, steps), totals

    _, state, totals = tf.while_loop(lambda index, *_: index < steps, step, (0, state, tf.zeros(len(heads))))
    return state, totals


_train_round = tf.function(_round, jit_compile=True, autograph=False)
