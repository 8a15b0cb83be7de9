"""The release gate: a champion-challenger comparison of a new version with the released one and the baselines.

Every statistical decision is made by the test in `fitserve_core.evaluation.comparison`, and each objection quotes the
figures that decided it.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np
from msgspec import structs

from fitserve_core.evaluation.comparison import LARGE, MATERIAL, Ratio
from fitserve_core.model.interface import target_changes
from fitserve_core.model.report import Comparison, Trimmed
from fitserve_core.model.score import USE_NAMES, UseScore, figure
from fitserve_training.fitted import Incumbent
from fitserve_training.tables.arrays import Flags, Floats
from fitserve_training.tables.judging.baselines import CONSTANT
from fitserve_training.tables.judging.findings import Finding, Findings
from fitserve_training.tables.judging.released import Released

_FEWEST_ROWS = 10
"""A comparison on fewer rows is left out, since one row could decide it."""


@dataclass
class Verdict:
    """What the gate found. Any objection holds the version back, and a warning does not."""

    objections: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    trimmed: list[Trimmed] = field(default_factory=list)


@dataclass(frozen=True)
class Champion:
    """The released version's predictions for an imported network's labelled rows."""

    version: int
    predictions: Floats
    is_fresh: Flags
    """The rows that it is not known to have learnt from."""


@dataclass(frozen=True)
class _Challenge:
    """The new version and the predictions of the released one, numbered `version`, on rows that neither learnt from."""

    challenger: Finding
    champion: Floats
    version: int
    refitted: bool = False

    @property
    def is_won(self) -> bool:
        """Whether the challenger is clearly better than the champion as that is served."""
        return not self.refitted and self.challenger.over(self.champion).verdict() == "better"

    def comparison(self, demeaned: bool = False) -> Comparison:
        """Both errors, for the report."""
        ours, validation = self.challenger, self.challenger.validation
        losses_of = ours.demeaned if demeaned else ours.losses_of
        errors = losses_of(ours.predictions).error, losses_of(self.champion).error
        rows = len(validation.rows)
        return Comparison(self.version, validation.kind, rows, *errors, self.refitted, demeaned=demeaned)


class _Objection(NamedTuple):
    """A reason to keep the champion, and the comparison whose errors it quotes, if any."""

    text: str
    comparison: Comparison | None = None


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
        challenges = [_Challenge(each, released.served(each.validation), released.version) for each in findings.all]
        _compare(verdict, challenges)
        return verdict
    # A forecast has no folds to fit a spec on again, and what it says of its own rows is no test of them.
    are_tables = not (dataset.layout or card.forecast)
    challenges = _challenges(findings, released, on_round if are_tables else None)
    verdict.warnings += _lost_rows(released)
    corrupt_rows = _corrupt_rows(findings, released) if are_tables else ()
    _compare(verdict, challenges, chain(_too_few_rows(findings, challenges, released), corrupt_rows))
    return verdict


def judge_imported(findings: Findings, champion: Champion | None) -> Verdict:
    """The objections and warnings about releasing a network that was trained elsewhere, from its labelled rows."""
    verdict = Verdict()
    _check_baselines(findings, verdict)
    if champion and champion.is_fresh.sum() < _FEWEST_ROWS:
        verdict.objections.append(f"version {champion.version} learnt from these rows, so the two cannot be compared")
    elif champion:
        fresh = champion.is_fresh
        _compare(verdict, [_Challenge(findings.leading.only(fresh), champion.predictions[fresh], champion.version)])
    return verdict


def _compare(verdict: Verdict, challenges: list[_Challenge], other_objections: Iterable[_Objection] = ()) -> None:
    """Add the comparisons with the champion, and the first reason to keep it, to a verdict on the baselines."""
    verdict.comparisons = [each.comparison() for each in challenges]
    if any(each.is_won for each in challenges):
        # Holding it back for a baseline would keep a worse version in service.
        verdict.warnings += [f"{reason.capitalize()}." for reason in verdict.objections]
        verdict.objections.clear()
    objection = next(chain(*map(_worse_than_champion, challenges), other_objections), None)
    if objection:
        verdict.objections.append(objection.text)
    if objection and objection.comparison:
        others = [each for each in verdict.comparisons if each != objection.comparison]
        verdict.comparisons = [structs.replace(objection.comparison, objected=True), *others]


def _check_baselines(findings: Findings, verdict: Verdict) -> None:
    """The model has to be clearly better than each baseline in its main use. Short of that, some cases only warn.

    A few subjects or periods can seldom prove a gain, so a large one will do, and in a backtest a material one. And a
    model that is good in its main use is worth serving even if it can say nothing of a new subject.
    """
    for finding in (each for each in findings.all if each.validation.kind != "known"):
        # Outliers that every predictor misses are left out, since their noise would hide any gain on the other rows.
        kept, kind = ~np.isin(finding.validation.rows, findings.outliers.rows), finding.validation.kind
        own, baselines = finding.only(kept), {name: each[kept] for name, each in findings.baselines[kind].items()}
        if findings.outliers.look_mistyped:  # They have pulled the mean so far that any model would beat it.
            baselines[CONSTANT] = np.full(kept.sum(), findings.dataset.best_constant(own.validation.rows))
        ratios = {name: own.over(each) for name, each in baselines.items()}
        unbeaten = [name for name, ratio in ratios.items() if ratio.verdict() != "better"]
        name = max(unbeaten or ratios, key=lambda name: ratios[name].value)
        ratio, rows = ratios[name], USE_NAMES[kind] if kept.all() else f"{USE_NAMES[kind]}, outliers aside"
        ours, theirs = own.losses.error, own.losses_of(baselines[name]).error
        if not kept.all() and (unbeaten or findings.outliers.look_mistyped):
            verdict.trimmed.append(Trimmed(kind, int(np.sum(~kept)), name, ours, theirs))
        if not unbeaten:
            continue
        reason = f"error on {rows}, {figure(ours)}, does not clearly beat that of {name}, {figure(theirs)}: {ratio}"
        is_enough = ratio.value * MATERIAL < 1 and (kind == "time" or (kind == "group" and ratio.is_large))
        if is_enough or finding is not findings.leading:
            verdict.warnings.append(f"Its {reason}.")
        elif kind == "time":
            verdict.objections.append(f"its {reason}, where {1 / MATERIAL - 1:+.1%} would have been enough")
        else:
            verdict.objections.append(f"its {reason}")


def _challenges(findings: Findings, released: Released, on_refit: Callable[[], object] | None) -> list[_Challenge]:
    """Against the champion as served, on fresh rows. If most rows are not fresh, also against its spec, refitted."""
    fresh = [each.only(released.is_fair_test(each.validation)) for each in findings.all]
    enough = [each for each in fresh if len(each.predictions) >= _FEWEST_ROWS]
    challenges = [_Challenge(each, released.predictions(each.validation), released.version) for each in enough]
    if on_refit and all(len(each.predictions) < len(findings.predictions) / 2 for each in enough):
        refitted = released.refitted(findings.cv, on_refit)
        if refitted is not findings.cv:
            for each in findings.all:
                challenges.append(_Challenge(each, refitted.predictions(each.validation), released.version, True))
    return challenges


def _worse_than_champion(challenge: _Challenge) -> Iterator[_Objection]:
    """Objections if the challenger's loss is significant, or else large, since a large one costs more to miss.

    A large loss may hide behind a forecast's lucky level, so it is looked for in the de-meaned errors too.
    """
    ours = challenge.challenger
    ratio = ours.over(challenge.champion)
    if ratio.verdict() == "better":
        return
    if _exceeds_noise(ratio):
        yield _objection(challenge.comparison(), ratio, "clearly")
    for demeaned in (False, True) if ours.has_level else (False,):
        ratio = ours.over(challenge.champion, demeaned)
        if ratio.value > 1 and ratio.is_large:
            yield _objection(challenge.comparison(demeaned), ratio, "much")


def _exceeds_noise(ratio: Ratio) -> bool:
    """Whether a loss is more than the luck of the rows and that of the seed explain. Their variances add up."""
    margin = math.log(ratio.interval()[1] / ratio.value)
    return math.log(ratio.value) > math.hypot(margin, math.log(MATERIAL))


def _objection(errors: Comparison, ratio: Ratio, how_much: str, advice: str = "") -> _Objection:
    """The objection that the first of the two `errors` is worse than the second."""
    rows = f"{USE_NAMES[errors.split]}, level aside" if errors.demeaned else USE_NAMES[errors.split]
    champion = f"version {errors.version}, refitted," if errors.refitted else f"version {errors.version}"
    where = "its own table" if errors.stated else f"the same {errors.rows:,} rows"
    text = (
        f"its error on {rows}, {figure(errors.error)}, is {how_much} worse than that of {champion} on {where}, "
        f"{figure(errors.released_error)}: {ratio}{advice}"
    )
    return _Objection(text, errors)


def _lost_rows(released: Released) -> Iterator[str]:
    if (rows := released.rows_now) * MATERIAL < released.rows:
        yield (
            f"The table has {rows:,} rows, and {released.name} learnt from {released.rows:,}. A version learns only "
            "from its own table, so to keep the earlier rows, name their file too: fitserve train OLD NEW --target ..."
        )


def _too_few_rows(findings: Findings, challenges: list[_Challenge], released: Released) -> Iterator[_Objection]:
    """A non-inferiority test. With under half the rows it is probably worse, so it has to show that it is not."""
    served = next((each for each in challenges if not each.refitted), None)
    if released.rows_now >= released.rows / 2:
        return
    cannot_show = (
        f"its {released.rows_now:,} rows cannot show that it is as good as {released.name}, "
        f"which learnt from {released.rows:,}"
    )
    time, leading = findings.dataset.structure.time, findings.leading
    if time and (horizon := released.score.uses[0].horizon or 0) > time.span:
        # Recent rows predict the next few well, but may lack a season. So only a clearly large gain makes up for them.
        if not (served and served.challenger.over(served.champion).interval()[1] * LARGE < 1):
            span, tested = time.spell_duration(time.span), time.spell_duration(horizon)
            yield _Objection(f"{cannot_show}: they span {span}, and that version was tested {tested} ahead")
        return
    if served:
        errors, ratio = served.comparison(), served.challenger.over(served.champion)
    elif stated := released.stated(leading.validation):
        errors, ratio = _against_stated(leading, stated, released.version, demeaned=False)
    else:
        yield _Objection(cannot_show)
        return
    if ratio.value > 1 or ratio.interval()[1] > LARGE:
        needed = f"a gain and an interval under {LARGE - 1:+.0%}"
        yield _Objection(f"{cannot_show}: {ratio} in the error, where it needs {needed}", errors)


def _corrupt_rows(findings: Findings, released: Released) -> Iterator[_Objection]:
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
        errors, ratio = _against_stated(own, stated, released.version, demeaned=own.has_level)
        if ratio.value <= LARGE:
            continue
        advice = "; check what has changed in the rows"
        # On rows that it learnt from, the champion is below its stated error unless they have changed.
        if is_own_table and own.demeaned(released.predictions(own.validation)).error > LARGE * errors.released_error:
            yield _objection(errors, ratio, "clearly", f". That version now does as badly on its own rows{advice}")
        elif ratio.verdict() == "worse":
            yield _objection(errors, ratio, "clearly", advice)


def _against_stated(finding: Finding, stated: UseScore, version: int, demeaned: bool) -> tuple[Comparison, Ratio]:
    """An unpaired comparison with an error on the champion's card, of which only the standard error is known."""
    losses, validation = finding.demeaned(finding.predictions) if demeaned else finding.losses, finding.validation
    errors = losses.error, stated.demeaned if demeaned and stated.demeaned else stated.error
    ours, theirs = (max(each, 1e-150) for each in errors)  # A perfect model's error has no logarithm.
    spread = math.hypot(losses.standard_error(validation.clusters) / ours, stated.standard_error / theirs)
    comparison = Comparison(
        version, validation.kind, len(validation.rows), *errors, refitted=False, stated=True, demeaned=demeaned
    )
    return comparison, Ratio(ours / theirs, spread)
