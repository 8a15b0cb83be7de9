from concurrent.futures import ThreadPoolExecutor

import pytest

from fitserve_core.errors import UnavailableError
from fitserve_serving.web.quotas import Budget
from tests.support.servers import eventually


def is_granted(budget, amount, patience=0):
    try:
        with budget.share(amount, patience):
            return True
    except UnavailableError:
        return False


def test_shares_add_up_to_the_budget_and_come_back_after_an_error():
    budget = Budget(10)
    with pytest.raises(KeyError), budget.share(6, 0):
        assert (is_granted(budget, 5), is_granted(budget, 4)) == (False, True)
        raise KeyError
    assert is_granted(budget, 10)


def test_a_small_share_does_not_overtake_a_waiting_large_one():
    budget = Budget(10)
    with ThreadPoolExecutor() as threads:
        with budget.share(1, 0):
            large = threads.submit(is_granted, budget, 10, 60)
            eventually(lambda: not is_granted(budget, 1))
        assert large.result()
