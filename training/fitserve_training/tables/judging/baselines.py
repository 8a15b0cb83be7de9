"""The baselines: a constant, and the naive and seasonal naive forecasts, each from a fold's own training rows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fitserve_core.evaluation.weights import relative
from fitserve_training.tables.arrays import Floats, Indices, codes_of, paired
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.splits.split import Split, ValidationSet
from fitserve_training.tables.splits.structure import Time

CONSTANT = "a constant guess"
_CYCLES = {"the same time last week": 7, "the same time last year": 364}
"""In days. 52 weeks keep the weekday."""
_RECENT_SHARE = 0.1
"""The latest rows whose classes make the naive forecast. A single row would give probabilities of 0 and 1."""

Baseline = Callable[[Indices, Indices], Floats]
"""From the training rows and the rows to predict, to the predictions."""


def baseline_predictions(dataset: Dataset, split: Split, validation: ValidationSet) -> dict[str, Floats]:
    """Each baseline's predictions for the validation set, by its name in words."""
    baselines: dict[str, Baseline] = {CONSTANT: partial(_constant, dataset)}
    if validation.kind == "time" and (time := dataset.structure.time):
        baselines |= _forecasts(dataset, time)
    places = [np.flatnonzero(validation.folds == fold) for fold in range(len(split.training_rows))]
    folds, order = list(zip(split.training_rows, places, strict=True)), np.argsort(np.concatenate(places))
    return {
        name: np.concatenate([baseline(training_rows, validation.rows[own]) for training_rows, own in folds])[order]
        for name, baseline in baselines.items()
    }


def _constant(dataset: Dataset, training_rows: Indices, rows: Indices) -> Floats:
    guess = dataset.best_constant(training_rows)
    return np.broadcast_to(guess, (len(rows), *guess.shape))


def _forecasts(dataset: Dataset, time: Time) -> dict[str, Baseline]:
    series = _series(dataset, time)
    if not dataset.head.has_level:
        return {"the last known shares": partial(_recent_shares, dataset, time.values, series)}
    naive = partial(_naive_forecast, dataset, time.values, series)
    baselines: dict[str, Baseline] = {"the last known level": partial(naive, None)}
    if time.is_date:
        times = np.unique(time.values[~np.isnan(time.values)])
        step, span = np.median(np.diff(times)), times[-1] - times[0]
        baselines |= {name: partial(naive, days) for name, days in _CYCLES.items() if 2 * step <= days < span}
    return baselines


def _series(dataset: Dataset, time: Time) -> Indices:
    """Each row's series: the input, such as a region, with about one row at each time, or else its subject."""
    times, subjects = codes_of(time.values), dataset.structure.subjects
    rows_at_a_time = len(times) / (times.max() + 1)
    for codes in map(codes_of, dataset.inputs.values()) if round(rows_at_a_time) > 1 else ():
        if codes.max() < 2 * rows_at_a_time and round(len(times) / (paired(times, codes).max() + 1), 1) == 1:
            return codes
    return subjects.codes if subjects else np.zeros(len(times), np.intp)


def _naive_forecast(
    dataset: Dataset, times: Floats, series: Indices, cycle: int | None, training_rows: Indices, rows: Indices
) -> Floats:
    """The series' mean target at the last training time, or whole cycles before the row. A new one gets the mean."""
    first, last = times[training_rows].min(), times[training_rows].max()
    wanted = np.full(len(rows), last)
    if cycle:
        wanted = times[rows] - np.ceil((times[rows] - last) / cycle) * cycle
        wanted[wanted < first] = last
    # All series on one axis, so far apart that the nearest time is always of the same one.
    offsets = series * 3 * (last - first + 1) - first
    places, groups = np.unique(times[training_rows] + offsets[training_rows], return_inverse=True)
    weights = relative(dataset.weights, len(times))[training_rows]
    means = np.bincount(groups, weights * dataset.targets[training_rows]) / np.bincount(groups, weights)
    values = means[np.searchsorted((places[1:] + places[:-1]) / 2, wanted + offsets[rows])]
    return np.asarray(np.where(np.isin(series[rows], series[training_rows]), values, means.mean()))


def _recent_shares(dataset: Dataset, times: Floats, series: Indices, training_rows: Indices, rows: Indices) -> Floats:
    """The classes of the series' latest rows, with two rows' worth of the overall shares."""
    recent = training_rows[times[training_rows] >= np.quantile(times[training_rows], 1 - _RECENT_SHARE)]
    counts = np.tile(2 * dataset.best_constant(training_rows), (series.max() + 1, 1))
    np.add.at(counts, (series[recent], dataset.targets[recent]), relative(dataset.weights, len(times))[recent])
    return np.asarray((counts / counts.sum(axis=1, keepdims=True))[series[rows]])
