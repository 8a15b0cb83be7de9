"""Loading a Keras model without running code from its file, exporting it, and checking the export against it."""

import re
import runpy
import zipfile
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fitserve_core.errors import InputError, ModelError, StoreError
from fitserve_core.model.card import DEFAULT_SIGNATURE, TensorSpec
from fitserve_core.model.examples import Run, agree
from fitserve_core.wire import Tensors
from fitserve_training.export import exportable_specs, name_inputs
from fitserve_training.framework import keras, system_cause, tf
from fitserve_training.tables.arrays import Floats

_ENDPOINT = "serve"
"""The signature that Keras's own `export` writes beside the default one."""
_AUTOMATIC_INPUT = re.compile(r"(input_layer|keras_tensor|input)(_\d+)?")
_ANSI_STYLE = re.compile(r"\x1b\[\d*m")


def load_keras(path: Path, allow_code: bool, custom_objects: Path | None) -> Any:
    """The model in a `.keras` or `.h5` file. Raises InputError.

    Keras's safe mode refuses the Python bytecode that a Lambda layer stores, unless `allow_code` is set.
    `custom_objects` is a Python file of the user's, which is run for the classes and functions that it defines.
    """
    if not path.exists():
        raise InputError(f"{path} cannot be loaded: there is no such file")
    if path.suffix == ".keras" and path.is_file() and not zipfile.is_zipfile(path):
        raise InputError(f"{path} cannot be loaded: it is cut short, unreadable, or not the zip file that Keras writes")
    try:
        defined = runpy.run_path(str(custom_objects)) if custom_objects else {}
    except Exception as error:
        raise InputError(f"{custom_objects} cannot be run: {_cause(error)}") from None
    objects = {name: each for name, each in defined.items() if callable(each)}
    try:
        return keras.saving.load_model(path.absolute(), objects, compile=False, safe_mode=not allow_code)
    except Exception as error:  # Keras, zipfile and h5py each raise several kinds.
        if not allow_code and "safe_mode" in str(error):
            raise InputError(
                f"Loading {path} would run code or open files that it names, as a Lambda layer does. "
                "If you trust the file, add --allow-code."
            ) from None
        _check_names(error)
        raise InputError(
            f"{path} cannot be loaded: {_cause(error)}. It must hold a whole model, as `model.save` writes it. "
            "If that has layers of your own, name the Python file that defines them with --custom-objects."
        ) from None


