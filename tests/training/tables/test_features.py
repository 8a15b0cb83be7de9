import numpy as np

from fitserve_training.tables.features import Features
from tests.training.tables.datasets import dataset, texts


def features_of(**inputs):
    return Features(dataset(inputs, None).columns, inputs)


def test_a_number_lies_between_its_knots():
    features = features_of(x=np.array([10.0, 20, 40]))
    slots, fractions = features.cells({"x": np.array([10.0, 15, 35, 55])})
    assert (slots - slots[0]).ravel().tolist() == [0, 0, 1, 2]
    assert fractions.ravel().tolist() == [0, 0.5, 0.75, 0.5]


def test_absurd_numbers_stop_at_the_ends_and_only_nan_is_missing():
    features = features_of(x=np.array([-1e308, 0, 5e-324, 1e308]), empty=np.array([np.nan, np.nan, 1, 1]))
    values = np.array([np.nan, -np.inf, -1.7e308, 0, 1.7e308, np.inf])
    slots, fractions = features.cells({"x": values, "empty": values})
    assert ((fractions >= 0) & (fractions <= 1)).all()
    assert (slots[1] == slots[2]).all() and (slots[4] == slots[5]).all()
    assert (slots[0] != slots[1:]).all()


def test_each_column_has_its_own_categories_and_one_slot_for_unseen_ones():
    features = features_of(a=texts(["red", "grün"]), b=texts(["red", "blue"]))
    asked = texts(["red", "grün", "blue", "", "never seen"])
    a, b = features.cells({"a": asked, "b": asked}).slots.T
    assert a[2] == a[4] and b[1] == b[4]
    assert len({*a, *b}) == 8 == features.category_slots
