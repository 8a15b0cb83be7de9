"""`fitserve predict`: JSON rows or a whole file, through a server's gRPC port or straight from the store."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from fitserve.commands import options, print_utf8, say
from fitserve.defaults import DEFAULT_MODELS
from fitserve_client import DEFAULT_SERVER
from fitserve_core.errors import InputError
from fitserve_core.files import exit_on_sigterm
from fitserve_core.tables.reading.cells import plural, quote
from fitserve_core.terminal import console

if TYPE_CHECKING:
    from fitserve_client.prediction import Prediction
    from fitserve_client.scoring import Scored


@options.takes(options.table_options)
def predict(
    how: options.TableOptions,
    model: options.Name,
    rows: Annotated[str | None, Argument(help="JSON such as '[5,10]', or - to read it.", show_default=False)] = None,
    file: Annotated[
        Path | None, Option(help="A table to score: a file, a folder, a glob pattern, or - to read it.")
    ] = None,
    out: Annotated[Path | None, Option(help="Where to write it: a name in .csv, .tsv, .parquet or .xlsx.")] = None,
    version: Annotated[
        int | None, Option(help="In place of the released one: a loaded version or, with --local, any stored one.")
    ] = None,
    local: Annotated[bool, Option("--local", help="Predict from the store, with no server.")] = False,
    explain: Annotated[bool, Option("--explain", help="Add each column's share in a table model's answer.")] = False,
    models: options.Models = DEFAULT_MODELS,
    server: Annotated[str, Option(envvar="FITSERVE_SERVER", metavar="HOST:PORT", help="A gRPC port.")] = DEFAULT_SERVER,
    tls: options.Tls = False,
    ca_file: options.CaFile = None,
    timeout: options.Timeout = 30,
) -> None:
    """Print the gateway's JSON for some rows, or score a table with --file and --out."""
    if rows and re.search(r"\.[a-z]\w+$", rows):
        raise InputError(f"expected rows as JSON, got {quote(rows)}. To score a file, use --file and --out.")
    if out == Path("-"):
        raise InputError("--out takes a file's name, since the table appears whole or not at all")
    if (rows is None) == (file is None) or (file is None) != (out is None):
        raise InputError("give either rows as JSON, such as '[5,10]', or both --file and --out")
    from fitserve_core.wire.jsontext import parse_strict

    with exit_on_sigterm(), ExitStack() as stack:  # An unpacked copy of the table is a temporary file too.
        answer: Callable[..., Prediction]
        score: Callable[..., Scored]
        if local:
            from fitserve.loading import load

            loaded = load(model, version, models)
            answer, score = loaded.predict, loaded.score_file
        else:
            from fitserve_client.client import Client

            stack.enter_context(advising_on_servers("add --local"))
            client = stack.enter_context(Client(server, timeout=timeout, tls=tls, ca_file=ca_file))
            answer = partial(client.predict, model, version=version)
            score = partial(client.score_file, model, version=version)
        if rows is not None:
            document = parse_strict(sys.stdin.buffer.read() if rows == "-" else os.fsencode(rows))
            print_utf8(answer(document, explain=explain).to_json().encode())
            return
        assert file and out
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # Arrow's own allocator holds on to 20 MiB more.
        with _progress() as progress:
            scored = score(file, out, reading=how.reading, sheet=how.sheet, explain=explain, progress=progress)
    for notice in scored.notices:
        say(notice)
    unscored = f", and left {plural(scored.unscored, 'row')} unscored" if scored.unscored else ""
    say(f"Wrote {plural(scored.rows, 'scored row')} to {out}{unscored}")


@contextmanager
def advising_on_servers(without: str) -> Iterator[None]:
    """Say what to do if no server answers. `without` is how to do without one."""
    from fitserve_client.connection import NoServerError

    try:
        yield
    except NoServerError as error:
        advice = f"Start `fitserve serve`, name its gRPC port with --server, or {without}."
        raise NoServerError(f"{error}. {advice}") from None


@contextmanager
def _progress() -> Iterator[Callable[[float], None]]:
    from rich.progress import Progress

    screen = console(stderr=True)
    with Progress(console=screen, transient=True, disable=not screen.is_terminal) as progress:
        bar = progress.add_task("scoring", total=1)
        yield lambda done: progress.update(bar, completed=done)
