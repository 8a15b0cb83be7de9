"""What the trials show: the error in each use beside its baselines, and the score that the card states."""

import numpy as np

from fitserve_core.evaluation.losses import Losses
from fitserve_core.model.score import Score, UseScore
from fitserve_training.tables.arrays import Floats, Indices, paired
from fitserve_training.tables.fitting.graph import labels_of
from fitserve_training.tables.fitting.trials import Trials
from fitserve_training.tables.judging import measures
from fitserve_training.tables.judging.baselines import CONSTANT, baseline_predictions
from fitserve_training.tables.splits.split import Use

LINEAR = "a linear model"
_BEYOND_LUCK = 0.75


class Finding:
    """One use."""

    def __init__(self, trials: Trials, use: Use) -> None:
        self.use, self._metric, self._answers = use, trials.dataset.metric, trials.dataset.answers[use.rows]
        self.predictions = trials.predictions(use)
        self.losses = self.losses_of(self.predictions)
        self.baselines = baseline_predictions(trials.dataset, trials.split, use)

    def losses_of(self, predictions: Floats) -> Losses:
        return Losses.of(self._metric, self._answers, predictions)

    def beats(self, predictions: Floats) -> bool:
        """Five forecasts may be lucky in their level. So a gain has to be large, or clear apart from the level."""
        theirs, clusters = self.losses_of(predictions), self.use.clusters
        is_clear = self.losses.clearly_below(theirs, clusters)
        if self._metric == "log_loss" or self.losses.error >= theirs.error:
            return is_clear
        is_large = is_clear and self.losses.error < _BEYOND_LUCK * theirs.error
        return is_large or self._levelled(self.predictions).clearly_below(self._levelled(predictions), clusters)

    def _levelled(self, predictions: Floats) -> Losses:
        periods = paired(self.use.trials, self.use.clusters[0]) if self.use.horizon.any() else None
        return self.losses_of(self._answers + self.use.levelled(predictions - self._answers, periods))


class Findings:
    def __init__(self, trials: Trials) -> None:
        self.trials, self.dataset = trials, trials.dataset
        self.all = [Finding(trials, use) for use in trials.split.uses]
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
        errors = {name: finding.losses_of(each).error for name, each in {LINEAR: linear, **finding.baselines}.items()}
        time, subjects = self.dataset.structure.time, self.dataset.structure.subjects
        columns = (time.column,) if time and use.kind == "time" else subjects.columns if subjects else ()
        return UseScore(use.kind, losses.error, losses.standard_error(use.clusters), len(use.rows), errors, columns)
