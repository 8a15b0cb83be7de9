"""What `add` makes of the models and tables that people have, and what it refuses."""

import os
import zipfile

import numpy as np
import pandas as pd
import pytest

import fitserve
from fitserve_core.model.report import read_report
from fitserve_core.runtime.servable import Servable
from fitserve_core.store import Store
from fitserve_training.framework import keras, tf
from tests.support import saved_models
from tests.training.imported import networks
from tests.training.imported.networks import dense, layers

LAYER = """
import keras

class Double(keras.layers.Layer):
    def call(self, x):
        return 2 * x
"""


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "models")


@pytest.fixture
def add(store):
    def add(model, data=None, target="y", name="m", **options):
        labelled = {} if data is None else {"data": data, "target": target}
        return fitserve.add(model, name=name, models=store.root, quiet=True, **labelled, **options)

    return add


@pytest.fixture(scope="module")
def regression():
    return networks.regression(rows=2400)


@pytest.fixture(scope="module")
def multiclass():
    return networks.multiclass()


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_a_file_runs_its_code_only_if_that_is_allowed(add, store, tmp_path, suffix):
    def leave_a_mark(x):
        __import__("os").environ["FITSERVE_TEST_MARK"] = "ran"
        return x + 1

    leave_a_mark.__name__ = "<lambda>"  # Keras then stores its bytecode.
    keras.Sequential([keras.Input((2,)), layers.Lambda(leave_a_mark)]).save(path := tmp_path / f"m{suffix}")

    os.environ.pop("FITSERVE_TEST_MARK", None)
    with pytest.raises(fitserve.InputError, match="--allow-code"):
        add(path)
    assert "FITSERVE_TEST_MARK" not in os.environ and not store.names()
    assert add(path, allow_code=True).card.examples.outputs == {"output_0": [[1.5, 1.5]]}
    assert os.environ.pop("FITSERVE_TEST_MARK") == "ran"


@pytest.mark.parametrize("shape", [None, (2,)])
def test_a_lambda_that_lost_its_imports_says_so(add, store, tmp_path, shape):
    given = keras.Input((2,))
    keras.Model(given, layers.Lambda(lambda x: tf.abs(x), shape)(given)).save(tmp_path / "m.keras")
    with pytest.raises(fitserve.InputError, match=r"'tf' is not defined.*named function.*--custom-objects"):
        add(tmp_path / "m.keras", allow_code=True)
    assert not store.names()

    (source := tmp_path / "mine.py").write_text("import tensorflow as tf\ndef size(x): return tf.abs(x)")
    exec(source.read_text(), defined := {"__name__": "mine"})
    keras.Model(given, layers.Lambda(defined["size"], shape)(given)).save(tmp_path / "m.keras")
    assert add(tmp_path / "m.keras", allow_code=True, custom_objects=source).released


def test_custom_layers_come_in_memory_or_with_their_source(add, tmp_path):
    (source := tmp_path / "mine.py").write_text(LAYER)
    exec(LAYER, defined := {"__name__": "mine"})
    model = keras.Sequential([keras.Input((1,)), defined["Double"]()])
    model.save(tmp_path / "m.keras")
    with pytest.raises(fitserve.InputError, match=r"'Double'.*--custom-objects"):
        add(tmp_path / "m.keras")
    first, second = add(model), add(tmp_path / "m.keras", custom_objects=source)
    assert first.card.examples.outputs == second.card.examples.outputs == {"output_0": [[1.0]]}
    assert (first.released, second.released, second.breaks_callers) == (True, False, False)


def test_an_export_that_differs_from_keras_is_refused(add, store):
    class Eager(layers.Layer):
        def call(self, x):
            return x + float(tf.executing_eagerly())

    with pytest.raises(fitserve.ModelError, match="does not answer as Keras does"):
        add(keras.Sequential([keras.Input((1,)), Eager()]))
    assert not store.names()


def test_a_model_that_tf_serving_cannot_run_says_so(add):
    (warning,) = add(keras.Sequential([keras.Input((4, 4, 4)), layers.Conv2D(4, 1, groups=2)])).card.warnings
    assert "--xla_cpu_compilation_enabled" in warning


