"""Whether a new version may be released unasked. Each check gives its reasons against."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

from fitserve_core.evaluation.losses import CLEARLY, Losses
from fitserve_core.model.report import Comparison
from fitserve_core.model.score import USE_NAMES, figure
from fitserve_training.fitted import Incumbent
from fitserve_training.tables.judging.findings import Finding, Findings
from fitserve_training.tables.judging.interface import input_changes, target_changes
from fitserve_training.tables.judging.released import Released
from fitserve_training.tables.splits.split import Use

# Another seed alone moves the error by about this much, and enough rows would call that clear.
_TOLERATED = 1.05
_MUCH_WORSE = 1.2
_FAR_FEWER = 0.6
_FAR_SHORTER = 1 / 3
_FEWEST_ROWS = 10
_PLENTY = 0.5


@dataclass
class Verdict:
    objections: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)


@dataclass(frozen=True)
class _Duel:
    """Both versions on rows that neither learnt from."""

    use: Use
    new: Losses
    released: Losses
    refitted: bool

    @property
    def ratio(self) -> float:
        return self.new.error / max(self.released.error, 1e-300)

    @property
    def doubt(self) -> float:
        """By what factor one standard error moves the ratio."""
        return math.exp(self.new.ratio_doubt(self.released, self.use.clusters))


def judge(findings: Findings, incumbent: Incumbent | None, on_round: Callable[[], object]) -> Verdict:
    """`on_round` follows the refit of the released version's spec, if one is needed."""
    # A forecast for known subjects is worth serving even if nothing can be said of a new one.
    first, *others = findings.all
    verdict = Verdict(objections=list(_against_baselines(first)))
    for each in others:
        if each.use.kind == "group":
            verdict.warnings += [f"{reason[0].upper()}{reason[1:]}." for reason in _against_baselines(each)]
    if incumbent is None:
        return verdict

    dataset, card, version = findings.dataset, incumbent.card, f"version {incumbent.version}"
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

    released = Released(incumbent, card.score, dataset, dataset.as_released)
    duels = _duels(findings, released, on_round)
    verdict.comparisons = [
        Comparison(
            released.version, each.use.kind, len(each.use.rows), each.new.error, each.released.error, each.refitted
        )
        for each in duels
    ]
    reasons = chain(_clearly_worse(duels, released), _unproven(findings, duels, released), _spoilt(findings, released))
    verdict.objections += islice(reasons, 1)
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


def _duels(findings: Findings, released: Released, on_round: Callable[[], object]) -> list[_Duel]:
    """As served, on fresh rows. Where those are scarce, also by the released spec, fitted again on the same split."""
    duels = []
    for each in findings.all:
        if (fair := released.is_fair_test(each.use)).sum() >= _FEWEST_ROWS:
            use = each.use.only(fair)
            duels.append(_Duel(use, each.losses.only(fair), released.losses(use), refitted=False))
    if all(len(duel.use.rows) < _PLENTY * len(findings.leading.use.rows) for duel in duels):
        again = released.refitted(findings.trials, on_round)
        duels += [
            _Duel(each.use, each.losses, each.losses_of(again.predictions(each.use)), True) for each in findings.all
        ]
    return duels


def _clearly_worse(duels: list[_Duel], released: Released) -> Iterator[str]:
    """A loss that is large need not be as certain as a small one."""
    for duel in duels:
        is_clear = duel.ratio > _TOLERATED and duel.released.clearly_below(duel.new, duel.use.clusters)
        if is_clear or duel.ratio > max(_MUCH_WORSE, duel.doubt):
            yield (
                f"its error on {USE_NAMES[duel.use.kind]}, {figure(duel.new.error)}, is clearly worse than that of "
                f"{released.name}{', refitted,' * duel.refitted} on the same rows, {figure(duel.released.error)}"
            )


def _unproven(findings: Findings, duels: list[_Duel], released: Released) -> Iterator[str]:
    """With far fewer rows it is probably worse, so it has to show that it is not."""
    dataset, leading = findings.dataset, findings.leading
    rows, old_rows = dataset.different_rows, released.score.learnt_rows or released.score.rows
    if rows >= _FAR_FEWER * old_rows:
        return
    at_worst = [duel.ratio * duel.doubt**CLEARLY for duel in duels if not duel.refitted]
    if not at_worst and (stated := released.stated(leading.use)):
        highest = leading.losses.error + CLEARLY * leading.losses.standard_error(leading.use.clusters)
        at_worst = [highest / max(stated[0], 1e-300)]
    # A short period can only test short forecasts.
    is_brief = (time := dataset.structure.time) and time.span < _FAR_SHORTER * released.span
    if is_brief or max(at_worst, default=math.inf) > _MUCH_WORSE:
        yield f"its {rows:,} rows cannot show that it is as good as {released.name}, which learnt from {old_rows:,}"


def _spoilt(findings: Findings, released: Released) -> Iterator[str]:
    """Spoilt rows make both versions look bad, and a refit learns them too. Only the earlier figure shows the harm."""
    for each in findings.all:
        losses, use, familiar = each.losses, each.use, released.is_familiar[each.use.rows]
        # Harder rows, or a harder period, may have been added.
        is_own_table = familiar.sum() >= max(_FEWEST_ROWS, _PLENTY * min(len(use.rows), released.score.rows))
        if is_own_table:
            losses, use = losses.only(familiar), use.only(familiar)
        stated = released.stated(use)
        if not stated or losses.error <= _MUCH_WORSE * stated[0] or (use.horizon.any() and not is_own_table):
            continue
        is_clear = losses.error - stated[0] > CLEARLY * math.hypot(stated[1], losses.standard_error(use.clusters))
        # On rows that it learnt from, the released version is far below its stated error unless they have changed.
        if is_clear or (is_own_table and released.losses(use).error > _MUCH_WORSE * stated[0]):
            yield (
                f"its error on {USE_NAMES[use.kind]}, {figure(losses.error)}, is clearly worse than "
                f"that of {released.name} on its own table, {figure(stated[0])}; check what has changed in the rows"
            )
