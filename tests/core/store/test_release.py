from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitserve_core.errors import StoreError
from fitserve_core.store.release import Canary, Release, canary, promote, prune, rollback, shadow


def state(released=None, history=(), trial=None, shadow=None):
    return Release(released=released, history=history, canary=trial and Canary(*trial), shadow=shadow)


@pytest.mark.parametrize(
    ("before", "step", "after"),
    [
        (state(), partial(promote, version=1), state(1)),
        (state(1), partial(promote, version=2), state(2, (1,))),
        (state(2, (1,)), partial(promote, version=1), state(1, (1, 2))),
        (state(2, (1,), (3, 10)), partial(promote, version=2), state(2, (1,), (3, 10))),
        (state(2, (1,), (3, 10)), partial(promote, version=3), state(3, (1, 2))),
        (state(2, (1,), (3, 10)), partial(promote, version=4), state(4, (1, 2))),
        (state(3, (1, 2)), rollback, state(2, (1,))),
        (state(2, (1,), (3, 10)), rollback, state(1)),
        (state(1), partial(canary, version=2, percent=10), state(1, (), (2, 10))),
        (state(1, (), (2, 10)), partial(canary, version=3, percent=50), state(1, (), (3, 50))),
        (state(1, (), (2, 10)), partial(canary, version=2, percent=0), state(1)),
        (state(1), partial(shadow, version=2), state(1, shadow=2)),
        (state(1, shadow=2), partial(shadow, version=None), state(1)),
        (state(1, shadow=2), partial(promote, version=2), state(2, (1,))),
        (state(1, shadow=2), partial(promote, version=3), state(3, (1,), shadow=2)),
        (state(2, (1,), shadow=1), rollback, state(1)),
    ],
)
def test_steps(before, step, after):
    assert step(before) == after


@pytest.mark.parametrize(
    ("before", "step", "reason"),
    [
        (state(), rollback, "no earlier release"),
        (state(1), rollback, "no earlier release"),
        (state(), partial(canary, version=1, percent=5), "needs a released version"),
        (state(1), partial(canary, version=1, percent=5), "is the released one"),
        (state(), partial(shadow, version=1), "needs a released version"),
        (state(1), partial(shadow, version=1), "is the released one"),
        (state(1), partial(canary, version=2, percent=101), "0 to 100"),
        (state(1), partial(canary, version=2, percent=float("nan")), "0 to 100"),
    ],
)
def test_refused_steps(before, step, reason):
    with pytest.raises(StoreError, match=reason):
        step(before)


@pytest.mark.parametrize(
    ("before", "keep", "after", "removed"),
    [
        (state(5, (1, 2, 3, 4)), 3, state(5, (3, 4)), [1, 2]),
        (state(5, (1, 2, 3, 4)), 0, state(5, (4,)), [1, 2, 3]),
        (state(2, (1,), (3, 10)), 1, state(2, (1,), (3, 10)), [4]),
        (state(5, (4, 1, 4)), 2, state(5, (4,)), [1, 2, 3]),
        (state(5, shadow=2), 0, state(5, shadow=2), [1, 3, 4]),
        (state(), 2, state(), [1, 2, 3]),
        (state(5, (1,)), 9, state(5, (1,)), []),
    ],
)
def test_prune(before, keep, after, removed):
    assert prune(before, range(1, 6), keep) == (after, removed)


@given(st.lists(st.integers(1, 6), min_size=2), st.integers(0, 6))
def test_after_pruning_each_rollback_reaches_another_stored_version(promotions, keep):
    before = Release()
    for version in promotions:
        before = promote(before, version)
    after, removed = prune(before, range(1, 7), keep)

    assert (after.released, after.rollback_target) == (before.released, before.rollback_target)
    while after.history:
        earlier = rollback(after)
        assert earlier.released not in (*removed, after.released)
        after = earlier
