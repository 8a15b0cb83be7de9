"""`fitserve.add`: storing a network that was trained elsewhere and, with labelled rows, measuring it."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from fitserve.defaults import DEFAULT_MODELS
from fitserve.extras import require
from fitserve_core.errors import InputError
from fitserve_core.model.card import OutputType, PixelRange, Reading
from fitserve_core.model.score import RegressionMetric
from fitserve_core.store import Store
from fitserve_core.terminal import console, printable

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from fitserve.training import Table
    from fitserve_training.fitted import Trained

    Arrays: TypeAlias = ArrayLike | Mapping[str, ArrayLike]

_KERAS_SUFFIXES = ".keras", ".h5", ".hdf5"


def add(
    model: Any,
    *,
    name: str,
    data: "Table | Arrays | None" = None,
    target: "str | Sequence[str] | Arrays | None" = None,
    weight: "str | ArrayLike | None" = None,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
    output: str | Sequence[str] | None = None,
    output_type: OutputType | Sequence[OutputType] | None = None,
    classes: Sequence[object] | Sequence[Sequence[object]] | None = None,
    pixels: PixelRange | None = None,
    metric: RegressionMetric | None = None,
    threshold: float | None = None,
    interval: float | None = None,
    public: Sequence[str] | None = None,
    private: Sequence[str] | None = None,
    reading: Reading | None = None,
    sheet: str | None = None,
    signature: str | None = None,
    allow_code: bool = False,
    custom_objects: str | os.PathLike[str] | None = None,
    models: str | os.PathLike[str] = DEFAULT_MODELS,
    release: bool = True,
    quiet: bool = False,
) -> "Trained":
    """Store a network as a new version. With labelled rows, measure it, and release it if it passes the gate.

    Without them it keeps its own tensors, and only a model's first version is released. The arguments from `weight` to
    `sheet` need `data`, and are inferred where they are None.

    Args:
        model: A Keras model, or the path of a `.keras` file, an `.h5` file or a SavedModel.
        name: The model's name.
        data: A DataFrame or a table's path, with rows that the network did not learn from. Or its inputs as arrays.
        target: The column with the true values, or a list of several. Or those values as arrays, which may be one-hot.
        weight: The column that says how much each row counts or, beside true values as arrays, those weights.
        columns: The columns that fill the network's inputs, in their order.
        ignore: Columns that are no inputs.
        output: The network's output for each target.
        output_type: What the outputs give: one type for all targets, or one for each.
        classes: The labels in the order of the output's units. For several targets with classes, a list for each.
        pixels: The scale on which the network takes the pixels of image files.
        metric: The error to judge a number by.
        threshold: The probability from which the rarer of two classes is the label.
        interval: The share of true values that a prediction interval should hold. By default it is 0.9.
        public: Columns whose values callers may see.
        private: Columns whose values callers may not see.
        reading: The encoding, decimal mark and missing markers, where the table leaves them open.
        sheet: A workbook's sheet.
        signature: The signature of a SavedModel to predict with, if not the default one.
        allow_code: Whether a file may run its own code as it loads, as a Lambda layer does.
        custom_objects: A Python file of yours that defines a file's custom layers. It is run.
        models: The store.
        release: With False, the version is only stored.
        quiet: With True, nothing is printed.

    Returns:
        The stored version: its `name`, `version` and `card`, whether it was `released`, and the gate's `objections`.

    Raises:
        FitserveError: If nothing was stored. A version that the gate holds back is no error.
    """
    require("train", "Adding a model")
    from fitserve_core.store.store import check_name

    reading, labels = reading or Reading(), [] if classes is None else _lists_of_labels(classes)
    settings: dict[str, Any] = {
        "target": target,
        "weight": weight,
        "columns": columns,
        "ignore": ignore,
        "outputs": _listed(output),
        "output_types": _listed(output_type),
        "classes": labels or None,
        "pixels": pixels,
        "metric": metric,
        "threshold": threshold,
        "interval": interval,
        "public": public,
        "private": private,
        "sheet": sheet,
        "encoding": reading.encoding,
        "decimal": reading.decimal,
        "day_first": reading.day_first,
        "missing": reading.missing or None,
    }
    settings = {key: value for key, value in settings.items() if value is not None}
    if (data is None and settings) or (data is not None and target is None):
        raise InputError("to measure a model, give both its labelled rows with --data and their column with --target")
    store, name = Store(Path(models)), check_name(name)
    if isinstance(model, str | os.PathLike):
        model = Path(model)
        if model.suffix in _KERAS_SUFFIXES or (model / "config.json").exists():
            from fitserve_training.imported.keras_model import load_keras

            model = load_keras(model, allow_code, Path(custom_objects) if custom_objects else None)
        elif data is None:  # It needs no TensorFlow in Python, which takes seconds to import.
            return _add_as_it_is(store, name, model, signature, release, quiet)

    from fitserve_core.runtime.servable import Servable
    from fitserve_core.tables.reading.frames import frame_source, table_path
    from fitserve_training.imported.arrays import WEIGHT, table_of_arrays
    from fitserve_training.imported.network import open_network
    from fitserve_training.imported.spec import ImportSpec
    from fitserve_training.specs import convert
    from fitserve_training.trainer import Trainer

    with open_network(model, signature) as network:
        if data is None:
            return _add_as_it_is(store, name, network.folder, signature, release, quiet)
        source = frame_source(data)
        is_table = source is not None or isinstance(data, str | os.PathLike)
        if not _are_column_names(target, data, is_table):
            weights = None if isinstance(weight, str) else weight
            source, settings["target"] = table_of_arrays(network, data, target, weights, labels)
            settings["weight"] = weight if weights is None else WEIGHT
        elif not is_table:
            raise InputError("arrays have no column names, so give target= the true values themselves")
        title = source.name if source else str(table_path(data))
        spec = convert({**settings, "table": title}, ImportSpec, title)
        return Trainer(store, Servable, console(quiet=quiet)).add(name, network, spec, source, release)


def _add_as_it_is(
    store: Store, name: str, folder: Path, signature: str | None, release: bool, quiet: bool
) -> "Trained":
    from fitserve_core.runtime.importing import add_model
    from fitserve_training.fitted import Trained

    version, released, card = add_model(store, name, folder, signature, release)
    sides = ("input", card.inputs), ("output", card.outputs)
    lines = [f"  {side} {spec.name}: {spec.summary}" for side, specs in sides for spec in specs]
    if card.examples is None:
        lines.append("It loads, but it refused made-up inputs, so it has no checked examples. Try it with a real one.")
    lines += [f"Warning: {warning}" for warning in card.warnings]
    if changes := store.interface_changes(name, before := store.release(name).released, card):
        lines.append(f"Warning: it would break the callers of version {before}: {'; '.join(changes)}.")
    console(quiet=quiet).print("\n".join(map(printable, lines)))
    return Trained(name, version, released, card, (), bool(changes))


def _are_column_names(target: object, data: Any, is_table: bool) -> bool:
    """Beside a table, a list of texts names columns, unless it has a label for each row."""
    if not (is_table and isinstance(target, list | tuple)):
        return isinstance(target, str)
    return all(isinstance(each, str) for each in target) and getattr(data, "shape", (None,))[0] != len(target)


def _listed(given: str | Sequence[str] | None) -> Sequence[str] | None:
    return [given] if isinstance(given, str) else given


def _lists_of_labels(classes: Sequence[Any]) -> list[list[str]]:
    is_nested = any(isinstance(each, list | tuple) for each in classes)
    return [list(map(str, labels)) for labels in (classes if is_nested else [classes])]
