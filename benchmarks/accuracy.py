"""Our test error beside scikit-learn's MLP and gradient boosting, all at their defaults and in one run.

    python benchmarks/accuracy.py FOLDER [TABLE]...

FOLDER holds a folder for each table, with `train.csv` and `test.csv`, or with `all.csv` and a `splits.json` that
lists each split's test rows from 0. The target is the last column, unless FOLDER/baselines.json says otherwise:
{TABLE: {"target": COLUMN, "dropped_for_baselines": [COLUMN]}}. fitserve is told the target and nothing else.
"""

import argparse
import csv
import json
import re
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import fitserve
from fitserve_core.rows import schema_for
from fitserve_core.rows.csv import read_csv
from fitserve_core.store import Store
from fitserve_serving.backends.embedded.servable import Servable

MISSING = ("", "NA", "?")
Rows = list[list[str]]
"""A header, then the rows."""


class Result(NamedTuple):
    """One model on one split."""

    error: float
    seconds: np.ndarray
    """Of the wall clock, and of the CPU."""


def splits(folder: Path) -> Iterator[tuple[Rows, Rows]]:
    def read(name: str) -> Rows:
        with (folder / name).open(newline="", encoding="utf-8-sig") as file:
            return list(csv.reader(file))

    if not (folder / "splits.json").exists():
        yield read("train.csv"), read("test.csv")
        return
    header, *rows = read("all.csv")
    for tested in map(set, json.loads((folder / "splits.json").read_text()).values()):
        yield (
            [header, *(row for at, row in enumerate(rows) if at not in tested)],
            [header, *(row for at, row in enumerate(rows) if at in tested)],
        )


def timed(work: Callable[[], Any]) -> tuple[Any, np.ndarray]:
    start = np.array([time.perf_counter(), time.process_time()])
    return work(), [time.perf_counter(), time.process_time()] - start


def error_of(actual: np.ndarray, predicted: np.ndarray, classes: Any = None) -> float:
    """The RMSE, or the log loss of probabilities."""
    if predicted.ndim == 1:
        return float(np.sqrt(np.mean((predicted - actual.astype(float)) ** 2)))
    given = (predicted * (actual[:, None] == np.array(classes))).sum(axis=1)
    return float(-np.log(np.maximum(given, 1e-15)).mean())


def column(rows: Rows, name: str) -> np.ndarray:
    at = rows[0].index(name)
    return np.array([row[at].strip() for row in rows[1:]])


def as_number(cell: str) -> float:
    """An ISO date is its count of days. Raises ValueError for other text."""
    if cell in MISSING:
        return np.nan
    return date.fromisoformat(cell).toordinal() if re.fullmatch(r"\d{4}-\d\d-\d\d", cell) else float(cell)


def ours(train: Rows, test: Rows, target: str) -> tuple[Result, dict[str, np.ndarray]]:
    """Timed from the file to the stored version, and scored by that version as the server would."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, rows in (("train.csv", train), ("test.csv", test)):
            with (folder / name).open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows(rows)
        models = folder / "models"
        trained, seconds = timed(lambda: fitserve.train(folder / "train.csv", target=target, models=models, quiet=True))
        batch = read_csv(trained.card, schema_for(trained.card), (folder / "test.csv").read_bytes()).batch
        outputs = Servable(Store(models).folder(trained.name, trained.version)).run(batch.tensors)
    actual = column(test, target)
    error = error_of(actual, outputs.get("value", outputs.get("probabilities")), trained.card.target.classes)
    return Result(error, seconds), {**outputs, "actual": actual}


def theirs(model: Any, train: Rows, test: Rows, target: str, dropped: list[str]) -> Result:
    """After median imputation, scaling and one-hot coding."""
    columns, numbers, texts = [], [], []
    for at, name in enumerate(name for name in train[0] if name not in (target, *dropped)):
        cells = column(train + test[1:], name)
        try:
            columns.append([as_number(cell) for cell in cells])
            numbers.append(at)
        except ValueError:
            columns.append(cells.tolist())
            texts.append(at)
    fitted, tested = np.split(np.array(columns, object).T, [len(train) - 1])
    preparation = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), texts),
    )
    pipeline, answers, actual = make_pipeline(preparation, model), column(train, target), column(test, target)
    if hasattr(model, "predict_proba"):
        _, seconds = timed(lambda: pipeline.fit(fitted, answers))
        return Result(error_of(actual, pipeline.predict_proba(tested), model.classes_), seconds)
    values = answers.astype(float)
    _, seconds = timed(lambda: pipeline.fit(fitted, (values - values.mean()) / values.std()))
    return Result(error_of(actual, pipeline.predict(tested) * values.std() + values.mean()), seconds)


def coverage(pooled: dict[str, np.ndarray]) -> str:
    """The share of rows inside their interval, overall and in the worst fifth of the predictions."""
    actual = pooled["actual"].astype(float)
    inside = (pooled["lower"] <= actual) & (actual <= pooled["upper"])
    fifths = np.array_split(inside[np.argsort(pooled["value"])], 5)
    return f"{inside.mean():.1%} ({min(map(np.mean, fifths)):.1%})"


def calibration_error(pooled: dict[str, np.ndarray]) -> str:
    """The mean gap between the label's probability and how often it is right, over ten bins of equal width."""
    confidence = pooled["probabilities"].max(axis=1)
    right = np.array([label.decode() for label in pooled["label"]]) == pooled["actual"]
    gaps = np.bincount(np.minimum(confidence * 10, 9).astype(int), right - confidence)
    return f"{np.abs(gaps).sum() / len(right):.3f}"