def test_intervals_hold_new_rows_and_widen_for_a_gap(add, store, regression):
    known, new = regression.table[:800], regression.table[800:]
    add(regression.model, known[["id", "c", "y", "a", "b"]].assign(extra=np.arange(800) * 1e3))
    model = fitserve.load("m", models=store.root)
    assert [column.name for column in model.card.columns] == ["a", "b", "c"]
    for rows in (new, new.assign(b=np.nan)):
        scored = model.predict(rows).to_pandas()
        assert rows.y.between(scored.lower, scored.upper).mean() == pytest.approx(0.9, abs=0.04)
    assert scored.notices.str.contains("is missing").all()
    imputed = regression.inputs[800:] * [1, 0, 1] + [0, np.quantile(known.b, 0.5, method="lower"), 0]
    np.testing.assert_allclose(scored.prediction, np.ravel(regression.model(imputed)), atol=1e-3)


def test_weights_count_in_the_error_and_the_intervals_and_fill_no_input(add, store, regression):
    # The heavy rows are three times as noisy, so an interval that ignored the weights would hold too few of them.
    weights = np.tile([0, 1, 1, 1, 1, 1, 1, 1, 1, 20], 240)
    errors = (regression.table.y - regression.predictions()) * np.where(weights > 1, 3, 1)
    table = regression.table.assign(y=regression.predictions() + errors, exposure=weights)
    card = add(regression.model, table[:1200], weight="exposure").card
    assert ([column.name for column in card.columns], card.score.rows) == (["a", "b", "c"], 1080)
    assert card.score.error == pytest.approx(np.average(errors[:1200] ** 2, weights=weights[:1200]) ** 0.5, 1e-4)

    new = table[1200:]
    scored = fitserve.load("m", models=store.root).predict(new).to_pandas()
    assert np.average(new.y.between(scored.lower, scored.upper), weights=new.exposure) == pytest.approx(0.9, abs=0.04)
    (measured,) = fitserve.evaluate("m", new, models=store.root).versions
    assert measured.error == pytest.approx(np.average(errors[1200:] ** 2, weights=new.exposure) ** 0.5, 1e-4)

    later = add(regression.model, table[:1200], ignore=["exposure"])
    assert later.released and "measured with --weight 'exposure'" in later.card.warnings[-1]
    assert read_report(store.folder("m", 2)).comparisons[0].rows == 1200


def test_whole_number_weights_give_the_class_figures_of_repeated_rows(add, multiclass):
    table = multiclass.table.assign(n=np.arange(300) % 4)
    weighted = add(multiclass.model, table, weight="n").card.score
    repeated = add(multiclass.model, table.loc[table.index.repeat(table.n), [*"abcdy"]], name="repeated").card.score
    assert (weighted.error, weighted.accuracy) == pytest.approx((repeated.error, repeated.accuracy))
    assert [(each.rows, each.found) for each in weighted.classes] == [
        (each.rows, each.found) for each in repeated.classes
    ]


def test_a_network_that_learnt_scaled_numbers_is_told_so(add, regression, multiclass):
    raw_target = regression.table[:300].assign(y=lambda table: 1000 * table.y + 5000)
    raw_inputs = multiclass.table.assign(a=30 * multiclass.table.a + 100)
    for name, model, table in ("target", regression.model, raw_target), ("inputs", multiclass.model, raw_inputs):
        added = add(model, table, name=name)
        assert not added.released and any("put that scaling into the network" in each for each in added.card.warnings)
    assert add(multiclass.model, multiclass.table).card.warnings == ()


def test_weights_may_be_an_array_beside_arrays(add, regression):
    weights, errors = np.arange(2400) % 5, regression.table.y - regression.predictions()
    added = add(regression.model, regression.inputs, regression.table.y.to_numpy(), weight=weights)
    assert added.card.score.error == pytest.approx(np.average(errors**2, weights=weights) ** 0.5, 1e-4)


def test_a_word_of_the_networks_own_is_not_read_as_a_similar_one_of_the_rows(add, store):
    words = ["Acme Inc", "Mbps", "1.1", "Other", "Acme Inc.", "MBps", "1.10", "NA", "None", " ?", "Rare"]
    given = keras.Input((1,), dtype="string", name="c")
    model = keras.Model(given, dense(1)(layers.StringLookup(vocabulary=words, output_mode="one_hot")(given)))
    own = np.ravel(model(tf.constant(words)[:, None]))
    add(model, pd.DataFrame({"c": words[:4] * 50, "y": np.tile(own[:4], 50) + np.linspace(-0.1, 0.1, 200)}))
    reply = fitserve.load("m", models=store.root).predict([{"c": word} for word in [*words, "OTHER"]])
    np.testing.assert_allclose(reply.to_pandas().prediction, [*own, own[3]], atol=1e-6)


