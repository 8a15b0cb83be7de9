"""`fitserve models`: a table of the stored versions, with their errors and roles, and which to release next."""

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import msgspec
from typer import Argument, Option

from fitserve.commands import options, print_json, print_table, say
from fitserve.defaults import DEFAULT_MODELS
from fitserve_core.errors import ModelError, StoreError
from fitserve_core.model.card import Card
from fitserve_core.model.score import METRIC_NAMES, USE_NAMES, figure
from fitserve_core.records.folder import RecordFolder
from fitserve_core.records.live import read_live
from fitserve_core.store import Store
from fitserve_core.store.summary import ModelSummary, StoredModel, TargetSummary, summarise
from fitserve_core.terminal import printable

_HEADINGS = "Model", "Version", "Release", "Target", "Error", "Measured on", "Constant guess", "Live error", "Created"
_LONGEST_CALL = 2000


def models(
    name: Annotated[str | None, Argument(help="One model, with its inputs.", show_default=False)] = None,
    record: Annotated[
        Path | None,
        Option(envvar="FITSERVE_RECORD", file_okay=False, help="The folder of `serve --record`, for live errors."),
    ] = None,
    as_json: options.AsJson = False,
    models: options.Models = DEFAULT_MODELS,
) -> None:
    """List the versions, their errors, what is released, and which to release next."""
    store = Store(models)
    store.check_format()
    if name:
        store.require(name)
    summaries = [_summary(store, each, record) for each in ([name] if name else store.names())]
    if as_json:
        print_json({"models": summaries})
    elif not summaries:
        say(f"There are no models in {models} yet. `fitserve train` makes some.")
    else:
        _print_versions(summaries)
        for model in summaries:
            _print_remarks(model, models)
        if name and (released := summaries[0].released):
            with suppress(StoreError):  # The table above has named the damage.
                _print_interface(name, store.card(name, released))


def say_advice(store: Store, name: str, record: Path) -> None:
    """Print the objections to the canary, the shadow and the newer versions, and which of them to release."""
    model = _summary(store, name, record)
    for version in model.advice.challengers:
        say_objections_and_warnings(name, version, _objections(model, version), ())
    _print_suggestion(model, store.root)


def _summary(store: Store, name: str, record: Path | None) -> ModelSummary:
    """What the gateway would say of the model. Without its records, no version that has had live rows is suggested."""
    model = StoredModel.read(store, name)
    folder = RecordFolder(record) if record and os.access(record, os.R_OK | os.X_OK) else None
    summary = summarise(model, read_live(folder, store, name), dict(_load_errors(store, model)) if folder else {})
    if not folder and (version := summary.advice.suggested) in model.release.in_service:
        summary.advice.suggested = None
        summary.advice.reason = f"To judge version {version} by its live error, name the records with --record DIR."
    return summary


def _load_errors(store: Store, model: StoredModel) -> Iterator[tuple[int, str]]:
    """Load the canary and the shadow as a gateway does, where TensorFlow is installed."""
    challengers = model.cards.keys() & (model.release.in_service - {model.release.released})
    for version in challengers if find_spec("tensorflow") else ():
        from fitserve_core.runtime.importing import check_version

        try:
            check_version(store.folder(model.name, version))
        except (ModelError, StoreError) as error:
            yield version, str(error)


def _print_versions(summaries: list[ModelSummary]) -> None:
    from rich.table import Table

    rows = [row for model in summaries for row in _rows(model)]
    optional = {"Target", "Live error"}
    headings = [heading for heading in _HEADINGS if heading not in optional or any(row.get(heading) for row in rows)]
    table = Table(*headings, box=None, header_style="dim")
    for row in rows:
        table.add_row(*(printable(row.get(heading, "")) for heading in headings))
    print_table(table)


def _rows(model: ModelSummary) -> Iterator[dict[str, str]]:
    """The cells of each version by their headings, with a further row for each further target."""
    roles = {"released": model.released}
    if model.canary:
        roles[f"canary {model.canary.percent:g}%"] = model.canary.version
    roles |= {"shadow": model.shadow, "previous": model.rollback_target}
    for each in model.versions:
        role = ", ".join(role for role, version in roles.items() if version == each.version)
        role = role or ("held back" if each.objections else "")
        cells = {"Model": model.name, "Version": str(each.version), "Release": role}
        cells["Created"] = (each.created or "")[:10]
        for part in (each, *each.other_targets):
            named = {"Target": part.target.name} if part.target and each.other_targets else {}
            yield (cells if part is each else {}) | named | _figures(part)


def _print_remarks(model: ModelSummary, store: Path) -> None:
    if model.error:
        say(model.error)
    for each in model.versions:
        say_objections_and_warnings(model.name, each.version, _objections(model, each.version), each.warnings)
    _print_suggestion(model, store)


def _objections(model: ModelSummary, version: int) -> list[str]:
    return [objection.message for objection in model.advice.objections.get(version, [])]


def _print_suggestion(model: ModelSummary, store: Path) -> None:
    if model.advice.challengers:
        say(f"{model.name}: {model.advice.reason}")
    if model.advice.suggested:
        say(f"To release it: {options.promote_command(model.name, model.advice.suggested, store)}")


def say_objections_and_warnings(name: str, version: int, objections: Sequence[str], warnings: Sequence[str]) -> None:
    """Print a line for each of the gate's objections to a version, and for each of training's warnings."""
    for kind, messages in (("objection", objections), ("warning", warnings)):
        for message in messages:
            say(f"{name} version {version}, {kind}: {message}")


def _figures(part: TargetSummary) -> dict[str, str]:
    if (score := part.score) is None:
        return {}
    return {
        "Error": f"{METRIC_NAMES[score.metric]} {figure(score.error)}",
        "Live error": "" if part.live_error is None else figure(part.live_error),
        "Measured on": USE_NAMES.get(score.split or "", ""),
        "Constant guess": "" if score.constant is None else figure(score.constant),
    }


def _print_interface(name: str, card: Card) -> None:
    from fitserve_core.rows.example import tf_serving_call

    kinds = {spec.name: spec.dtype for spec in card.inputs}
    if card.takes_columns:
        kinds = {column.name: column.kind for column in card.columns}
    say(f"\nInputs: {', '.join(f'{input} ({kind})' for input, kind in kinds.items())}")
    say(f"Outputs: {', '.join(spec.name for spec in card.outputs)}")
    if (call := tf_serving_call(name, card)) and len(body := msgspec.json.encode(call["body"])) <= _LONGEST_CALL:
        say(f"On bare TF Serving: curl localhost:8501{call['path']} -d {shlex.quote(body.decode())}")
