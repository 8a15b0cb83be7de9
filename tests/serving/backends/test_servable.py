import numpy as np
import pytest

from fitserve_core.errors import DeadlineError, InputError
from fitserve_core.model.card import Card
from fitserve_core.model.examples import example_inputs
from fitserve_serving.backends.embedded.servable import Servable


@pytest.fixture
def houses(models):
    """The folder, and the inputs of its examples repeated to 5,000 rows."""
    examples = example_inputs(Card.read(models / "houses/1"))
    return models / "houses/1", {name: np.resize(values, 5000) for name, values in examples.items()}


def test_many_rows_give_each_rows_own_answer(houses):
    folder, inputs = houses
    wanted = np.resize(Card.read(folder).examples.outputs["value"], 5000)
    np.testing.assert_allclose(Servable(folder).run(inputs)["value"], wanted, rtol=1e-5)


@pytest.mark.parametrize("rows", [1, 4096])
def test_columns_of_different_lengths_are_refused(houses, rows):
    folder, inputs = houses
    servable = Servable(folder)
    for name in inputs:
        with pytest.raises(InputError):
            servable.run(inputs | {name: inputs[name][:rows]})


def test_the_timeout_ends_a_long_run(houses):
    folder, inputs = houses
    with pytest.raises(DeadlineError):
        Servable(folder, timeout=1e-9).run(inputs)
