"""Each contender on each case. Rounds are interleaved, so that a noisy minute hits every contender."""

from itertools import product
from statistics import median
from typing import NamedTuple

from benchmarks.speed import load, workloads

CROWD = 32
SIZES = (1, CROWD), (1000, CROWD), (1, 1)
"""Rows in a request, and requests at once."""


class Case(NamedTuple):
    transport: str
    contender: str
    model: str
    rows: int = 1
    at_once: int = CROWD


def run(field, models, rounds, seconds, wanted=None):
    for contender in field:  # a port may be open while its server still imports TensorFlow on the shared core
        load.measure(contender, workloads.samples(contender.models or models, "houses", 1), CROWD, 1)
    for _, model, (rows, at_once), contender in product(range(rounds), workloads.MODELS, SIZES, field):
        case = Case(contender.dialect.transport, contender.name, model, rows, at_once)
        if (wanted is None or case in wanted) and (model in workloads.TABLES or not contender.own_models):
            # The slowest servers need a second just to work through 32 large requests.
            length = 2 * seconds if rows > 1 and model != "bp" else seconds
            samples = workloads.samples(contender.models or models, model, rows)
            done = load.measure(contender, samples, at_once, length)
            print(*case, f"{done.rate:,.0f}/s", f"p50 {done.p50_ms:.2f} ms", sep="  ", flush=True)
            figures = {"rate": done.rate, "p50_ms": done.p50_ms, "p99_ms": done.p99_ms, "mib": contender.mebibytes()}
            yield {"case": case, **figures}


def rounds_of(results, case, figure="rate"):
    return [each[figure] for each in results.get("runs", ()) if Case(*each["case"]) == case]


def middle(results, case, figure="rate"):
    """The median over the rounds, or None if that case did not run."""
    return median(figures) if (figures := rounds_of(results, case, figure)) else None
