"""A model's versions and release in brief, for `fitserve models` and the gateway's `/models`."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import asdict

from fitserve_core.errors import StoreError
from fitserve_core.evaluation.figures import LiveEvaluation
from fitserve_core.model.card import Card, Target
from fitserve_core.model.score import Score
from fitserve_core.store.advice import Advice, advise
from fitserve_core.store.release import Canary, Release
from fitserve_core.store.store import Store


class TargetSummary(Struct, kw_only=True):
    """One version's errors for one target. A network without labelled rows may have a score and no target."""

    target: Target | None = None
    score: Score | None = None
    live_error: float | None = None
    """When `fitserve outcomes` last ran."""


class VersionSummary(TargetSummary, kw_only=True):
    """What a listing shows of one version. Like a card, it has its first target's figures as its own."""

    version: int
    kind: str | None = None
    created: str | None = None
    is_forecast: bool = False
    other_targets: list[TargetSummary] = []
    objections: tuple[str, ...] = ()
    """Why training did not release it."""
    warnings: tuple[str, ...] = ()
    error: str | None = None
    """Why its card cannot be read."""


class ModelSummary(Struct):
    """What a listing shows of one model."""

    name: str
    released: int | None
    canary: Canary | None
    shadow: int | None
    rollback_target: int | None
    versions: list[VersionSummary]
    advice: Advice
    error: str | None = None
    """Why its release file cannot be read."""


class StoredModel(NamedTuple):
    """What could be read of a model from the store."""

    name: str
    release: Release
    release_error: str | None
    cards: dict[int, Card]
    card_errors: dict[int, str]

    @staticmethod
    def read(store: Store, name: str) -> "StoredModel":
        """A damaged file is reported in the errors, and raises nothing."""
        try:
            release, release_error = store.release(name), None
        except StoreError as error:
            release, release_error = Release(), str(error)
        cards, card_errors = {}, {}
        for version in store.versions(name):
            try:
                cards[version] = store.card(name, version)
            except StoreError as error:
                card_errors[version] = str(error)
        return StoredModel(name, release, release_error, cards, card_errors)


def summarise(model: StoredModel, live: LiveEvaluation | None, load_errors: Mapping[int, str]) -> ModelSummary:
    """Describe a model, given its `live` figures and why any of its versions in service does not load."""
    release = model.release
    failures = {version: f"it does not load: {error}" for version, error in load_errors.items()} | model.card_errors
    advice = advise(release, model.cards, failures, live)
    if model.release_error:
        advice.suggested, advice.reason = None, "No version is suggested while the release cannot be read."
    versions = [_version(model, number, live) for number in sorted({*model.cards, *model.card_errors})]
    routing = release.released, release.canary, release.shadow, release.rollback_target
    return ModelSummary(model.name, *routing, versions, advice, model.release_error)


def _version(model: StoredModel, number: int, live: LiveEvaluation | None) -> VersionSummary:
    card, error = model.cards.get(number), model.card_errors.get(number)
    if card is None:
        return VersionSummary(version=number, error=error)
    first, *others = _targets(number, card, live)
    return VersionSummary(
        **asdict(first),
        version=number,
        kind=card.kind,
        created=card.created,
        is_forecast=card.forecast is not None,
        other_targets=others,
        objections=card.objections,
        warnings=card.warnings,
        error=error,
    )


def _targets(number: int, card: Card, live: LiveEvaluation | None) -> Iterator[TargetSummary]:
    evaluations = [live, *live.other_targets] if live and live.ids.get(number, card.id) == card.id else []
    errors = {part.target: each.error for part in evaluations for each in part.versions if each.version == number}
    for name, part in (card.by_target() or {"": card}).items():
        yield TargetSummary(target=part.target, score=part.score, live_error=errors.get(name))
