"""Training the networks of an ensemble side by side, each on its own rows.

The optimiser is AdamW, with a warm-up, a cosine schedule and a moving average of the weights. Training runs in rounds,
so that the caller can measure the validation loss after each one and stop early.

The cost is the sum of the logarithms of the heads' mean losses. For squared errors that is the likelihood with each
target's noise profiled out, so targets of any unit, noise and task balance without weights to tune. Row weights act
through the batches, which draw each row in proportion to its weight.

A round of one network is a pure function, which any joblib worker can run. All randomness stays with the caller.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitserve_training.adamw import State, learning_rates
from fitserve_training.framework import tf
from fitserve_training.tables.arrays import Flags, Floats, Indices, resample, take
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.fitting.features import Encoded, Features
from fitserve_training.tables.fitting.masking import masked, random_masks
from fitserve_training.tables.fitting.network import Basis, Network, Parameters
from fitserve_training.tables.fitting.parallel import in_parallel
from fitserve_training.tables.heads.base import TrainingHead

ROUNDS = 40
_LEARNING_RATE, _STUDENT_RATE = 0.01, 0.006
_LONGEST_TRAINING = 3
"""However many targets there are, they get at most this many times the steps of one."""
_WEIGHT_DECAY = 0.1
_LASSO_PENALTIES = 10.0, 40.0
"""The least and the most for a target. The more of its loss a linear model leaves, the more noise there is to fit."""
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

    @staticmethod
    def complete(encoded: Encoded, targets: list[NDArray[Any]]) -> "SharedSet":
        """All these rows, which have every target and equal weights."""
        count = len(encoded.indices)
        return SharedSet(encoded, np.arange(count), targets, np.ones((count, len(targets)), bool), None)


class Member(NamedTuple):
    """A network in the form that training changes."""

    basis: Basis
    parameters: Parameters
    counts: Indices
    """Its training rows at each embedding index."""
    losses: Floats
    """Each head's mean training loss in its last round."""

    @property
    def network(self) -> Network:
        network: Network = tf.nest.map_structure(np.asarray, self.basis.network(self.parameters))
        return network


class Student(NamedTuple):
    """A trained member, and the rows with a teacher's soft targets that it is to go on with."""

    start: Member
    training_set: SharedSet


class _Settings(NamedTuple):
    """What a round needs beside its rows."""

    rates: Any
    smoothing: Any
    penalty: Any
    mean_losses: Any
    """Each head's, in the round before."""
    noise: Any
    """Each head's loss on real targets that soft ones lack. Added back, it keeps the terms of the cost in balance."""


