"""`fitserve outcomes` and `fitserve forget`: the commands that work on the folder of records."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
from typer import Argument, Option

from fitserve.commands import options, say
from fitserve.commands.figures import note, print_evaluation
from fitserve.commands.show import say_advice
from fitserve.defaults import DEFAULT_MODELS
from fitserve.extras import require
from fitserve_core.errors import InputError, NotFoundError, SetupError, StoreError
from fitserve_core.evaluation.figures import LiveEvaluation
from fitserve_core.files import atomic_write
from fitserve_core.store import Store
from fitserve_core.tables.reading.cells import plural, quote
from fitserve_core.tables.reading.folders import is_among

if TYPE_CHECKING:
    from fitserve_core.records.join import Versions

Record = Annotated[Path, Option(envvar="FITSERVE_RECORD", file_okay=False, help="The folder of `serve --record`.")]


@options.takes(options.table_options)
def outcomes(
    how: options.TableOptions,
    name: options.Name,
    record: Record,
    table: Annotated[Path | None, Argument(help="Keys and their true values.", show_default=False)] = None,
    key: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="The table's column of keys. Repeat it to also match on the model's inputs."),
    ] = None,
    out: Annotated[Path | None, Option(help="Write the joined rows to this .csv, .tsv or .parquet file.")] = None,
    period: options.Period = None,
    as_json: options.AsJson = False,
    models: options.Models = DEFAULT_MODELS,
) -> None:
    """Add true values to the recorded predictions, and give each version's live error."""
    require("serve", "Joining outcomes")
    from fitserve_core.evaluation.ground_truth import TableFile
    from fitserve_core.records.database import scratch_database
    from fitserve_core.records.folder import RecordFolder
    from fitserve_core.records.join import Join
    from fitserve_core.records.joined_table import check_name, write_joined
    from fitserve_core.records.outcomes import add_outcomes

    store, folder = Store(models), RecordFolder(record)
    store.require(name)
    versions = _versions(store, name)
    _require_folder(record)
    if out:
        check_name(out)
        if table and is_among(out, table):
            raise InputError(f"{out} is the table of outcomes, or a part of it. Give the joined table another name.")
    if key and not table:
        raise InputError("--key names columns of a table of outcomes, and none was given")
    with _disk_errors(record), folder.locked(name, "outcomes"), scratch_database() as database:
        next(record.iterdir(), None)  # A folder that cannot be listed would look empty.
        if table:
            file = TableFile(table, how.reading, how.sheet)
            added = add_outcomes(folder, name, versions.cards[versions.lead], file, key or [])
            skipped = {"no key": added.without_key, "no true value": added.without_value}
            reasons = "".join(f" Skipped {plural(rows, 'row')} with {why}." for why, rows in skipped.items() if rows)
            note(f"Added {plural(added.rows, 'outcome')}.{reasons}", as_json)
        joins = [Join(database, folder, versions, target) for target in versions.cards[versions.lead].targets]
        first, *others = figures = [join.evaluation(period) for join in joins]
        live = msgspec.structs.replace(first, other_targets=others)
        with atomic_write(folder.live(name), private=True) as saved:
            saved.write(msgspec.json.encode(live))
        written = write_joined(joins, out) if out else 0
    for join, own in zip(joins, figures, strict=True):
        about = f"For {quote(own.target)}: " if others else ""
        if earlier := join.tables_with_other_keys:
            tables = plural(earlier, "earlier table")
            note(f"{about}Not counted: {tables} with another --key than the latest one.", as_json)
        note(about + _describe_matches(own, record, join.card.forecast is not None), as_json)
    print_evaluation(live, store.release(name).released, as_json)
    if not as_json:
        say_advice(store, name, record)
    if out:
        note(f"Wrote {plural(written, 'row')} to {out}", as_json)
        note(f"To retrain, name the earlier table too, or its rows are lost: fitserve train TABLE {out} ...", as_json)


def forget(
    name: options.Name,
    key: Annotated[list[str], Option(help="The key to erase, as the records have it. It can be repeated.")],
    record: Record,
    column: Annotated[str | None, Option(help="Look for the key in this input, such as a customer's id.")] = None,
    models: options.Models = DEFAULT_MODELS,
) -> None:
    """Erase a key's records and outcomes. Servers may go on recording meanwhile."""
    from fitserve_core.records.folder import RecordFolder
    from fitserve_core.records.forget import Erasure
    from fitserve_core.records.keys import key_text

    _require_folder(record)
    values = [text for each in key if (text := key_text(each))]
    if len(values) < len(key):
        raise InputError("--key is empty")
    with _disk_errors(record):
        if name not in {path.name for path in record.iterdir()}:  # A deleted model's records can be erased too.
            Store(models).require(name)
            raise NotFoundError(f"{record} has no records of {name}. Is it the folder of `fitserve serve --record`?")
        erasure = Erasure(RecordFolder(record), name, values, column)
        erasure.run()
    say(f"Erased {plural(erasure.erased['records'], 'record')} and {plural(erasure.erased['outcomes'], 'outcome')}.")
    for other in sorted(erasure.other_columns):
        say(f"Other rows have that value as their input {quote(other)}. To erase them, name it with --column.")


def _require_folder(record: Path) -> None:
    if not record.is_dir():
        raise InputError(f"there is no folder {record}. `fitserve serve --record DIR` keeps records.")
    if os.geteuid() == 0 and any(path.stat().st_uid for path in record.glob("*/records")):
        raise SetupError(f"The server could not open the files that root writes in {record}. Run this as its user.")


@contextmanager
def _disk_errors(record: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = " Run this as the server's user." if isinstance(error, PermissionError) else ""
        raise SetupError(f"{error.filename or record}: {error.strerror}.{advice}") from None


def _versions(store: Store, name: str) -> "Versions":
    """The stored versions, led by the released one or else the newest. Raises InputError if that has no target."""
    from fitserve_core.evaluation.ground_truth import target_of
    from fitserve_core.records.join import Versions

    if (lead := store.release(name).released or max(store.versions(name), default=None)) is None:
        raise NotFoundError(f"{name} has no stored version")
    target_of(name, store.card(name, lead))
    cards = {}
    for version in store.versions(name):
        with suppress(StoreError):
            cards[version] = store.card(name, version)
    return Versions(name, store.lineage(name), cards, lead)


def _describe_matches(live: LiveEvaluation, record: Path, is_forecast: bool) -> str:
    matched = live.outcomes - live.unmatched - live.ambiguous
    counts = (
        f"{matched:,} of {plural(live.outcomes, 'outcome')} match a record, and {live.unmatched:,} match nothing. "
        f"{live.waiting:,} of the recorded keys have no outcome yet."
    )
    if live.ambiguous:
        return (
            f"{counts}\nLeft out as ambiguous: {plural(live.ambiguous, 'outcome')} whose key stands for more than one "
            "row. Send a new id with each row, or name inputs that tell the rows apart, as in --key id --key date."
        )
    if not matched and not live.waiting:
        return f"{counts}\n{record} has no records of {live.model}. Is it the folder of `fitserve serve --record`?"
    if live.outcomes and not matched and is_forecast:
        return f"{counts}\nAn outcome matches the recorded forecasts of its series and time."
    if live.outcomes and not matched:
        return f"{counts}\nA row is recorded under the id that its request had in it, or else as request_id and row."
    return counts
