import numpy as np

from fitserve_training.tables.columns import embedding_of
from fitserve_training.tables.fitting.features import Features
from tests.training.tables.datasets import dataset, texts


def locator(**inputs):
    table = dataset(inputs, np.zeros(len(next(iter(inputs.values())))))
    features = Features(table, [embedding_of(column, table) for column in table.columns])
    return lambda **asked: [
        part.numpy() for part in features.locate(features.numbers(asked), features.categories(asked))
    ]


def test_a_number_lies_between_its_knots():
    slots, fractions = locator(x=np.array([10.0, 20, 40]))(x=np.array([10.0, 15, 35, 55]))
    assert (slots - slots[0]).ravel().tolist() == [0, 0, 1, 2]
    assert fractions.ravel().tolist() == [0, 0.5, 0.75, 0.5]


def test_absurd_numbers_stop_at_the_ends_and_only_nan_is_missing():
    locate = locator(x=np.array([-1e308, 0, 5e-324, 1e308]), empty=np.array([np.nan, np.nan, 1, 1]))
    values = np.array([np.nan, -np.inf, -1.7e308, 0, 1.7e308, np.inf])
    slots, fractions = locate(x=values, empty=values)
    assert ((fractions >= 0) & (fractions <= 1)).all()
    assert (slots[1] == slots[2]).all() and (slots[4] == slots[5]).all()
    assert (slots[0] != slots[1:]).all()


def test_each_column_has_its_own_categories_and_one_slot_for_unseen_ones():
    asked = texts(["red", "grün", "blue", "", "never seen"])
    a, b = locator(a=texts(["red", "grün"]), b=texts(["red", "blue"]))(a=asked, b=asked)[0].T
    assert a[2] == a[4] and b[1] == b[4]
    assert len({*a, *b}) == 8


def test_case_and_spaces_are_folded_unless_they_tell_categories_apart():
    locate = locator(place=texts(["New York", "Ürümqi", "Aa", "AA"]))

    def slots(*asked):
        return locate(place=texts(asked))[0].ravel().tolist()

    assert slots("NEW YORK", " new\u00a0 york. ", "ÜRÜMQI", "  ") == slots("New York", "New York", "Ürümqi", "")
    assert len({*slots("Aa", "AA", "aa")}) == 3
    assert slots("aa") == slots("Atlantis") == slots("NewYork")
