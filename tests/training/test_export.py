import numpy as np

from fitserve_core.model import examples
from fitserve_core.model.card import Card, TensorSpec
from fitserve_core.model.report import Report
from fitserve_serving.backends.embedded.servable import Servable
from fitserve_training.export import export
from fitserve_training.fitted import Fitted
from fitserve_training.framework import tf

NAMES = ["Age", "age", "größe", "类别", "wind speed (m/s)", "c0", "c1", "a", "a_1", "class", "self", "name", "unknown"]
NAMES += [
    "unknown_0",
    "identity",
    "const",
    "total",
    "args_0",
    "tensors",
    "kwargs",
    "unused",
    "saver_filename",
    "_x",
    "x:0",
]


def test_any_input_name_reaches_its_own_tensor(tmp_path):
    inputs = {name: np.array([float(index)]) for index, name in enumerate(NAMES)}
    card = Card(
        kind="table",
        inputs=tuple(TensorSpec(name, "float64", (None,)) for name in NAMES),
        outputs=(TensorSpec("total", "float64", (None, len(NAMES))),),
        examples=examples.record(inputs, {}),
    )
    export(Fitted(card, Report(), lambda tensors: {"total": tf.stack([tensors[name] for name in NAMES], 1)}), tmp_path)

    assert Servable(tmp_path).run(inputs)["total"].tolist() == [list(range(len(NAMES)))]
    assert {"age", "c0"} <= tf.saved_model.load(str(tmp_path)).signatures["serving_default"].structured_input_signature[
        1
    ].keys()


def test_python_can_call_a_network_by_its_input_name(models):
    model = tf.saved_model.load(str(models / "bp/1"))
    outputs = model.signatures["serving_default"](inputs=tf.constant([[5.0, 10]]))["outputs"]
    np.testing.assert_allclose(outputs, [[0.8910897, 0.9043299]], atol=2e-7)
