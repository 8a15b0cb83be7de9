import inspect
import pickle
from datetime import date

import numpy as np
import pandas
import polars
import pytest

import fitserve
from fitserve.training import find_job
from fitserve_core.errors import InputError
from fitserve_training.tables.spec import TableSpec
from tests.core.tables.cards import AREA, CITY, GARDEN, SOLD, doubling, model_of, table_card, tensor_card

CARD = table_card(AREA, CITY, GARDEN, SOLD)
COLUMNS = {"sold": [date(2024, 3, 9), None], "city": ["Köln", None], "garden": [True, None], "area": [1.1, None]}
PANDAS = pandas.DataFrame(COLUMNS, index=["p", "q"]).astype(
    {"sold": "datetime64[ns]", "city": "category", "garden": "boolean", "area": "Float64"}
)


@pytest.mark.parametrize(
    "rows",
    [
        PANDAS,
        PANDAS.astype({"area": "Float32", "city": "string"}),
        PANDAS.astype(object),
        PANDAS.convert_dtypes(dtype_backend="pyarrow"),
        PANDAS.set_index("city"),
        PANDAS.to_dict("records"),
        PANDAS.to_dict("list"),
        COLUMNS | {"area": np.float32([1.1, np.nan])},
        COLUMNS | {"area": pandas.Series([1.1, None], dtype="Float32")},
        COLUMNS | {"area": polars.Series([1.1, None], dtype=polars.Float32)},
        [row for _, row in PANDAS.iterrows()],
        polars.DataFrame(COLUMNS, schema_overrides={"city": polars.Categorical, "area": polars.Float32}),
        polars.LazyFrame(COLUMNS),
    ],
)
def test_dtypes_and_missing_values(rows):
    seen = []
    reply = model_of(CARD, lambda inputs: seen.append(inputs) or doubling(inputs)).predict(rows)
    np.testing.assert_equal(
        {name: array.tolist() for name, array in seen[0].items()},
        {"area": [1.1, np.nan], "city": ["Köln".encode(), b""], "garden": [b"true", b""], "sold": [b"2024-03-09", b""]},
    )
    assert ([each["value"] for each in reply.predictions], reply.notices) == ([2.2, 0], [])


def test_a_reply_as_a_frame_has_the_index_and_every_rows_notices():
    frame = pandas.DataFrame({"area": np.arange(3000.0, 7500)}, index=np.arange(4500)[::-1])
    reply = pickle.loads(pickle.dumps(model_of(table_card(AREA)).predict(frame)))
    scored = frame.join(reply.to_pandas())
    assert list(scored) == ["area", "prediction", "lower", "upper", "notices"]
    assert (scored["prediction"] == 2 * scored["area"]).all()
    assert ((scored["notices"] != "") == (scored["area"] > 5000)).all()
    assert [notice.row for notice in reply.notices] == list(range(2001, 2101))


def test_a_reply_to_a_list_says_where_its_notices_end():
    notices = model_of(table_card(AREA)).predict([1] + [9000] * 101).to_pandas()["notices"].tolist()
    assert [notice[:9] for notice in notices] == ["", *["area: 900"] * 100, "not known"]


def test_an_error_counts_rows_as_iloc_does():
    with pytest.raises(InputError, match="'five' on row 2500") as error:
        model_of(table_card(AREA)).predict(pandas.DataFrame({"area": [1] * 2500 + ["five"]}))
    assert error.value.details[0].row == 2500


def test_a_frame_without_rows_has_no_predictions():
    for classes, names in {(): ["lower", "upper"], ("a", "b"): ["probability_a", "probability_b"]}.items():
        scored = model_of(table_card(AREA, classes=classes)).predict(PANDAS[:0]).to_pandas()
        assert (len(scored), list(scored)) == (0, ["prediction", *names, "notices"])


def test_rows_that_are_nested_without_end_are_refused():
    rows = []
    rows.append(rows)
    with pytest.raises(InputError, match="nested too deeply"):
        model_of(CARD).predict(rows)


def test_a_network_takes_a_frames_numbers_by_name_or_in_order():
    model = model_of(tensor_card(("x", "float32", (None, 2))), lambda inputs: {"out": inputs["x"]})
    for frame in (pandas.DataFrame([[5, 0.1]]), polars.DataFrame({"x_2": [0.1], "id": [3], "x_1": [5]})):
        assert model.predict(frame).to_pandas().to_dict("list") == {"prediction_1": [5], "prediction_2": [0.1]}


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (PANDAS, {}, "with target="),
        (PANDAS, {"target": "类别"}, "choose one with name="),
        (PANDAS, {"target": "areas"}, "the DataFrame has no column 'areas'"),
        (np.zeros((30, 2)), {"target": 1}, "got ndarray from numpy"),
        (PANDAS, {"target": PANDAS["area"]}, "takes the name of a column"),
    ],
)
def test_what_cannot_be_trained_on(tmp_path, source, options, message):
    with pytest.raises(InputError, match=message):
        fitserve.train(source, models=tmp_path, quiet=True, **options)


def test_train_has_a_documented_argument_for_each_key_of_a_spec():
    arguments = inspect.signature(fitserve.train).parameters
    assert set(TableSpec.__struct_fields__) - set(arguments) == {"table"}
    assert [name for name in arguments if f" {name}: " not in fitserve.train.__doc__] == []


def test_trains_arguments_may_come_from_numpy_and_pandas(tmp_path):
    given = {"target": 3, "group": 0, "ignore": PANDAS.columns[:2], "private": "area", "kinds": {1: "category"}}
    given |= {"missing": [-999], "layers": np.array([8]), "interval": np.float64(0.8)}
    spec = find_job([PANDAS], None, tmp_path, given).spec
    assert (spec.target, spec.group, spec.ignore, spec.private) == ("3", "0", ("sold", "city"), ("area",))
    assert (spec.kinds, spec.missing, list(spec.layers), spec.interval) == ({"1": "category"}, ("-999",), [8], 0.8)


def test_a_loaded_model_is_no_name(tmp_path):
    with pytest.raises(InputError, match="expected a model's name, got Model"):
        fitserve.evaluate(model_of(CARD), PANDAS, models=tmp_path)


def test_what_is_no_table_cannot_be_scored(tmp_path):
    with pytest.raises(InputError, match=r"expected a path, .* got dict$"):
        model_of(CARD).score_file(COLUMNS, tmp_path / "out.csv")
