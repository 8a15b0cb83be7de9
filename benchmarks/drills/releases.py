"""Changing the release under load."""

import itertools
import time

from benchmarks.drills import commands
from benchmarks.drills.traffic import Traffic
from tests.support.servers import eventually

# Starting from version 3, each change with the version that it brings into the replies.
_CYCLE = (
    (("promote", "line", 1), 1),
    (("canary", "line", 2, "--percent", 50), 2),
    (("promote", "line", 3), 3),
    (("rollback", "line"), 1),
    (("canary", "line", 2, "--percent", 50), 2),
    (("promote", "line", 2), 2),
    (("promote", "line", 3), 3),
)


def store_of_lines(models):
    for slope in (1, 2, 3):
        assert commands.train_line(models, slope) == 0
    return models


def change_under_load(gateway, models, changes, requests, connections=32):
    slowest = 0.0
    with Traffic(gateway, connections) as traffic:
        for done, (arguments, version) in enumerate(itertools.islice(itertools.cycle(_CYCLE), changes), 1):
            assert commands.run(models, *arguments) == 0
            began = time.monotonic()
            _await_replies(gateway, traffic, version, canary=arguments[0] == "canary")
            slowest = max(slowest, time.monotonic() - began)
            eventually(lambda due=requests * done / changes: traffic.total >= due, 600)
    return {"changes": changes, "requests": traffic.total, "failures": traffic.failures, "slowest_change_s": slowest}


def canary_share(gateway, models, percent, requests):
    assert commands.run(models, "promote", "line", 1) == 0
    assert commands.run(models, "canary", "line", 2, "--percent", percent) == 0

    def in_effect():
        model = gateway.get("/models/line").json()
        return model["serving"] == 1 and model["canary_state"] == "ready"

    eventually(lambda: all(in_effect() for _ in range(20)))  # each worker notices in its own time
    with Traffic(gateway, 8, limit=requests) as traffic:
        traffic.wait()
    share = 100 * traffic.outcomes["version 2"] / traffic.total
    return {"requests": traffic.total, "canary_percent": share, "failures": traffic.failures}


def _await_replies(gateway, traffic, version, canary):
    if not canary:
        eventually(lambda: gateway.get("/models/line").json()["serving"] == version)
    before = traffic.outcomes[f"version {version}"]
    eventually(lambda: traffic.outcomes[f"version {version}"] > before + 50)
