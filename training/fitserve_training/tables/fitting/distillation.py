"""Knowledge distillation: one network, the student, learns to answer as the ensemble and some trees do together.

Each fold has a teacher, which is its network blended with its trees, and which labels made-up rows. The fold's student
learns from those alone, so neither has seen the fold's validation rows, and the students' errors there are the stated
ones. The served student learns from the rows of all teachers of the ensemble, and so learns their mean. A student
starts as a copy of a teacher's network. Like the networks, it is then blended with the linear model.
"""

from collections.abc import Callable, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from fitserve_core.model.report import Distillation
from fitserve_training.tables.arrays import Floats, take
from fitserve_training.tables.fitting.cross_validation import CrossValidation
from fitserve_training.tables.fitting.descent import SharedSet, Student, TrainingSet
from fitserve_training.tables.fitting.features import Encoded
from fitserve_training.tables.fitting.mixing import mixed_rows
from fitserve_training.tables.fitting.model import Model
from fitserve_training.tables.fitting.multitask import Ensemble, MultiTask
from fitserve_training.tables.fitting.network import Network
from fitserve_training.tables.fitting.parallel import in_parallel
from fitserve_training.tables.fitting.trees import Sample, Trees, fit_trees
from fitserve_training.tables.heads.base import TrainingHead

FOLD_ROUNDS, SERVED_ROUNDS = 8, 30
_FEWEST_ROWS = 100
"""Fewer rows cannot show whether a student is as good."""
_FEWEST_UNITS = 33
"""An ensemble of smaller networks already takes no longer to serve than one network of the usual size."""
_EXTRA_ROWS, _EXTRA_CELLS = 8000, 1_000_000
"""A teacher labels as many rows as it learnt from, and up to so many more."""
_COMPARED_ROWS = 4000
_TOLERANCE = 0.06
"""The student is served unless its loss is expected to pass the ensemble's by this share, which is 3% in RMSE."""
_CHUNK_ROWS = 8192


class Teacher(NamedTuple):
    """For one target, a network blended with trees."""

    network: Network
    trees: Trees | None
    tree_share: float

    def __call__(self, encoded: Encoded) -> Floats:
        estimates: Floats = (1 - self.tree_share) * np.asarray(self.network(encoded))
        return estimates + self.tree_share * self.trees(encoded) if self.trees and self.tree_share else estimates


class ToServe(NamedTuple):
    """For each target, its part of the model, and how distillation went, or None if it was not tried."""

    models: list[Model]
    reports: Sequence[Distillation | None]


def rounds_of(fit: MultiTask) -> int:
    """About how many rounds `distil` will take."""
    return (0 if fit.split.ensemble else fit.rounds) + FOLD_ROUNDS + SERVED_ROUNDS


def distil(fit: MultiTask, on_round: Callable[[], object]) -> ToServe:
    """The student or, where it is measurably worse, the ensemble. `fit` is left with the folds that stand for it."""
    ensemble, (layers, seed) = fit.ensemble(on_round), fit.settings
    if len(fit.dataset.targets) < _FEWEST_ROWS or sum(layers) < _FEWEST_UNITS:
        return ToServe(fit.models(ensemble.networks), [None] * len(fit.targets))

    random, folds = np.random.default_rng(seed), fit.folds
    without_trees = [_Figures.of(cv) for cv in fit.targets]
    teachers = [_fold_teachers(cv, networks, seed) for cv, networks in zip(fit.targets, folds.best, strict=True)]
    with_trees = [_Figures.of(cv) for cv in fit.targets]
    lessons = _labelled_rows(fit, folds, teachers, random)
    students = fit.descent.fine_tune(list(map(Student, folds.members, lessons)), FOLD_ROUNDS, on_round)
    fit.blend_with(students)

    if served_folds := fit.split.ensemble:
        teachers, lessons = [each[: len(served_folds)] for each in teachers], lessons[: len(served_folds)]
    else:
        targets = zip(fit.targets, ensemble.best, fit.all_rows.own, teachers, strict=True)
        teachers = [_final_teachers(cv, best, own, each[0].tree_share, seed) for cv, best, own, each in targets]
        lessons = _labelled_rows(fit, ensemble, teachers, random)
    start = fit.descent.moved_to(ensemble.members[0], fit.all_rows.shared)
    student = fit.descent.fine_tune([Student(start, _joined(lessons))], SERVED_ROUNDS, on_round)
    models = fit.models(student, stand_ins=students[: len(served_folds)])

    compared = _made_up(fit, fit.all_rows.shared, ensemble.networks[0], _COMPARED_ROWS, random)
    divergences = map(_divergence, fit.targets, models, teachers, repeat(compared))
    reports = list(map(_report, fit.targets, teachers, without_trees, with_trees, divergences))
    if all(each.shortfall <= _TOLERANCE for each in reports):
        return ToServe(models, [replace(each, served=True) for each in reports])
    fit.blend_with(folds.networks)
    return ToServe(fit.models(ensemble.networks), reports)


