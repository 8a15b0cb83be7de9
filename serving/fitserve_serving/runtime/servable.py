"""One loaded version: a session on the `serve` graph, as in TF Serving."""

import logging
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from fitserve_core import protocol
from fitserve_core.card import DEFAULT_SIGNATURE
from fitserve_core.errors import FitserveError, InputError, LimitError, ModelError
from fitserve_core.quiet import starting_tensorflow
from fitserve_core.signatures import Signature
from fitserve_core.tensors import Tensors, proto

with starting_tensorflow():
    import tensorflow as tf
    from tensorflow.core.protobuf import config_pb2

    tf.config.list_physical_devices()

tf.get_logger().setLevel(logging.ERROR)

WARMUP_FILE = "assets.extra/tf_serving_warmup_requests"
_MAX_WARMUP_REQUESTS = 1000
# They call back into the Python process that made the model.
_PYTHON_OPS = {"PyFunc", "PyFuncStateless", "EagerPyFunc"}


class Servable:
    """Safe to run from many threads. The session closes with the last reference, so running calls finish."""

    def __init__(self, folder: Path, *, warm_up: bool = True) -> None:
        """Load and warm up, or raise ModelError."""
        # Running operations on the caller's thread saves a hand-over that costs more than a small model.
        config = tf.compat.v1.ConfigProto(inter_op_parallelism_threads=-1, allow_soft_placement=True)
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=config)
        self._prepared = lru_cache(maxsize=64)(_preparer(self._session, self._load(folder)))
        if warm_up and (folder / WARMUP_FILE).exists():
            self._warm_up(folder / WARMUP_FILE)

    def run(self, inputs: Tensors, signature: str = DEFAULT_SIGNATURE, outputs: Sequence[str] = ()) -> Tensors:
        """Run inputs that have been checked against the signature."""
        call, input_names, output_names = self._prepared(signature, tuple(outputs))
        try:
            results = call(*map(inputs.__getitem__, input_names))
        except (tf.errors.InvalidArgumentError, tf.errors.OutOfRangeError) as error:
            raise InputError(f"the model refused the input: {_cause(error)}") from None
        except tf.errors.ResourceExhaustedError:
            raise LimitError("the model ran out of memory on this input") from None
        except tf.errors.OpError as error:
            raise ModelError(f"the model failed: {_cause(error)}") from None
        return dict(zip(output_names, map(_as_array, results), strict=True))

    def _load(self, folder: Path) -> protocol.Message:
        if not any((folder / name).is_file() for name in ("saved_model.pb", "saved_model.pbtxt")):
            raise ModelError(f"{folder} has no saved_model.pb")
        try:
            with self._session.graph.as_default():
                meta_graph = tf.compat.v1.saved_model.load(self._session, ["serve"], str(folder))
        except Exception as error:  # the loader's errors share no base class
            missing = (
                "" if (folder / "variables/variables.index").exists() else " (it has no variables/variables.index)"
            )
            raise ModelError(f"{folder} cannot be loaded{missing}: {_cause(error)}") from None
        graph = meta_graph.graph_def
        ops = {node.op for nodes in (graph.node, *(f.node_def for f in graph.library.function)) for node in nodes}
        if ops & _PYTHON_OPS:
            raise ModelError(f"{folder} calls Python code (tf.py_function), which no model server can run")
        definitions = protocol.SignatureDefMap()
        for name, definition in meta_graph.signature_def.items():
            definitions.signature_def[name].ParseFromString(definition.SerializeToString())
        self.signature_defs = definitions.signature_def
        return self.signature_defs

    def _warm_up(self, path: Path) -> None:
        try:
            for count, record in enumerate(tf.compat.v1.io.tf_record_iterator(str(path)), 1):
                if count > _MAX_WARMUP_REQUESTS:
                    raise InputError(f"it has more than {_MAX_WARMUP_REQUESTS} requests")
                log = protocol.PredictionLog.FromString(record)
                if log.HasField("predict_log"):
                    request = log.predict_log.request
                    signature = request.model_spec.signature_name or DEFAULT_SIGNATURE
                    inputs = proto.decode(request.inputs)
                    Signature.find(self.signature_defs, signature).check(inputs)
                    self.run(inputs, signature, request.output_filter)
        except (FitserveError, DecodeError, tf.errors.OpError) as error:
            raise ModelError(f"the warm-up file {path} fails: {_cause(error)}") from None


Prepared = tuple[Callable[..., list[Any]], list[str], list[str]]


def _preparer(session: Any, signature_defs: protocol.Message) -> Callable[[str, tuple[str, ...]], Prepared]:
    """Not a method, because a cached method would keep its servable alive in a cycle."""

    def prepare(name: str, wanted: tuple[str, ...]) -> Prepared:
        signature = Signature.find(signature_defs, name)
        inputs, offered = [spec.name for spec in signature.inputs], [spec.name for spec in signature.outputs]
        if len(set(wanted).intersection(offered)) != len(wanted):
            raise InputError(f"output_filter must name each output at most once, out of: {', '.join(offered)}")
        outputs = list(wanted or offered)
        options = config_pb2.CallableOptions(
            feed=[signature_defs[name].inputs[key].name for key in inputs],
            fetch=[signature_defs[name].outputs[key].name for key in outputs],
        )
        try:
            # Five times as fast as Session.run, which works out feeds and fetches on every call.
            return session._make_callable_from_options(options), inputs, outputs
        except tf.errors.OpError as error:
            raise ModelError(f"signature {name!r} cannot run: {_cause(error)}") from None

    return prepare


def _as_array(result: Any) -> Any:
    return result if type(result) is np.ndarray else np.array(result, object if type(result) is bytes else None)


def _cause(error: Exception) -> str:
    """The sentence that says what is wrong, without graph nodes and stack traces."""
    text = str(getattr(error, "message", error))
    text = re.sub(r"\[\[.*|\{\{.*?\}\}|Original stack trace.*", "", text, flags=re.DOTALL)
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    return (lines[-1] if "Detected at node" in text else " ".join(lines))[:300] or type(error).__name__