def test_targets_in_another_order_than_the_networks_units_are_refused(add, store):
    random, model = np.random.default_rng(0), keras.Sequential([keras.Input((1,)), layers.Dense(2)])
    model.set_weights([np.array([[8.0, 8.0]]), np.array([12.0, 16.0])])
    x = random.normal(size=(200, 1))
    table = pd.DataFrame(np.c_[x, model(x) + random.normal(size=(200, 2))], columns=["x", "low", "high"])
    with pytest.raises(fitserve.InputError, match=r"another order.*Maybe: 'low', 'high'"):
        add(model, table, ["high", "low"])
    assert not store.names()
    assert add(model, table, ["low", "high"]).released


def test_an_input_cannot_be_the_weight(add, store):
    case = networks.binary()
    with pytest.raises(fitserve.InputError, match="'age' is an input of the network, so it cannot be the --weight"):
        add(case.model, case.table, weight="age")
    assert not store.names()


def test_the_gate_holds_back_a_network_that_learnt_other_labels(add, multiclass):
    assert add(multiclass.model, multiclass.table).released
    swapped = keras.Sequential([keras.Input((4,)), dense(3)])
    swapped.set_weights([each[..., [1, 0, 2]] for each in multiclass.model.get_weights()])
    held = add(swapped, multiclass.table)
    assert not held.released and "worse than that of version 1" in held.objections[-1]
    assert "in the order 1,0,2" in held.card.warnings[0]

    told = add(swapped, multiclass.table, classes=[1, 0, 2])
    assert told.released and told.card.target.classes == ("0", "1", "2")
    assert told.card.score.error == pytest.approx(multiclass.error())


def test_several_outputs_and_units_are_several_targets(add, store):
    random, given = np.random.default_rng(0), keras.Input((2,))
    model = keras.Model(given, [dense(2, name="sizes")(given), dense(1, size=5, name="sold")(given)])
    table = pd.DataFrame(random.normal(size=(200, 2)), columns=["a", "b"])
    sizes, logits = (np.asarray(each, float) for each in model(table.to_numpy()))
    table = table.assign(w=sizes[:, 0] + 0.01, h=sizes[:, 1] - 0.02, sold=logits[:, 0] > 0)
    table.loc[:49, "h"] = np.nan
    card = add(model, table, ["w", "h", "sold"], output=["sizes", "sizes", "sold"], threshold=0.4).card
    scores = [each.score for each in card.by_target().values()]
    assert [each.rows for each in scores] == [200, 150, 200]
    wanted = [0.01, 0.02, np.logaddexp(0, -np.abs(logits)).mean()]
    assert [each.error for each in scores] == pytest.approx(wanted, rel=1e-3)
    again = add(model, table, ["w", "h", "sold"], output=["sizes", "sizes", "sold"])
    assert again.released and len(read_report(store.folder("m", 2)).other_targets[0].comparisons) == 1
    [reply] = fitserve.load("m", models=store.root).predict(table[:1]).predictions
    assert reply["h"]["value"] == pytest.approx(sizes[0, 1], abs=1e-5) and card.targets[2].threshold == 0.4


def test_a_target_gets_the_output_of_its_name_though_another_has_none(add):
    given, x = keras.Input((1,)), np.linspace(0, 9, 40)
    model = keras.Model(given, {"area": given * 2, "cost": given * 3})
    card = add(model, pd.DataFrame({"x": x, "price": 3 * x + 0.1, "area": 2 * x + 0.2}), ["price", "area"]).card
    assert [each.score.error for each in card.by_target().values()] == pytest.approx([0.1, 0.2], rel=1e-3)


def test_one_hot_columns_are_not_taken_for_separate_logits(add, store, multiclass):
    inputs, flags = multiclass.table[list("abcd")], pd.get_dummies(multiclass.table.y, prefix="is")
    with pytest.raises(fitserve.InputError, match="exactly one of 'is_0', 'is_1', 'is_2'"):
        add(multiclass.model, inputs.join(flags), list(flags))
    assert not store.names()
    card = add(multiclass.model, inputs, flags).card
    assert (card.target.classes, card.score.error) == (tuple(flags), pytest.approx(multiclass.error()))
    assert len(add(multiclass.model, inputs.join(flags), list(flags), output_type="logits").card.targets) == 3


