"""Whether a new version may be released unasked. Each check gives its reasons against."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from fitserve_core.evaluation.losses import CLEARLY
from fitserve_core.model.report import Comparison
from fitserve_core.model.score import USE_NAMES, Score, figure
from fitserve_training.fitted import Incumbent
from fitserve_training.tables.fitting.trials import Trials
from fitserve_training.tables.judging.comparison import FEWEST_ROWS, Duel, Memory, duels
from fitserve_training.tables.judging.findings import Finding, Findings
from fitserve_training.tables.judging.interface import input_changes, target_changes

# Another seed alone moves the error by about this much, and enough rows would call that clear.
_TOLERATED = 1.05
_MUCH_WORSE = 1.2
_FAR_FEWER = 0.6
_MOST = 0.75


@dataclass
class Verdict:
    objections: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)


def judge(findings: Findings, score: Score, released: Incumbent | None, refit: Callable[[], Trials]) -> Verdict:
    """`refit` fits the released version's spec on the same split."""
    # A forecast for known subjects is worth serving even if nothing can be said of a new one.
    first, *others = findings.all
    verdict = Verdict(objections=list(_against_baselines(first)))
    for each in others:
        if each.use.kind == "group":
            verdict.warnings += [f"{reason[0].upper()}{reason[1:]}." for reason in _against_baselines(each)]
    if released is None:
        return verdict

    dataset, card, version = findings.dataset, released.card, f"version {released.version}"
    if card.kind != "table":
        verdict.objections.append(f"{version} is not a table model, so its callers send other inputs")
        return verdict
    other_target = list(target_changes(dataset, card))
    if changes := [*other_target, *input_changes(dataset, card)]:
        verdict.objections.append(f"it would break the callers of {version}: {'; '.join(changes)}")
    elif dataset.as_released is None:
        verdict.objections.append(f"{version} cannot read this table, so the two cannot be compared")
    if dataset.as_released is None or other_target or card.score is None:
        return verdict

    memory = Memory(dataset, released)
    fought = duels(findings, released, memory, refit)
    verdict.comparisons = [duel.summary(released.version) for duel in fought]
    reasons = [
        *_clearly_worse(fought, version),
        *_worse_than_stated(findings, score, card.score, memory, fought, version),
        *_unproven(score, card.score, fought, version),
    ]
    verdict.objections += reasons[:1]
    return verdict


def _against_baselines(finding: Finding) -> Iterator[str]:
    unbeaten = {
        name: finding.losses_of(each).error for name, each in finding.baselines.items() if not finding.beats(each)
    }
    if unbeaten:
        name = min(unbeaten, key=unbeaten.__getitem__)
        yield (
            f"its error on {USE_NAMES[finding.use.kind]}, {figure(finding.losses.error)}, "
            f"does not clearly beat that of {name}, {figure(unbeaten[name])}"
        )


def _clearly_worse(fought: list[Duel], version: str) -> Iterator[str]:
    """A loss that is large need not be as certain as a small one."""
    for duel in fought:
        ratio, doubt = _ratio(duel), duel.new.ratio_doubt(duel.released, duel.use.clusters)
        is_clear = ratio > _TOLERATED and duel.released.clearly_below(duel.new, duel.use.clusters)
        if is_clear or (ratio > _MUCH_WORSE and math.log(ratio) > doubt):
            yield (
                f"its error on {USE_NAMES[duel.use.kind]}, {figure(duel.new.error)}, is clearly worse than that of "
                f"{version}{', refitted,' * duel.refitted} on the same rows, {figure(duel.released.error)}"
            )


def _worse_than_stated(
    findings: Findings, score: Score, old: Score, memory: Memory, fought: list[Duel], version: str
) -> Iterator[str]:
    """Spoilt rows make both versions look bad, and a refit learns them too. Only the earlier figure shows the harm."""
    time = findings.dataset.structure.time
    stated = {each.split: (each.error, each.standard_error) for each in old.uses}
    stated = stated or {"random": (old.error, old.standard_error or 0.0)}
    if old.metric != score.metric or (time and not all(duel.refitted for duel in fought)):
        return  # forecasts of another period cannot be set against each other
    for finding in findings.all:
        rows, losses, use = finding.use.rows, finding.losses, finding.use
        familiar = memory.is_familiar[rows]
        if familiar.sum() >= max(FEWEST_ROWS, _MOST * min(len(rows), old.rows)):  # harder rows may have been added
            losses, use = losses.only(familiar), use.only(familiar)
        error, doubt = stated.get(use.kind, (math.inf, 0.0))
        doubt = math.hypot(doubt, losses.standard_error(use.clusters))
        if losses.error > _MUCH_WORSE * error and losses.error - error > CLEARLY * doubt:
            yield (
                f"its error on {USE_NAMES[finding.use.kind]}, {figure(losses.error)}, is clearly worse than "
                f"that of {version} on its own table, {figure(error)}; check what has changed in the rows"
            )


def _unproven(score: Score, old: Score, fought: list[Duel], version: str) -> Iterator[str]:
    """With far fewer rows it is probably worse, so it has to show that it is not."""
    rows, old_rows = score.learnt_rows or score.rows, old.learnt_rows or old.rows
    if rows >= _FAR_FEWER * old_rows:
        return
    worst = [
        _ratio(duel) * math.exp(CLEARLY * duel.new.ratio_doubt(duel.released, duel.use.clusters))
        for duel in fought
        if not duel.refitted
    ]
    if not worst and (score.metric, score.split) == (old.metric, old.split or "random"):
        worst = [(score.error + CLEARLY * (score.standard_error or 0)) / max(old.error, 1e-300)]
    if max(worst, default=math.inf) > _MUCH_WORSE:
        yield f"it learnt from {rows:,} rows and {version} from {old_rows:,}, and they cannot show that it is as good"


def _ratio(duel: Duel) -> float:
    return duel.new.error / max(duel.released.error, 1e-300)
