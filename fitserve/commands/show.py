"""`fitserve models`: a table of the stored versions, with their errors and roles."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

import msgspec
from typer import Argument

from fitserve.commands import options, print_json, print_table, say
from fitserve.defaults import DEFAULT_MODELS
from fitserve_core.errors import StoreError
from fitserve_core.model.card import Card
from fitserve_core.model.score import METRIC_NAMES, USE_NAMES, Score, figure
from fitserve_core.store import Store
from fitserve_core.store.summary import ModelSummary, summarise

_LONGEST_CALL = 2000


def models(
    name: Annotated[str | None, Argument(help="One model, with its inputs.", show_default=False)] = None,
    as_json: options.AsJson = False,
    models: options.Models = DEFAULT_MODELS,
) -> None:
    """List the versions, their errors, and what is released."""
    store = Store(models)
    store.check_format()
    if name:
        store.require(name)
    summaries = [summarise(store, each) for each in ([name] if name else store.names())]
    if as_json:
        print_json({"models": summaries})
    elif not summaries:
        say(f"There are no models in {models} yet. `fitserve train` makes some.")
    else:
        _print_versions(summaries)
        if name and (released := summaries[0].released):
            with suppress(StoreError):  # The table above has named the damage.
                _print_interface(name, store.card(name, released))


def _print_versions(summaries: list[ModelSummary]) -> None:
    from rich.table import Table

    table = Table(
        "Model", "Version", "Release", "Error", "Measured on", "Constant guess", "Created", box=None, header_style="dim"
    )
    for model in summaries:
        roles = {"released": model.released}
        if model.canary:
            roles[f"canary {model.canary.percent:g}%"] = model.canary.version
        roles |= {"shadow": model.shadow, "previous": model.rollback_target}
        for each in model.versions:
            role = ", ".join(role for role, version in roles.items() if version == each.version)
            role = role or ("held back" if each.objections else "")
            table.add_row(model.name, str(each.version), role, *_figures(each.score), (each.created or "")[:10])
    print_table(table)
    for model in summaries:
        for damage in filter(None, [model.error, *(each.error for each in model.versions)]):
            say(damage)
        for each in model.versions:
            say_objections_and_warnings(model.name, each.version, each.objections, each.warnings)


def say_objections_and_warnings(name: str, version: int, objections: Sequence[str], warnings: Sequence[str]) -> None:
    """Print a line for each of the gate's objections to a version, and for each of training's warnings."""
    for kind, messages in (("objection", objections), ("warning", warnings)):
        for message in messages:
            say(f"{name} version {version}, {kind}: {message}")


def _figures(score: Score | None) -> tuple[str, str, str]:
    if score is None:
        return "", "", ""
    constant = "" if score.constant is None else figure(score.constant)
    return f"{METRIC_NAMES[score.metric]} {figure(score.error)}", USE_NAMES.get(score.split or "", ""), constant


def _print_interface(name: str, card: Card) -> None:
    from fitserve_core.rows.example import tf_serving_call

    kinds = {spec.name: spec.dtype for spec in card.inputs}
    if card.takes_columns:
        kinds = {column.name: column.kind for column in card.columns}
    say(f"\nInputs: {', '.join(f'{input} ({kind})' for input, kind in kinds.items())}")
    say(f"Outputs: {', '.join(spec.name for spec in card.outputs)}")
    if (call := tf_serving_call(name, card)) and len(body := msgspec.json.encode(call["body"])) <= _LONGEST_CALL:
        say(f"On bare TF Serving: curl localhost:8501{call['path']} -d {shlex.quote(body.decode())}")
