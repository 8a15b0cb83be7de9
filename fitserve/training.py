"""`fitserve.train`, and the steps that it shares with the command: making a training job, and running it."""

import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

from fitserve.defaults import DEFAULT_MODELS, DEFAULT_SPECS
from fitserve.extras import require
from fitserve_core.errors import InputError
from fitserve_core.model.card import ColumnKind, Task
from fitserve_core.model.score import RegressionMetric
from fitserve_core.tables.reading.folders import STANDARD_INPUT, is_several, root_of
from fitserve_core.terminal import console

if TYPE_CHECKING:
    import pandas
    import polars

    from fitserve_training.fitted import Trained
    from fitserve_training.specs import Job

    class ArrowStream(Protocol):
        def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...

    Table: TypeAlias = str | os.PathLike[str] | pandas.DataFrame | polars.DataFrame | polars.LazyFrame | ArrowStream


def train(
    source: "Table | Sequence[Table]",
    *,
    target: str | int | Sequence[str | int] | None = None,
    weight: str | int | None = None,
    name: str | None = None,
    task: Task | dict[str, Task] | None = None,
    ignore: Sequence[str] | None = None,
    kinds: dict[str, ColumnKind] | None = None,
    public: Sequence[str] | None = None,
    private: Sequence[str] | None = None,
    time: str | None = None,
    group: str | None = None,
    split: Literal["random"] | None = None,
    horizon: int | None = None,
    series: Sequence[str] | None = None,
    metric: RegressionMetric | dict[str, RegressionMetric] | None = None,
    threshold: float | dict[str, float] | None = None,
    interval: float | None = None,
    layers: Sequence[int] | None = None,
    seed: int | None = None,
    missing: Sequence[str] | None = None,
    encoding: str | None = None,
    decimal: Literal[".", ","] | None = None,
    day_first: bool | None = None,
    sheet: str | None = None,
    models: str | os.PathLike[str] = DEFAULT_MODELS,
    specs: str | os.PathLike[str] = DEFAULT_SPECS,
    release: bool = True,
    live: bool = False,
    quiet: bool = False,
) -> "Trained":
    """Fit a model, store it as a new version, and release it if it passes the gate.

    The arguments from `task` to `sheet` describe a table, and are inferred from it where they are None. A spec holds
    its own.

    Args:
        source: A DataFrame, an Arrow stream, the path of a file or folder, a glob pattern, or a list of these to stack
            under the first one's columns. Or a spec, by its name or as a .toml file.
        target: The column to predict, or a list of them. A table needs one.
        weight: The column that says how much each row counts.
        name: The model's name. By default it is the file's or, for a DataFrame, the target's.
        task: Regression or classification. Like `metric` and `threshold`, it can be a dict by target.
        ignore: Columns to leave out.
        kinds: The kind of each column whose kind is not to be inferred.
        public: Columns whose values callers may see.
        private: Columns whose values callers may not see.
        time: The column by which to backtest on later rows.
        group: The column that names the subjects to hold out.
        split: "random" for plain cross-validation.
        horizon: How many steps ahead to forecast series. 0 asks for a table model in place of a forecast.
        series: The columns that name a series.
        metric: The error to minimise, for regression.
        threshold: The probability from which the rarer of two classes is the label.
        interval: The share of true values that a prediction interval should hold. By default it is 0.9.
        layers: The sizes of the hidden layers.
        seed: For the networks' random numbers. By default it is 0.
        missing: Further markers of a missing value, such as "-999".
        encoding: A text file's encoding.
        decimal: The decimal mark, which says how to read 1.234.
        day_first: Whether 01/02/2024 is in February.
        sheet: A workbook's sheet.
        models: The store.
        specs: The folder of your own specs.
        release: With False, the version is only stored.
        live: Whether to redraw a one-input network's curve in a window.
        quiet: With True, nothing is printed.

    Returns:
        The stored version: its `name`, `version` and `card`, whether it was `released`, and the gate's `objections`.

    Raises:
        FitserveError: If nothing was stored. A version that the gate holds back is no error.
    """
    arguments = dict(locals())
    from fitserve_training.tables.spec import TableSpec

    table = {key: value for key in TableSpec.__struct_fields__ if (value := arguments.get(key)) is not None}
    tables = list(source) if isinstance(source, list | tuple) else [source]
    job = find_job(tables, name, Path(specs), table)
    return run_job(job._replace(release=release), Path(models), live=live, quiet=quiet)


