"""Writing a fit as a SavedModel, with its card, report and warm-up requests."""

import keyword
import re
from pathlib import Path
from typing import Any

import msgspec

from fitserve_core.errors import StoreError
from fitserve_core.model.card import CARD_FILE, CARD_SIGNATURE, DEFAULT_SIGNATURE, Card
from fitserve_core.model.examples import example_inputs
from fitserve_core.model.report import REPORT_FILE
from fitserve_core.wire import proto, protocol
from fitserve_training.fitted import Computation, Fitted
from fitserve_training.framework import saved_model_pb2, system_cause, tf

_PLAIN_NAME = re.compile(r"(?!c[0-9]+$|self$|unknown)[a-z][a-z0-9_]*")


def export(fitted: Fitted, folder: Path) -> None:
    card = fitted.card
    computations = {DEFAULT_SIGNATURE: fitted.predict, **fitted.other_signatures}
    signatures = {name: _signature(card, computation) for name, computation in computations.items()}
    signatures[CARD_SIGNATURE] = _card_signature(card)
    try:
        tf.saved_model.save(tf.Module(), str(folder), signatures)
        _name_inputs(folder, card, list(computations))
        (folder / "assets.extra").mkdir()
        _write_warm_up(folder / "assets.extra/tf_serving_warmup_requests", card)
    except tf.errors.OpError as error:
        raise StoreError(f"cannot write the model: {system_cause(error)}") from None
    (folder / CARD_FILE).write_bytes(card.to_json())
    (folder / REPORT_FILE).write_bytes(msgspec.json.encode(fitted.report))
    for name, content in fitted.extra_files.items():
        (folder / "assets.extra" / name).write_bytes(content)


def _signature(card: Card, computation: Computation) -> Any:
    specs = [
        tf.TensorSpec(spec.shape, spec.dtype, alias) for spec, alias in zip(card.inputs, _aliases(card), strict=True)
    ]
    names = [spec.name for spec in card.inputs]

    def compute(*tensors: Any) -> dict[str, Any]:
        return computation(dict(zip(names, tensors, strict=True)))

    return tf.function(compute, autograph=False).get_concrete_function(*specs)


def _aliases(card: Card) -> list[str]:
    """The inputs' names inside the graph, which `tf.saved_model.load` shows. Model servers see the real ones.

    TensorFlow cannot export names like `größe`, or `Age` beside `age`, so those go by their position.
    """
    return [
        spec.name if _PLAIN_NAME.fullmatch(spec.name) and not keyword.iskeyword(spec.name) else f"c{index}"
        for index, spec in enumerate(card.inputs)
    ]


def _card_signature(card: Card) -> Any:
    """It takes an input that it ignores, because TF Serving's REST API cannot call a signature without one."""
    function = tf.function(lambda unused: {"card": tf.constant([card.to_json()])}, autograph=False)
    return function.get_concrete_function(tf.TensorSpec([None], tf.string, "unused"))


def _name_inputs(folder: Path, card: Card, signatures: list[str]) -> None:
    path = folder / "saved_model.pb"
    model = saved_model_pb2.SavedModel.FromString(path.read_bytes())
    for signature in signatures:
        inputs = model.meta_graphs[0].signature_def[signature].inputs
        infos = [inputs[alias].SerializeToString() for alias in _aliases(card)]
        inputs.clear()
        for spec, info in zip(card.inputs, infos, strict=True):
            inputs[spec.name].ParseFromString(info)
    path.write_bytes(model.SerializeToString(deterministic=True))
    (folder / "fingerprint.pb").unlink(missing_ok=True)  # it describes the file as it was


def _write_warm_up(path: Path, card: Card) -> None:
    log = protocol.PredictionLog()
    proto.encode(example_inputs(card) or {}, log.predict_log.request.inputs)
    with tf.io.TFRecordWriter(str(path)) as writer:
        writer.write(log.SerializeToString())
