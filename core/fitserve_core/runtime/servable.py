"""A servable, in TF Serving's sense: one loaded version of a SavedModel, whose signatures can be run."""

import math
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fitserve_core.errors import DeadlineError, FitserveError, InputError, LimitError, ModelError
from fitserve_core.model.card import CARD_SIGNATURE, DEFAULT_SIGNATURE, ORIGINAL_SIGNATURE
from fitserve_core.runtime.latency import has_bounded_latency
from fitserve_core.runtime.libtensorflow.api import Code, StatusError
from fitserve_core.runtime.libtensorflow.session import Function, Session, run_options
from fitserve_core.runtime.placement import nodes
from fitserve_core.runtime.warm_up import WARM_UP_FILE, warm_up_requests
from fitserve_core.wire import Tensor, Tensors, proto, protocol
from fitserve_core.wire.signatures import Signature

_MAX_OUTPUT_FILTERS = 64
_CHUNK_ROWS = 2048
_MAX_VALUES_WITHOUT_TIMEOUT = 100_000
_TIMEOUT_MESSAGE = "the model did not answer in time"
_INLINE = run_options(inter_op_thread_pool=-1)
"""Run on the calling thread. A timeout needs TensorFlow's thread pool, whose overhead exceeds a small model's time."""
_PYTHON_OPS = {"PyFunc", "PyFuncStateless", "EagerPyFunc"}


class _PreparedCall(NamedTuple):
    signature: Signature
    outputs: list[str]
    function: Function


class Servable:
    """A loaded SavedModel. It is thread-safe, and unloads with its last reference, so that running calls finish."""

    def __init__(self, folder: Path, *, warm_up: bool = True) -> None:
        """Load the SavedModel in `folder`, and run its warm-up requests. Raises ModelError."""
        self._session, meta_graph = _load(folder)
        # The signatures are copied, since a reference to part of a message keeps the whole graph in memory.
        self.signature_defs = protocol.SignatureDefMap(signature_def=dict(meta_graph.signature_def)).signature_def
        self._calls: dict[tuple[str, ...], _PreparedCall] = {}
        is_imported = ORIGINAL_SIGNATURE in self.signature_defs
        self._is_fitserve_export = CARD_SIGNATURE in self.signature_defs and not is_imported
        self.has_bounded_latency = self._is_fitserve_export or has_bounded_latency(meta_graph)
        """Whether a call's time depends only on the size of its inputs."""
        if warm_up and (folder / WARM_UP_FILE).exists():
            self._warm_up(folder / WARM_UP_FILE)

    def run(
        self,
        inputs: Tensors,
        signature: str = DEFAULT_SIGNATURE,
        outputs: Sequence[str] = (),
        deadline: float = math.inf,
    ) -> Tensors:
        """Check `inputs` against `signature`, run it, and return the named `outputs`, or all by default.

        `deadline` is a value of `time.monotonic`. Raises InputError, DeadlineError, LimitError or ModelError.
        """
        call = self._calls.get((signature, *outputs)) or self._prepare(signature, outputs)
        call.signature.check(inputs)
        feeds = [inputs[spec.name] for spec in call.signature.inputs]
        try:
            if self._is_fitserve_export:
                results = _run_in_chunks(call.function, feeds, deadline)
            elif self.has_bounded_latency and sum(feed.size for feed in feeds) <= _MAX_VALUES_WITHOUT_TIMEOUT:
                results = call.function(feeds, _INLINE)
            else:
                results = _run_with_timeout(call.function, feeds, deadline)
        except StatusError as error:
            raise _as_fitserve_error(error) from None
        computed = dict(zip(call.outputs, results, strict=True))
        return {name: computed[name] for name in outputs} if outputs else computed

    def _prepare(self, name: str, wanted: Sequence[str]) -> _PreparedCall:
        signature, definition = Signature.find(self.signature_defs, name), self.signature_defs[name]
        signature.check_outputs(wanted)
        if wanted and len(self._calls) >= _MAX_OUTPUT_FILTERS:
            # The session keeps a copy of the graph for each choice of outputs, so further choices share the full one.
            return self._calls.get((name,)) or self._prepare(name, ())
        outputs = list(wanted) or [spec.name for spec in signature.outputs]
        try:
            function = self._session.function(
                feeds=[definition.inputs[spec.name].name for spec in signature.inputs],
                fetches=[definition.outputs[output].name for output in outputs],
            )
        except StatusError as error:
            raise ModelError(f"signature {name!r} cannot run: {error}") from None
        call = self._calls[name, *wanted] = _PreparedCall(signature, outputs, function)
        return call

    def _warm_up(self, path: Path) -> None:
        try:
            for request in warm_up_requests(path):
                signature = request.model_spec.signature_name or DEFAULT_SIGNATURE
                self.run(proto.decode(request.inputs), signature, request.output_filter)
        except FitserveError as error:
            raise ModelError(f"the warm-up file {path} fails: {error}") from None