def find_job(sources: Sequence["Table"], name: str | None, specs: Path, table: dict[str, Any]) -> "Job":
    """The job for one spec, or for tables that are stacked. `table` has the keys of a table's spec that were given."""
    from fitserve_training.specs import find_specs, read_spec

    if len(sources) != 1 or not isinstance(source := sources[0], str | os.PathLike):
        return _table_job(sources, name, table)
    known = find_specs(specs)
    path = Path(source) if table else known.get(os.fspath(source), Path(source))
    if path.suffix.lower() == ".toml":
        if table:
            raise InputError(f"{path} is a spec, so `{next(iter(table))}` belongs inside it")
        return read_spec(path, name)
    if "target" in table:
        return _table_job(sources, name, table)
    if path.is_file() or path == STANDARD_INPUT or is_several(path):
        raise InputError(f"to train on the table {path}, name the column to predict with --target")
    raise InputError(f"{source} is neither a file nor a spec's name; the specs are: {', '.join(known)}")


def run_job(job: "Job", models: Path, *, live: bool = False, quiet: bool = False) -> "Trained":
    """Train a job into the store `models`."""
    require("train", "Training")
    from fitserve_core.runtime.servable import Servable
    from fitserve_core.store import Store
    from fitserve_training.trainer import Trainer

    return Trainer(Store(models), Servable, console(quiet=quiet), live).train(job)


def _table_job(tables: Sequence["Table"], name: str | None, table: dict[str, Any]) -> "Job":
    """The model is named after the first file or folder or, where a table has no name, after the target."""
    from fitserve_core.store.store import check_name
    from fitserve_core.tables.reading.frames import frame_source, table_path
    from fitserve_training.specs import Job, convert
    from fitserve_training.tables.spec import TableSpec

    sources = [frame_source(each) or table_path(each) for each in tables or [tables]]
    if table.get("target") is None:
        raise InputError("to train on a DataFrame or on several tables, name the column to predict with target=")
    if hasattr(table["target"], "iloc"):
        raise InputError("target= takes the name of a column of the table, and not its values")
    first, table = sources[0], _as_settings(table)
    targets = table["target"]
    table["target"] = targets[0] if len(targets) == 1 else targets
    if isinstance(first, Path) and first != STANDARD_INPUT:
        named = root_of(first).resolve() if is_several(first) else first
        name = name or _model_name(Path(re.sub(r"(?i)\.(gz|bz2|xz|zip)$", "", named.name)).stem, "--name")
    title = str(first) if isinstance(first, Path) else first.name
    spec = convert(table | {"table": title}, TableSpec, title)
    return Job(check_name(name or _model_name("-".join(targets), "name=")), spec, source=sources)


def column_names(given: object) -> list[str]:
    """One column's name or several, as a list of texts. pandas numbers the columns that have no names."""
    return list(map(str, given if isinstance(given, Iterable) and not isinstance(given, str) else [given]))


def _as_settings(arguments: dict[str, Any]) -> dict[str, Any]:
    """Arguments as a spec would have them, whether they came from NumPy, from pandas or from Python."""
    from fitserve_client.plain import plain

    settings: dict[str, Any] = plain(arguments)
    for key, value in settings.items():
        if key in ("target", "ignore", "public", "private", "series", "missing"):
            settings[key] = column_names(value)
        elif key in ("weight", "time", "group"):
            settings[key] = str(value)
        elif isinstance(value, dict):
            settings[key] = dict(zip(column_names(value), value.values(), strict=True))
    return settings


def _model_name(text: str, option: str) -> str:
    unaccented = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    if name := re.sub(r"[^A-Za-z0-9_]+", "-", unaccented).strip("-_")[:64]:
        return name
    raise InputError(f"{text} gives no model name in ASCII letters; choose one with {option}")
