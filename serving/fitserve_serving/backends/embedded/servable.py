"""One loaded version: a session on the `serve` graph, as in TF Serving."""

import logging
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from fitserve_core.errors import DeadlineError, FitserveError, InputError, LimitError, ModelError
from fitserve_core.model.card import CARD_SIGNATURE, DEFAULT_SIGNATURE
from fitserve_core.quiet import starting_tensorflow
from fitserve_core.wire import Tensor, Tensors, proto, protocol
from fitserve_core.wire.signatures import Signature

with starting_tensorflow():
    import tensorflow as tf
    from tensorflow.core.protobuf import config_pb2

    tf.config.list_physical_devices()

tf.get_logger().setLevel(logging.ERROR)

_WARMUP_FILE = "assets.extra/tf_serving_warmup_requests"
_MAX_WARMUP_REQUESTS = 1000
_MAX_PREPARED_CALLS = 64
_ROWS_AT_ONCE = 1024
_TOO_SLOW = "the model did not answer in time"
_PYTHON_OPS = {"PyFunc", "PyFuncStateless", "EagerPyFunc"}


class _Call(NamedTuple):
    signature: Signature
    outputs: list[str]
    function: Callable[..., list[Any]]


class Servable:
    """Safe to run from many threads. The session closes with the last reference, so running calls finish."""

    def __init__(self, folder: Path, *, warm_up: bool = True, timeout: float = 0) -> None:
        """Load and warm up, or raise ModelError. A call may take `timeout` seconds, or any time if that is 0."""
        self._session = tf.compat.v1.Session(
            graph=tf.Graph(), config=tf.compat.v1.ConfigProto(allow_soft_placement=True)
        )
        self._calls: dict[tuple[str, ...], _Call] = {}
        self.signature_defs = _load(self._session, folder)
        self._timeout = timeout
        self._is_ours = CARD_SIGNATURE in self.signature_defs
        if warm_up and (folder / _WARMUP_FILE).exists():
            self._warm_up(folder / _WARMUP_FILE)

    def run(self, inputs: Tensors, signature: str = DEFAULT_SIGNATURE, outputs: Sequence[str] = ()) -> Tensors:
        """Check `inputs` against the signature, and compute all its outputs or the named ones."""
        call = self._calls.get((signature, *outputs)) or self._prepare(signature, outputs)
        call.signature.check(inputs)
        feeds = [inputs[spec.name] for spec in call.signature.inputs]
        try:
            if self._is_ours and max(map(len, feeds)) > _ROWS_AT_ONCE:
                results = self._in_slices(call, feeds)
            else:
                results = call.function(*feeds)
        except (tf.errors.InvalidArgumentError, tf.errors.OutOfRangeError) as error:
            raise InputError(f"the model refused the input: {_cause(error)}") from None
        except tf.errors.ResourceExhaustedError:
            raise LimitError("the model ran out of memory on this input") from None
        except tf.errors.DeadlineExceededError:
            raise DeadlineError(_TOO_SLOW) from None
        except tf.errors.OpError as error:
            raise ModelError(f"the model failed: {_cause(error)}") from None
        return dict(zip(call.outputs, map(_as_array, results), strict=True))

    def _in_slices(self, call: _Call, feeds: list[Tensor]) -> list[Tensor]:
        """Our models' rows are independent. Taking a few at a time bounds the memory, and lets the timeout act."""
        began, slices = time.monotonic(), []
        for start in range(0, max(map(len, feeds)), _ROWS_AT_ONCE):
            if 0 < self._timeout < time.monotonic() - began:
                raise DeadlineError(_TOO_SLOW)
            slices.append(call.function(*(feed[start : start + _ROWS_AT_ONCE] for feed in feeds)))
        return [np.concatenate(parts) for parts in zip(*slices, strict=True)]

    def _prepare(self, name: str, wanted: Sequence[str]) -> _Call:
        signature, definition = Signature.find(self.signature_defs, name), self.signature_defs[name]
        offered = [spec.name for spec in signature.outputs]
        if len(set(wanted).intersection(offered)) != len(wanted):
            raise InputError(f"output_filter must name each output at most once, out of: {', '.join(offered)}")
        outputs = list(wanted or offered)
        # TensorFlow's own timeout needs a hand-over to its thread pool, which costs more than our models do.
        run_options = {"inter_op_thread_pool": -1} if self._is_ours else {"timeout_in_ms": round(self._timeout * 1000)}
        options = config_pb2.CallableOptions(
            feed=[definition.inputs[spec.name].name for spec in signature.inputs],
            fetch=[definition.outputs[output].name for output in outputs],
            run_options=run_options,
        )
        try:
            # Five times as fast as Session.run, which works out feeds and fetches on every call.
            call = _Call(signature, outputs, self._session._make_callable_from_options(options))
        except tf.errors.OpError as error:
            raise ModelError(f"signature {name!r} cannot run: {_cause(error)}") from None
        if len(self._calls) < _MAX_PREPARED_CALLS:
            self._calls[name, *wanted] = call
        return call

    def _warm_up(self, path: Path) -> None:
        try:
            for count, record in enumerate(tf.compat.v1.io.tf_record_iterator(str(path)), 1):
                if count > _MAX_WARMUP_REQUESTS:
                    raise InputError(f"it has more than {_MAX_WARMUP_REQUESTS} requests")
                log = protocol.PredictionLog.FromString(record)
                if log.HasField("predict_log"):
                    request = log.predict_log.request
                    signature = request.model_spec.signature_name or DEFAULT_SIGNATURE
                    self.run(proto.decode(request.inputs), signature, request.output_filter)
        except (FitserveError, DecodeError, tf.errors.OpError) as error:
            raise ModelError(f"the warm-up file {path} fails: {_cause(error)}") from None


def _load(session: Any, folder: Path) -> protocol.Message:
    """Restore the model into `session`, and return its map of SignatureDefs."""
    try:
        if not tf.saved_model.contains_saved_model(str(folder)):
            raise ValueError("it has no saved_model.pb")
        with session.graph.as_default():
            meta_graph = tf.compat.v1.saved_model.load(session, ["serve"], str(folder))
    except Exception as error:  # the loader's errors share no base class
        cause = _cause(error)
        if "not a valid checkpoint" in cause:
            cause = "its variables/ folder is missing or incomplete"
        raise ModelError(f"{folder} cannot be loaded: {cause}") from None
    graph = meta_graph.graph_def
    bodies = (graph.node, *(function.node_def for function in graph.library.function))
    if any(node.op in _PYTHON_OPS for body in bodies for node in body):
        raise ModelError(f"{folder} calls Python code (tf.py_function), which no model server can run")
    definitions = protocol.SignatureDefMap().signature_def
    for name, definition in meta_graph.signature_def.items():
        definitions[name].ParseFromString(definition.SerializeToString())
    return definitions


def _as_array(result: Any) -> Tensor:
    return result if type(result) is np.ndarray else np.array(result, object if type(result) is bytes else None)


def _cause(error: Exception) -> str:
    """The sentence that says what is wrong, without graph nodes and stack traces."""
    text = str(getattr(error, "message", error))
    text = re.sub(r"\n\s*\[\[.*|\{\{.*?\}\}|Original stack trace.*", "", text, flags=re.DOTALL)
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    return (lines[-1] if "Detected at node" in text else " ".join(lines))[:300] or type(error).__name__
