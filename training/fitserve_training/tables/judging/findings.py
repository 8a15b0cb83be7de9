"""What cross-validation found: the out-of-fold error on each validation set, beside those of the baselines."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitserve_core.evaluation.comparison import Ratio
from fitserve_core.evaluation.losses import Losses
from fitserve_core.model.score import Score, UseScore
from fitserve_training.tables.arrays import Flags, Floats, paired
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.fitting.cross_validation import CrossValidation
from fitserve_training.tables.judging import measures
from fitserve_training.tables.judging.baselines import CONSTANT, baseline_predictions
from fitserve_training.tables.judging.outliers import Outliers, find_outliers
from fitserve_training.tables.splits.split import ValidationSet

LINEAR = "a linear model"


@dataclass(frozen=True)
class Finding:
    """The out-of-fold predictions for one validation set. Other `predictions` below are for the same rows."""

    dataset: Dataset
    validation: ValidationSet
    predictions: Floats

    @cached_property
    def losses(self) -> Losses:
        return self.losses_of(self.predictions)

    @property
    def has_level(self) -> bool:
        """Whether these are forecasts of a numeric target, whose errors may share a bias in each period."""
        return bool(self.validation.horizon.any()) and self.dataset.head.has_level

    def only(self, kept: Flags) -> "Finding":
        return Finding(self.dataset, self.validation.only(kept), self.predictions[kept])

    def losses_of(self, predictions: Floats) -> Losses:
        return self.dataset.losses(self.validation.rows, predictions)

    def demeaned(self, predictions: Floats) -> Losses:
        """The losses once each forecast's mean error in each period is taken out, since that is mostly luck."""
        if not self.has_level:
            return self.losses_of(predictions)
        validation = self.validation
        targets, periods = self.dataset.targets[validation.rows], paired(validation.folds, validation.clusters[-2])
        if self.dataset.metric == "rmsle":
            errors = np.log1p(np.maximum(predictions, 0)) - np.log1p(targets)
            return Losses(validation.demeaned(errors, periods) ** 2, "rmsle", self.losses.weights)
        return self.losses_of(targets + validation.demeaned(predictions - targets, periods))

    def over(self, predictions: Floats, demeaned: bool = False) -> Ratio:
        """The model's error over that of `predictions`."""
        losses_of = self.demeaned if demeaned else self.losses_of
        return losses_of(self.predictions).over(losses_of(predictions), self.validation.blocks)


class Findings:
    """A finding for each validation set. `targets` and `predictions` are those of the leading one."""

    def __init__(self, cv: CrossValidation) -> None:
        self.cv, self.dataset, sets = cv, cv.dataset, cv.split.validation_sets
        self.all = [Finding(self.dataset, each, cv.predictions(each)) for each in sets]
        self.baselines = {each.kind: baseline_predictions(self.dataset, cv.split, each) for each in sets}
        self.leading = self.all[0]
        self.targets = self.dataset.targets[self.leading.validation.rows]
        self.predictions: Floats = self.leading.predictions

    @cached_property
    def outliers(self) -> Outliers:
        return find_outliers(self.cv)

    def score(self, held_out: str) -> Score:
        """The figures for the card. `held_out` says how the rows were split."""
        uses, labels = tuple(map(self._use_score, self.all)), self.cv.head.labels(self.predictions)
        return Score(
            self.dataset.metric,
            uses[0].error,
            uses[0].rows,
            standard_error=uses[0].standard_error,
            constant=uses[0].baselines[CONSTANT],
            linear=uses[0].baselines[LINEAR],
            forecast=uses[0].error if uses[0].split == "time" else None,
            split=uses[0].split,
            held_out=held_out,
            uses=uses,
            learnt_rows=self.dataset.different_rows,
            **measures.of(self.dataset.head, self.targets, self.predictions, labels, self.leading.losses.weights),
        )

    def _use_score(self, finding: Finding) -> UseScore:
        validation, cv, structure = finding.validation, self.cv, self.dataset.structure
        linear = cv.predictions(validation, cv.hyperparameters._replace(linear_share=1.0, temperature=1.0))
        baselines = {LINEAR: linear, **self.baselines[validation.kind]}
        subjects = structure.subjects.columns if structure.subjects else ()
        columns = {"random": (), "time": (structure.time.column,) if structure.time else ()}
        as_they_come = bool(subjects) and validation.kind in columns
        return UseScore(
            validation.kind,
            finding.losses.error,
            finding.losses.standard_error(validation.clusters),
            len(validation.rows),
            baselines={name: finding.losses_of(each).error for name, each in baselines.items()},
            columns=columns.get(validation.kind, subjects),
            demeaned=finding.demeaned(finding.predictions).error if finding.has_level else None,
            horizon=float(validation.horizon.max()) or None,
            new_subjects=float(validation.is_new.mean()) if as_they_come else None,
        )
