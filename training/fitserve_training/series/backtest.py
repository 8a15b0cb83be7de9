"""The rolling-origin backtest, and what it chooses: the forecasters' weights and the widths of the intervals.

The network learns from the steps before the first origin. From each origin, it and the local forecasters then forecast
with the history up to there, exactly as they do after an `update`. The weights of the combination at an origin come
from the forecasts that had come true by then. So no later value reaches an earlier forecast.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from fitserve_training.framework import tf
from fitserve_training.series.features import Features
from fitserve_training.series.forecasters import LINEAR, NAMES, Forecasters, Forecasts, Global
from fitserve_training.series.history import History
from fitserve_training.series.network import FLEXIBLE, REGULARISED, huber
from fitserve_training.series.smoothing import SMOOTHING, THETA
from fitserve_training.tables.arrays import Flags, Floats, Indices, codes_of
from fitserve_training.tables.fitting.intervals import conformal_quantile, effective_rows
from fitserve_training.tables.splits.split import ValidationSet
from fitserve_training.tables.splits.time_order import periods_of

_FEWEST_ORIGINS, _MOST_ORIGINS = 6, 24
_ROWS_FOR_ORIGINS = 2_000_000
"""A small table gets more origins, since each costs little and shows little."""
_NEAR_ROWS, _FAR_ROWS = 30_000, 3000
"""The most that are forecast from one origin, within the horizon and past it."""
_WEIGHED_ROWS = 10_000
"""Eight weights need no more forecasts than this to be fitted."""
_SHRINKAGE = 0.5
"""The L2 penalty that pulls the weights towards their prior, where one horizon of one series is all the evidence."""
_PERIODS = 16
"""The backtest is cut into so many periods, which are the blocks of its standard errors."""
_ROWS_FOR_A_WIDTH = 100
"""A 90% quantile needs about ten rows beyond it."""
_RANGE_GROWTH = 4
"""Each range of distances reaches this many times as far as the last, which doubles the error of a random walk."""


class Backtest(NamedTuple):
    """Each array has an entry for each forecast of a row of the history from an origin."""

    rows: Any
    origins: Any
    steps: Any
    series: Any
    targets: Any
    values: Any
    errors: Any
    distance: Any
    """`values`, `errors` and `distance` are as in `Forecasts`."""
    masked_values: Any
    masked_errors: Any
    """`values` and `errors` again, with all future covariates (the inputs that are known ahead) masked."""
    mase_scales: Any
    """The series' mean absolute change over a season up to the origin, by which MASE divides. It may be NaN."""
    tolerances: Any
    """The series' threshold for the Huber loss."""

    @property
    def ahead(self) -> Indices:
        """How many steps each forecast lies past its origin."""
        return np.asarray(self.steps - self.origins)

    def only(self, kept: Flags | Indices) -> "Backtest":
        return Backtest._make(part[kept] for part in self)

    def validation(self) -> ValidationSet:
        """These forecasts as a validation set, clustered by period and by origin, since such errors are correlated."""
        folds, periods = codes_of(self.origins), periods_of(self.steps, _PERIODS)
        is_new = np.zeros(len(folds), bool)
        return ValidationSet("time", self.rows, folds, self.ahead.astype(float), (periods, folds), is_new)


class Combination(NamedTuple):
    """Turns the forecasters' values into one forecast and its interval."""

    weights: Any
    """Those of the forecasters, in a row for the steps within the horizon and in one for those past it."""
    stretches: Any
    """For each distance from 0 to the reach, half the interval's width over the error that the network expects."""
    masked_stretch: float
    """The factor that widens the interval of a row that lacks an input."""
    horizon: int

    def __call__(self, forecasts: Forecasts) -> tuple[Any, Any]:
        """TensorFlow operations to each row's value and half-width. Past the reach, that grows as in a random walk."""
        distance, reach = forecasts.distance, len(self.stretches) - 1
        weights = tf.gather(self.weights, tf.cast(distance > self.horizon, tf.int32))
        growth = tf.sqrt(tf.clip_by_value(tf.cast(distance, tf.float64) / reach, 1, 100))
        widths = forecasts.errors * tf.gather(self.stretches, tf.minimum(distance, reach)) * growth
        widths = tf.where(forecasts.lacks_inputs, widths * self.masked_stretch, widths)
        return tf.reduce_sum(forecasts.values * weights, 1), widths


