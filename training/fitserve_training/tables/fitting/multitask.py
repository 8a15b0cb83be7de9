"""Multi-task learning by hard parameter sharing: one network for each fold, with an output head for each target.

The targets share the features, the folds and the hidden layers. All else is each target's own, in a `CrossValidation`
of the rows that have it. A single target is simply the shortest case.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, islice, pairwise, starmap
from typing import NamedTuple

import numpy as np

from fitserve_core.errors import InputError, TrainingError
from fitserve_core.tables.reading.cells import quote
from fitserve_training.tables.arrays import Indices
from fitserve_training.tables.columns import embedding_of
from fitserve_training.tables.columns.base import BaseEmbedding
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.fitting.cross_validation import CrossValidation
from fitserve_training.tables.fitting.descent import Descent, Member, SharedSet, TrainingSet
from fitserve_training.tables.fitting.features import Encoded, Features
from fitserve_training.tables.fitting.model import Model
from fitserve_training.tables.fitting.network import Network
from fitserve_training.tables.fitting.sizes import Sizes
from fitserve_training.tables.fitting.trend import Trend
from fitserve_training.tables.splits.split import Split

_SERVED_MEMBERS = 4
"""How many networks are trained on all rows where those of the folds lack the latest rows or some subjects."""
_PATIENCE, _PATIENCE_SHARE = 4, 0.25
"""Training stops after so many rounds without a gain, plus this share of the rounds before them."""


@dataclass(frozen=True)
class Ensemble:
    """Trained networks, with the rows that each learnt from."""

    training_sets: Sequence[SharedSet]
    members: Sequence[Member]
    """After the round that was best for all targets together."""
    best: Sequence[Sequence[Network]]
    """For each target, its head of every network after the round that was best for it alone."""

    @cached_property
    def networks(self) -> list[Network]:
        return [each.network for each in self.members]


class AllRows(NamedTuple):
    """The whole table as a training set."""

    shared: SharedSet
    own: Sequence[TrainingSet]
    sizes: Sequence[Sizes | None]
    """Like `own`, one for each target."""


class MultiTask:
    """The cross-validation of all of a dataset's targets. Until `train` is called, each has its linear model alone."""

    def __init__(self, dataset: Dataset, split: Split, embeddings: Sequence[BaseEmbedding] = ()) -> None:
        self.dataset, self.split = dataset, split
        self._embeddings = embeddings or [embedding_of(column, dataset) for column in dataset.columns]
        self.features = Features(dataset, self._embeddings)
        self._encoded = list(map(self.features.encode, split.training_rows))
        self.targets = list(starmap(self._cross_validation, dataset.by_target))
        self._heads = [each.head for each in self.targets]
        self.settings: tuple[tuple[int, ...], int] = (), 0
        """The layers and the seed."""
        self.rounds = 0
        """How many rounds are best for all targets together."""
        self._own_rounds = [0] * len(self.targets)

    def without(self, column: str, why: str) -> "MultiTask":
        """The same folds with one input less, and no networks yet."""
        others = [each for each in self._embeddings if each.column.name != column]
        return MultiTask(self.dataset.without(column, why), self.split, others)

    def train(self, layers: Sequence[int], seed: int, on_round: Callable[[], object]) -> None:
        """Train the networks with early stopping, by the geometric mean of the targets' validation losses.

        All folds stop at the same round. Were each to stop by its own validation rows, its error would look too small.
        """
        self.settings, least = (tuple(layers), seed), np.inf
        unexplained = [each.unexplained for each in self.targets]
        self.descent = Descent(self.features, self._heads, self.dataset, unexplained, seed)
        own_sets = zip(*(each.training_sets for each in self.targets), strict=True)
        training_sets = list(map(self._shared_set, self._encoded, self.split.training_rows, own_sets))
        best: list[Sequence[Network]] = [()] * len(self.targets)
        for number, members in enumerate(self.descent.train(training_sets, layers), 1):
            heads, losses = self._for_each_head([each.network for each in members]), []
            for at, each in enumerate(self.targets):
                training_loss = float(np.mean([member.losses[at] for member in members]))
                losses.append(each.validate(heads[at], number * self.descent.steps, training_loss))
                if losses[-1] == min(each.curve.held_out):
                    self._own_rounds[at], best[at] = number, heads[at]
            if (loss := float(np.log(losses).mean())) < least:
                least, self.rounds, kept = loss, number, members
            on_round()
            if number >= (1 + _PATIENCE_SHARE) * max(self.rounds, *self._own_rounds) + _PATIENCE:
                break
        if not self.rounds:
            raise TrainingError("training diverged; try fewer or smaller `layers`")
        self.folds = Ensemble(training_sets, kept, best)
        for each in self.targets:
            each.settings = self.settings
        self.blend_with(self.folds.networks)

    def blend_with(self, networks: Sequence[Network]) -> None:
        """Let these networks, one for each fold, give every target's out-of-fold estimates."""
        for each, own in zip(self.targets, self._for_each_head(networks), strict=True):
            each.blend_with(own)

    @cached_property
    def all_rows(self) -> AllRows:
        rows = np.arange(len(self.dataset.targets))
        encoded = self.features.encode(rows)
        sets = [each.training_set(_rows_of(encoded, each.rows), np.arange(len(each.rows))) for each in self.targets]
        own, sizes = zip(*sets, strict=True)
        return AllRows(self._shared_set(encoded, rows, own), own, sizes)

    def ensemble(self, on_round: Callable[[], object]) -> Ensemble:
        """Networks that together know all rows: those of random folds, or else new ones with the folds' rounds."""
        if count := len(self.split.ensemble):
            folds = self.folds
            return Ensemble(folds.training_sets[:count], folds.members[:count], [each[:count] for each in folds.best])
        training_sets, wanted, kept = [self.all_rows.shared] * _SERVED_MEMBERS, {self.rounds, *self._own_rounds}, {}
        for number, members in enumerate(islice(self.descent.train(training_sets, self.settings[0]), max(wanted)), 1):
            if number in wanted:
                kept[number] = members
            on_round()
        heads = {number: self._for_each_head([each.network for each in members]) for number, members in kept.items()}
        best = [heads[number][at] for at, number in enumerate(self._own_rounds)]
        return Ensemble(training_sets, kept[self.rounds], best)

    def models(self, networks: Sequence[Network], stand_ins: Sequence[Network] = ()) -> list[Model]:
        """Each target's part of a model that serves `networks`, with its linear model and trend from all rows."""
        parts = zip(self.targets, self._for_each_head(networks), self.all_rows.own, self.all_rows.sizes, strict=True)
        models = [each.model(own, training, sizes) for each, own, training, sizes in parts]
        models = [
            replace(each, stand_ins=own) for each, own in zip(models, self._for_each_head(stand_ins), strict=True)
        ]
        # The network sees one time for all heads, so it repeats last year only if the level of every number did.
        is_seasonal = {model.trend.is_seasonal for model in models if model.trend != Trend()} == {True}
        return [replace(model, trend=model.trend._replace(is_seasonal=is_seasonal)) for model in models]

    def _cross_validation(self, rows: Indices, dataset: Dataset) -> CrossValidation:
        split = self.split if len(rows) == len(self.dataset.targets) else self.split.among(rows)
        if not all(map(len, split.training_rows)) or len(split.validation_sets[0].rows) < 2:
            raise InputError(
                f"The rows that have {quote(dataset.target.name)} lie too close together to learn from some and test "
                "on others, if they are held out as the table's are. Train a model of its own for it."
            )
        return CrossValidation(dataset, rows, split, self.features, [_rows_of(each, rows) for each in self._encoded])

    def _shared_set(self, encoded: Encoded, rows: Indices, own_sets: Sequence[TrainingSet]) -> SharedSet:
        count = len(self.dataset.targets)
        targets, known = (
            [np.zeros(count, own.targets.dtype) for own in own_sets],
            np.zeros((count, len(own_sets)), bool),
        )
        for at, (each, own) in enumerate(zip(self.targets, own_sets, strict=True)):
            targets[at][each.rows], known[each.rows, at] = own.targets, True
        return SharedSet(encoded, rows, targets, known, self.dataset.weights)

    def _for_each_head(self, networks: Sequence[Network]) -> list[list[Network]]:
        ends = accumulate((head.width for head in self._heads), initial=0)
        return [[network.only(slice(*own)) for network in networks] for own in pairwise(ends)]


def _rows_of(encoded: Encoded, rows: Indices) -> Encoded:
    """A target that every row has needs no copy."""
    return encoded if len(rows) == len(encoded.indices) else encoded.take(rows)
