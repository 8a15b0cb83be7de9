"""The embedded server's throughput over that of each kind of rival, within one run."""

from itertools import product

from benchmarks.speed import workloads
from benchmarks.speed.contenders import EMBEDDED, LIGHTGBMS, PYTHON_PEERS, RELEASE, TF_SERVINGS
from benchmarks.speed.race import Case, middle

RIVALS = {
    "TF Serving": TF_SERVINGS,
    "KServe and MLServer": PYTHON_PEERS,
    "LightGBM on MLServer": LIGHTGBMS,
    "The last release": (RELEASE,),
}
"""Of each kind, the fastest set-up counts."""
_OURS = [
    Case(transport, EMBEDDED, model, rows)
    for rows, transport, model in product((1, 1000), ("HTTP", "gRPC"), workloads.MODELS)
]


def cases():
    contenders = [EMBEDDED, *(name for names in RIVALS.values() for name in names)]
    return {case._replace(contender=name) for case in _OURS for name in contenders}


def of(results):
    """For each case: its name, and its ratio to each of RIVALS, or None where that did not run."""
    for case in _OURS:
        best = [max(middle(results, case._replace(contender=name)) or 0 for name in names) for names in RIVALS.values()]
        name = f"{case.transport}, `{case.model}`, {case.rows:,} row{'s' * (case.rows > 1)}"
        yield name, [middle(results, case) / theirs if theirs else None for theirs in best]
