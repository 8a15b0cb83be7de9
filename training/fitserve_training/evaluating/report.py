"""`fitserve evaluate`: stored versions' errors on a labelled file, with baselines, worst segments and comparisons."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from fitserve_core.errors import InputError
from fitserve_core.evaluation.figures import Evaluation, PeriodLength, VersionFigures
from fitserve_core.evaluation.ground_truth import NoGroundTruthError, TableFile, target_of
from fitserve_core.evaluation.periods import time_column
from fitserve_core.evaluation.scoreboard import Scoreboard
from fitserve_core.model.card import Card, Target
from fitserve_core.model.examples import Run
from fitserve_core.model.heads import Heads, head_of
from fitserve_core.tables.reading.cells import quote
from fitserve_training.evaluating.by_column import ByColumns
from fitserve_training.evaluating.labelled import Labelled, predict
from fitserve_training.evaluating.segments import worst_segments
from fitserve_training.tables.judging import measures
from fitserve_training.tables.judging.baselines import CONSTANT
from fitserve_training.tables.splits.identity import were_trained_on
from fitserve_training.tables.weights import lopsided

_HINDSIGHT = "this file's best constant"
_NOTABLE_SHARE = 0.01
"""Fewer rows than this share may equal training rows by chance, and hardly move the error."""


class Candidate(NamedTuple):
    """A stored version, loaded."""

    card: Card
    folder: Path
    run: Run

    def with_only(self, target: str, weight: str | None) -> "Candidate":
        """This version as if it had only the target of this name, to be measured by that column of weights."""
        heads, card = Heads(self.card.targets), replace(self.card.by_target()[target], weight=weight)
        return Candidate(card, self.folder, lambda inputs: heads.split(self.run(inputs))[target])


def evaluate(
    name: str,
    candidates: Mapping[int, Candidate],
    reference: int,
    file: TableFile,
    length: PeriodLength | None,
    by: Sequence[str] = (),
) -> Evaluation:
    """Measure each of `candidates` on `file`, by periods of `length`, and compare the others with `reference`.

    Each of the reference's targets is measured by itself. The file may lack some of them, but not all. The figures
    are also broken down `by` each of the file's columns of these names.
    """
    _check_targets(name, {version: each.card for version, each in candidates.items()}, reference)
    lead, found, absent = candidates[reference].card, [], []
    columns = ByColumns(by, lead, file, length)
    for target in lead.targets:
        alone = {
            version: each.with_only(target.name, lead.weight)
            for version, each in candidates.items()
            if _predicts(each.card, target)
        }
        try:
            found.append(_evaluate_target(name, alone, reference, file, length, columns))
        except NoGroundTruthError as error:
            absent.append(error)
            empty = Scoreboard({reference: alone[reference].card}, reference).evaluation(name, length, None)
            found.append(replace(empty, warnings=[f"It is not measured: {error}"]))
    if len(absent) == len(found):
        raise absent[0]
    return replace(found[0], other_targets=found[1:])


def _predicts(card: Card, target: Target) -> bool:
    return any((each.name, each.task) == (target.name, target.task) for each in card.targets)


def _check_targets(name: str, cards: Mapping[int, Card], reference: int) -> None:
    """Raise InputError unless each version has a target in common with the reference."""
    first = {version: target_of(f"{name} version {version}", card) for version, card in cards.items()}
    if not all(any(_predicts(cards[reference], target) for target in card.targets) for card in cards.values()):
        predicted = (f"version {version} is a {each.task} of {quote(each.name)}" for version, each in first.items())
        raise InputError(f"{', and '.join(predicted)}. Evaluate one at a time, with --version.")


def _evaluate_target(
    name: str,
    candidates: Mapping[int, Candidate],
    reference: int,
    file: TableFile,
    length: PeriodLength | None,
    by: ByColumns,
) -> Evaluation:
    cards = {version: each.card for version, each in candidates.items()}
    dates = (column.name for column in cards[reference].columns if column.kind == "date")
    dated_by, labelled = time_column(cards[reference]) or next(dates, None), {}
    for version, (card, _, run) in candidates.items():
        try:
            labelled[version] = predict(name, card, run, file, dated_by)
        except InputError as error:
            if len(cards) == 1 or isinstance(error, NoGroundTruthError):
                raise
            raise InputError(f"version {version}: {error}", error.details) from None

    board = Scoreboard(cards, reference)
    board.add({version: each.scored for version, each in labelled.items()})
    found = board.evaluation(name, length, dated_by)
    versions = [_completed(each, candidates[each.version], labelled[each.version], by) for each in found.versions]
    warnings = [*_about_learnt_rows(versions), *found.warnings, *labelled[reference].remarks]
    if uneven := lopsided(labelled[reference].scored.weights, target_of(name, cards[reference]).name):
        warnings.append(uneven)
    warnings += by.warnings(labelled[reference].scored, target_of(name, cards[reference]))
    return replace(found, versions=versions, warnings=warnings)


def _completed(figures: VersionFigures, candidate: Candidate, labelled: Labelled, by: ByColumns) -> VersionFigures:
    card, scored, target = candidate.card, labelled.scored, candidate.card.target
    assert target is not None
    head = head_of(target)
    predictions = labelled.outputs[head.numeric_output]
    more = measures.of(head, scored.targets, predictions, scored.labels, scored.weights)
    expected = measures.expected_losses(head, figures.metric, labelled.outputs)
    learnt, uses = were_trained_on(labelled.inputs, candidate.folder, card.salt), card.score.uses if card.score else ()
    if scored.ahead is not None:
        learnt = scored.ahead == 0
    return replace(
        figures,
        **more,
        stated=replace(figures.stated, baselines=uses[0].baselines if uses else {}),
        baselines=dict(_baselines(figures, target, labelled)),
        segments=worst_segments(card, labelled.inputs, scored.losses(figures.metric), expected),
        by=list(by.breakdowns(scored, head, figures.metric)),
        learnt_rows=None if learnt is None else int(learnt.sum()),
    )


def _baselines(figures: VersionFigures, target: Target, labelled: Labelled) -> Iterator[tuple[str, float]]:
    """Training's guess, where the card has it, and the best one for this very file.

    Training's other baselines answer from its rows, which a store does not keep.
    """
    head, scored = head_of(target), labelled.scored
    guesses: dict[str, Any] = {CONSTANT: target.constant} if target.constant else {}
    guesses[_HINDSIGHT] = np.atleast_1d(head.best_constant(figures.metric, scored.targets, scored.weights))
    for name, guess in guesses.items():
        predictions = head.score_constant(guess, scored.targets)
        yield name, scored._replace(predictions=predictions).losses(figures.metric).error


def _about_learnt_rows(versions: list[VersionFigures]) -> Iterator[str]:
    for each in versions:
        if each.learnt_rows is None:
            yield (
                f"Version {each.version} has no record of the rows that it was trained on. "
                "If they are among these, its error here is too low."
            )
        elif each.learnt_rows >= _NOTABLE_SHARE * each.rows:
            yield (
                f"Version {each.version} learnt from {each.learnt_rows:,} of these {each.rows:,} rows, or from rows "
                "with the same inputs. Its error on new rows may be higher."
            )
