"""A member for each trial of the split. Their held-out rows choose the recipe, and give every figure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from scipy.optimize import minimize_scalar

from fitserve_core.errors import TrainingError
from fitserve_core.evaluation.losses import Losses
from fitserve_core.model.report import LossCurve
from fitserve_training.tables.arrays import Floats
from fitserve_training.tables.columns import embedding_of
from fitserve_training.tables.columns.base import BaseEmbedding
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.fitting.descent import Lesson, train_members
from fitserve_training.tables.fitting.features import Cells, Features
from fitserve_training.tables.fitting.level import Level
from fitserve_training.tables.fitting.linear import Linear, linear_path
from fitserve_training.tables.fitting.model import Model
from fitserve_training.tables.fitting.network import Network
from fitserve_training.tables.fitting.objective import Classification, objective_for
from fitserve_training.tables.fitting.outlook import Outlook
from fitserve_training.tables.splits.split import Split, Use

_SERVED_MEMBERS = 4
"""Where the trials' own members cannot serve, because each lacks the latest rows or some subjects."""
_CHUNK_ROWS = 8192
_PATIENCE = 5
_KNOWN_WEIGHT = 0.1
"""Knowing a subject is a bonus, which must not be bought at the price of new ones."""
_LINEAR_SHARES = np.arange(11) / 10
_TEMPERATURES = 0.5, 4.0


Part = TypeVar("Part", Network, Linear)
Shuffle = Callable[[Cells], Cells]


class Recipe(NamedTuple):
    """The choices that are made on held-out rows."""

    rounds: int
    linear_step: int
    """How far along the path of penalties the linear model is."""
    linear_share: float
    temperature: float = 1.0


@dataclass(frozen=True)
class _Member(Generic[Part]):
    part: Part
    outlook: Outlook