class Descent:
    """Trains the networks of one table. All have batches of one shape, so that XLA compiles a round only once."""

    def __init__(
        self, features: Features, heads: Sequence[TrainingHead], dataset: Dataset, unexplained: list[float], seed: int
    ) -> None:
        """`unexplained` is the share of each target's loss that a linear model leaves."""
        self._features, self._heads, self._seed, rows = features, heads, seed, len(dataset.targets)
        self._batch, self.steps = _schedule(rows, len(heads))
        # Given the time, a network would learn to recover masked cells from it, and could then not forecast as well.
        self._extra = self._batch // _ROWS_PER_MASKED_ROW if features.time is None else 0
        self._smoothing = 1 / dataset.total_weight
        # The cost is the sum of those that the targets would have alone, so each brings its own penalty.
        least, most = _LASSO_PENALTIES
        self._penalty = sum(max(least, most * each) for each in unexplained) / rows

    def train(self, training_sets: Sequence[SharedSet], layers: Sequence[int]) -> Iterator[list[Member]]:
        """Train a new network on each training set, and yield them all after each of up to ROUNDS rounds."""
        randoms = np.random.default_rng(self._seed).spawn(len(training_sets))
        members = [self._new(each, layers, random) for each, random in zip(training_sets, randoms, strict=True)]
        rates = learning_rates(_LEARNING_RATE, ROUNDS, self.steps)
        settings = [_Settings(rates, self._smoothing, self._penalty, each.losses, 0 * each.losses) for each in members]
        return self._rounds(members, training_sets, settings, randoms)

    def fine_tune(self, students: Sequence[Student], rounds: int, on_round: Callable[[], object]) -> list[Network]:
        """Each student after so many more `rounds`. Soft targets need neither early stopping nor the penalty."""
        members, training_sets = [each.start for each in students], [each.training_set for each in students]
        rates = learning_rates(_STUDENT_RATE, rounds, self.steps)
        settings = [_Settings(rates, self._smoothing, 0.0, each.losses, each.losses) for each in members]
        randoms = np.random.default_rng(self._seed).spawn(len(students))
        for trained in self._rounds(members, training_sets, settings, randoms):
            members = trained
            on_round()
        return [each.network for each in members]

    def moved_to(self, member: Member, training: SharedSet) -> Member:
        """The member with the basis of a larger training set, in which it can learn the categories that it lacked."""
        basis, counts = self._basis(training)
        return member._replace(basis=basis, counts=counts)

    def _basis(self, training: SharedSet) -> tuple[Basis, Indices]:
        counts = np.bincount(training.encoded.indices[training.rows].ravel(), minlength=self._features.size)
        return Basis.of(self._features, counts, self._extra > 0), counts

    def _new(self, training: SharedSet, layers: Sequence[int], random: np.random.Generator) -> Member:
        (basis, counts), rows = self._basis(training), training.rows
        parts = zip(self._heads, training.targets, training.known.T, strict=True)
        bias = np.hstack([head.constant_estimate(targets[rows[known[rows]]]) for head, targets, known in parts])
        parameters = basis.initial(len(self._features.sources), layers, bias, random)
        return Member(basis, parameters, counts, np.ones(len(self._heads), np.float32))

    def _rounds(
        self,
        members: list[Member],
        training_sets: Sequence[SharedSet],
        settings: Sequence[_Settings],
        randoms: Sequence[np.random.Generator],
    ) -> Iterator[list[Member]]:
        """`settings` have the learning rates of all rounds."""
        streams = list(map(self._stream, members, training_sets, randoms))
        states = [State.starting_from(each.parameters) for each in members]
        advance = partial(_advance, tuple((head.loss, head.width) for head in self._heads), self._batch)
        for number in range(len(settings[0].rates)):
            now = [
                own._replace(rates=own.rates[number], mean_losses=member.losses)
                for own, member in zip(settings, members, strict=True)
            ]
            results = in_parallel(advance, [each.basis for each in members], states, map(next, streams), now)
            states = [state for state, _ in results]
            members = [
                member._replace(parameters=state.average, losses=losses)
                for member, (state, losses) in zip(members, results, strict=True)
            ]
            yield members

    def _stream(self, member: Member, training: SharedSet, random: np.random.Generator) -> Iterator["_Batches"]:
        """The batches of one round after another."""
        encoded, rows, targets, known, weights = training
        for batches in _batches(rows, take(weights, rows), self.steps, self._batch, random):
            whole = encoded.take(batches)
            copies = _masked(self._features, whole.take(np.s_[:, : self._extra]), member.counts, random)
            both = np.hstack([batches, batches[:, : self._extra]])
            soft = [head.as_soft_targets(each[both]) for head, each in zip(self._heads, targets, strict=True)]
            yield _Batches(Encoded(*map(np.hstack, zip(whole, copies, strict=True))), soft, known[both])


def _schedule(rows: int, targets: int) -> tuple[int, int]:
    """The rows in a batch and the steps in a round. Their product grows more slowly than the table.

    Several targets share each step, and take more steps to be fitted as closely as each would be alone.
    """
    batch = int(np.clip(16 * round(rows**0.5 / 9), 32, 1024))
    return batch, 5 * round(13 * max(rows / 16000, 0.02) ** 0.2 * min(targets**0.5, _LONGEST_TRAINING))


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


_Heads = Sequence[tuple[Callable[..., Any], int]]
"""Each head's loss and width."""


def _advance(
    heads: _Heads, batch: int, basis: Basis, state: State, rows: _Batches, settings: _Settings
) -> tuple[State, Floats]:
    """One round of one network, from NumPy arrays to the new state and each head's mean loss."""
    tensors = _Settings(*(tf.constant(each, tf.float32) for each in settings))
    state, totals = tf.nest.map_structure(np.asarray, _train_round(heads, batch, basis, state, rows, tensors))
    seen = rows.known[:, :batch].sum(axis=(0, 1), dtype=np.float32)
    return state, np.divide(totals, seen, out=settings.mean_losses.copy(), where=seen > 0)


def _round(
    heads: _Heads, batch: int, bases: Basis, state: State, rows: _Batches, settings: _Settings
) -> tuple[State, Any]:
    """A round of AdamW as one loop without variables or constants, so that all members share one compilation.

    Returns the new state, and each head's total loss on the whole rows.
    """
    rates, smoothing, penalty, mean_losses, noise = settings
    steps, widths = rates.shape[0], [width for _, width in heads]

    def log_mean(losses: Any) -> Any:
        # The logarithm also scales the penalty with the noise: it is light on a table that can be fitted closely.
        return tf.reduce_sum(tf.math.log(tf.reduce_mean(losses, 0) + noise + 1e-12))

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
