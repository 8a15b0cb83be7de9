"""`fitserve.load`: predicting in this process, with a version from the store and the embedded TensorFlow runtime.

A loaded model is pickled with all the files of its version, so the process that gets it needs no access to the store.
"""

import os
import threading
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property, lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from fitserve.defaults import DEFAULT_MODELS
from fitserve.extras import require
from fitserve_client.model import Model
from fitserve_core.errors import ModelError, NotFoundError, StoreError
from fitserve_core.model.card import CARD_FILE, Card
from fitserve_core.model.examples import Run, check_examples
from fitserve_core.store import Store
from fitserve_core.wire import Tensors

Files = tuple[tuple[str, bytes], ...]
"""The relative path and the content of each file of a version."""

_CACHED_VERSIONS = 8
_loading = threading.Lock()


def load(name: str, version: int | None = None, models: str | os.PathLike[str] = DEFAULT_MODELS) -> Model:
    """Load a stored version into this process, to predict without a server.

    Args:
        name: The model's name.
        version: Any stored version. By default it is the released one.
        models: The store.

    Returns:
        A model with `predict`, `score_file` and `score_frame`. Its pickle holds the whole version.

    Raises:
        NotFoundError: If there is no such version.
        ModelError: If it does not give the answers that were recorded when it was stored.
    """
    store = Store(Path(models))
    version = stored_version(store, name, version)
    return StoredModel(name, version, store.folder(name, version))


def stored_version(store: Store, name: str, version: int | None) -> int:
    """`version`, or else the released one. Raises NotFoundError."""
    store.require(name, version)
    if version is None and (version := store.release(name).released) is None:
        stored = ", ".join(map(str, store.versions(name))) or "none"
        raise NotFoundError(f"{name} has no released version. Name a stored one: {stored}")
    return version


class StoredModel(Model):
    """A version that was loaded from its folder in a store. It is unpickled as an `InMemoryModel`."""

    def __init__(self, name: str, version: int, folder: Path) -> None:
        card = Card.read(folder)
        super().__init__(name, version, card, _load_checked(name, version, card, folder))
        self._folder = folder.absolute()

    def __reduce__(self) -> tuple[Callable[..., Model], tuple[object, ...]]:
        return InMemoryModel, (self.name, self.version, self._files)

    @cached_property
    def _files(self) -> Files:
        files = read_files(self._folder)
        if CARD_FILE not in dict(files) or _card_in(files).id != self.card.id:
            raise StoreError(f"{self.name} version {self.version} cannot be pickled: it is no longer in {self._folder}")
        return files


class InMemoryModel(Model):
    """A version whose files are held in memory.

    It is loaded by its first prediction, so a scheduler that only passes it on never starts TensorFlow. All copies in a
    process share one loaded version, so a worker loads it once, however many tasks bring it.
    """

    def __init__(self, name: str, version: int, files: Files) -> None:
        super().__init__(name, version, _card_in(files), self._load_and_run)
        self.files = files
        self._loaded: Run | None = None

    def __reduce__(self) -> tuple[Callable[..., Model], tuple[object, ...]]:
        return InMemoryModel, (self.name, self.version, self.files)

    def _load_and_run(self, inputs: Tensors) -> Tensors:
        if self._loaded is None:
            with _loading:  # Without it, each of a worker's threads would miss the cache and load a copy.
                self._loaded = _load_files(self.name, self.version, self.files)
        return self._loaded(inputs)


def read_files(folder: Path) -> Files:
    """The files of the version in `folder`."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return tuple((path.relative_to(folder).as_posix(), path.read_bytes()) for path in paths)


def write_files(files: Files, folder: Path) -> None:
    """Write a version's files into `folder`."""
    for name, content in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


@lru_cache(maxsize=_CACHED_VERSIONS)
def _load_files(name: str, version: int, files: Files) -> Run:
    """Load a version through a temporary folder, since TensorFlow reads a SavedModel only from files."""
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="fitserve-")))
        write_files(files, folder)
        run = _load_checked(name, version, _card_in(files), folder)
        # A graph may read its assets on every call. Other folders go at once, since a killed worker cannot clean up.
        if (folder / "assets").exists():
            weakref.finalize(run, cleanup.pop_all().close)
    return run


def _load_checked(name: str, version: int, card: Card, folder: Path) -> Run:
    """Load the SavedModel in `folder`, and return its signature once that has passed the card's examples."""
    require("train", "Predicting without a server")
    from fitserve_core.runtime.servable import Servable

    run = partial(Servable(folder).run, signature=card.signature)
    try:
        check_examples(card, run)
    except ModelError as error:
        raise ModelError(f"{name} version {version} cannot be used: {error}") from None
    return run


def _card_in(files: Files) -> Card:
    return Card.from_json(dict(files)[CARD_FILE], "the model's card")
