"""Cross-validation of one target: its head of the network, and a linear model, for each fold of the split.

Their predictions for the validation sets choose the hyperparameters, and give every figure that training states.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, Protocol

import numpy as np

from fitserve_core.evaluation.losses import Losses
from fitserve_core.model.report import LossCurve
from fitserve_training.tables.arrays import Floats, Indices, take
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.fitting.descent import TrainingSet
from fitserve_training.tables.fitting.features import Encoded, Features
from fitserve_training.tables.fitting.level import Level
from fitserve_training.tables.fitting.linear import Linear, linear_path
from fitserve_training.tables.fitting.model import Model
from fitserve_training.tables.fitting.network import Network
from fitserve_training.tables.fitting.sizes import Sizes, fit_sizes, unequal_series
from fitserve_training.tables.fitting.trend import Trend
from fitserve_training.tables.heads.base import OutOfFold
from fitserve_training.tables.heads.choice import training_head
from fitserve_training.tables.splits.split import Split, ValidationSet

_CHUNK_ROWS = 8192
_FEWEST_ROWS = 20
"""Fewer rows of known subjects cannot calibrate a 90% interval."""
_SECOND_WEIGHT = 0.1
"""The weight of a second validation set in the loss. It is small, so that the first set decides."""
_SHARES = np.arange(11) / 10


class Part(Protocol):
    """What turns encoded rows into estimates: a network, a linear model, trees, or a blend of them."""

    def __call__(self, encoded: Encoded) -> Any: ...


class Hyperparameters(NamedTuple):
    """The choices that are made on the validation sets."""

    linear_step: int
    """How far along the path of penalties the linear model is."""
    linear_share: float
    temperature: float = 1.0


@dataclass(frozen=True)
class _Member:
    part: Part
    trend: Trend


class CrossValidation:
    def __init__(
        self, dataset: Dataset, rows: Indices, split: Split, features: Features, encoded: Sequence[Encoded]
    ) -> None:
        """`dataset` has one target, and is these `rows` of the table of `features`. `encoded` has them for each fold.

        Until `blend_with` is called, the model is the linear one alone.
        """
        self.dataset, self.rows, self.split = dataset, rows, split
        self.features, self.head = features, training_head(dataset)
        self.targets, self._level = self.head.encode(dataset.targets), Level.of(dataset, self.features)
        self._networks: Sequence[_Member] = ()
        self.loss = np.inf
        """The validation loss of the blend."""
        self.settings: tuple[tuple[int, ...], int] = (), 0
        """The networks' layers and seed."""
        self.curve = LossCurve("step", [], [], [])
        known, new = _by_subject(dataset, split, self.features)
        self.for_known_subjects = known.resampled(dataset.weights)
        self.for_new_subjects = self.for_known_subjects if new is known else new.resampled(dataset.weights)
        """The validation rows that calibrate each. They are the same if the model cannot tell which a row is."""
        self._series = None if self.head.zero is None else unequal_series(dataset)
        self.training_sets: Sequence[TrainingSet]
        self.training_sets, self._sizes = zip(*map(self.training_set, encoded, split.training_rows), strict=True)
        self._linear_loss, step, self._linears = self._fit_linears()
        self.hyperparameters = Hyperparameters(step, linear_share=1.0)

    @property
    def unexplained(self) -> float:
        """The linear model's validation loss as a share of a constant's, up to 1."""
        constant = self.head.constant_estimate(self.targets)
        estimates = [np.tile(constant, (len(each.rows), 1)) for each in self.split.validation_sets]
        return min(1.0, self._linear_loss / self._loss(estimates))

    def validate(self, networks: Sequence[Network], step: int, training_loss: float) -> float:
        """The validation loss of the folds' `networks` after so many steps. It is added to the loss curve."""
        loss = self._loss(self._estimates_of(list(map(self._member, networks, self.training_sets))))
        self.curve.at.append(step)
        self.curve.training.append(training_loss)
        self.curve.held_out.append(loss)
        return loss

    def blend_with(self, networks: Sequence[Part]) -> None:
        """Take the folds' trained `networks`, and choose their blend with the linear model."""
        self._networks = list(map(self._member, networks, self.training_sets))
        self.loss, share, temperature = self._best_blend(
            self._estimates_of(self._networks), self._estimates_of(self._linears)
        )
        self.hyperparameters = self.hyperparameters._replace(linear_share=share, temperature=temperature)

    def best_share(self, parts: Sequence[Part], beside: Sequence[Part]) -> float:
        """The share of `parts` that does best in a blend with those `beside` them. Both have one for each fold."""
        ours, others = (
            self._estimates_of(list(map(self._member, each, self.training_sets))) for each in (parts, beside)
        )
        return self._best_blend(others, ours)[1]

    def model(self, networks: list[Network], training: TrainingSet, sizes: Sizes | None) -> Model:
        """The `networks` to serve, blended with a linear model of all rows, which `training_set` gave with `sizes`."""
        features, hyperparameters = self.features, self.hyperparameters
        *_, linear = islice(linear_path(features, self.head, training), hyperparameters.linear_step + 1)
        share, sharpness = hyperparameters.linear_share, 1 / hyperparameters.temperature
        linear = Linear(*(part * share * sharpness for part in linear))
        model = Model(features, self.head, networks, (1 - share) * sharpness, linear, Trend())
        model = self._level.followed_by(model, training) if self._level else model
        return replace(model, sizes=sizes).with_undated_rows_last()

    def out_of_fold(self, validation: ValidationSet, encoded: Encoded | None = None) -> OutOfFold:
        """The validation rows with their estimates. `encoded` stands in for their own cells, as in masking."""
        encoded, time = encoded or self._encoded(validation), self.dataset.structure.time
        horizon = validation.horizon / time.span if time and self.features.time is not None else 0 * validation.horizon
        estimates = self._blended(validation, self.hyperparameters, encoded)
        return OutOfFold(self.targets[validation.rows], estimates, encoded, horizon, validation.is_new)

    def predictions(self, validation: ValidationSet, hyperparameters: Hyperparameters | None = None) -> Floats:
        """The out-of-fold prediction for each validation row: a number, or each class's probability."""
        estimates = self._blended(validation, hyperparameters or self.hyperparameters, self._encoded(validation))
        return np.asarray(self.head.predictions(estimates))

    def losses(self, validation: ValidationSet) -> Losses:
        """The out-of-fold loss of each row of `validation`, in the dataset's metric."""
        return self.dataset.losses(validation.rows, self.predictions(validation))

    def training_set(self, encoded: Encoded, rows: Indices) -> tuple[TrainingSet, Sizes | None]:
        """What a model of these `rows` is fitted to, and the sizes of the series if its targets are divided by them."""
        if self._series is None or self.head.zero is None:
            return TrainingSet(encoded, rows, self.targets, self.dataset.weights), None
        sizes, ratios = fit_sizes(self.features, encoded, rows, self.targets, self._series, self.head.zero)
        return TrainingSet(encoded, rows, ratios, self.dataset.weights), sizes

    def _fit_linears(self) -> tuple[float, int, Sequence[_Member]]:
        """Lighten the penalty until the validation loss rises again. Returns the least loss, its step and models."""
        paths = [linear_path(self.features, self.head, training) for training in self.training_sets]
        tried: list[tuple[float, int, Sequence[_Member]]] = []
        for step, parts in enumerate(zip(*paths, strict=True)):
            linears = list(map(self._member, parts, self.training_sets))
            loss = self._loss(self._estimates_of(linears))
            tried.append((loss, step, linears))
            if tried[-1][0] > 1.01 * min(tried)[0]:
                break
        return min(tried)

    def _best_blend(self, first: Sequence[Floats], second: Sequence[Floats]) -> tuple[float, float, float]:
        """The least validation loss of a blend, with its share of the `second` estimates and its temperature."""

        def loss(share: float, temperature: float) -> float:
            return self._loss([(a + share * (b - a)) / temperature for a, b in zip(first, second, strict=True)])

        tried: list[tuple[float, float, float]] = []
        for share in _SHARES.tolist():
            temperature = self.head.temperature(partial(loss, share))
            tried.append((loss(share, temperature), share, temperature))
            if tried[-1] > min(tried):  # The loss is convex in the share.
                break
        return min(tried)

    def _estimates_of(self, members: Sequence[_Member]) -> list[Floats]:
        """The out-of-fold estimates for each validation set."""
        return [self._estimates(members, validation) for validation in self.split.validation_sets]

    def _loss(self, estimates: Sequence[Floats]) -> float:
        """The validation loss. It is a geometric mean, so that each set counts whatever the size of its error."""
        means = []
        for validation, each in zip(self.split.validation_sets, estimates, strict=True):
            targets = self.targets[validation.rows]
            if self.dataset.head.has_level:
                each = (targets + validation.demeaned(each[:, 0] - targets))[:, None]
            losses = self.head.loss(targets, np.float32(each), 1 / self.dataset.total_weight)
            means.append(np.average(losses, weights=take(self.dataset.weights, validation.rows)))
        weights = [1, *[_SECOND_WEIGHT] * (len(means) - 1)]
        return float(np.exp(np.average(np.log(np.maximum(means, 1e-30)), weights=weights)))

    def _member(self, part: Part, training: TrainingSet) -> _Member:
        return _Member(part, self._level.trend(part, training) if self._level else Trend())

    def _encoded(self, validation: ValidationSet) -> Encoded:
        """Each validation row as its own fold encodes it."""
        encoded = self.training_sets[0].encoded.take(validation.rows)
        for fold, training in enumerate(self.training_sets[1:], 1):
            own = validation.folds == fold
            for part, whole in zip(encoded, training.encoded, strict=True):
                part[own] = whole[validation.rows[own]]
        return encoded

    def _blended(self, validation: ValidationSet, hyperparameters: Hyperparameters, encoded: Encoded) -> Floats:
        parts = (self._networks, 1 - hyperparameters.linear_share), (self._linears, hyperparameters.linear_share)
        blend = sum(share * self._estimates(each, validation, encoded) for each, share in parts if share)
        return np.asarray(blend / hyperparameters.temperature)

    def _estimates(
        self, members: Sequence[_Member], validation: ValidationSet, encoded: Encoded | None = None
    ) -> Floats:
        estimates, encoded = np.empty((len(validation.rows), self.head.width)), encoded or self._encoded(validation)
        for fold, member in enumerate(members):
            own = np.flatnonzero(validation.folds == fold)
            for start in range(0, len(own), _CHUNK_ROWS):
                chunk = own[start : start + _CHUNK_ROWS]
                estimates[chunk] = member.part(encoded.take(chunk))
            estimates[own] += member.trend.offset + member.trend.slope * validation.horizon[own, None]
            if sizes := self._sizes[fold]:
                estimates[own] = sizes.restore(np.float32(estimates[own]), encoded.take(own))
        return estimates


def _by_subject(dataset: Dataset, split: Split, features: Features) -> tuple[ValidationSet, ValidationSet]:
    """The validation rows of known subjects, and those of new ones."""
    leading, subjects = split.validation_sets[0], dataset.structure.subjects
    # Where new subjects lead and have no id, one of them may share its traits with a known one by chance.
    can_tell = subjects and features.subject and (subjects.id_column or leading.kind != "group")
    if not can_tell or len(split.validation_sets) == 1:
        return leading, leading
    known, new = sorted(split.validation_sets, key=lambda each: each.kind == "group")
    return known.only(~known.is_new) if np.count_nonzero(~known.is_new) >= _FEWEST_ROWS else known, new