def compare(folder: Path, known: dict[str, Any]) -> tuple[float, list[str]]:
    """Our mean error over boosting's, and the cells of the table's line."""
    results, outputs = [], []
    for train, test in splits(folder):
        target = known.get("target", train[0][-1])
        result, output = ours(train, test, target)
        regression = "value" in output
        rivals = (
            (MLPRegressor, HistGradientBoostingRegressor)
            if regression
            else (MLPClassifier, HistGradientBoostingClassifier)
        )
        dropped = known.get("dropped_for_baselines", [])
        results.append([result, *(theirs(rival(random_state=0), train, test, target, dropped) for rival in rivals)])
        outputs.append(output)
    errors = np.mean([[result.error for result in split] for split in results], axis=0)
    seconds = np.mean([[result.seconds for result in split] for split in results], axis=0)
    pooled = {name: np.concatenate([output[name] for output in outputs]) for name in outputs[0]}
    ratio, (wall, cpu) = errors[0] / errors[2], seconds[0] / seconds[1]
    return ratio, [
        folder.name,
        f"{'RMSE' if regression else 'log loss'}{f', {len(results)} splits' if results[1:] else ''}",
        *(f"{error:,.0f}" if error >= 1e4 else f"{error:.4g}" for error in errors),
        f"{ratio:.3f}",
        coverage(pooled) if regression else "",
        "" if regression else calibration_error(pooled),
        f"{seconds[0][0]:.0f}",
        f"{wall:.1f} ({cpu:.1f})",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="*", help="only these")
    arguments = parser.parse_args()
    found = {path.parent for name in ("train.csv", "splits.json") for path in arguments.folder.glob(f"*/{name}")}
    folders = sorted(folder for folder in found if folder.name in arguments.tables or not arguments.tables)
    if not folders:
        parser.error(f"{arguments.folder} has no such folder with train.csv or splits.json")
    baselines = arguments.folder / "baselines.json"
    known = json.loads(baselines.read_text()) if baselines.exists() else {}
    warnings.simplefilter("ignore", ConvergenceWarning)

    console = Console(width=200, markup=False, highlight=False)
    headers = "Table", "Error", "fitserve", "MLP", "Boosting", "Over boosting", "Coverage (worst fifth)"
    table = Table(*headers, "Calibration error", "Seconds", "Time over MLP's (CPU)", box=box.MARKDOWN)
    ratios = []
    for folder in folders:
        with console.status(folder.name):
            ratio, cells = compare(folder, known.get(folder.name, {}))
        console.print(*filter(None, cells), sep=" | ", style="dim")
        ratios.append(ratio)
        table.add_row(*cells)
    console.print(table)
    console.print(
        f"Our error over boosting's: geometric mean {np.exp(np.log(ratios).mean()):.3f}, worst {max(ratios):.3f}"
    )


if __name__ == "__main__":
    main()
