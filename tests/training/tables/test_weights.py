"""Row weights in the fit, the baselines, the figures, the intervals and the gate."""

import numpy as np
import pytest

from fitserve_core.errors import InputError
from fitserve_core.evaluation.losses import Losses
from fitserve_training.tables.spec import TableSpec
from fitserve_training.tables.understand import load_dataset
from tests.support import generated
from tests.support.generated import take

RANDOM = np.random.default_rng(0)
A, IS_HEAVY = RANDOM.uniform(-1, 1, 9000).round(4), RANDOM.random(9000) < 0.3
# The heavy rows have a higher level, more noise and other odds, and no input tells them apart.
TABLE = {
    "a": A,
    "y": (10 * A + np.where(IS_HEAVY, RANDOM.normal(6, 3, 9000), RANDOM.normal(0, 1, 9000))).round(2),
    "sold": np.where(3 * A + np.where(IS_HEAVY, 1.5, -2) + RANDOM.logistic(size=9000) > 0, "yes", "no"),
    "n": np.where(IS_HEAVY, 8, 1),
}
FIRST = take(TABLE, slice(700))


def repeated(table):
    return take(
        {name: cells for name, cells in table.items() if name != "n"}, np.arange(len(table["n"])).repeat(table["n"])
    )


@pytest.fixture
def read(tmp_path):
    def read(weights, weight="n", **options):
        path = generated.write(tmp_path / "rows.csv", take(TABLE, slice(len(weights))) | {"n": weights})
        return load_dataset(TableSpec(table=str(path), target="y", weight=weight, **options))

    return read


@pytest.fixture(scope="module")
def weighted(train):
    return train(FIRST, target=["y", "sold"], weight="n")


def test_whole_number_weights_give_the_figures_of_repeated_rows(train, weighted):
    copies = train(repeated(FIRST), target=["y", "sold"])
    assert weighted.released and weighted.card.inputs == copies.card.inputs
    for ours, theirs in zip(weighted.card.by_target().values(), copies.card.by_target().values(), strict=True):
        assert ours.target.constant == pytest.approx(theirs.target.constant)
        for figure, tolerance in (("error", 0.03), ("standard_error", 0.15), ("constant", 0.02), ("linear", 0.03)):
            assert getattr(ours.score, figure) == pytest.approx(getattr(theirs.score, figure), rel=tolerance)
        assert ours.score.accuracy == pytest.approx(theirs.score.accuracy, abs=0.02)
        assert [each.rows for each in ours.score.classes] == [each.rows for each in theirs.score.classes]


def test_predictions_and_intervals_hold_on_weighted_fresh_rows(weighted):
    fresh = repeated(take(TABLE, slice(700, None)))
    outputs = weighted.predict(fresh)
    assert abs(np.mean(outputs["y_value"] - fresh["y"])) < 0.6  # Without weights it would be 2.8.
    assert np.mean((outputs["y_lower"] <= fresh["y"]) & (fresh["y"] <= outputs["y_upper"])) == pytest.approx(
        0.9, abs=0.04
    )
    assert outputs["sold_probabilities"][:, 1].mean() == pytest.approx(np.mean(fresh["sold"] == "yes"), abs=0.04)


def test_the_gate_judges_by_the_weights(train):
    """The later rows would favour the unweighted version, were they not weighted."""
    plain = train(FIRST, ignore=["n", "sold"])
    (compared,) = train(take(TABLE, slice(1400)), over=plain, ignore=["sold"], weight="n").report.comparisons
    later = repeated(take(TABLE, slice(700, 1400)))
    error = generated.rmse(plain.predict(later), later)
    assert compared.released_error == pytest.approx(error, rel=0.03) and compared.error < 0.9 * error


@pytest.mark.parametrize(
    ("rows", "weights"), [((10, 70), (7, 1)), ((10, 70), (9, 1)), ((40, 40), (1, 20)), ((45, 35), (1, 20))]
)
def test_the_rare_class_stays_so_whether_weights_balance_it_or_count_it(tmp_path, rows, weights):
    for classes in (["fraud", "ok"], ["ok", "fraud"]):
        table = {"a": A[:80], "y": np.repeat(classes, rows), "n": np.repeat(weights, rows)}
        spec = TableSpec(table=str(generated.write(tmp_path / "rows.csv", table)), target="y", weight="n")
        assert load_dataset(spec).target.positive == classes[0]


def test_weighted_losses_are_those_of_repeated_rows():
    weights, ours, theirs = FIRST["n"], FIRST["y"] ** 2, FIRST["a"] ** 2
    copies = np.arange(700).repeat(weights)
    weighted, many = Losses(ours, "rmse", weights / 7), Losses(ours[copies], "rmse")
    assert (weighted.error, weighted.standard_error([])) == pytest.approx((many.error, many.standard_error([copies])))
    ratios = weighted.over(Losses(theirs, "rmse", weights / 7)), many.over(Losses(theirs[copies], "rmse"), [copies])
    assert ratios[0].interval() == pytest.approx(ratios[1].interval(), rel=1e-3)


def test_a_weight_of_zero_leaves_a_row_out_and_the_unit_of_weights_does_not_matter(read):
    dataset = read([0, *[2e-9, 6e-9] * 20])
    assert dataset.weights == pytest.approx([0.5, 1.5] * 20) and list(dataset.inputs) == ["a", "sold"]
    assert dataset.left_out == ["Left out: 1 row with a weight of 0, from line 2."]


@pytest.mark.parametrize(
    ("weights", "options", "message"),
    [
        ([1] * 39 + [-2], {}, "cannot be negative, but 'n' is in 1 row, from line 41"),
        ([1] * 39 + ["heavy"], {}, "has 'heavy' on line 41. --weight takes numbers"),
        ([1] * 39 + ["inf"], {}, "line 41"),
        ([1] * 39 + [""], {}, "'n' is missing in 1 row, from line 41"),
        ([1] * 5 + [0] * 35, {}, "has 5 rows with a value for 'y' and a weight above 0"),
        ([1] * 39 + [1e6], {}, "so uneven that the 40 rows with 'y' give as much evidence as 1 of"),
        ([0] * 40, {}, "All weights in 'n' are zero"),
        ([1] * 40, {"weight": "y"}, "'y' is the target, so it cannot be the weight"),
        ([1] * 40, {"weight": "m"}, "no column 'm' for --weight"),
        ([1] * 40, {"horizon": 2}, "A forecast takes one --target and no --weight"),
    ],
)
def test_bad_weights_are_refused(read, weights, options, message):
    with pytest.raises(InputError, match=message):
        read(weights, **options)
