"""The release gate: a champion-challenger comparison of a new version with the released one and the baselines.

Every statistical decision is made by the test in `fitserve_core.evaluation.comparison`, and each objection quotes the
figures that decided it.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

import numpy as np

from fitserve_core.evaluation.comparison import LARGE, MATERIAL, Ratio
from fitserve_core.evaluation.losses import Losses
from fitserve_core.model.interface import target_changes
from fitserve_core.model.report import Comparison
from fitserve_core.model.score import USE_NAMES, UseScore, figure
from fitserve_training.fitted import Incumbent
from fitserve_training.tables.arrays import Flags, Floats
from fitserve_training.tables.judging.findings import Finding, Findings
from fitserve_training.tables.judging.released import Released

_FEWEST_ROWS = 10
"""A comparison on fewer rows is left out, since one row could decide it."""


@dataclass
class Verdict:
    objections: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)


@dataclass(frozen=True)
class Champion:
    """The released version's predictions for an imported network's labelled rows."""

    version: int
    predictions: Floats
    is_fresh: Flags
    """The rows that it is not known to have learnt from."""


@dataclass(frozen=True)
class _Challenge:
    """The challenger and the champion on rows that neither learnt from."""

    challenger: Finding
    champion: Floats
    refitted: bool

    def summary(self, version: int) -> Comparison:
        ours, validation = self.challenger, self.challenger.validation
        errors = ours.losses.error, ours.losses_of(self.champion).error
        return Comparison(version, validation.kind, len(validation.rows), *errors, self.refitted)


def judge(findings: Findings, incumbent: Incumbent | None, on_round: Callable[[], object]) -> Verdict:
    """The objections and warnings about releasing the fit, and its comparisons with the released `incumbent`.

    `on_round` is called after each training round, if the released spec has to be refitted.
    """
    verdict = Verdict(warnings=list(findings.outliers.warnings(findings.dataset)))
    _check_baselines(findings, verdict)
    if not (incumbent := incumbent and incumbent.with_only(findings.dataset.target.name)):
        return verdict

    dataset, card, version = findings.dataset, incumbent.card, f"version {incumbent.version}"
    if card.target is None or card.score is None or any(target_changes(card.target, dataset.target)):
        return verdict  # The trainer objects to any change of inputs or outputs.
    if not dataset.as_released:
        verdict.objections.append(f"{version} cannot read this table, so the two cannot be compared")
        return verdict

    released = Released(incumbent, card.score, dataset, dataset.as_released)
    if card.kind == "imported":
        verdict.warnings.append(f"If {version} learnt from rows of this table, it looks better here than it is.")
        challenges = [_Challenge(each, released.served(each.validation), False) for each in findings.all]
        _compare(verdict, challenges, released.version)
        return verdict
    # A forecast has no folds to fit a spec on again, and what it says of its own rows is no test of them.
    are_tables = not (dataset.layout or card.forecast)
    challenges = _challenges(findings, released, on_round if are_tables else None)
    verdict.warnings += _lost_rows(released)
    spoilt = _spoilt(findings, released) if are_tables else ()
    _compare(verdict, challenges, released.version, chain(_unproven(findings, challenges, released), spoilt))
    return verdict


def judge_imported(findings: Findings, champion: Champion | None) -> Verdict:
    """The objections and warnings about releasing a network that was trained elsewhere, from its labelled rows."""
    verdict = Verdict()
    _check_baselines(findings, verdict)
    if champion and champion.is_fresh.sum() < _FEWEST_ROWS:
        verdict.objections.append(f"version {champion.version} learnt from these rows, so the two cannot be compared")
    elif champion:
        challenge = _Challenge(findings.leading.only(champion.is_fresh), champion.predictions[champion.is_fresh], False)
        _compare(verdict, [challenge], champion.version)
    return verdict


def _compare(verdict: Verdict, challenges: list[_Challenge], version: int, other_reasons: Iterable[str] = ()) -> None:
    """Add the comparisons with the champion, and the first reason to keep it, to a verdict on the baselines."""
    verdict.comparisons = [each.summary(version) for each in challenges]
    if any(not each.refitted and each.challenger.over(each.champion).verdict() == "better" for each in challenges):
        # Holding it back for a baseline would keep a worse version in service.
        verdict.warnings += [f"{reason.capitalize()}." for reason in verdict.objections]
        verdict.objections.clear()
    verdict.objections += islice(chain(_worse(challenges, version), other_reasons), 1)


def _check_baselines(findings: Findings, verdict: Verdict) -> None:
    """The model has to be clearly better than each baseline in its main use. Short of that, some cases only warn.

    A few subjects or periods can seldom prove a gain, so a large one will do, and in a backtest a material one. And a
    model that is good in its main use is worth serving even if it can say nothing of a new subject.
    """
    for finding in (each for each in findings.all if each.validation.kind != "known"):
        # Outliers that every predictor misses are left out, since their noise would hide any gain on the other rows.
        kept, kind = ~np.isin(finding.validation.rows, findings.outliers.rows), finding.validation.kind
        own, baselines = finding.only(kept), {name: each[kept] for name, each in findings.baselines[kind].items()}
        ratios = {name: own.over(each) for name, each in baselines.items()}
        if unbeaten := [name for name, ratio in ratios.items() if ratio.verdict() != "better"]:
            name = max(unbeaten, key=lambda name: ratios[name].value)
            reason = (
                f"error on {USE_NAMES[kind]}{', outliers aside' * (not kept.all())}, {figure(own.losses.error)}, "
                f"does not clearly beat that of {name}, {figure(own.losses_of(baselines[name]).error)}: {ratios[name]}"
            )
            ratio = ratios[name]
            is_enough = ratio.value * MATERIAL < 1 and (kind == "time" or (kind == "group" and ratio.is_large))
            if is_enough or finding is not findings.leading:
                verdict.warnings.append(f"Its {reason}.")
            else:
                needed = f", where {1 / MATERIAL - 1:+.1%} would have been enough" * (kind == "time")
                verdict.objections.append(f"its {reason}{needed}")


def _challenges(findings: Findings, released: Released, on_refit: Callable[[], object] | None) -> list[_Challenge]:
    """Against the champion as served, on fresh rows. If most rows are not fresh, also against its spec, refitted."""
    fresh = [each.only(released.is_fair_test(each.validation)) for each in findings.all]
    enough = [each for each in fresh if len(each.predictions) >= _FEWEST_ROWS]
    challenges = [_Challenge(each, released.predictions(each.validation), False) for each in enough]
    if on_refit and all(len(each.predictions) < len(findings.predictions) / 2 for each in enough):
        again = released.refitted(findings.cv, on_refit)
        challenges += [_Challenge(each, again.predictions(each.validation), True) for each in findings.all]
    return challenges


def _worse(challenges: list[_Challenge], version: int) -> Iterator[str]:
    """An objection for each comparison in which the challenger is worse than the champion.

    A material loss has to be significant. A large one need only pass its standard error, as it costs more to miss.

    A large loss may also hide behind a forecast's lucky level, so it is looked for in the de-meaned errors too.
    """
    for each in challenges:
        ours, whole = each.challenger, each.challenger.over(each.champion)
        for demeaned in (False, True)[: 1 + ours.has_level] if whole.verdict() != "better" else ():
            ratio, losses_of = ours.over(each.champion, demeaned), ours.demeaned if demeaned else ours.losses_of
            is_significant = not demeaned and ratio.value > MATERIAL and ratio.verdict() == "worse"
            if is_significant or (ratio.value > 1 and ratio.is_large):
                yield (
                    f"its error on {USE_NAMES[ours.validation.kind]}{', level aside' * demeaned}, "
                    f"{figure(losses_of(ours.predictions).error)}, is {'clearly' if is_significant else 'much'} worse "
                    f"than that of version {version}{', refitted,' * each.refitted} on the same "
                    f"{len(ours.predictions):,} rows, {figure(losses_of(each.champion).error)}: {ratio}"
                )


def _lost_rows(released: Released) -> Iterator[str]:
    if (rows := released.rows_now) * MATERIAL < released.rows:
        yield (
            f"The table has {rows:,} rows, and {released.name} learnt from {released.rows:,}. A version learns only "
            "from its own table, so to keep the earlier rows, name their file too: fitserve train OLD NEW --target ..."
        )


def _unproven(findings: Findings, challenges: list[_Challenge], released: Released) -> Iterator[str]:
    """A non-inferiority test. With under half the rows it is probably worse, so it has to show that it is not."""
    dataset, leading = findings.dataset, findings.leading
    if released.rows_now >= released.rows / 2:
        return
    cannot_show = (
        f"its {released.rows_now:,} rows cannot show that it is as good as {released.name}, "
        f"which learnt from {released.rows:,}"
    )
    ratios = [each.challenger.over(each.champion) for each in challenges if not each.refitted][:1]
    if not ratios and (stated := released.stated(leading.validation)):
        ratios = [_over_stated(leading, leading.losses, stated, stated.error)]
    time = dataset.structure.time
    if time and (horizon := released.score.uses[0].horizon or 0) > time.span:
        yield f"{cannot_show}: they span {figure(time.span)}, and that version was tested {figure(horizon)} ahead"
    elif not ratios:
        yield cannot_show
    elif ratios[0].value > 1 or ratios[0].interval()[1] > LARGE:
        yield f"{cannot_show}: {ratios[0]} in the error, where it needs a gain and an interval under {LARGE - 1:+.0%}"


def _spoilt(findings: Findings, released: Released) -> Iterator[str]:
    """Objections if the error is far above the one that the champion stated, which suggests corrupt data.

    Corrupt rows make both versions look bad, and a refit learns them too. Only the error stated earlier shows it.
    """
    for each in findings.all:
        # Harder rows, or a harder period, may have been added, so the champion's own rows are used where possible.
        familiar = released.is_familiar[each.validation.rows]
        is_own_table = int(familiar.sum()) >= max(_FEWEST_ROWS, min(len(familiar), released.score.rows) / 2)
        own, stated = each.only(familiar) if is_own_table else each, released.stated(each.validation)
        if not stated or (each.validation.horizon.any() and not is_own_table):
            continue
        losses, before = own.demeaned(own.predictions), stated.demeaned or stated.error
        if (ratio := _over_stated(own, losses, stated, before)).value <= LARGE:
            continue
        # On rows that it learnt from, the champion is below its stated error unless they have changed.
        have_changed = is_own_table and own.demeaned(released.predictions(own.validation)).error > LARGE * before
        if have_changed or ratio.verdict() == "worse":
            yield (
                f"its error on {USE_NAMES[own.validation.kind]}{', level aside' * own.has_level}, "
                f"{figure(losses.error)}, is clearly worse than that of {released.name} on its own table, "
                f"{figure(before)}: {ratio}{'. That version now does as badly on its own rows' * have_changed}; "
                "check what has changed in the rows"
            )


def _over_stated(finding: Finding, losses: Losses, stated: UseScore, error: float) -> Ratio:
    """An unpaired ratio to an error on the champion's card, of which only the standard error is known."""
    ours, theirs = max(losses.error, 1e-150), max(error, 1e-150)
    spread = math.hypot(losses.standard_error(finding.validation.clusters) / ours, stated.standard_error / theirs)
    return Ratio(ours / theirs, spread)