def reach_of(steps: int, horizon: int) -> int:
    """How many of a history's latest steps are backtested: three horizons or a fifth, but no more than a third."""
    return max(horizon, min(max(3 * horizon, steps // 5), steps // 3))


def origins_of(history: History, features: Features) -> list[int]:
    """The steps to forecast from, evenly spread from the start of the backtest to one horizon before the end."""
    last, count = history.rows.steps.max(), _ROWS_FOR_ORIGINS // len(history.values)
    spread = np.linspace(last - features.reach, last - features.horizon, np.clip(count, _FEWEST_ORIGINS, _MOST_ORIGINS))
    return list(np.unique(spread.round().astype(int)).tolist())


def run(
    history: History, features: Features, learnt: Global, origins: list[int], on_origin: Callable[[], object]
) -> Backtest:
    """Forecast the later rows from each origin. `learnt` must come from the history up to the first."""
    parts: list[tuple[Any, ...]] = []
    for origin in origins:
        known, random = history.until(origin), np.random.default_rng(len(parts))
        ahead = (history.rows.steps - origin) * (known.lengths > 0)[history.rows.series]
        near, far = np.flatnonzero((ahead > 0) & (ahead <= features.horizon)), np.flatnonzero(ahead > features.horizon)
        picked = np.append(random.permutation(near)[:_NEAR_ROWS], random.permutation(far)[:_FAR_ROWS])
        forecasters, rows = Forecasters(features, learnt, known), history.rows.take(picked)
        keys = picked, np.full(len(picked), origin), rows.steps, rows.series, history.values[picked]
        scales, zeros = naive_errors(known, features.seasons)[rows.series], forecasters.summary.zeros[rows.series]
        whole = masked = forecasters(rows)
        if rows.numbers.size or rows.categories.size:
            blank = rows._replace(numbers=rows.numbers * np.nan, categories=0 * rows.categories + features.missing)
            masked = forecasters(blank)
        found = whole.values, whole.errors, whole.distance, masked.values, masked.errors
        parts.append((*keys, *map(np.asarray, found), scales, features.tolerances(zeros)))
        on_origin()
    return Backtest._make(map(np.concatenate, zip(*parts, strict=True)))


def naive_errors(history: History, seasons: tuple[int, ...]) -> Floats:
    """Each series' mean absolute change over a season or, if it spans under two, over a step. NaN if it has none."""
    values = history.matrix(history.values)

    def over(lag: int) -> Floats:
        changes = np.abs(values[:, lag:] - values[:, :-lag])
        return np.asarray(np.nansum(changes, axis=1) / np.maximum(np.sum(~np.isnan(changes), axis=1), 1))

    season = seasons[0] if seasons else 1
    errors = np.where(history.ends - history.starts + 1 >= 2 * season, over(season), over(1))
    return np.where(errors > 0, errors, np.nan)


def out_of_sample(backtest: Backtest, features: Features, learnt_rows: int) -> Floats:
    """The combined forecast for each backtest row, with weights fitted only to the outcomes known at its origin."""
    combined = np.empty(len(backtest.rows))
    for origin in np.unique(backtest.origins):
        own, past = backtest.origins == origin, backtest.only(backtest.steps <= origin)
        weights = _near_and_far_weights(past, features, learnt_rows)[(backtest.ahead[own] > features.horizon) * 1]
        combined[own] = np.sum(backtest.values[own] * weights, axis=1)
    return combined


def combination_of(backtest: Backtest, features: Features, learnt_rows: int, level: float) -> Combination:
    """The weights from the whole backtest, and intervals that held `level` of its rows, by conformal prediction."""
    horizon, weights = features.horizon, _near_and_far_weights(backtest, features, learnt_rows)

    def conformity_scores(values: Floats, expected_errors: Floats) -> Floats:
        combined = np.sum(values * weights[(backtest.distance > horizon) * 1], axis=1)
        return np.asarray(np.log(np.abs(combined - backtest.targets) / expected_errors + 1e-3))

    scores = conformity_scores(backtest.values, backtest.errors)
    masked_scores = conformity_scores(backtest.masked_values, backtest.masked_errors)
    is_near = backtest.ahead <= horizon
    masked = float(np.quantile(masked_scores[is_near], level) - np.quantile(scores[is_near], level))
    knots: list[float] = []
    logs: list[float] = []
    for own in _by_distance(backtest.distance, horizon):
        knots.append(np.log(backtest.distance[own]).mean())
        rows = effective_rows(scores[own], backtest.only(own).validation(), level)
        log = conformal_quantile(scores[own], rows, level)
        # The few periods that a far forecast was tested on may have been lucky ones, so it never gets a narrower width.
        logs.append(max(log, logs[-1]) if logs and knots[-1] > np.log(horizon) else log)
    distances = np.log(np.maximum(np.arange(features.reach + 1), 1))
    return Combination(weights, np.exp(np.interp(distances, knots, logs)), float(np.exp(max(masked, 0.0))), horizon)


def far_ranges(horizon: int, reach: int) -> list[tuple[int, int]]:
    """The first and last step of each range past the horizon, by which errors are reported."""
    ends = [horizon]
    while ends[-1] < reach:
        end = ends[-1] * _RANGE_GROWTH
        ends.append(end if 2 * end <= reach else reach)  # A short remainder joins the last range.
    return [(before + 1, last) for before, last in pairwise(ends)]


def _near_and_far_weights(backtest: Backtest, features: Features, learnt_rows: int) -> Floats:
    """The weights within the horizon, and those past it, which have less evidence and so lean on the first."""
    is_far = backtest.ahead > features.horizon
    near = _weights(backtest.only(~is_far), features.horizon, _prior(learnt_rows))
    return np.array([near, _weights(backtest.only(is_far), features.reach // 2, near)])


def _prior(rows: int) -> Floats:
    """The weights before any evidence. The global forecasters get more of them, the more rows they have learnt from."""
    share = 0.7 * rows / (rows + 300)
    weights = {REGULARISED: 0.6 * share, FLEXIBLE: 0.2 * share, LINEAR: 0.2 * share}
    weights |= dict.fromkeys((THETA, SMOOTHING), (1 - share) / 2)
    return np.array([weights.get(name, 0.0) for name in NAMES])


def _weights(backtest: Backtest, span: int, prior: Floats) -> Floats:
    """The convex combination with the least scaled loss, shrunk towards `prior`, since such weights overfit easily.

    Forecasts that overlap in time are one piece of evidence, and many series that move together are only a few.
    """
    backtest = backtest.only(~np.isnan(backtest.mase_scales))
    if not len(backtest.rows):
        return prior
    independent_periods = (np.ptp(backtest.steps) + 1) / max(span, 1)
    evidence = independent_periods * min(len(np.unique(backtest.series)) ** 0.5, 8)
    backtest = backtest.only(np.arange(0, len(backtest.rows), len(backtest.rows) // _WEIGHED_ROWS + 1))
    errors = np.clip((backtest.values - backtest.targets[:, None]) / backtest.mase_scales[:, None], -50, 50)

    def cost(weights: Floats) -> tuple[float, Floats]:
        combined, pull = errors @ weights, _SHRINKAGE / evidence * (weights - prior)
        losses = huber(combined, backtest.tolerances)
        total = losses.sum() + 1e-9
        gradient = combined / (losses + backtest.tolerances) @ errors / total
        return float(np.log(total) + pull @ (weights - prior)), gradient + 2 * pull

    sum_is_one = {"type": "eq", "fun": lambda weights: weights.sum() - 1, "jac": np.ones_like}
    found = minimize(cost, prior, jac=True, method="SLSQP", bounds=[(0, 1)] * len(prior), constraints=sum_is_one).x
    return np.asarray(np.maximum(found, 0) / np.maximum(found, 0).sum())


def _by_distance(distance: Indices, horizon: int) -> Iterator[Flags]:
    """The forecasts in ranges of their distance. A range with too few is joined to the one before."""
    ends = [0]
    for end in np.unique(np.ceil(horizon * float(_RANGE_GROWTH) ** np.arange(-2, 4))):
        if min(np.sum((distance > ends[-1]) & (distance <= end)), np.sum(distance > end)) >= _ROWS_FOR_A_WIDTH:
            ends.append(end)
    return ((distance > low) & (distance <= high) for low, high in pairwise([*ends, np.inf]))