class Trials:
    def __init__(self, dataset: Dataset, split: Split, embeddings: Sequence[BaseEmbedding] = ()) -> None:
        """Until `train` is called, the model is the linear one alone."""
        self.dataset, self.split = dataset, split
        self._embeddings = embeddings or [embedding_of(column, dataset) for column in dataset.columns]
        self.features, self.objective = Features(dataset, self._embeddings), objective_for(dataset)
        self.goals = self.objective.goals(dataset.answers)
        self._lessons = [Lesson(self.features.cells(rows), rows) for rows in split.learnt]
        self._level = Level.of(dataset, self.features, self.goals)
        self._networks: Sequence[_Member[Network]] = ()
        self.settings: tuple[tuple[int, ...], int] = (), 0
        """The layers and the seed."""
        self.curve = LossCurve("step", [], [], [])
        self._linears, step = self._fit_linears()
        self.recipe = Recipe(0, step, linear_share=1.0)

    def without(self, column: str, why: str) -> "Trials":
        others = [each for each in self._embeddings if each.column.name != column]
        return Trials(self.dataset.without(column, why), self.split, others)

    def train(self, layers: Sequence[int], seed: int, on_round: Callable[[], object]) -> None:
        """Keep the round with the least held-out loss.

        It is one round for all members. Were each to pick its own by its own rows, their errors would look too small.
        """
        self.settings, curve, best = (tuple(layers), seed), self.curve, 0
        rounds = train_members(self.features, self.objective, self.goals, self._lessons, layers, seed)
        for number, done in enumerate(rounds, 1):
            members = list(map(self._member, done.members, self._lessons))
            loss = self._loss([self._estimates(members, use) for use in self.split.uses])
            if not best or loss < min(curve.held_out):
                best, self._networks = number, members
            curve.at.append(done.step)
            curve.training.append(done.training_loss)
            curve.held_out.append(loss)
            on_round()
            if number >= 2 * best + _PATIENCE:
                break
        if not np.isfinite(curve.held_out[best - 1]):
            raise TrainingError("training diverged; try fewer or smaller `layers`")
        self.recipe = self._blend(self.recipe._replace(rounds=best))

    def model(self, on_round: Callable[[], object]) -> Model:
        """The recipe, applied to all rows."""
        features, recipe, rows = self.features, self.recipe, np.arange(len(self.goals))
        lesson, networks = Lesson(features.cells(rows), rows), [member.part for member in self._networks]
        if not self.split.is_random:
            rounds = train_members(features, self.objective, self.goals, [lesson] * _SERVED_MEMBERS, *self.settings)
            for done in islice(rounds, recipe.rounds):
                networks = done.members
                on_round()
        *_, linear = islice(linear_path(features, self.objective, self.goals, lesson), recipe.linear_step + 1)
        share, sharpness = recipe.linear_share, 1 / recipe.temperature
        linear = Linear(*(part * share * sharpness for part in linear))
        model = Model(features, self.objective, networks, (1 - share) * sharpness, linear, Outlook())
        return self._level.followed_by(model, lesson) if self._level else model

    def estimates(self, use: Use, recipe: Recipe | None = None, shuffle: Shuffle | None = None) -> Floats:
        """For each row of the use, by the trial that was kept from it."""
        recipe = recipe or self.recipe
        parts = (self._networks, 1 - recipe.linear_share), (self._linears, recipe.linear_share)
        blend = sum(share * self._estimates(each, use, shuffle) for each, share in parts if share)
        return np.asarray(blend / recipe.temperature)

    def predictions(self, use: Use, recipe: Recipe | None = None, shuffle: Shuffle | None = None) -> Floats:
        return np.asarray(self.objective.predictions(self.estimates(use, recipe, shuffle)))

    def losses(self, use: Use, recipe: Recipe | None = None, shuffle: Shuffle | None = None) -> Losses:
        return Losses.of(self.dataset.metric, self.dataset.answers[use.rows], self.predictions(use, recipe, shuffle))

    def _fit_linears(self) -> tuple[Sequence[_Member[Linear]], int]:
        """Lighten the penalty until the held-out loss has turned."""
        paths = [linear_path(self.features, self.objective, self.goals, lesson) for lesson in self._lessons]
        tried: list[tuple[float, int, Sequence[_Member[Linear]]]] = []
        for step, parts in enumerate(zip(*paths, strict=True)):
            linears = list(map(self._member, parts, self._lessons))
            tried.append((self._loss([self._estimates(linears, use) for use in self.split.uses]), step, linears))
            if tried[-1][0] > 1.01 * min(tried)[0]:
                break
        _, step, best = min(tried)
        return best, step

    def _blend(self, recipe: Recipe) -> Recipe:
        networks, linears = (
            [self._estimates(parts, use) for use in self.split.uses] for parts in (self._networks, self._linears)
        )

        def loss(share: float, temperature: float) -> float:
            return self._loss([(a + share * (b - a)) / temperature for a, b in zip(networks, linears, strict=True)])

        @cache
        def temperature(share: float) -> float:
            if not isinstance(self.objective, Classification):
                return 1.0
            found = minimize_scalar(lambda each: loss(share, each), bounds=_TEMPERATURES, options={"xatol": 0.02})
            return float(found.x)

        share = float(min(_LINEAR_SHARES, key=lambda share: loss(share, temperature(share))))
        return recipe._replace(linear_share=share, temperature=temperature(share))

    def _loss(self, estimates: Sequence[Floats]) -> float:
        """A geometric mean, so that each use counts whatever the size of its error."""
        means = []
        for use, each in zip(self.split.uses, estimates, strict=True):
            goals = self.goals[use.rows]
            if not isinstance(self.objective, Classification):
                each = (goals + use.levelled(each[:, 0] - goals))[:, None]
            means.append(np.mean(self.objective.loss(goals, np.float32(each), 1 / len(self.goals))))
        weights = [_KNOWN_WEIGHT if use.kind == "known" else 1 for use in self.split.uses]
        return float(np.exp(np.average(np.log(np.maximum(means, 1e-30)), weights=weights)))

    def _member(self, part: Part, lesson: Lesson) -> _Member[Part]:
        return _Member(part, self._level.outlook(part.__call__, lesson) if self._level else Outlook())

    def _estimates(self, members: Sequence[_Member[Any]], use: Use, shuffle: Shuffle | None = None) -> Floats:
        estimates = np.empty((len(use.rows), self.objective.outputs))
        for trial, (member, lesson) in enumerate(zip(members, self._lessons, strict=True)):
            own = np.flatnonzero(use.trials == trial)
            for start in range(0, len(own), _CHUNK_ROWS):
                chunk = own[start : start + _CHUNK_ROWS]
                cells = lesson.cells.take(use.rows[chunk])
                estimates[chunk] = member.part(shuffle(cells) if shuffle else cells)
            estimates[own] += member.outlook.offset + member.outlook.slope * use.horizon[own, None]
        return estimates