def test_a_matrix_is_filled_as_the_released_network_has_it(add, multiclass):
    backwards = keras.Sequential([keras.Input((4,)), dense(3)])
    kernel, bias = multiclass.model.get_weights()
    backwards.set_weights([kernel[::-1], bias])
    add(multiclass.model, multiclass.table)
    for options in ({"columns": list("dcba")}, {}, {}):
        added = add(backwards, multiclass.table, **options)
        assert added.released and added.card.score.error == pytest.approx(multiclass.error())


def test_the_normalization_layer_of_an_inner_model_orders_the_columns(add, regression):
    outer = keras.Sequential([keras.Input((3,)), regression.model, layers.Rescaling(1)])
    card = add(outer, regression.table[["c", "a", "b", "y"]][:300]).card
    assert [column.name for column in card.columns] == ["a", "b", "c"]


def test_numbers_with_decimal_commas_are_no_lists(add, multiclass, tmp_path):
    multiclass.table.to_csv(path := tmp_path / "rows.csv", sep=";", decimal=",", index=False)
    assert add(multiclass.model, path).card.score.error == pytest.approx(multiclass.error())


@pytest.mark.parametrize(("dtype", "number"), [("int32", 0.5), ("int32", 2**31), ("uint8", -1), ("int64", 2**60 + 1)])
def test_a_number_that_an_integer_input_would_change_is_refused(add, dtype, number):
    model = keras.Sequential([keras.Input((1,), dtype=dtype), layers.Rescaling(1)])
    with pytest.raises(fitserve.InputError, match=r"takes whole numbers.* and 'user' has others"):
        add(model, pd.DataFrame({"user": [number, 1] * 10, "y": range(20)}))


def test_a_saved_model_keeps_its_own_signatures(add, store, tmp_path):
    x = np.linspace(0, 9, 50)
    source = saved_models.tf1_half_plus_two(tmp_path / "tf1")
    card = add(source, pd.DataFrame({"size": x, "y": x / 2 + 2.25})).card
    assert card.score.error == pytest.approx(0.25, rel=1e-4)
    stored = Servable(store.folder("m", 1))
    assert stored.run({"size": np.array([3.0])})["value"].tolist() == [3.5]
    for signature in ("predict", "original"):
        assert stored.run({"x": np.array([[3]], "float32")}, signature)["y"].tolist() == [[3.5]]


def test_token_ids_of_any_length(add):
    random = np.random.default_rng(0)
    embedding = layers.Embedding(9, 1, keras.initializers.Constant(np.arange(9.0)[:, None]))
    model = keras.Sequential([keras.Input((None,), dtype="int32"), embedding, layers.GlobalAveragePooling1D()])
    tokens = [random.integers(0, 9, random.integers(1, 6)).tolist() for _ in range(60)]
    table = pd.DataFrame({"words": [" ".join(map(str, each)) for each in tokens], "y": list(map(np.mean, tokens))})
    card = add(model, table.assign(y=table.y + 0.5)).card
    assert (card.columns, card.inputs[0].shape, card.score.error) == ((), (None, None), pytest.approx(0.5, rel=1e-4))
    table.loc[50, "words"] = "3 99"
    with pytest.raises(fitserve.InputError, match=r"row 50: .* 99 is not in"):
        add(model, table)


def test_image_files_that_are_named_by_number(add, tmp_path):
    case = networks.images(tmp_path, rows=60)
    case.table.assign(file=case.table.file.str.removeprefix("images/")).to_csv(path := tmp_path / "images/rows.csv")
    assert add(case.model, path).card.score.error == pytest.approx(case.error(), rel=1e-4)


def test_arrays_as_keras_takes_them(add, tmp_path):
    case = networks.images(tmp_path, rows=60)
    card = add(case.model, case.inputs, keras.utils.to_categorical(case.indices), classes=case.classes).card
    assert (card.target.classes, card.score.error) == (case.classes, pytest.approx(case.error(), rel=1e-4))
    with pytest.raises(fitserve.InputError, match=r"has the shape \[3, 4, 4\]"):
        add(case.model, case.inputs.transpose(0, 3, 1, 2), case.indices)