class KerasModel:
    """A Keras model as a function of named tensors, in inference mode.

    Keras numbers the names that it makes up, so they change each time that a program builds its model. Those are
    replaced, so that the next version has the same interface.
    """

    def __init__(self, model: Any) -> None:
        if not isinstance(model, keras.Model):
            raise InputError(f"expected a Keras 3 model or a path, got {type(model).__name__}")
        if keras.backend.backend() != "tensorflow":
            raise InputError("Keras does not run on TensorFlow here. Save the model, and use `fitserve add`.")
        self._model, self._structure = model, _input_structure(model)
        self.declares_inputs = bool(getattr(model, "inputs", None))
        tensors = keras.tree.flatten_with_path(self._structure)
        self.inputs = tuple(
            TensorSpec(_input_name(path, tensor.name), tensor.dtype, (None, *tensor.shape[1:]))
            for path, tensor in tensors
        )

    def __call__(self, *tensors: Any) -> dict[str, Any]:
        """The outputs by name, for one tensor for each of `inputs`."""
        outputs = self._model(keras.tree.pack_sequence_as(self._structure, tensors), training=False)
        return {
            self._output_name(path): tf.cast(tensor, tf.float32) if tensor.dtype == tf.bfloat16 else tensor
            for path, tensor in keras.tree.flatten_with_path(outputs)
        }

    def export(self, folder: Path) -> None:
        """Write it as a SavedModel. Raises ModelError or StoreError."""
        archive = keras.export.ExportArchive()
        try:
            archive.track(self._model)
            archive.add_endpoint(_ENDPOINT, self.__call__, exportable_specs(self.inputs))
            archive.write_out(str(folder), verbose=False)
        except tf.errors.OpError as error:
            raise StoreError(f"cannot write the model: {system_cause(error)}") from None
        except Exception as error:  # This traces the user's own layers.
            _check_names(error)
            raise ModelError(f"Keras cannot export the model to TensorFlow: {_cause(error)}") from None
        name_inputs(folder, self.inputs, [_ENDPOINT, DEFAULT_SIGNATURE])

    def check(self, run: Run, inputs: Tensors) -> None:
        """Raise ModelError unless the export, which `run` runs, answers as Keras does. Random outputs are left out."""
        tensors = [tf.constant(inputs[spec.name], spec.dtype) for spec in self.inputs]
        exported, first, again = run(inputs), self(*tensors), self(*tensors)
        for name, tensor in first.items():
            wanted = np.asarray(tensor)
            if np.array_equal(wanted, again[name]) and not agree(exported[name], wanted):
                raise ModelError(
                    f"the export does not answer as Keras does, in output {name!r}. A layer may compute with Python "
                    "or NumPy, whose results are fixed when the model is traced."
                )

    @cached_property
    def listed_outputs(self) -> list[str]:
        """The names of the outputs in their order, if the model gives a list. A layer that the user named gives one."""
        names = getattr(self._model, "output_names", ())
        kinds = {layer.name: type(layer).__name__.lower() for layer in self._model.layers}
        is_named = [name in kinds and re.sub(r"_\d+$|_", "", name) != kinds[name] for name in names]
        if len(set(names)) == len(names) > 1 and all(is_named):
            return list(names)
        return [f"output_{at}" for at in range(len(names))]

    def moments(self) -> tuple[Floats, Floats] | None:
        """Each feature's mean and standard deviation in training, if its one input goes to a Normalization layer."""
        first = self._model
        while isinstance(first, keras.Model):
            first = next((layer for layer in first.layers if not isinstance(layer, keras.layers.InputLayer)), None)
        if len(self.inputs) > 1 or not isinstance(first, keras.layers.Normalization):
            return None
        return np.ravel(first.mean), np.sqrt(np.ravel(first.variance))

    def _output_name(self, path: tuple[Any, ...]) -> str:
        match path or (0,):
            case (int(at),):
                return self.listed_outputs[at] if at < len(self.listed_outputs) else f"output_{at}"
        return "_".join(map(str, path))


def _input_structure(model: Any) -> Any:
    """The model's inputs as symbolic tensors, nested as it takes them."""
    if inputs := getattr(model, "inputs", None):
        return inputs[0] if isinstance(model, keras.Sequential) else model.input
    # A subclass of Model declares no inputs, but remembers the shapes of its first call.
    shapes = (model.get_build_config() or {}).get("input_shape") if model.built else None
    if shapes is None:
        raise ModelError("the model's inputs are unknown. Call it once, or give it a `keras.Input`.")
    return keras.tree.map_shape_structure(lambda shape: keras.KerasTensor(shape, model.input_dtype), shapes)


def _input_name(path: tuple[Any, ...], name: str) -> str:
    """Its key in a dict of inputs, or the name that the user gave it, or else one from its place."""
    if any(isinstance(key, str) for key in path):
        return "_".join(map(str, path))
    if not _AUTOMATIC_INPUT.fullmatch(name):
        return name
    return "_".join(map(str, ("input", *path))) if path else "inputs"


def _check_names(error: BaseException | None) -> None:
    """Raise InputError if the model's code failed for lack of a global name, such as `tf`. Keras may hide that."""
    while error and not isinstance(error, NameError):
        error = error.__context__
    if error:
        raise InputError(
            f"The model's code cannot run: {_cause(error)}. Keras saves a lambda without the imports and variables "
            "that it uses. Give the layer a named function, and name the file that defines it with --custom-objects."
        ) from None


def _cause(error: BaseException) -> str:
    """The first sentence of the innermost error. The outer ones repeat the model's whole config."""
    while inner := error.__cause__ or (None if error.__suppress_context__ else error.__context__):
        error = inner
    message = _ANSI_STYLE.sub("", str(error)).strip()
    lines = [line for line in message.splitlines() if line and not line.endswith(".call().")]
    return (lines or [type(error).__name__])[0].split(". ")[0].removesuffix(".")[:300]