def _load(folder: Path) -> tuple[Session, protocol.Message]:
    """Return a session on the SavedModel in `folder`, and its MetaGraphDef."""
    if not any(folder.glob("saved_model.pb*")):
        raise ModelError(f"{folder} cannot be loaded: it has no saved_model.pb")
    try:
        session, meta_graph = Session.load(folder, protocol.ConfigProto(allow_soft_placement=True))
    except StatusError as error:
        raise ModelError(f"{folder} cannot be loaded: {_cause(error)}") from None
    # TensorFlow loads a model whose checkpoint is missing, and then fails on every call.
    if meta_graph.HasField("saver_def") and not (folder / "variables/variables.index").exists():
        raise ModelError(f"{folder} cannot be loaded: its variables/ folder is missing or incomplete")
    if any(node.op in _PYTHON_OPS for node in nodes(meta_graph.graph_def)):
        raise ModelError(f"{folder} calls Python code (tf.py_function), which no model server can run")
    return session, meta_graph


def _run_with_timeout(function: Function, feeds: list[Tensor], deadline: float) -> list[Tensor]:
    milliseconds = 0 if deadline == math.inf else math.ceil(_seconds_until(deadline) * 1000)
    return function(feeds, run_options(timeout_in_ms=milliseconds))


def _run_in_chunks(function: Function, feeds: list[Tensor], deadline: float) -> list[Tensor]:
    """Run an export of ours, whose rows are independent. Chunks bound the memory, and let the deadline be checked."""
    lengths = {feed.shape[:1] for feed in feeds}
    if len(lengths) > 1 or () in lengths:
        raise InputError("each input must have one entry for each row, and all the same number of rows")
    if len(feeds[0]) <= _CHUNK_ROWS:
        return function(feeds, _INLINE)
    chunks = []
    for start in range(0, len(feeds[0]), _CHUNK_ROWS):
        _seconds_until(deadline)
        chunks.append(function([feed[start : start + _CHUNK_ROWS] for feed in feeds], _INLINE))
    return [np.concatenate(parts) for parts in zip(*chunks, strict=True)]


def _seconds_until(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise DeadlineError(_TIMEOUT_MESSAGE)
    return seconds


def _as_fitserve_error(error: StatusError) -> FitserveError:
    match error.code:
        case Code.INVALID_ARGUMENT | Code.OUT_OF_RANGE:
            return InputError(f"the model refused the input: {_cause(error)}")
        case Code.RESOURCE_EXHAUSTED:
            return LimitError("the model ran out of memory on this input")
        case Code.DEADLINE_EXCEEDED:
            return DeadlineError(_TIMEOUT_MESSAGE)
        case _:
            return ModelError(f"the model failed: {_cause(error)}")


def _cause(error: StatusError) -> str:
    """Return TensorFlow's message on one line, without the graph nodes that it lists."""
    return " ".join(re.sub(r"\n\s*\[\[.*|\{\{.*?\}\}", "", str(error), flags=re.DOTALL).split())[:300]
