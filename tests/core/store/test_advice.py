"""Which version is suggested. The console's tests take the common cases through real servers."""

import pytest

from fitserve_core.evaluation.figures import Comparison, LiveEvaluation, Stated, VersionFigures
from fitserve_core.model.card import Card, Target, TargetCard
from fitserve_core.model.score import Score
from fitserve_core.store.advice import advise
from fitserve_core.store.release import Canary, Release, Routing


def card(*errors):
    parts = [TargetCard(Target(f"y{at}", "regression"), Score("rmse", each, 100)) for at, each in enumerate(errors)]
    return Card(kind="table", inputs=(), outputs=()).with_targets(parts)


def live(errors, *comparisons, target="y0", others=()):
    """`errors` has each version's (error, rows), and a comparison is (version, against, rows, errors, verdict)."""
    blank = dict.fromkeys(("standard_error", "coverage", "accuracy", "recent"))
    versions = [
        VersionFigures(
            version=version, metric="rmse", error=error, rows=rows, stated=Stated(None, None, None), periods=[], **blank
        )
        for version, (error, rows) in errors.items()
    ]
    return LiveEvaluation(
        model="m",
        target=target,
        measured="",
        versions=versions,
        comparisons=[Comparison(*each[:3], "rmse", *each[3], None, verdict=each[4]) for each in comparisons],
        period="day",
        period_column=None,
        warnings=[],
        other_targets=list(others),
        outcomes=0,
        unmatched=0,
        waiting=0,
    )


def kinds(advice):
    return {version: [each.kind for each in found] for version, found in advice.objections.items()}


CARDS = dict.fromkeys((1, 2, 3), card(10))
SHADOWED = Release(released=2, history=(1,), shadow=3)


def test_the_canary_comes_before_the_shadow_and_that_before_the_newest():
    cards, both = CARDS | {4: card(10)}, Release(released=1, canary=Canary(2, 10), shadow=3)
    failures = [{}, {2: "broken"}, {2: "broken", 3: "broken"}, dict.fromkeys((2, 3, 4), "broken")]
    assert [advise(both, cards, each, None).suggested for each in failures] == [2, 3, 4, None]


@pytest.mark.parametrize(
    ("measured", "suggested"),
    [
        pytest.param(live({2: (10, 9), 3: (24, 9)}, (3, 2, 9, (24, 10), "unclear")), None, id="far worse on few rows"),
        pytest.param(live({2: (10, 900), 3: (11, 900)}, (3, 2, 900, (11, 10), "worse")), None, id="clearly worse"),
        pytest.param(live({1: (10, 900), 3: (11, 900)}, (1, 3, 900, (10, 11), "better")), None, id="as the reference"),
        pytest.param(
            live({1: (10, 300), 2: (25, 5), 3: (25, 305)}, (3, 2, 5, (25, 25), "unclear")),
            None,
            id="worse than the release before, and the new one has few rows",
        ),
        pytest.param(
            live({2: (12, 900), 3: (30, 100)}, (3, 2, 100, (30, 30), "unclear")), 3, id="both erred more of late"
        ),
        pytest.param(
            live({1: (5, 900), 2: (20, 99), 3: (15, 99)}, (3, 2, 99, (15, 20), "better")), 3, id="better after drift"
        ),
    ],
)
def test_live_rows_decide(measured, suggested):
    assert advise(SHADOWED, CARDS, {}, measured).suggested == suggested


def test_a_much_larger_stated_error_is_an_objection_until_live_rows_overrule_it():
    cards = CARDS | {3: card(20)}
    assert kinds(advise(SHADOWED, cards, {}, None)) == {3: ["stated"]}
    better = live({2: (30, 99), 3: (20, 99)}, (3, 2, 99, (20, 30), "better"))
    assert advise(SHADOWED, cards, {}, better).reason == (
        "Version 3, the shadow, is suggested: on 99 live rows its RMSE is 20 against 30 for version 2, "
        "which is clearly better."
    )


def test_a_version_that_was_rolled_back_is_not_suggested_again():
    advice = advise(Release(released=2, log=(Routing(2), Routing(3), Routing(2))), CARDS, {}, None)
    assert (advice.suggested, kinds(advice)) == (None, {3: ["withdrawn"]})


def test_a_gain_on_one_target_does_not_excuse_a_loss_on_another():
    worse = live({2: (10, 99), 3: (20, 99)}, (3, 2, 99, (20, 10), "worse"), target="y1")
    measured = live({2: (10, 99), 3: (5, 99)}, (3, 2, 99, (5, 10), "better"), others=[worse])
    advice = advise(SHADOWED, dict.fromkeys((2, 3), card(10, 10)), {}, measured)
    assert advice.suggested is None
    assert "its RMSE of 'y1' is 20 against 10" in advice.objections[3][0].message


def test_a_live_gain_overrules_the_stated_error_of_its_own_target_only():
    measured = live({2: (10, 99), 3: (5, 99)}, (3, 2, 99, (5, 10), "better"))
    [objection] = advise(SHADOWED, {2: card(10, 10), 3: card(20, 20)}, {}, measured).objections[3]
    assert objection.message.startswith("its stated RMSE of 'y1' is 20 against 10")
