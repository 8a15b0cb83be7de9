import asyncio
import contextlib
import gc
import io
import weakref

import pytest

from fitserve_core.errors import BusyError
from fitserve_core.limits import MIB
from fitserve_serving.server.transfers import Transfers
from fitserve_serving.settings import Settings


@pytest.mark.parametrize(("sizes", "ended"), [((1, 150, 150), 1), ((100, 100, 100), 0), ((1, 1, 250), None)])
def test_when_memory_is_short_a_long_stalled_body_goes_and_never_the_one_that_moves(sizes, ended):
    async def hold(transfers, size, done):
        with transfers.open(size * MIB):
            await done.wait()

    async def outcomes():
        transfers, done = Transfers(Settings()), asyncio.Event()
        tasks = [asyncio.create_task(hold(transfers, size, done)) for size in sizes]
        await asyncio.sleep(0)
        done.set()
        return await asyncio.gather(*tasks, return_exceptions=True)

    assert [isinstance(each, BusyError) for each in asyncio.run(outcomes())] == [at == ended for at in range(3)]


def test_an_ended_body_is_freed_without_the_garbage_collector():
    async def hold(transfers, bodies):
        with transfers.open(200 * MIB):
            bodies.add(body := io.BytesIO())
            await asyncio.sleep(60)
        return body

    async def refused(transfers, bodies):
        with contextlib.suppress(BusyError):
            await hold(transfers, bodies)

    async def bodies_left():
        transfers, bodies = Transfers(Settings()), weakref.WeakSet()
        first = asyncio.create_task(refused(transfers, bodies))
        await asyncio.sleep(0)
        with transfers.open(200 * MIB):
            await first
        return len(bodies)

    gc.disable()
    try:
        assert asyncio.run(bodies_left()) == 0
    finally:
        gc.enable()
