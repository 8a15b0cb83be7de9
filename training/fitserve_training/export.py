"""Writing a fit as a SavedModel, with its card, report and warm-up requests."""

import keyword
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from fitserve_core.errors import StoreError
from fitserve_core.model.card import CARD_FILE, CARD_SIGNATURE, DEFAULT_SIGNATURE, Card, TensorSpec
from fitserve_core.model.examples import example_inputs
from fitserve_core.model.report import REPORT_FILE, Report
from fitserve_core.runtime.warm_up import WARM_UP_FILE
from fitserve_core.wire import proto, protocol
from fitserve_training.fitted import Computation, Fitted
from fitserve_training.framework import saved_model_pb2, system_cause, tf

_PLAIN_NAME = re.compile(r"(?!c[0-9]+$|self$|unknown)[a-z][a-z0-9_]*")
_MOST_BYTES_IN_A_CONSTANT = 16_384


def export(fitted: Fitted, folder: Path) -> None:
    """Write the SavedModel and its `assets.extra` into `folder`. Raises StoreError if they cannot be written."""
    card = fitted.card
    offered = {DEFAULT_SIGNATURE: [spec.name for spec in card.outputs], **fitted.other_signatures}
    graph = _Graph(card, fitted.compute)
    signatures = {name: _signature(card, graph, outputs) for name, outputs in offered.items()}
    signatures[CARD_SIGNATURE] = _card_signature(card)
    try:
        tf.saved_model.save(tf.train.Checkpoint(weights=list(graph.weights.values())), str(folder), signatures)
        name_inputs(folder, card.inputs, list(offered))
        write_extras(folder, card, fitted.report)
    except tf.errors.OpError as error:
        raise StoreError(f"cannot write the model: {system_cause(error)}") from None
    for name, content in fitted.extra_files.items():
        (folder / "assets.extra" / name).write_bytes(content)


def write_extras(folder: Path, card: Card, report: Report) -> None:
    """Write the card, the report and the warm-up requests into the `assets.extra` of the SavedModel in `folder`."""
    (folder / "assets.extra").mkdir(exist_ok=True)
    _write_warm_up(folder / WARM_UP_FILE, card)
    (folder / CARD_FILE).write_bytes(card.to_json())
    (folder / REPORT_FILE).write_bytes(msgspec.json.encode(report))


class _Graph:
    """A computation as one function that all signatures call, with its large constants turned into variables.

    A model server holds a variable once, but a constant in each of the many copies that it makes of a graph.
    """

    def __init__(self, card: Card, compute: Computation) -> None:
        with tf.Graph().as_default() as traced:
            inputs = {spec.name: tf.compat.v1.placeholder(spec.dtype, spec.shape) for spec in card.inputs}
            self._outputs = {name: tensor.name for name, tensor in compute(inputs).items()}
        self._inputs = [tensor.name for tensor in inputs.values()]
        self._rest = tf.compat.v1.GraphDef(versions=traced.graph_def_versions)
        self.weights = {}
        nodes = traced.as_graph_def().node
        # Importing refuses a replacement for what no node reads, and tracing leaves such constants behind.
        self._read = {f"{name}:0" for node in nodes for name in node.input}
        for node in nodes:
            if node.op == "Const" and len(node.attr["value"].tensor.tensor_content) > _MOST_BYTES_IN_A_CONSTANT:
                if (name := f"{node.name}:0") in self._read:
                    self.weights[name] = tf.Variable(tf.make_ndarray(node.attr["value"].tensor), trainable=False)
            elif node.op != "Placeholder":
                self._rest.node.append(node)
        self.call = tf.function(self._call, autograph=False)

    def _call(self, *tensors: Any) -> dict[str, Any]:
        given = {name: each for name, each in zip(self._inputs, tensors, strict=True) if name in self._read}
        given |= {name: variable.value() for name, variable in self.weights.items()}
        outputs = tf.import_graph_def(self._rest, given, list(self._outputs.values()), name="")
        return dict(zip(self._outputs, outputs, strict=True))


def _signature(card: Card, graph: _Graph, outputs: Sequence[str]) -> Any:
    def compute(*tensors: Any) -> dict[str, Any]:
        computed = graph.call(*tensors)
        return {name: computed[name] for name in outputs}

    return tf.function(compute, autograph=False).get_concrete_function(*exportable_specs(card.inputs))


def exportable_specs(specs: Sequence[TensorSpec]) -> list[Any]:
    """TensorFlow's specs for these inputs, under names that `name_inputs` turns into the real ones."""
    return [tf.TensorSpec(spec.shape, spec.dtype, alias) for spec, alias in zip(specs, _aliases(specs), strict=True)]


def _aliases(specs: Sequence[TensorSpec]) -> list[str]:
    """The inputs' names inside the graph, which `tf.saved_model.load` shows. Model servers see the real ones.

    TensorFlow cannot export names like `größe`, or `Age` beside `age`, so those go by their position.
    """
    return [
        spec.name if _PLAIN_NAME.fullmatch(spec.name) and not keyword.iskeyword(spec.name) else f"c{index}"
        for index, spec in enumerate(specs)
    ]


def _card_signature(card: Card) -> Any:
    """The signature that gives the card. It has an unused input, since TF Serving's REST API cannot do without one."""
    function = tf.function(lambda unused: {"card": tf.constant([card.to_json()])}, autograph=False)
    return function.get_concrete_function(tf.TensorSpec([None], tf.string, "unused"))


def name_inputs(folder: Path, specs: Sequence[TensorSpec], signatures: Sequence[str]) -> None:
    """Give the inputs of these signatures their real names, in place of those from `exportable_specs`."""
    path = folder / "saved_model.pb"
    model = saved_model_pb2.SavedModel.FromString(path.read_bytes())
    for signature in signatures:
        inputs = model.meta_graphs[0].signature_def[signature].inputs
        infos = [inputs[alias].SerializeToString() for alias in _aliases(specs)]
        inputs.clear()
        for spec, info in zip(specs, infos, strict=True):
            inputs[spec.name].ParseFromString(info)
    path.write_bytes(model.SerializeToString(deterministic=True))
    (folder / "fingerprint.pb").unlink(missing_ok=True)  # It describes the file before this change.


def _write_warm_up(path: Path, card: Card) -> None:
    with tf.io.TFRecordWriter(str(path)) as writer:
        if inputs := example_inputs(card):
            log = protocol.PredictionLog()
            proto.encode(inputs, log.predict_log.request.inputs)
            writer.write(log.SerializeToString())
