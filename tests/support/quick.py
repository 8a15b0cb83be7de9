"""`pytest --quick`: a test is skipped at the moment that it, or a fixture, starts a server or Python, or trains.

So no list or marker says which tests are quick, and none can fall out of date.
"""

import sys

import pytest


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="skip the tests that need a server or training")


@pytest.fixture(scope="session", autouse=True)
def _only_quick_tests(pytestconfig):
    if not pytestconfig.option.quick:
        yield
        return
    from fitserve_training.framework import tf

    def on_event(event, details):
        if running and (event == "socket.bind" or (event == "subprocess.Popen" and details[0] == sys.executable)):
            pytest.skip("it starts a server or a command")

    running = True
    sys.addaudithook(on_event)
    with pytest.MonkeyPatch.context() as patch:
        for name in ("gradients", "GradientTape"):
            patch.setattr(tf, name, lambda *_, **__: pytest.skip("it trains"))
        yield
    running = False
