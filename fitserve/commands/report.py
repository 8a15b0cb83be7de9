"""`fitserve report`: writes a stored version's review page."""

from pathlib import Path
from typing import Annotated

from typer import Option

from fitserve.commands import options, say
from fitserve.defaults import DEFAULT_MODELS
from fitserve_core.errors import InputError, NotFoundError
from fitserve_core.files import output_file
from fitserve_core.store import Store


def report(
    name: options.Name,
    out: Annotated[Path, Option(metavar="FILE.html", help="The page to write.", show_default=False)],
    version: Annotated[
        int | None, Option(help="A stored version. By default the released, or else the newest.")
    ] = None,
    record: Annotated[
        Path | None,
        Option(envvar="FITSERVE_RECORD", file_okay=False, help="The folder of `serve --record`, for live figures."),
    ] = None,
    models: options.Models = DEFAULT_MODELS,
) -> None:
    """Write one HTML page for a reviewer: a version's data, method, errors, limits and live figures."""
    from fitserve.review import review_page
    from fitserve_core.records.folder import RecordFolder
    from fitserve_core.records.live import figures_of, read_live

    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out} would hold a web page. Give it a name that ends in .html.")
    if record and not record.is_dir():
        raise InputError(f"there is no folder {record}. `fitserve serve --record DIR` keeps records.")
    store = Store(models)
    store.require(name, version)
    if (version := version or store.release(name).released or max(store.versions(name), default=None)) is None:
        raise NotFoundError(f"{name} has no stored version")
    records = RecordFolder(record) if record else None
    page = review_page(store, name, version, records)
    with output_file(out) as file:
        file.write(page.encode())
    say(f"Wrote the report on {name} version {version} to {out}")
    if records and not figures_of(read_live(records, store, name), version, store.card(name, version)):
        say(f"It has no live figures, since {record} holds none for this version. `fitserve outcomes` measures them.")
