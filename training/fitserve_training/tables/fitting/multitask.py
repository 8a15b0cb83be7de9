"""Multi-task learning by hard parameter sharing: one network for each fold, with an output head for each target.

The targets share the features, the folds, the hidden layers and the round at which training stops. All else is each
target's own, in a `CrossValidation` of the rows that have it. A single target is simply the shortest case.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate, islice, pairwise, starmap

import numpy as np

from fitserve_core.errors import InputError, TrainingError
from fitserve_core.tables.reading.cells import quote
from fitserve_training.tables.arrays import Indices
from fitserve_training.tables.columns import embedding_of
from fitserve_training.tables.columns.base import BaseEmbedding
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.fitting.cross_validation import CrossValidation
from fitserve_training.tables.fitting.descent import SharedSet, TrainingSet, train_members
from fitserve_training.tables.fitting.features import Encoded, Features
from fitserve_training.tables.fitting.model import Model
from fitserve_training.tables.fitting.network import Network
from fitserve_training.tables.fitting.trend import Trend
from fitserve_training.tables.splits.split import Split

_SERVED_MEMBERS = 4
"""How many networks are trained on all rows where those of the folds lack the latest rows or some subjects."""
_PATIENCE = 5


class MultiTask:
    """The cross-validation of all of a dataset's targets. Until `train` is called, each has its linear model alone."""

    def __init__(self, dataset: Dataset, split: Split, embeddings: Sequence[BaseEmbedding] = ()) -> None:
        self.dataset, self.split = dataset, split
        self._embeddings = embeddings or [embedding_of(column, dataset) for column in dataset.columns]
        self.features = Features(dataset, self._embeddings)
        self._encoded = list(map(self.features.encode, split.training_rows))
        self.targets = list(starmap(self._cross_validation, dataset.by_target))
        self._heads = [each.head for each in self.targets]
        self._networks: Sequence[Network] = ()
        self.settings: tuple[tuple[int, ...], int] = (), 0
        """The layers and the seed."""
        self.rounds = 0

    def without(self, column: str, why: str) -> "MultiTask":
        """The same folds with one input less, and no networks yet."""
        others = [each for each in self._embeddings if each.column.name != column]
        return MultiTask(self.dataset.without(column, why), self.split, others)

    def train(self, layers: Sequence[int], seed: int, on_round: Callable[[], object]) -> None:
        """Train the networks with early stopping, by the geometric mean of the targets' validation losses.

        All folds stop at the same round. Were each to stop by its own validation rows, its error would look too small.
        """
        self.settings, least = (tuple(layers), seed), np.inf
        own_sets = zip(*(each.training_sets for each in self.targets), strict=True)
        training_sets = list(map(self._shared_set, self._encoded, self.split.training_rows, own_sets))
        for number, done in enumerate(train_members(self.features, self._heads, training_sets, layers, seed), 1):
            parts = zip(self.targets, self._for_each_head(done.members), done.training_losses, strict=True)
            losses = [each.validate(networks, done.step, trained) for each, networks, trained in parts]
            if (loss := float(np.log(losses).mean())) < least:
                least, self.rounds, self._networks = loss, number, done.members
            on_round()
            if number >= 2 * self.rounds + _PATIENCE:
                break
        if not self._networks:
            raise TrainingError("training diverged; try fewer or smaller `layers`")
        for each, networks in zip(self.targets, self._for_each_head(self._networks), strict=True):
            each.blend_with(networks, self.settings)

    def models(self, on_round: Callable[[], object]) -> list[Model]:
        """Each target's part of the model to serve: the chosen hyperparameters, applied to all rows."""
        rows = np.arange(len(self.dataset.targets))
        encoded = self.features.encode(rows)
        own_sets = [each.training_set(_rows_of(encoded, each.rows), np.arange(len(each.rows))) for each in self.targets]
        networks = [self._networks[fold] for fold in self.split.ensemble]
        if not networks:
            shared = self._shared_set(encoded, rows, [training for training, _ in own_sets])
            rounds = train_members(self.features, self._heads, [shared] * _SERVED_MEMBERS, *self.settings)
            for done in islice(rounds, self.rounds):
                networks = done.members
                on_round()
        parts = zip(self.targets, self._for_each_head(networks), own_sets, strict=True)
        models = [each.model(own, training, sizes) for each, own, (training, sizes) in parts]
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
