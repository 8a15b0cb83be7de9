"""Any number of rows for a model that takes a fixed number."""

import numpy as np
import pytest

from fitserve_core.errors import InputError
from fitserve_core.model.card import Card, TensorSpec
from fitserve_core.rows import read_rows, schema_for
from fitserve_core.rows.groups import run_rows


def predict(function, takes, gives, rows):
    def run(inputs):
        assert inputs["x"].shape == takes
        return {"y": np.asarray(function(inputs["x"]))}

    card = Card(
        kind="imported", inputs=(TensorSpec("x", "float32", takes),), outputs=(TensorSpec("y", "float32", gives),)
    )
    schema = schema_for(card)
    batch = read_rows(card, schema, rows)
    return schema.predictions(run_rows(card, batch, run), batch.rows).tolist()


@pytest.mark.parametrize("shape", [(), (1,), (4,)])
@pytest.mark.parametrize("count", [1, 3, 4, 9])
def test_each_row_gets_its_own_answer(shape, count):
    assert predict(lambda x: x / 2 + 2, shape, shape, list(range(count))) == [x / 2 + 2 for x in range(count)]


def test_a_model_of_one_row_may_give_a_whole_tensor_for_it():
    assert predict(lambda x: [x, -x], (), (2,), [1, 2]) == [[1, -1], [2, -2]]


def test_a_short_group_is_refused_where_its_filling_would_change_the_answer():
    def centre(x):
        return x - x.mean()

    assert predict(centre, (4,), (4,), [1, 1, 3, 3]) == [-1, -1, 1, 1]
    with pytest.raises(InputError, match="send a multiple of 4"):
        predict(centre, (4,), (4,), [5])
    with pytest.raises(InputError, match="no value for each row"):
        predict(np.sum, (4,), (), [5])
