"""Which version to release next, and what speaks against each. The terminal and the console both show this.

It is a champion and challenger rule. The canary, the shadow and the versions since the release are the challengers, in
that order, and the first without an objection is suggested.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from msgspec import Struct

from fitserve_core.evaluation.figures import Comparison, Evaluation, LiveEvaluation, Verdict
from fitserve_core.model.card import Card
from fitserve_core.model.interface import interface_changes
from fitserve_core.model.score import METRIC_NAMES, figure
from fitserve_core.store.release import Release
from fitserve_core.tables.reading.cells import plural, quote

_LARGE_RATIO = 1.2
"""An error this many times the release's is an objection, even before the difference is significant."""
_OPPOSITE: dict[Verdict, Verdict] = {"better": "worse", "worse": "better", "unclear": "unclear"}


class Objection(Struct, frozen=True):
    """One reason not to release a version. `message` is a lower-case clause."""

    kind: Literal["failure", "gate", "live", "stated", "interface", "withdrawn"]
    message: str


class Advice(Struct):
    """The version to release next, if there is one, and a sentence that says why or why not."""

    suggested: int | None
    reason: str
    challengers: list[int]
    """The versions that were considered, in the order of preference."""
    objections: dict[int, list[Objection]]
    """By version. A version without any is left out."""


def advise(
    release: Release, cards: Mapping[int, Card], failures: Mapping[int, str], live: LiveEvaluation | None
) -> Advice:
    """Judge each version, and choose among the challengers.

    `cards` are those that can be read, `failures` says why a version cannot be read or loaded, and `live` is what
    `fitserve outcomes` last measured.
    """
    evidence = _Evidence(release, cards, [live, *live.other_targets] if live else [])
    objections = {version: [Objection("failure", error)] for version, error in failures.items()}
    for version in cards:
        if found := list(evidence.objections(version)):
            objections.setdefault(version, []).extend(found)
    newer = sorted((version for version in {*cards, *failures} if version > (release.released or 0)), reverse=True)
    challengers = [*dict.fromkeys(filter(None, [release.canary_version, release.shadow, *newer]))]
    suggested = next((version for version in challengers if version in cards and version not in objections), None)
    reason = evidence.case_for(suggested) if suggested else _why_none(challengers)
    return Advice(suggested, reason, challengers, objections)


def _why_none(challengers: list[int]) -> str:
    if not challengers:
        return "There is no canary, shadow or newer version to suggest."
    numbers = ", ".join(map(str, sorted(challengers)))
    subject = f"each of versions {numbers}" if challengers[1:] else f"version {numbers}"
    return f"No version is suggested, since {subject} has an objection."


