"""Reading the live figures that `fitserve outcomes` has left beside the records."""

from contextlib import suppress
from itertools import starmap

import msgspec

from fitserve_core.errors import StoreError
from fitserve_core.evaluation.figures import LiveEvaluation, VersionFigures
from fitserve_core.model.card import Card
from fitserve_core.records.folder import RecordFolder
from fitserve_core.store import Store


def read_live(folder: RecordFolder | None, store: Store, model: str) -> LiveEvaluation | None:
    """The model's latest figures. None if there are none, or if they are of a deleted model that had its name."""
    if folder is None:
        return None
    try:
        live = msgspec.json.decode(folder.live(model).read_bytes(), type=LiveEvaluation)
    except (OSError, msgspec.DecodeError):
        return None
    with suppress(StoreError):  # While the store cannot be read, `figures_of` still checks each version.
        lineage = store.lineage(model)
        if lineage.ids and (live.measured < lineage.began or not all(starmap(lineage.includes, live.ids.items()))):
            return None
    return live


def figures_of(live: LiveEvaluation | None, version: int, card: Card) -> VersionFigures | None:
    """The figures of this very version, and not of another that had its number."""
    if live is None or live.ids.get(version, card.id) != card.id:
        return None
    return next((each for each in live.versions if each.version == version), None)
