"""What the trials show: the error in each use beside its baselines, and the score that the card states."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitserve_core.evaluation.losses import Losses
from fitserve_core.model.score import Score, UseScore
from fitserve_training.tables.arrays import Flags, Floats, Indices, paired
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.fitting.graph import labels_of
from fitserve_training.tables.fitting.trials import Trials
from fitserve_training.tables.judging import measures
from fitserve_training.tables.judging.baselines import CONSTANT, baseline_predictions
from fitserve_training.tables.splits.split import Use

LINEAR = "a linear model"
_BEYOND_LUCK = 0.75


@dataclass(frozen=True)
class Finding:
    """The trials' predictions in one use."""

    dataset: Dataset
    use: Use
    predictions: Floats

    @cached_property
    def losses(self) -> Losses:
        return self.losses_of(self.predictions)

    @property
    def has_level(self) -> bool:
        return bool(self.use.horizon.any()) and not self.dataset.target.classes

    def only(self, kept: Flags) -> "Finding":
        return Finding(self.dataset, self.use.only(kept), self.predictions[kept])

    def losses_of(self, predictions: Floats) -> Losses:
        return Losses.of(self.dataset.metric, self.dataset.answers[self.use.rows], predictions)

    def levelled(self, predictions: Floats) -> Losses:
        """Apart from the error in each period's level, which is much a matter of luck."""
        if not self.has_level:
            return self.losses_of(predictions)
        answers, periods = self.dataset.answers[self.use.rows], paired(self.use.trials, self.use.clusters[0])
        if self.dataset.metric == "rmsle":
            errors = np.log1p(np.maximum(predictions, 0)) - np.log1p(answers)
            return Losses(self.use.levelled(errors, periods) ** 2, "rmsle")
        return self.losses_of(answers + self.use.levelled(predictions - answers, periods))

    def beats(self, predictions: Floats) -> bool:
        """Five forecasts may be lucky in their level. So a gain has to be large, or clear apart from the level."""
        theirs, clusters = self.losses_of(predictions), self.use.clusters
        if self.losses.error < _BEYOND_LUCK * theirs.error and self.losses.clearly_below(theirs, clusters):
            return True
        is_clear = self.levelled(self.predictions).clearly_below(self.levelled(predictions), clusters)
        return is_clear and self.losses.error < theirs.error


class Findings:
    def __init__(self, trials: Trials) -> None:
        self.trials, self.dataset = trials, trials.dataset
        self.all = [Finding(self.dataset, use, trials.predictions(use)) for use in trials.split.uses]
        self.baselines = {use.kind: baseline_predictions(self.dataset, trials.split, use) for use in trials.split.uses}
        # Nobody can know which use the model will meet, so the worse one is stated.
        self.leading = max(self.all, key=lambda each: (each.use.kind != "known", each.losses.error))
        self.answers = self.dataset.answers[self.leading.use.rows]
        self.predictions: Floats = self.leading.predictions

    @property
    def labels(self) -> Indices:
        return np.asarray(labels_of(self.dataset.target, self.predictions))

    def score(self, held_out: str) -> Score:
        target = self.dataset.target
        uses = sorted(map(self._use_score, self.all), key=lambda each: each.split != self.leading.use.kind)
        if target.classes:
            others = measures.of_classes(target, self.answers, self.predictions, self.labels)
        else:
            others = measures.of_numbers(self.answers, self.predictions)
        return Score(
            self.dataset.metric,
            uses[0].error,
            uses[0].rows,
            standard_error=uses[0].standard_error,
            constant=uses[0].baselines[CONSTANT],
            linear=uses[0].baselines[LINEAR],
            forecast=next((each.error for each in uses if each.split == "time"), None),
            split=uses[0].split,
            held_out=held_out,
            uses=tuple(uses),
            learnt_rows=self.dataset.different_rows,
            **others,
        )

    def _use_score(self, finding: Finding) -> UseScore:
        use, losses, trials = finding.use, finding.losses, self.trials
        linear = trials.predictions(use, trials.recipe._replace(linear_share=1.0, temperature=1.0))
        errors = {
            name: finding.losses_of(each).error for name, each in {LINEAR: linear, **self.baselines[use.kind]}.items()
        }
        time, subjects = self.dataset.structure.time, self.dataset.structure.subjects
        columns = (time.column,) if time and use.kind == "time" else subjects.columns if subjects else ()
        doubt, levelled = losses.standard_error(use.clusters), finding.levelled(finding.predictions).error
        return UseScore(
            use.kind, losses.error, doubt, len(use.rows), errors, columns, levelled if finding.has_level else None
        )
