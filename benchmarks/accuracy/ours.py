"""fitserve, told the target and nothing else."""

import tempfile
import time
from pathlib import Path

import numpy as np

import fitserve
from benchmarks.accuracy.tables import Task


def measure(task: Task, at_random: bool) -> dict[str, float | str]:
    """Timed from the file to the stored version, and scored by that version."""
    with tempfile.TemporaryDirectory() as scratch:
        table, models = Path(scratch, "table.csv"), Path(scratch, "models")
        task.train.to_csv(table, index=False)
        options, start = {"split": "random"} if at_random else {}, time.process_time()
        trained = fitserve.train(table, target=task.target, models=models, quiet=True, **options)
        seconds, score, classes = time.process_time() - start, trained.card.score, trained.card.target.classes
        scored = fitserve.load("table", trained.version, models=models).predict(task.test).to_pandas()

    result = {"seconds": seconds, "held out": score.split, "stated": score.rmse or score.error}
    if classes:
        return result | {"error": task.error(scored[[f"probability_{each}" for each in classes]].to_numpy(), classes)}
    actual = task.test[task.target].astype(float)
    coverage = float(np.mean((scored["lower"] <= actual) & (actual <= scored["upper"])))
    return result | {"error": task.error(scored["prediction"].to_numpy()), "coverage": coverage}