class _Evidence(NamedTuple):
    release: Release
    cards: Mapping[int, Card]
    live: list[Evaluation]
    """One for each target that has outcomes."""

    def objections(self, version: int) -> Iterator[Objection]:
        card, release = self.cards[version], self.release
        yield from (Objection("gate", message) for message in card.objections)
        for evaluation in self.live:
            if worse := _lost_comparison(evaluation, version, release):
                yield Objection("live", _in_words(worse, _naming(card, evaluation.target)))
        champion = self.cards.get(release.released or 0)
        if champion is None or version == release.released:
            return
        if changes := interface_changes(champion, card):
            yield Objection("interface", f"it would break callers of version {release.released}: {'; '.join(changes)}")
        # The rest is weaker evidence. It is no news of an older version, and a live comparison overrules it.
        is_newer = version > (release.released or 0)
        if card.objections or not (is_newer or version in release.in_service):
            return
        won = self._targets_won(version)
        yield from (Objection("stated", message) for message in self._stated_losses(version, champion, won))
        if not won and version in release.ever_in_service - release.in_service:
            yield Objection("withdrawn", "it was taken out of service, and live rows have not shown it to be better")

    def case_for(self, version: int) -> str:
        roles = {self.release.shadow: "the shadow", self.release.canary_version: "the canary"}
        role = roles.get(version, "the newest without an objection")
        found = [
            _in_words(comparison, _naming(self.cards[version], evaluation.target))
            for evaluation in self.live
            if (comparison := _comparison(evaluation, version, self.release.released))
        ]
        support = f": {'; '.join(found)}" if found else ". It has not been compared with a release on live rows"
        return f"Version {version}, {role}, is suggested{support}."

    def _targets_won(self, version: int) -> set[str]:
        """The targets on which live rows have shown the version to be better than the release."""
        comparisons = {each.target: _comparison(each, version, self.release.released) for each in self.live}
        return {target for target, each in comparisons.items() if each and each.verdict == "better"}

    def _stated_losses(self, version: int, champion: Card, won: set[str]) -> Iterator[str]:
        """Two stated errors come from different rows, so only a large gap counts, and not on a target that is `won`."""
        card = self.cards[version]
        theirs = {name: part.score for name, part in (champion.by_target() or {"": champion}).items()}
        for name, part in (card.by_target() or {"": card}).items():
            own, other = part.score, theirs.get(name)
            if name in won or not (own and other) or (own.metric, own.split) != (other.metric, other.split):
                continue
            noise = math.hypot(own.standard_error or 0, other.standard_error or 0)
            if own.error > max(_LARGE_RATIO * other.error, other.error + noise):
                yield (
                    f"its stated {METRIC_NAMES[own.metric]}{_naming(card, name)} is {figure(own.error)} against "
                    f"{figure(other.error)} for version {self.release.released}, each on its own table"
                )


def _lost_comparison(evaluation: Evaluation, version: int, release: Release) -> Comparison | None:
    """The live comparison in which the version did worse than a release, or None if it did not.

    A new release has few outcomes at first, so the releases before it are tried in turn until one settles the matter.
    """
    own = next((each for each in evaluation.versions if each.version == version), None)
    if own is None:
        return None
    for rival in (release.released, *reversed(release.history)):
        if rival == version:
            continue
        if direct := _comparison(evaluation, version, rival):
            if _is_loss(direct):
                return direct
            if direct.verdict == "better" or 2 * direct.rows >= own.rows:
                return None
        other = next((each for each in evaluation.versions if (each.version, each.metric) == (rival, own.metric)), None)
        # The release's own error may rise with drift, which is no reason to prefer an earlier one.
        if other and version != release.released and own.error > _LARGE_RATIO * other.error:
            return Comparison(version, other.version, own.rows, own.metric, own.error, other.error, None, paired=False)
    return None


def _is_loss(comparison: Comparison) -> bool:
    return comparison.verdict == "worse" or comparison.error > _LARGE_RATIO * comparison.against_error


def _comparison(evaluation: Evaluation, version: int, rival: int | None) -> Comparison | None:
    """How `version` did against `rival` on the same days, whichever of them was the reference."""
    for each in evaluation.comparisons:
        if (each.version, each.against) == (version, rival):
            return each
        if (each.against, each.version) == (version, rival):
            rows = each.against_rows or each.rows
            mirrored = Comparison(version, each.version, rows, each.metric, each.against_error, each.error, None)
            mirrored.verdict, mirrored.paired = _OPPOSITE[each.verdict], each.paired
            return mirrored
    return None


def _in_words(each: Comparison, of_target: str) -> str:
    unclear = "a large gap, though not a proven one" if _is_loss(each) else "no clear difference"
    finding = unclear if each.verdict == "unclear" else f"clearly {each.verdict}"
    return (
        f"on {plural(each.rows, 'live row')} its {METRIC_NAMES[each.metric]}{of_target} is {figure(each.error)} "
        f"against {figure(each.against_error)} for version {each.against}{'' if each.paired else ' on other rows'}"
        f", which is {finding}"
    )


def _naming(card: Card, target: str) -> str:
    return f" of {quote(target)}" if card.other_targets else ""
