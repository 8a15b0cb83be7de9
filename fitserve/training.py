"""Training from Python and from the command line."""

import re
import unicodedata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fitserve.extras import require
from fitserve_core.errors import InputError
from fitserve_core.terminal import console

if TYPE_CHECKING:
    from fitserve_training.specs import Job
    from fitserve_training.trainer import Trained

DEFAULT_MODELS = Path("models")
DEFAULT_SPECS = Path("training/networks")


def train(
    source: str | Path,
    *,
    name: str | None = None,
    models: str | Path = DEFAULT_MODELS,
    specs: str | Path = DEFAULT_SPECS,
    live: bool = False,
    quiet: bool = False,
    **table: Any,
) -> "Trained":
    """Train a spec (a name or a .toml file) or a table, and store the result in `models`.

    A table needs `target`, and takes the other keys of a table's spec. Raises FitserveError if nothing is stored.
    """
    return run_job(find_job(source, name, Path(specs), table), Path(models), live=live, quiet=quiet)


def find_job(source: str | Path, name: str | None, specs: Path, table: dict[str, Any]) -> "Job":
    from fitserve_core.store.store import check_name
    from fitserve_training.specs import Job, convert, find_specs, read_spec
    from fitserve_training.tables.spec import TableSpec

    known = find_specs(specs)
    path = Path(source) if table else known.get(str(source), Path(source))
    if path.suffix.lower() == ".toml":
        if table:
            raise InputError(f"{path} is a spec, so `{next(iter(table))}` belongs inside it")
        return read_spec(path, name)
    if "target" in table:
        return Job(check_name(name or _name_of(path)), convert({"table": str(path), **table}, TableSpec, path))
    if path.is_file():
        raise InputError(f"to train on the table {path}, name the column to predict with --target")
    raise InputError(f"{source} is neither a file nor a spec's name; the specs are: {', '.join(known)}")


def run_job(job: "Job", models: Path, *, live: bool = False, quiet: bool = False) -> "Trained":
    require("train", "Training")
    from fitserve_core.store import Store
    from fitserve_serving.backends.embedded.servable import Servable
    from fitserve_training.trainer import Trainer

    return Trainer(Store(models), Servable, console(quiet=quiet), live).train(job)


def _name_of(table: Path) -> str:
    unaccented = "".join(char for char in unicodedata.normalize("NFKD", table.stem) if not unicodedata.combining(char))
    if name := re.sub(r"[^A-Za-z0-9_]+", "-", unaccented).strip("-_")[:64]:
        return name
    raise InputError(f"{table.name} gives no model name in ASCII letters; choose one with --name")
