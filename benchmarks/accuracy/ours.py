"""fitserve, told the target and nothing else: its stated error, its test error, and how its intervals hold."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import fitserve
from benchmarks.accuracy.tables import Task
from fitserve_core.model.card import Card
from fitserve_core.model.report import Report, read_report
from fitserve_core.store import Store

_IMPORTANT = 3


def measure(task: Task, at_random: bool, store: Path | None = None) -> dict[str, float | str]:
    """Timed from the file to the stored version, and scored by that version. It is kept in `store`, if that is new."""
    with tempfile.TemporaryDirectory() as scratch:
        table, models = Path(scratch, "table.csv"), store if store and not store.exists() else Path(scratch, "models")
        task.train.to_csv(table, index=False)
        options, start = {"split": "random"} if at_random else {}, time.process_time()
        trained = fitserve.train(table, target=task.target, models=models, quiet=True, **options)
        seconds, card = time.process_time() - start, trained.card
        report = read_report(Store(models).folder("table", trained.version))
        model = fitserve.load("table", trained.version, models=models)
        scored, classes = model.predict(task.test).to_pandas(), card.target.classes
        result = {
            "seconds": seconds,
            "held out": ", ".join(use.split for use in card.score.uses),
            "stated": _stated(card, report, task.test),
            "networks": card.members,
            "objections": "; ".join(trained.objections),
        }
        if classes:
            probabilities = scored[[f"probability_{each}" for each in classes]].to_numpy()
            return result | {"error": task.error(probabilities, classes)}

        def coverage(rows: pd.DataFrame) -> float:
            found, actual = model.predict(rows).to_pandas(), task.test[task.target].astype(float).to_numpy()
            return float(np.mean((found["lower"].to_numpy() <= actual) & (actual <= found["upper"].to_numpy())))

        important = list(report.importance)[:_IMPORTANT]
        categories = [each.name for each in card.columns if each.name in important and each.kind == "category"]
        for case, names, cell in (("blanked", important, ""), ("unseen", categories, "never seen")):
            if names:
                result[case] = min(coverage(task.test.assign(**{name: cell})) for name in names)
        return result | {
            "error": task.error(scored["prediction"].to_numpy()),
            "coverage": coverage(task.test),
            "width": float((scored["upper"] - scored["lower"]).mean()),
        }


def _stated(card: Card, report: Report, test: pd.DataFrame) -> float:
    """The headline or, where a forecast is tested past its horizon, the errors that it states for those steps."""
    forecast = card.forecast
    steps = len(test.drop_duplicates(list(forecast.times))) if forecast else 0
    if not forecast or steps <= forecast.horizon or card.score.metric != "rmse":
        return card.score.rmse or card.score.error
    ranges = np.searchsorted([each.end for each in report.horizons[:-1]], np.arange(1, steps + 1))
    return float(np.sqrt(np.mean([report.horizons[at].error ** 2 for at in ranges])))
