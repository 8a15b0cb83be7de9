"""What fitserve aims for, as ratios within one run."""

from typing import NamedTuple

from benchmarks.speed import workloads
from benchmarks.speed.contenders import EMBEDDED, PYTHON_PEERS, TF_SERVING
from benchmarks.speed.footprint import MANY
from benchmarks.speed.race import Case, middle


class Lead(NamedTuple):
    """The embedded server's rate over that of the best of some rivals."""

    ours: Case
    rivals: tuple[str, ...]
    least: float

    @property
    def theirs(self):
        return [self.ours._replace(contender=rival) for rival in self.rivals]


LEADS = [
    Lead(Case("HTTP", EMBEDDED, "bp"), (TF_SERVING,), 1.5),
    *(Lead(Case("HTTP", EMBEDDED, model), (TF_SERVING,), 1.5) for model in workloads.TABLES),
    *(Lead(Case("HTTP", EMBEDDED, model, 1000), (TF_SERVING,), 1.1) for model in workloads.TABLES),
    *(Lead(Case("HTTP", EMBEDDED, model), PYTHON_PEERS, 5) for model in workloads.MODELS),
    *(Lead(Case("gRPC", EMBEDDED, model), (TF_SERVING,), 0.8) for model in workloads.MODELS),
]
_SHARES = [
    *((model, f"`{model}`: resident memory", "mib", 0.55) for model in workloads.TABLES),
    *((model, f"`{model}`: time to the first answer", "first_answer_s", 0.25) for model in workloads.TABLES),
    ("many", f"{MANY} table models: resident memory", "mib", 0.4),
    ("many", f"{MANY} table models: idle CPU", "idle_cpu", 0.1),
]


def cases():
    return {case for lead in LEADS for case in (lead.ours, *lead.theirs)}


def verdicts(results):
    """For each target that ran: its name, the ratio, the target, and whether it is met."""
    for lead in LEADS:
        ours, theirs = middle(results, lead.ours), max(middle(results, case) or 0 for case in lead.theirs)
        if ours and theirs:
            transport, _, model, rows, _ = lead.ours
            rival = "the best Python peer" if lead.rivals == PYTHON_PEERS else TF_SERVING
            name = f"{transport}, `{model}`, {rows:,} row{'s' * (rows > 1)}: rate over {rival}'s"
            yield name, ours / theirs, f"at least {lead.least}", ours / theirs >= lead.least
    for case, name, figure, most in _SHARES if "footprint" in results else ():
        ratio = results["footprint"][case]["now"][figure] / results["footprint"][case]["release"][figure]
        yield f"{name} over release 0.1.0's", ratio, f"at most {most}", ratio <= most
