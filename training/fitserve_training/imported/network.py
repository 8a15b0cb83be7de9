"""An imported network as a SavedModel in a temporary folder, whether it came as one or as a Keras model."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from fitserve_core.errors import InputError, ModelError
from fitserve_core.model.card import CARD_SIGNATURE, TensorSpec
from fitserve_core.model.examples import agree, example_inputs
from fitserve_core.runtime.importing import copy_saved_model, open_saved_model
from fitserve_core.runtime.placement import nodes, read_saved_model
from fitserve_core.tables.reading.cells import clean
from fitserve_core.wire import Tensor, Tensors, in_slices, joined, rows_of
from fitserve_training.imported.keras_model import KerasModel

_VALUES_AT_ONCE = 500_000
_MOST_ROWS_AT_ONCE = 256
CHECKED_ROWS = 8


class Network:
    """One signature of a SavedModel, run by the code that will serve it. `keras` is the model that it came from."""

    def __init__(self, folder: Path, source: object, signature: str | None, keras: KerasModel | None = None) -> None:
        self.folder, self.keras = folder, keras
        servable, self.card = open_saved_model(folder, source, signature)
        """The card that it gets without labelled rows."""
        self.has_own_card = CARD_SIGNATURE in servable.signature_defs
        self._run = partial(servable.run, signature=self.card.signature)
        self.inputs = keras.inputs if keras else self.card.inputs
        order = {name: at for at, name in enumerate(keras.listed_outputs if keras else ())}
        self.outputs = tuple(sorted(self.card.outputs, key=lambda spec: order.get(spec.name, 0)))

    def run(self, inputs: Tensors) -> Tensors:
        """The outputs for any number of rows, computed in batches that bound the memory."""
        rows, values = len(inputs[self.inputs[0].name]), sum(tensor.size for tensor in inputs.values())
        size = int(np.clip(_VALUES_AT_ONCE * rows // max(values, 1), 1, _MOST_ROWS_AT_ONCE))
        return joined(list(map(self._run, in_slices(inputs, rows, size))))

    def check_export(self) -> None:
        """Raise ModelError unless it answers as its Keras model does, on made-up rows."""
        if self.keras and (inputs := example_inputs(self.card)):
            self.keras.check(self._run, {name: _varied(tensor) for name, tensor in inputs.items()})

    def check_rows(self, inputs: Tensors, outputs: set[str]) -> None:
        """Raise ModelError unless it answers these real rows as Keras does, and each alone as in a batch."""
        inputs = rows_of(inputs, slice(CHECKED_ROWS))
        if self.keras:
            self.keras.check(self._run, inputs)
        together = self._run(inputs)
        alone = joined(list(map(self._run, in_slices(inputs, len(inputs[self.inputs[0].name]), 1))))
        if unsteady := sorted(name for name in outputs if not agree(alone[name], together[name])):
            raise ModelError(
                f"output {unsteady[0]!r} is random, or depends on the other rows of a batch, so no error can be stated "
                "for it. Is a layer called with training=True? Without --data, the model can be added as it is."
            )

    @cached_property
    def operations(self) -> set[str]:
        """The types of operation in its graph."""
        return {node.op for node in self._nodes()}

    @cached_property
    def strings(self) -> set[str]:
        """The string constants in its graph, which include the vocabularies of its lookup layers."""
        return set().union(*self._string_constants)

    @cached_property
    def vocabularies(self) -> list[set[str]]:
        """The texts of each of those constants, cleaned as a caller's are."""
        return [set(map(clean, texts)) for texts in self._string_constants]

    @cached_property
    def _string_constants(self) -> list[set[str]]:
        constants = (node.attr["value"].tensor.string_val for node in self._nodes() if node.op == "Const")
        return [{text.decode(errors="replace") for text in texts} for texts in constants if texts]

    def _nodes(self) -> list[Any]:
        return [node for graph in read_saved_model(self.folder).meta_graphs for node in nodes(graph.graph_def)]


@contextmanager
def open_network(model: Any, signature: str | None) -> Iterator[Network]:
    """A SavedModel's folder or a Keras model as a `Network`, which lasts until the context ends."""
    with TemporaryDirectory(prefix="fitserve-") as temporary:
        folder = Path(temporary) / "model"
        if isinstance(model, Path):
            yield Network(folder, copy_saved_model(model, folder), signature)
            return
        keras = KerasModel(model)
        try:
            keras.export(folder)
            network = Network(folder, "the Keras model", signature, keras)
        except ModelError as error:
            advice = " Its inputs were taken for floats. To declare others, add keras.Model(inputs, model(inputs))."
            raise ModelError(f"{error}.{advice * (not keras.declares_inputs)}") from None
        network.check_export()
        yield network


def row_shape(spec: TensorSpec) -> tuple[int | None, ...]:
    """The shape that a tensor has in one row. Raises InputError unless it takes any number of rows."""
    if not spec.shape or spec.shape[0] is not None:
        raise InputError(
            f"{spec.name!r} is {spec.summary}, and labelled rows need a first dimension of any size. "
            "Export the model with None there, or add it without --data."
        )
    return spec.shape[1:]


def width_of(spec: TensorSpec) -> int | None:
    """How many values a tensor has in one row, or None if that varies."""
    sizes = row_shape(spec)
    return None if None in sizes else int(np.prod([size or 0 for size in sizes]))


def _varied(example: Tensor) -> Tensor:
    """Two rows like the example's one, with floats that differ, since equal ones would hide a mix-up among them."""
    rows = np.concatenate([example, example])
    return np.random.default_rng(0).random(rows.shape).astype(rows.dtype) if rows.dtype.kind == "f" else rows