class _Figures(NamedTuple):
    """How one kind of fold model does on the validation rows, when it is blended with the linear model."""

    error: float
    loss: float
    linear_share: float

    @staticmethod
    def of(cv: CrossValidation) -> "_Figures":
        return _Figures(cv.losses(cv.split.validation_sets[0]).error, cv.loss, cv.hyperparameters.linear_share)


def _fold_teachers(cv: CrossValidation, networks: Sequence[Network], seed: int) -> list[Teacher]:
    """Fit each fold's trees, and give them the share that does best. `cv` is left with these teachers."""
    samples = [Sample.of(cv.features, cv.head, training) for training in cv.training_sets]
    trees = in_parallel(fit_trees, samples, [seed] * len(samples))
    share = cv.best_share(trees, beside=networks)
    teachers = [Teacher(network, each if share else None, share) for network, each in zip(networks, trees, strict=True)]
    cv.blend_with(teachers)
    return teachers


def _final_teachers(
    cv: CrossValidation, networks: Sequence[Network], training: TrainingSet, share: float, seed: int
) -> list[Teacher]:
    """The teachers that learnt from all rows. They have the same rows, so one set of trees serves them all."""
    trees = fit_trees(Sample.of(cv.features, cv.head, training), seed) if share else None
    return [Teacher(network, trees, share) for network in networks]


def _labelled_rows(
    fit: MultiTask, ensemble: Ensemble, teachers: Sequence[Sequence[Teacher]], random: np.random.Generator
) -> list[SharedSet]:
    """For each member, rows that are made from its own training rows, and labelled by its teacher for each target."""
    extra = min(_EXTRA_ROWS, _EXTRA_CELLS // len(fit.features.sources))
    made_up = [
        _made_up(fit, training, network, len(training.rows) + extra, random)
        for training, network in zip(ensemble.training_sets, ensemble.networks, strict=True)
    ]
    heads = [[cv.head for cv in fit.targets]] * len(made_up)
    labels = in_parallel(_labels, heads, zip(*teachers, strict=True), made_up)
    return list(map(SharedSet.complete, made_up, labels))


def _made_up(fit: MultiTask, training: SharedSet, network: Network, count: int, random: np.random.Generator) -> Encoded:
    encoded, weights = training.encoded.take(training.rows), take(training.weights, training.rows)
    return mixed_rows(fit.features, encoded, weights, network, count, random)


def _labels(heads: Sequence[TrainingHead], teachers: Sequence[Teacher], encoded: Encoded) -> list[Floats]:
    """Each target's soft labels: a number, or the probability of each class."""
    chunks = [encoded.take(np.s_[at : at + _CHUNK_ROWS]) for at in range(0, len(encoded.indices), _CHUNK_ROWS)]
    return [
        head.soft_targets(np.concatenate([teacher(chunk) for chunk in chunks]))
        for head, teacher in zip(heads, teachers, strict=True)
    ]


def _joined(sets: Sequence[SharedSet]) -> SharedSet:
    encoded = Encoded(*map(np.concatenate, zip(*(each.encoded for each in sets), strict=True)))
    return SharedSet.complete(encoded, list(map(np.concatenate, zip(*(each.targets for each in sets), strict=True))))


def _divergence(cv: CrossValidation, model: Model, teachers: Sequence[Teacher], encoded: Encoded) -> float:
    """How far the served student is from its teachers' mean on these rows, as a share of the validation loss.

    If that mean is right on average, this is the loss that the student adds. No held-out row can show it, since each
    was seen by all but one of the teachers.
    """
    head, held_out = cv.head, cv.out_of_fold(cv.split.validation_sets[0].resampled(cv.dataset.weights))
    estimates = (model.completed(model.network_share * teacher(encoded), encoded) for teacher in teachers)
    wanted = np.mean([head.soft_targets(np.asarray(each)) for each in estimates], axis=0)
    added = head.divergence(wanted, np.asarray(model.mean_estimates(encoded)))
    return added / max(head.divergence(head.as_soft_targets(held_out.targets), held_out.estimates), 1e-30)


def _report(
    cv: CrossValidation, teachers: Sequence[Teacher], ensemble: _Figures, teacher: _Figures, divergence: float
) -> Distillation:
    student, trees = _Figures.of(cv), (1 - teacher.linear_share) * teachers[0].tree_share
    shares = {"networks": 1 - teacher.linear_share - trees, "linear": teacher.linear_share, "trees": trees}
    return Distillation(
        served=False,
        networks=len(teachers),
        shares={name: round(share, 2) for name, share in shares.items()},
        ensemble_error=ensemble.error,
        teacher_error=teacher.error,
        student_error=student.error,
        shortfall=max(student.loss, teacher.loss * (1 + divergence)) / ensemble.loss - 1,
    )
