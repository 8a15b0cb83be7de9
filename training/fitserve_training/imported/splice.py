"""Splicing the columns and output heads into an imported SavedModel's graph, as its new default signature.

The graph only gains nodes. Its weights, lookup tables, assets and signatures stay, so it loads wherever it did before,
and a program can go on calling the network by its own tensors.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Mapping
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fitserve_core.errors import StoreError
from fitserve_core.model.card import CARD_SIGNATURE, DEFAULT_SIGNATURE, ORIGINAL_SIGNATURE, Card
from fitserve_core.model.report import Report
from fitserve_core.runtime.importing import copy_saved_model
from fitserve_core.runtime.placement import read_saved_model, write_saved_model
from fitserve_core.wire import Tensors
from fitserve_training.export import write_extras
from fitserve_training.framework import saved_model_pb2, system_cause, tf
from fitserve_training.imported.network import Network

Symbols = Mapping[str, Any]
"""Tensors of TensorFlow's, by name."""

_COPY = "fitserve/network/"


@dataclass(frozen=True)
class Wrapper:
    """The TensorFlow operations around a network."""

    network: Network
    before: Callable[[Symbols], Symbols]
    """From the card's inputs to the network's."""
    after: Callable[[Symbols, Symbols], Symbols]
    """From the card's inputs and the network's outputs to the card's outputs."""

    def run(self, inputs: Tensors) -> Tensors:
        """The outputs that the spliced model must give for these rows."""
        given = {name: tf.constant(tensor) for name, tensor in inputs.items()}
        computed = self.network.run({name: tensor.numpy() for name, tensor in self.before(given).items()})
        return {name: tensor.numpy() for name, tensor in self.after(given, computed).items()}


@dataclass(frozen=True)
class Measured:
    """An imported network with its full card, ready to be stored."""

    card: Card
    report: Report
    wrapper: Wrapper


def splice(measured: Measured, folder: Path) -> None:
    """Write the network, its new signatures and its `assets.extra` into `folder`. Raises StoreError."""
    copy_saved_model(measured.wrapper.network.folder, folder)
    model = saved_model_pb2.SavedModel.FromString(read_saved_model(folder).SerializeToString())
    served = next(each for each in model.meta_graphs if list(each.meta_info_def.tags) == [tf.saved_model.SERVING])
    _add_signatures(served, measured.card, measured.wrapper)
    write_saved_model(folder, model)
    try:
        write_extras(folder, measured.card, measured.report)
    except tf.errors.OpError as error:
        raise StoreError(f"cannot write the model: {system_cause(error)}") from None


def _add_signatures(meta_graph: Any, card: Card, wrapper: Wrapper) -> None:
    network, signatures = wrapper.network, meta_graph.signature_def
    placeholder, signature_of = tf.compat.v1.placeholder, tf.compat.v1.saved_model.predict_signature_def
    with tf.Graph().as_default() as graph, tf.name_scope("fitserve"):
        inputs = {spec.name: placeholder(spec.dtype, spec.shape) for spec in card.inputs}
        fed = wrapper.before(inputs)
        computed = {spec.name: placeholder(spec.dtype, spec.shape) for spec in network.outputs}
        predicting = signature_of(inputs, wrapper.after(inputs, computed))
        giving_card = signature_of({"unused": placeholder(tf.string, [None])}, {"card": tf.constant([card.to_json()])})

    own = signatures[network.card.signature]
    copies = _copies_downstream(meta_graph.graph_def, [_node_of(info.name) for info in own.inputs.values()])
    added = {node.name: node for node in graph.as_graph_def().node}
    for name, tensor in fed.items():
        _connect(copies[_node_of(own.inputs[name].name)], tensor.name, own.inputs[name].dtype)
    for name, tensor in computed.items():
        _connect(added[tensor.op.name], _in_copy(own.outputs[name].name, copies), own.outputs[name].dtype)
    meta_graph.graph_def.node.extend([*copies.values(), *added.values()])

    signatures[ORIGINAL_SIGNATURE].CopyFrom(signatures.get(DEFAULT_SIGNATURE, own))
    signatures[DEFAULT_SIGNATURE].CopyFrom(predicting)
    signatures[CARD_SIGNATURE].CopyFrom(giving_card)


def _copies_downstream(graph_def: Any, inputs: list[str]) -> dict[str, Any]:
    """A renamed copy of the `inputs` and of each node that depends on them, by its old name. No weight is copied.

    In a model from TensorFlow 2 that is little more than one function call. Its own placeholders have to stay as they
    are, since TensorFlow cannot always feed any other kind of node.
    """
    nodes, consumers = {node.name: node for node in graph_def.node}, defaultdict(list)
    for node in graph_def.node:
        for source in node.input:
            consumers[_node_of(source)].append(node.name)
    copies, waiting = {}, list(inputs)
    while waiting:
        if (name := waiting.pop()) not in copies:
            copies[name] = deepcopy(nodes[name])
            waiting += consumers[name]
    for node in copies.values():
        node.name, node.input[:] = _COPY + node.name, [_in_copy(source, copies) for source in node.input]
    return copies


def _node_of(source: str) -> str:
    """The node's name in a reference to one of its tensors, `name:0`, or to itself as a control input, `^name`."""
    return source.removeprefix("^").partition(":")[0]


def _in_copy(source: str, copies: Container[str]) -> str:
    name = _node_of(source)
    return source.replace(name, _COPY + name, 1) if name in copies else source


def _connect(placeholder: Any, source: str, dtype: int) -> None:
    """Turn a placeholder into a node that passes the tensor `source` on."""
    placeholder.op, placeholder.input[:] = "Identity", [source]
    placeholder.attr.clear()
    placeholder.attr["T"].type = dtype
