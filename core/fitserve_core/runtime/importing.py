"""Importing a SavedModel that was made elsewhere into the store, for `fitserve add`.

The model gets a card that is derived from its signatures. Its outputs on dummy inputs are recorded there, as the
examples that every model server must later reproduce.
"""

import math
import shutil
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from fitserve_core.errors import InputError, ModelError
from fitserve_core.model import examples
from fitserve_core.model.card import CARD_FILE, CARD_SIGNATURE, Card, Examples, TensorSpec
from fitserve_core.runtime.folders import version_folders
from fitserve_core.runtime.placement import unpin
from fitserve_core.runtime.portability import portability_warnings
from fitserve_core.runtime.servable import Servable
from fitserve_core.store import Store
from fitserve_core.store.store import check_name
from fitserve_core.store.writer import Writer
from fitserve_core.wire import Tensor
from fitserve_core.wire.dtypes import DTYPES
from fitserve_core.wire.signatures import card_from_signatures

_DYNAMIC_SIZES = (1, 32, 224)
"""The sizes to try in turn for a dynamic dimension, since a convolution fails on an input that is too small."""
_MAX_EXAMPLE_VALUES = 1_000_000


class Added(NamedTuple):
    """The version that an import created, and whether it was released."""

    version: int
    released: bool
    card: Card


def add_model(store: Store, name: str, source: Path, signature: str | None = None, release: bool = True) -> Added:
    """Copy, load and run the SavedModel in `source`, then store it as the next version of `name`.

    `source` may also hold numbered versions, of which the latest is taken. `signature` is the one to predict with. Only
    a model's first version is released, and only with `release`.
    """
    check_name(name)
    if store.root.resolve().is_relative_to((folder := _version_folder(source)).resolve()):
        raise InputError(f"the store {store.root} lies inside {folder}; choose another with --models")
    writer = Writer(store)
    with writer.staging() as staged:
        _, card = open_saved_model(staged, copy_saved_model(folder, staged), signature)
        (staged / CARD_FILE).parent.mkdir(exist_ok=True)
        (staged / CARD_FILE).write_bytes(card.to_json())
        version, state = writer.commit(name, staged, lambda state: release and state.released is None)
    return Added(version, state.released == version, card)


def open_saved_model(copy: Path, source: object, signature: str | None) -> tuple[Servable, Card]:
    """Unpin and load a `copy` of a SavedModel, and make its card. Raises ModelError, which names `source`."""
    unpin(copy)
    try:
        servable = Servable(copy)
        return servable, _card(servable, signature, copy)
    except ModelError as error:
        raise ModelError(str(error).replace(str(copy), str(source))) from None


def copy_saved_model(source: Path, copy: Path) -> Path:
    """Copy the SavedModel in `source`, or its latest numbered one, and return the folder that it came from.

    Only a SavedModel's own files are copied, and without their permissions, since the source may be read-only.
    """
    folder = _version_folder(source)
    copy.mkdir()
    for part in ("saved_model.pb", "saved_model.pbtxt", "fingerprint.pb", "variables", "assets", "assets.extra"):
        for path in (folder / part, *(folder / part).rglob("*")):
            if path.is_file():
                target = copy / path.relative_to(folder)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, target)
    return folder


def check_version(folder: Path) -> None:
    """Raise unless the stored version in `folder` loads and reproduces the examples in its card."""
    card = Card.read(folder)
    examples.check_examples(card, partial(Servable(folder).run, signature=card.signature))


def _version_folder(source: Path) -> Path:
    if not source.is_dir():
        raise InputError(f"{source} is neither a SavedModel's folder nor a .keras or .h5 file")
    if not any(source.glob("saved_model.pb*")) and (versions := version_folders(source)):
        return versions[max(versions)]
    return source


def _card(servable: Servable, signature: str | None, folder: Path) -> Card:
    if CARD_SIGNATURE in servable.signature_defs and signature is None:
        text = servable.run({"unused": np.array([b""], object)}, CARD_SIGNATURE)["card"][0]
        card = Card.from_json(text, "the model's own card")
        examples.check_examples(card, servable.run)
        return card
    card = card_from_signatures(servable.signature_defs, signature)
    warnings = tuple(portability_warnings(folder))
    return msgspec.structs.replace(card.as_new_version(), examples=_examples(servable, card), warnings=warnings)


def _examples(servable: Servable, card: Card) -> Examples | None:
    """Record the outputs on dummy inputs. Return None if the model needs real ones, such as JPEG files."""
    for size in _DYNAMIC_SIZES:
        shapes = [_shape(spec, size) for spec in card.inputs]
        if sum(map(math.prod, shapes)) > _MAX_EXAMPLE_VALUES:
            break
        inputs = {spec.name: _dummy_input(spec, shape) for spec, shape in zip(card.inputs, shapes, strict=True)}
        try:
            first, *others = (servable.run(inputs, card.signature) for _ in range(8))
        except InputError:
            continue
        # An output that varies between runs, as with dropout, cannot be checked later.
        deterministic = {
            name: array
            for name, array in first.items()
            if array.size <= _MAX_EXAMPLE_VALUES and all(np.array_equal(array, other[name]) for other in others)
        }
        return examples.record(inputs, deterministic)
    return None


def _shape(spec: TensorSpec, dynamic_size: int) -> list[int]:
    declared = (None,) if spec.shape is None else spec.shape
    return [(dynamic_size if axis else 1) if size is None else size for axis, size in enumerate(declared)]


def _dummy_input(spec: TensorSpec, shape: list[int]) -> Tensor:
    dtype = DTYPES[spec.dtype].numpy
    return np.full(shape, {"f": 0.5, "O": b"example"}.get(dtype.kind, 1), dtype)