def test_true_values_may_be_a_list_and_arrays_have_no_column_to_name(add, multiclass):
    inputs, labels = multiclass.table[list("abcd")], multiclass.table.y.astype(str).tolist()
    assert add(multiclass.model, inputs, labels).card.score.error == pytest.approx(multiclass.error())
    with pytest.raises(fitserve.InputError, match="the true values themselves"):
        add(multiclass.model, inputs.to_numpy(), "y")


def test_a_list_of_arrays_for_several_inputs_and_outputs(add):
    given = [keras.Input((2,)), keras.Input((3,))]
    model = keras.Model(given, [dense(1)(each) for each in given])
    x = [np.random.default_rng(width).normal(size=(40, width)) for width in (2, 3)]
    y = [np.asarray(each) + error for each, error in zip(model(x), (0.1, 0.2), strict=True)]
    assert [each.score.error for each in add(model, x, y).card.by_target().values()] == pytest.approx([0.1, 0.2], 1e-3)


@pytest.fixture(scope="module")
def exported(multiclass, tmp_path_factory):
    multiclass.model.export(folder := tmp_path_factory.mktemp("exported") / "m", verbose=False)
    return folder


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda table: table, {"target": "label"}, "no column 'label' for --target"),
        (lambda table: table, {"target": "a", "ignore": ["y"]}, "takes 4 columns"),
        (lambda table: table.assign(y=table.a), {}, "tells 3 classes apart, and 'y' has 300 different values"),
        (lambda table: table.assign(e=table.a * 2), {}, "has 5 for it.*--columns"),
        (lambda table: table.assign(d="red").drop(columns="id"), {}, "column 'd' has text such as 'red'"),
        (lambda table: table, {"columns": list("abc")}, "--columns names 3, and the network takes 4"),
        (lambda table: table.assign(y=table.y.map({0: "z", 1: "m", 2: "a"})), {}, "--classes. Maybe: z,m,a"),
        (lambda table: table, {"classes": list("xyz")}, "has '0', '1', '2', which --classes does not name"),
        (lambda table: table, {"classes": [0, 1]}, "3 classes apart, and --classes names '0', '1'"),
        (lambda table: table, {"output": "nope"}, "--output names"),
        (lambda table: table, {"output_type": "value"}, "has 3 values"),
        (lambda table: table, {"output_type": "odds"}, "expected one of"),
        (lambda table: table[:5], {}, "takes at least"),
        (lambda table: table.assign(a=1e300), {}, "not finite for 300 rows"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(add, store, multiclass, exported, change, options, words):
    with pytest.raises(fitserve.FitserveError, match=words):
        add(exported, change(multiclass.table), **options)
    assert not store.names()


def test_an_ambiguous_or_random_output_is_refused(add, store):
    table = pd.DataFrame({"x": np.linspace(0, 1, 40), "y": np.arange(40) // 20})
    given = keras.Input((1,))
    with pytest.raises(fitserve.InputError, match="a value, a probability or logits"):
        add(keras.Model(given, given * 0.8), table)
    with pytest.raises(fitserve.InputError, match="looks like a probability, but 'y' runs from 0 to 39"):
        add(keras.Model(given, keras.ops.sigmoid(given)), table.assign(y=range(40)))
    with pytest.raises(fitserve.InputError, match="for two classes, and 'y' has 4 different texts"):
        add(keras.Model(given, keras.ops.sigmoid(given)), table.assign(y=list("abcd") * 10))
    with pytest.raises(fitserve.ModelError, match="is random"):
        add(keras.Model(given, layers.GaussianNoise(1)(given, training=True)), table)
    assert not store.names()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gone.keras", "no such file"),
        ("text.keras", "cut short"),
        ("text.h5", "signature"),
        ("empty.keras", "config.json"),
        ("m.weights.h5", "whole model"),
    ],
)
def test_a_bad_file_is_refused(add, store, multiclass, tmp_path, name, cause):
    for each in ("text.keras", "text.h5"):
        (tmp_path / each).write_text("no model")
    zipfile.ZipFile(tmp_path / "empty.keras", "w").close()
    multiclass.model.save_weights(tmp_path / "m.weights.h5")
    with pytest.raises(fitserve.InputError, match=f"{name} cannot be loaded: .*{cause}"):
        add(tmp_path / name)
    assert not store.names()
