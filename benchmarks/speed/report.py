"""The results as Markdown tables and a plot."""

from statistics import median

from matplotlib.figure import Figure

from benchmarks.speed import ratios, workloads
from benchmarks.speed.footprint import MANY
from benchmarks.speed.race import Case, middle, rounds_of

_FOOTPRINT = {
    "healthz_s": "`/healthz` after, s",
    "first_answer_s": "First answer after, s",
    "all_answers_s": "All have answered after, s",
    "mib": "Resident MiB",
    "private_mib": "Of that, private",
    "idle_cpu": "Idle, share of a core",
}


def markdown(results):
    sections = {}
    if "runs" in results:
        rows = [(name, *(f"{ratio:.2f}" if ratio else "" for ratio in each)) for name, each in ratios.of(results)]
        sections["Ratios"] = _table(("fitserve's throughput over that of", *ratios.RIVALS), rows)
        for transport in ("HTTP", "gRPC"):
            sections |= {f"{transport}, `{model}`": _race(results, transport, model) for model in workloads.MODELS}
    if "interfaces" in results:
        rows = [(what, _figure(ms["now"]), _figure(ms.get("release"))) for what, ms in results["interfaces"].items()]
        sections["Every interface"] = _table(("A lone caller's milliseconds", "Now", "Last release"), rows)
    if "footprint" in results:
        sections["Start-up, memory and idle cost"] = _footprint(results["footprint"])
    if "singles" in results:
        sections["Other figures"] = _table(("What", "Figure"), results["singles"].items())
    return "\n\n".join(f"## {title}\n\n{table}" for title, table in sections.items())


def plot(results, path):
    figure = Figure(figsize=(11, 8), layout="constrained")
    figure.suptitle("HTTP requests a second at 32 connections, servers on one core (median and range)")
    for model, pair in zip(workloads.MODELS, figure.subplots(len(workloads.MODELS), 2), strict=True):
        for rows, axes in zip((1, 1000), pair, strict=True):
            cases = _fastest_first(results, "HTTP", model, rows)[::-1]
            labels, rates = [case.contender for case in cases], [rounds_of(results, case) for case in cases]
            middles = list(map(median, rates))
            spread = [[abs(edge(each) - median(each)) for each in rates] for edge in (min, max)]
            colours = ["#2a6fbb" if label.startswith("fitserve") else "#b4bac2" for label in labels]
            bars = axes.barh(labels, middles, xerr=spread, color=colours, error_kw={"linewidth": 0.8})
            axes.bar_label(bars, [f"{rate:,.0f}" for rate in middles], padding=3, fontsize=9)
            axes.set_title(f"{model}, {rows:,} row{'s' * (rows > 1)} a request", loc="left", fontsize=11)
            axes.set_xticks([])
            axes.margins(x=0.15)
            axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, dpi=100)


def _race(results, transport, model):
    def rate(case):
        rates = rounds_of(results, case)
        return f"{median(rates):,.0f} ({min(rates):,.0f}–{max(rates):,.0f})" if rates else ""

    rows = [
        (
            case.contender,
            rate(case),
            _figure(middle(results, case, "p99_ms")),
            rate(case._replace(rows=1000)),
            _figure(middle(results, case._replace(at_once=1), "p50_ms")),
            _figure(middle(results, case, "mib")),
        )
        for case in _fastest_first(results, transport, model, 1)
    ]
    return _table(("Server", "1 row, a second", "p99 ms", "1,000 rows, a second", "Lone caller, ms", "MiB"), rows)


def _footprint(cases):
    rows = [
        (title, *(" / ".join(_figure(case[side].get(figure)) for side in case).strip(" /") for case in cases.values()))
        for figure, title in _FOOTPRINT.items()
    ]
    return _table(
        ("Now / last release", *(f"{MANY} models" if name == "many" else f"`{name}`" for name in cases)), rows
    )


def _fastest_first(results, transport, model, rows):
    cases = {Case(transport, Case(*each["case"]).contender, model, rows) for each in results["runs"]}
    return sorted((case for case in cases if middle(results, case)), key=lambda case: -middle(results, case))


def _table(head, rows):
    return "\n".join([f"| {' | '.join(head)} |", "|---" * len(head) + "|", *(f"| {' | '.join(row)} |" for row in rows)])


def _figure(value):
    return "" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
