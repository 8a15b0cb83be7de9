"""Scoring an imported network on rows that it did not learn from, beside baselines and the released version."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from msgspec import structs

from fitserve_core.errors import InputError
from fitserve_core.evaluation.comparison import MATERIAL
from fitserve_core.evaluation.ground_truth import TableFile
from fitserve_core.model.heads import Heads
from fitserve_core.model.interface import target_changes
from fitserve_core.model.score import Score, UseScore
from fitserve_training.evaluating.labelled import predict
from fitserve_training.fitted import Incumbent
from fitserve_training.tables.arrays import Floats
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.fitting.multitask import MultiTask
from fitserve_training.tables.heads.choice import training_head
from fitserve_training.tables.judging import gate, measures
from fitserve_training.tables.judging.baselines import CONSTANT, baseline_predictions
from fitserve_training.tables.judging.findings import LINEAR, Finding, Findings
from fitserve_training.tables.judging.outliers import Outliers
from fitserve_training.tables.splits.identity import were_trained_on
from fitserve_training.tables.splits.split import hold_out


class ImportedFindings(Findings):
    """Every labelled row tests the network. The baselines have only these rows too, so they are cross-validated."""

    def __init__(self, dataset: Dataset, predictions: Floats) -> None:
        self.dataset, self.targets, self.predictions = dataset, dataset.targets, predictions
        self._split = hold_out(dataset.structure, dataset.keys, dataset.targets if dataset.target.classes else None)
        self.leading = Finding(dataset, self._split.validation_sets[0], predictions)
        self.all, self.outliers = [self.leading], Outliers(np.zeros(0, np.intp), 0.0, 0.0)
        self.baselines = {"random": baseline_predictions(dataset, self._split, self.leading.validation)}

    def score(self, held_out: str) -> Score:
        finding, labels = self.leading, training_head(self.dataset).labels(self.predictions)
        guesses = self._linear_model() | self.baselines["random"]
        baselines = {name: finding.losses_of(each).error for name, each in guesses.items()}
        spread = finding.losses.standard_error(finding.validation.clusters)
        use = UseScore("random", finding.losses.error, spread, len(self.targets), baselines)
        return Score(
            self.dataset.metric,
            use.error,
            use.rows,
            standard_error=spread,
            constant=baselines[CONSTANT],
            linear=baselines.get(LINEAR),
            split="random",
            held_out=held_out,
            uses=(use,),
            **measures.of(self.dataset.head, self.targets, self.predictions, labels, self.dataset.weights),
        )

    def _linear_model(self) -> dict[str, Floats]:
        """Its predictions by its name, if there are columns that vary."""
        inputs = self.dataset.inputs
        columns = tuple(each for each in self.dataset.columns if each.counts and len(set(inputs[each.name])) > 1)
        if not columns:
            return {}
        dataset = replace(self.dataset, columns=columns, inputs={each.name: inputs[each.name] for each in columns})
        return {LINEAR: MultiTask(dataset, self._split).targets[0].predictions(self.leading.validation)}


def scale_warnings(score: Score) -> Iterator[str]:
    """A warning if the network gains nothing on a constant. A common cause is scaling that was done outside it."""
    if score.constant and score.error * MATERIAL > score.constant:
        yield (
            "It does little or no better than a constant guess. If it learnt scaled inputs or a scaled target, put "
            "that scaling into the network."
        )


def judge(findings: ImportedFindings, incumbent: Incumbent | None, file: TableFile) -> gate.Verdict:
    """The gate's verdict on one target. The released `incumbent` reads `file` for itself, as `evaluate` has it do."""
    target = findings.dataset.target
    card = incumbent.card.by_target().get(target.name) if incumbent else None
    if not (incumbent and card and card.target) or any(target_changes(card.target, target)):
        return gate.judge_imported(findings, None)  # The trainer objects to any change of inputs or outputs.
    # Both are judged by this version's weights, so the released one's must not leave rows out.
    heads, card = Heads(incumbent.card.targets), structs.replace(card, weight=None)
    try:
        theirs = predict("it", card, lambda rows: heads.split(incumbent.model.run(rows))[target.name], file, None)
    except InputError:
        verdict = gate.judge_imported(findings, None)
        verdict.objections.append(f"version {incumbent.version} cannot read this table, so the two cannot be compared")
        return verdict
    lines, their_lines = np.asarray(findings.dataset.lines), theirs.scored.ids
    places = np.minimum(np.searchsorted(their_lines, lines), len(their_lines) - 1)
    learnt = were_trained_on(theirs.inputs, incumbent.folder, card.salt, or_edited=True)
    is_fresh = (their_lines[places] == lines) & (True if learnt is None else ~learnt[places])
    predictions = theirs.outputs[findings.dataset.head.numeric_output][places]
    return gate.judge_imported(findings, gate.Champion(incumbent.version, predictions, is_fresh))
