"""The results as Markdown tables and a plot."""

from statistics import median

from matplotlib.figure import Figure

from benchmarks.speed import contenders as names


def middle(results, transport, contender, model, rows, connections, figure="rate"):
    """The median over the rounds, or None if that contender did not run."""
    runs = [run for run in results["runs"] if run["case"] == [transport, contender, model, rows, connections]]
    return median(run[figure] for run in runs) if runs else None


def targets(results):
    def http(contender, *case):
        return middle(results, "HTTP", contender, *case)

    def best_peer(*case):
        figures = [http(peer, *case) for peer in names.PYTHON_PEERS]
        return min(figures) if "p50_ms" in case else max(figures)

    one, many, alone = ("bp", 1, 32), ("bp", 1000, 32), ("bp", 1, 1, "p50_ms")
    ours, client, training = names.EMBEDDED, results["client"], results["training"]
    rows = [
        ("embedded, `bp`, 1 row: rate over the best Python peer's", http(ours, *one), best_peer(*one), 5),
        ("the same, over TF Serving's REST port", http(ours, *one), http(names.TF_SERVING, *one), 1),
        ("embedded, `bp`, 1,000 rows: rate over the best Python peer's", http(ours, *many), best_peer(*many), 1.5),
        ("the same, over TF Serving's REST port", http(ours, *many), http(names.TF_SERVING, *many), 1.5),
        (
            "embedded, `bp`, 1 connection: the best Python peer's p50 over ours",
            best_peer(*alone),
            http(ours, *alone),
            2,
        ),
        (
            "embedded, table, 1 record: rate over the best Python peer's",
            http(ours, "houses", 1, 32),
            best_peer("houses", 1, 32),
            4,
        ),
    ]
    for gateway, target in ((names.OVER_TF_SERVING, 8), (names.OVER_MODEL_SERVER, 4)):
        rows.append(
            (
                f"{gateway}, `bp`, 1 row: rate over the tutorial's",
                http(gateway, *one),
                http(names.TUTORIAL, *one),
                target,
            )
        )
        rows.append(
            (
                "the same, 1 connection: the tutorial's p50 over ours",
                http(names.TUTORIAL, *alone),
                http(gateway, *alone),
                1,
            )
        )
    for figure, word in (("seconds", "time"), ("mib", "memory")):
        rows.append(
            (
                f"client start: the official stubs' {word} over ours",
                client["official"][figure],
                client["fitserve"][figure],
                10,
            )
        )
    rows.append(("1,000 steps: Keras `fit`'s time over ours", training["keras"], training["fitserve"], 30))
    lines = ["| Case | Ratio | Target | Met |", "|---|---|---|---|"]
    for case, above, below, target in rows:
        verdict = (
            f"{above / below:.2f} | {target} | {'yes' if above / below >= target else '**no**'}"
            if above and below
            else f" | {target} | not run"
        )
        lines.append(f"| {case} | {verdict} |")
    return "\n".join(lines)


def race(results, transport, model):
    """A row for each contender and request size."""
    lines = [
        "| Rows | Server | Rate, 32 at once (range) | p50 ms | p99 ms | Rate, 1 at once | p50 ms | p99 ms | MiB |",
        "|---|---|---|---|---|---|---|---|---|",
    ]
    for rows in (1, 1000):
        for contender, rates in _rates(results, transport, model, rows):
            cells = []
            for connections in (32, 1):
                rate, p50, p99 = (
                    middle(results, transport, contender, model, rows, connections, each)
                    for each in ("rate", "p50_ms", "p99_ms")
                )
                spread = f" ({min(rates):,.0f}–{max(rates):,.0f})" if connections == 32 else ""
                cells += [f"{rate:,.0f}{spread}", _milliseconds(p50), _milliseconds(p99)]
            memory = middle(results, transport, contender, model, rows, 32, "mib")
            lines.append(f"| {rows:,} | {contender} | {' | '.join(cells)} | {memory:,.0f} |")
    return "\n".join(lines)


def markdown(results):
    client, levels = results["client"], results["memory"]
    sections = {
        "Targets": targets(results),
        **{
            f"{transport}, `{model}`": race(results, transport, model)
            for transport in ("HTTP", "gRPC")
            for model in ("bp", "houses")
        },
        "Other figures": "\n".join(
            [
                "| What | Figure |",
                "|---|---|",
                *(
                    f"| Client start, {name} | {each['seconds']:.2f} s, {each['mib']:.0f} MiB |"
                    for name, each in client.items()
                ),
                *(f"| 1,000 steps, {name} | {seconds:.2f} s |" for name, seconds in results["training"].items()),
                *(f"| Time for a row, {size} | {time:.2f} µs |" for size, time in results["time_per_row"].items()),
                *(
                    f"| Embedded server's memory after {sent:,} more requests | {mib:.1f} MiB |"
                    for sent, mib in (levels[0], levels[-1])
                ),
            ]
        ),
    }
    return "\n\n".join(f"## {title}\n\n{table}" for title, table in sections.items())


def plot(results, path):
    figure = Figure(figsize=(11, 6), layout="constrained")
    figure.suptitle("HTTP requests a second at 32 connections, servers on one core (median and range)")
    panels = iter(figure.subplots(2, 2).flat)
    for model in ("bp", "houses"):
        for rows in (1, 1000):
            labels, rates = zip(*_rates(results, "HTTP", model, rows)[::-1], strict=True)
            middles = list(map(median, rates))
            spread = [[abs(edge(each) - median(each)) for each in rates] for edge in (min, max)]
            colours = ["#2a6fbb" if label.startswith("fitserve") else "#b4bac2" for label in labels]
            axes = next(panels)
            bars = axes.barh(labels, middles, xerr=spread, color=colours, error_kw={"linewidth": 0.8})
            axes.bar_label(bars, [f"{rate:,.0f}" for rate in middles], padding=3, fontsize=9)
            axes.set_title(f"{model}, {rows:,} row{'s' * (rows > 1)} a request", loc="left", fontsize=11)
            axes.set_xticks([])
            axes.margins(x=0.15)
            axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, dpi=100)


def _rates(results, transport, model, rows):
    """Each contender with its rates at 32 connections, fastest first."""
    rates = {}
    for run in results["runs"]:
        if [run["case"][0], *run["case"][2:]] == [transport, model, rows, 32]:
            rates.setdefault(run["case"][1], []).append(run["rate"])
    return sorted(rates.items(), key=lambda item: -median(item[1]))


def _milliseconds(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"
