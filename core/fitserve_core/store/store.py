"""Reading the store. Readers take no lock, because every file and version folder is renamed into place whole."""

import difflib
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from fitserve_core.errors import InputError, NewerFormatError, NotFoundError, StoreError
from fitserve_core.model import documents
from fitserve_core.model.card import Card
from fitserve_core.model.interface import interface_changes
from fitserve_core.store.release import Release, logged

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}"
_NAME = re.compile(NAME_PATTERN)
_VERSION = re.compile(r"[1-9][0-9]{0,17}")


def check_name(name: str) -> str:
    """Return `name`, or raise InputError unless it is safe as a folder, a URL segment and a config value."""
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name!r} cannot name a model: use up to 64 ASCII letters, digits, - and _, "
            "starting with a letter or digit"
        )
    return name


def unknown_model(name: str, known: list[str]) -> NotFoundError:
    """The error for a model that does not exist, with the nearest `known` name."""
    nearest = difflib.get_close_matches(name[:64], known, n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"the models are: {', '.join(known) or 'none yet'}"
    return NotFoundError(f"there is no model {name[:64]!r}; {hint}")


class Lineage(NamedTuple):
    """The versions that one model has had. A model that was deleted may have had the same name and numbers."""

    ids: dict[int, str | None]
    highest: int
    began: str
    """When its first version was created, in ISO 8601, or "" if that has been pruned."""

    def includes(self, version: int, id: str) -> bool:
        """Whether that version is this model's. A pruned one whose id was never recorded is taken to be."""
        return version <= self.highest and self.ids.get(version) in (None, id)


@dataclass(frozen=True)
class Store:
    """A read-only view of the store at `root`. `Writer` changes it."""

    root: Path

    @property
    def config_file(self) -> Path:
        """TF Serving's model config, with the paths that a container has."""
        return self.root / "models.config"

    def folder(self, name: str, version: int | None = None) -> Path:
        """The folder of a model, or of one of its versions. It need not exist."""
        model = self.root / check_name(name)
        return model if version is None else model / str(version)

    def release_file(self, name: str) -> Path:
        """The path of a model's release.json."""
        return self.folder(name) / "release.json"

    def names(self) -> list[str]:
        """The names of the stored models, sorted."""
        return sorted(filter(self.has, _listing(self.root)))

    def has(self, name: str) -> bool:
        """Whether a model of this name has a version or a release file."""
        return bool(_NAME.fullmatch(name)) and any(map(_marks_a_model, _listing(self.root / name)))

    def require(self, name: str, version: int | None = None) -> None:
        """Raise NotFoundError unless the model, and that version of it, are stored."""
        if not isinstance(name, str):
            raise InputError(f"expected a model's name, got {type(name).__name__}")
        if not self.has(name):
            if names := self.names():
                raise unknown_model(name, names)
            raise NotFoundError(f"there is no model {name[:64]!r}; {self.root} has no models")
        if version is not None and version not in (stored := self.versions(name)):
            raise NotFoundError(f"{name} has no version {version!r}; it has: {', '.join(map(str, stored))}")

    def versions(self, name: str) -> list[int]:
        """The numbers of a model's stored versions, in ascending order."""
        return sorted(int(entry) for entry in _listing(self.folder(name)) if _VERSION.fullmatch(entry))

    def card(self, name: str, version: int) -> Card:
        """Read a version's card. Raises StoreError if it is missing or damaged."""
        return Card.read(self.folder(name, version))

    def interface_changes(self, name: str, old: int | None, new: int | Card) -> list[str]:
        """What callers of version `old` would find changed in the version or card `new`. A damaged card shows none."""
        with suppress(StoreError):
            if old is not None:
                return interface_changes(self.card(name, old), new if isinstance(new, Card) else self.card(name, new))
        return []

    def broken_callers(self, name: str, before: Release, after: Release) -> list[str]:
        """A sentence for each version that takes over calls in `after`, and has other inputs or outputs."""
        new_canary = None if after.canary_version == before.canary_version else after.canary_version
        return [
            f"{name} version {version} breaks the callers of version {before.released}: {'; '.join(changes)}."
            for version in filter(None, (after.released, new_canary))
            if (changes := self.interface_changes(name, before.released, version))
        ]

    def version_id(self, name: str, version: int) -> str | None:
        """The id on a stored version's card, or None if that cannot be read."""
        with suppress(StoreError):
            return self.card(name, version).id
        return None

    def lineage(self, name: str) -> Lineage:
        """What tells the model from earlier ones of its name. Raises StoreError if its release file is damaged."""
        state, began = self.completed(name, self.release(name)), ""
        with suppress(StoreError):
            began = self.card(name, 1).created
        return Lineage(state.ids, state.highest, began)

    def completed(self, name: str, state: Release) -> Release:
        """`state` with the numbers and ids of any stored versions that it does not record yet.

        A writer may have been killed between storing a version and recording it.
        """
        stored, state = self.versions(name), logged(state)
        found = {version: self.version_id(name, version) for version in stored if version not in state.ids}
        ids = dict.fromkeys(state.ever_in_service.difference(stored)) | state.ids
        ids |= {version: id for version, id in found.items() if id is not None}
        return replace(state, highest=max([state.highest, *stored]), ids=ids)

    def release(self, name: str) -> Release:
        """The model's release, which is empty if it has no file. Raises StoreError if the file is damaged."""
        path = self.release_file(name)
        return documents.read(path, Release, if_absent=Release())

    def releases(self) -> dict[str, Release]:
        """The release of each model, leaving out those that cannot be read."""
        releases = {}
        for name in self.names():
            with suppress(StoreError):
                releases[name] = self.release(name)
        return releases

    def check_format(self) -> None:
        """Refuse a store that a later fitserve has written to."""
        for name in self.names():
            try:
                self.release(name)
            except NewerFormatError:
                raise
            except StoreError:
                continue


def _marks_a_model(entry: str) -> bool:
    return entry == "release.json" or bool(_VERSION.fullmatch(entry))


def _listing(folder: Path) -> list[str]:
    try:
        return [path.name for path in folder.iterdir()]
    except OSError:
        return []
