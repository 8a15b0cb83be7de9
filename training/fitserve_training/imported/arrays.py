"""Labelled rows that come as Keras's `evaluate` takes them, an `x` and a `y`, turned into a table."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fitserve_core.errors import InputError
from fitserve_core.model.card import TensorSpec
from fitserve_core.tables.reading.frames import ColumnsSource
from fitserve_core.wire import Tensor
from fitserve_training.imported.matching import numbered
from fitserve_training.imported.network import Network

WEIGHT = "sample_weight"
_EMBEDDING_LOOKUPS = {"GatherV2", "ResourceGather"}


def table_of_arrays(
    network: Network, x: Any, y: Any, weights: Any, classes: Sequence[Sequence[str]]
) -> tuple[ColumnsSource, list[str]]:
    """The table, and the names of its targets. Raises InputError.

    Each of `x` and `y` is a DataFrame, an array, or a list or dict of arrays. `y` may be one-hot.
    Any `weights` become the column WEIGHT.
    If there is one list of `classes`, whole numbers in `y` may be indices into it.
    """
    x, y = _by_tensor(x, network.inputs), _by_tensor(y, network.outputs)
    if hasattr(y, "columns") and _is_one_hot(flags := np.asarray(y)):
        y = np.asarray(y.columns)[flags.argmax(axis=1)]
    # Sequences and images go by way of files, since a cell holds only text or a number.
    folder, has_tokens = network.folder.parent, bool(network.operations & _EMBEDDING_LOOKUPS)
    columns: dict[str, list[Any]] = {}
    for name, array in _named(x, network.inputs[0].name):
        is_tensor = array.ndim > 2 or (has_tokens and array.dtype.kind in "iu" and array.size > len(array))
        columns |= {name: _as_files(array, folder / str(len(columns)))} if is_tensor else _as_columns(name, array)
    targets: dict[str, list[Any]] = {}
    for name, array in _named(y, getattr(y, "name", None) or "target"):
        targets |= _as_columns(name, _labels(array, classes[0] if len(classes) == 1 else ()))
    if weights is not None:
        for name, array in _named(weights, WEIGHT):
            columns |= _as_columns(name, array)
    if len(lengths := {len(cells) for cells in (columns | targets).values()}) > 1:
        raise InputError(f"the arrays must have one number of rows, not {' and '.join(map(str, sorted(lengths)))}")
    return ColumnsSource("the arrays", columns | targets), list(targets)


def _by_tensor(arrays: Any, specs: Sequence[TensorSpec]) -> Any:
    """A list with an array for each of the network's tensors, as a dict by their names. Others stay as they are."""
    if isinstance(arrays, list | tuple) and len(arrays) == len(specs):
        return {spec.name: each for spec, each in zip(specs, arrays, strict=True)}
    return arrays


def _named(arrays: Any, name: object) -> Iterator[tuple[str, Tensor]]:
    """Each array by its name in a dict or a DataFrame. A single array gets `name`."""
    keys = list(arrays) if isinstance(arrays, Mapping) else getattr(arrays, "columns", None)
    for key, each in [(name, arrays)] if keys is None else ((key, arrays[key]) for key in keys):
        if (array := np.asarray(each)).ndim == 0 or not array.size:
            raise InputError(f"expected an array with an entry for each row, got {type(each).__name__}")
        yield str(key), array


def _as_columns(name: str, array: Tensor) -> dict[str, list[Any]]:
    columns = array.reshape(len(array), -1).T.tolist()
    return dict(zip(numbered(name, len(columns)), columns, strict=True))


def _as_files(array: Tensor, folder: Path) -> list[str]:
    folder.mkdir()
    paths = [str(folder / f"{row}.npy") for row in range(len(array))]
    for path, tensor in zip(paths, array, strict=True):
        np.save(path, tensor)
    return paths


def _is_one_hot(array: Tensor) -> bool:
    return bool(array.ndim == 2 and array.shape[1] > 1 and np.isin(array, (0, 1)).all() and (array.sum(1) == 1).all())


def _labels(array: Tensor, classes: Sequence[str]) -> Tensor:
    """One-hot rows as indices, and indices as the names of the `classes`. Other values stay as they are."""
    if is_one_hot := _is_one_hot(array):
        array = array.argmax(axis=1)
    are_names = is_one_hot or not all(map(str.isdecimal, classes))
    if are_names and array.dtype.kind in "iuf" and np.isin(array, range(len(classes))).all():
        return np.take(classes, array.astype(int))
    return array
