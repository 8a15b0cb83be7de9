"""`fitserve train`, and the training that `up` begins with."""

import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, get_args

import typer
from typer import Argument, Option

from fitserve.commands import complain, options, print_json, say
from fitserve.defaults import DEFAULT_MODELS, DEFAULT_SPECS
from fitserve.extras import require
from fitserve.training import find_job, run_job
from fitserve_core.errors import FitserveError, InputError
from fitserve_core.model.card import ColumnKind, Task
from fitserve_core.model.score import RegressionMetric

if TYPE_CHECKING:
    from fitserve_training.fitted import Trained
    from fitserve_training.specs import Job

FAILED = 1
NOT_RELEASED = 3

_PANEL = "Training on a table"


@options.takes(options.table_options)
def train(
    how: options.TableOptions,
    sources: Annotated[list[str] | None, Argument(metavar="[NAME | SPEC.toml | TABLE]...", show_default=False)] = None,
    target: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="What to predict. Repeat it for several.", rich_help_panel=_PANEL),
    ] = None,
    weight: Annotated[
        str | None, Option(metavar="COLUMN", help="How much each row counts.", rich_help_panel=_PANEL)
    ] = None,
    name: Annotated[str | None, Option(help="The model's name, in place of the file's.")] = None,
    task: Annotated[
        list[str] | None,
        Option(metavar="[TARGET=]TASK", help=f"{' or '.join(get_args(Task))}.", rich_help_panel=_PANEL),
    ] = None,
    ignore: Annotated[list[str] | None, Option(help="A column to leave out.", rich_help_panel=_PANEL)] = None,
    public: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Callers may see its values.", rich_help_panel=_PANEL)
    ] = None,
    private: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Callers may not see its values.", rich_help_panel=_PANEL)
    ] = None,
    kind: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=KIND", help=f"One of {', '.join(get_args(ColumnKind))}.", rich_help_panel=_PANEL),
    ] = None,
    time: Annotated[str | None, Option(metavar="COLUMN", help="Test on later rows.", rich_help_panel=_PANEL)] = None,
    group: Annotated[str | None, Option(metavar="COLUMN", help="Test on new subjects.", rich_help_panel=_PANEL)] = None,
    split: Annotated[Literal["random"] | None, Option(help="Test on random rows.", rich_help_panel=_PANEL)] = None,
    horizon: Annotated[
        int | None, Option(help="Forecast so many steps ahead. 0 is for no forecast.", rich_help_panel=_PANEL)
    ] = None,
    series: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="It names a series to forecast.", rich_help_panel=_PANEL)
    ] = None,
    metric: Annotated[
        list[str] | None,
        Option(
            metavar="[TARGET=]METRIC",
            help=f"The error to minimise: {', '.join(get_args(RegressionMetric))}.",
            rich_help_panel=_PANEL,
        ),
    ] = None,
    threshold: Annotated[
        list[str] | None,
        Option(
            metavar="[TARGET=]P",
            help="The probability from which the rarer of two classes is the label.",
            rich_help_panel=_PANEL,
        ),
    ] = None,
    release: Annotated[bool, Option(help="Release it if it passes the gate, or only store it.")] = True,
    live: Annotated[bool, Option("--live", help="Redraw a one-input network's curve in a window.")] = False,
    as_json: options.AsJson = False,
    specs: options.Specs = DEFAULT_SPECS,
    examples: options.Examples = True,
    models: options.Models = DEFAULT_MODELS,
) -> None:
    """Train specs (all of them by default), or a table with --target. Several tables are stacked as one.

    The exit status is 1 if a training failed, and 3 if the gate held a version back.
    """
    require("train", "Training")
    from fitserve_training.specs import find_specs

    given = {
        "target": target or None,
        "weight": weight,
        "task": _for_targets("--task", task, str),
        "ignore": ignore or None,
        "public": public or None,
        "private": private or None,
        "kinds": _kinds(kind) if kind else None,
        "time": time,
        "group": group,
        "split": split,
        "horizon": horizon,
        "series": series or None,
        "metric": _for_targets("--metric", metric, str),
        "threshold": _for_targets("--threshold", threshold, float),
        "missing": how.reading.missing or None,
        "encoding": how.reading.encoding,
        "decimal": how.reading.decimal,
        "day_first": how.reading.day_first,
        "sheet": how.sheet,
    }
    table = {key: value for key, value in given.items() if value is not None}
    if (table or name) and not (len(sources or ()) == 1 or (sources and target)):
        raise InputError("these options describe one model, so name exactly one table or spec")
    sources = sources or [str(path) for path in find_specs(specs, examples=examples).values()]
    if not sources:
        raise InputError(f"there are no specs in {specs}")
    statuses, stored = set(), []
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        for source in [sources] if target else [[each] for each in sources]:
            try:
                job = find_job(source, name, specs, table)
            except FitserveError as error:
                complain(error)
                statuses.add(FAILED)
            else:
                status, trained = _train_one(job._replace(release=release), models, live)
                statuses.add(status)
                stored += [trained] if trained else []
    if as_json:
        print_json({"trained": stored})
    raise typer.Exit(FAILED if FAILED in statuses else max(statuses))


