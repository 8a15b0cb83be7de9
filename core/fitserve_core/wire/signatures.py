"""A SavedModel's SignatureDefs as our own types, and the checks of a request's tensors against one."""

from collections.abc import Collection
from typing import NamedTuple

from fitserve_core.errors import InputError, ModelError, SignatureError
from fitserve_core.model.card import CARD_SIGNATURE, DEFAULT_SIGNATURE, Card, TensorSpec
from fitserve_core.wire import Tensors
from fitserve_core.wire.dtypes import BY_NUMBER, dtype_of
from fitserve_core.wire.protocol import Message


class Signature(NamedTuple):
    """The inputs and outputs of one signature, each sorted by name."""

    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]

    @staticmethod
    def find(signature_defs: Message, name: str) -> "Signature":
        """Look `name` up in a map of SignatureDefs."""
        if name not in callable_names(signature_defs):
            known = ", ".join(callable_names(signature_defs)) or "none"
            raise SignatureError(f"the model has no signature {name!r}; it has: {known}")
        return Signature(_specs(signature_defs[name].inputs), _specs(signature_defs[name].outputs))

    def check_names(self, given: Collection[str]) -> None:
        """Raise InputError unless `given` are exactly the names of the inputs."""
        wanted = [spec.name for spec in self.inputs]
        if missing := [name for name in wanted if name not in given]:
            raise InputError(f"input {missing[0]!r} is missing; the model takes: {', '.join(wanted)}")
        if len(given) != len(wanted):
            unknown = min(set(given).difference(wanted))
            raise InputError(f"there is no input {unknown[:80]!r}; the model takes: {', '.join(wanted)}")

    def check_outputs(self, wanted: Collection[str]) -> None:
        """Raise InputError unless each `wanted` name is an output, and is named only once."""
        if wanted and len({spec.name for spec in self.outputs}.intersection(wanted)) != len(wanted):
            offered = ", ".join(spec.name for spec in self.outputs)
            raise InputError(f"name each output at most once, out of: {offered}")

    def check(self, tensors: Tensors) -> None:
        """Refuse other names or dtypes than the declared ones. As in TF Serving, only a kernel objects to a shape."""
        if len(tensors) != len(self.inputs):
            self.check_names(tensors)
        for spec in self.inputs:
            if spec.name not in tensors:
                self.check_names(tensors)
            if (dtype := dtype_of(tensors[spec.name]).name) != spec.dtype:
                raise InputError(f"input {spec.name!r} must be {spec.dtype}, got {dtype}")


def callable_names(signature_defs: Message) -> list[str]:
    """The names of the signatures that a caller may run, which leaves out TensorFlow's internal ones."""
    return sorted(name for name in signature_defs if not name.startswith("__saved_model_"))


def card_from_signatures(signature_defs: Message, chosen: str | None = None) -> Card:
    """The card of a model made elsewhere: from the `chosen` signature, else the default or only one."""
    names = [name for name in callable_names(signature_defs) if name != CARD_SIGNATURE]
    name = chosen or (names[0] if len(names) == 1 else DEFAULT_SIGNATURE)
    inputs, outputs = Signature.find(signature_defs, name)
    if not inputs or not outputs:
        raise ModelError(f"signature {name!r} needs at least one input and one output")
    return Card(kind="imported", signature=name, inputs=inputs, outputs=outputs)


def _specs(tensor_infos: Message) -> tuple[TensorSpec, ...]:
    return tuple(_spec(name, tensor_infos[name]) for name in sorted(tensor_infos))


def _spec(name: str, info: Message) -> TensorSpec:
    if info.dtype not in BY_NUMBER or info.WhichOneof("encoding") != "name":
        raise SignatureError(f"{name!r} is not a dense tensor of numbers, booleans or strings")
    sizes = tuple(None if dim.size < 0 else dim.size for dim in info.tensor_shape.dim)
    return TensorSpec(name, BY_NUMBER[info.dtype].name, None if info.tensor_shape.unknown_rank else sizes)
