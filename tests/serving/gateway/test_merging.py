import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from fitserve_core.errors import InputError, UnavailableError
from fitserve_core.rows import Batch
from fitserve_serving.gateway.merging import Merger
from tests.support.servers import eventually


def call_while_busy(answer, requests):
    """Hold a first call open until all `requests` wait behind it. Returns their futures and the calls' sizes."""
    sizes, release = [], threading.Event()

    def send(inputs, deadline):
        sizes.append(len(inputs["x"]))
        release.wait()
        return {"y": answer(inputs["x"])}

    merger = Merger(send)
    with ThreadPoolExecutor(len(requests) + 1) as callers:

        def call(values):
            return callers.submit(merger, Batch({"x": np.array(values)}, len(values), []), time.monotonic() + 60)

        call([0])
        eventually(lambda: sizes)
        futures = list(map(call, requests))
        eventually(lambda: len(merger._waiting) == len(requests))
        release.set()
    return futures, sizes


def test_waiting_requests_share_one_call():
    futures, sizes = call_while_busy(lambda x: 10 * x, [[1], [2, 3], [4]])
    assert [future.result()["y"].tolist() for future in futures] == [[10], [20, 30], [40]]
    assert sizes == [1, 4]


def test_a_refused_row_fails_only_its_own_caller():
    def answer(x):
        if 13 in x:
            raise InputError("13 is refused")
        return -x

    (first, unlucky, last), _ = call_while_busy(answer, [[1], [13], [3]])
    assert (first.result()["y"], last.result()["y"]) == (-1, -3)
    with pytest.raises(InputError):
        unlucky.result()


def test_a_lost_backend_is_not_asked_again_by_each_caller():
    def answer(x):
        raise UnavailableError("down")

    futures, sizes = call_while_busy(answer, [[1], [2]])
    assert [type(future.exception()) for future in futures] == [UnavailableError] * 2
    assert sizes == [1, 2]