def changed_specs(specs: Mapping[str, Path], models: Path) -> list["Job"]:
    """The jobs whose spec or table differs from what was last trained. One that cannot be read is named."""
    from fitserve_core.store import Store
    from fitserve_training.specs import read_spec

    jobs = []
    for path in specs.values():
        try:
            job = read_spec(path)
            if job.fingerprint != Store(models).release(job.name).trained:
                jobs.append(job)
        except FitserveError as error:
            complain(error)
    return jobs


def train_jobs(jobs: list["Job"], models: Path) -> None:
    """Name each job that fails, and go on. It runs as a process of its own."""
    try:
        for job in jobs:
            _train_one(job, models)
    except KeyboardInterrupt:
        sys.exit(130)


def _train_one(job: "Job", models: Path, live: bool = False) -> tuple[int, "Trained | None"]:
    """The exit status, and the version if one was stored."""
    try:
        trained = run_job(job, models, live=live)
    except FitserveError as error:
        complain(error, f"{job.name}: ")
        return FAILED, None
    return announce(trained, job.release, models), trained


def announce(trained: "Trained", was_to_release: bool, models: Path) -> int:
    """Say what became of a new version, and return the exit status."""
    if trained.released:
        say(f"Released {trained.name} version {trained.version}.\n")
        return 0
    stored = f"Stored {trained.name} version {trained.version}"
    promote = options.promote_command(trained.name, trained.version, models, force=trained.breaks_callers)
    if not trained.objections:
        say(f"{stored}. To release it: {promote}\n")
        return 0
    say(f"{stored}, but did not release it:" if was_to_release else f"{stored}. The gate would not have released it:")
    for objection in trained.objections:
        say(f"  - {objection}")
    say(f"To release it anyway: {promote}\n")
    return NOT_RELEASED if was_to_release else 0


def _for_targets(option: str, texts: list[str] | None, parse: Callable[[str], object]) -> object:
    """The value of an option that is given once for all targets, or as TARGET=VALUE for each. The last one counts."""
    try:
        values = {name: parse(value) for name, _, value in (text.rpartition("=") for text in texts or ())}
    except ValueError:
        raise InputError(f"{option} takes a number, got {' '.join(texts or ())!r}") from None
    if "" in values and len(values) > 1:
        raise InputError(f"{option} takes one value for all targets, or TARGET=VALUE for each, but not both")
    return values.get("", values or None)


def _kinds(texts: list[str]) -> dict[str, str]:
    kinds: dict[str, str] = {}
    for text in texts:
        column, _, kind = text.rpartition("=")
        if not column:
            raise InputError(f"--kind takes COLUMN=KIND, got {text!r}")
        if kinds.setdefault(column, kind) != kind:
            raise InputError(f"--kind gives {column!r} two kinds. Give it one.")
    return kinds
