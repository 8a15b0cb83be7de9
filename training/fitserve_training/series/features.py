"""The network's inputs for a step: the series' lags, the distance, the calendar, and the inputs that are known ahead.

Training draws its samples through the same operations as the SavedModel runs.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fitserve_core.model.forecast import Forecast
from fitserve_core.series.grid import YEAR
from fitserve_training.framework import tf
from fitserve_training.series.augmentation import Copies, perturbed
from fitserve_training.series.frequency import steps_in_a_year
from fitserve_training.series.history import History, Rows
from fitserve_training.series.holidays import CYCLE, holiday_effects
from fitserve_training.series.lags import Summary, seasonal_lags, summarise
from fitserve_training.series.network import Inputs, Samples
from fitserve_training.tables.arrays import Floats, Indices

_HARMONICS = np.arange(1, 4)
_MOST_PHASES = 31
"""A season of up to so many steps, or cycles of a shorter season, has an embedding for each."""
_LONGEST_BASELINE_SEASON = 48
"""A longer season has too few cycles for its profile to be part of the baseline forecast."""
_LONGEST_YEAR = 400
"""The year gets lags of its own only if it has at most so many steps, as with days."""
_FAR_SHARE = 0.2
"""The share of the samples that lie past the horizon."""
_AUGMENTED_SHARE = 0.15
"""The share of the samples that come from copies with synthetic level shifts."""
_MASKED_ROWS, _MASKED_CELLS = 0.06, 0.02
"""The shares of the samples that lose all inputs that are known ahead, and of the single cells that are lost."""
_TARGET_BOUND = 30
"""Scaled targets are clipped here, so that one outlier cannot dominate a batch."""


class Features(NamedTuple):
    """What is fixed before any network is trained. It depends on no value of the target."""

    horizon: int
    reach: int
    """The furthest step ahead that is trained and backtested."""
    seasons: tuple[int, ...]
    periods: tuple[int, ...]
    """The seasons that the history is long enough to have lags for, with the year if the steps are days."""
    has_year: bool
    """Whether the history spans enough to show a yearly cycle. In a shorter one, the date would only be memorised."""
    week: int | None
    """The steps in a week, if they are short enough to show holidays."""
    missing: Any
    """The index of a missing value, for each category that is known ahead."""
    categories: int
    static: Any
    """For each series, the index of its key and of its value in each static column. 0 is unknown."""
    wants_median: bool

    @staticmethod
    def of(
        forecast: Forecast, steps: int, reach: int, missing: Indices, categories: int, static: Indices, metric: str
    ) -> "Features":
        """The feature settings for `forecast`, keeping only the seasons that a history of `steps` steps can show."""
        year = steps_in_a_year(forecast)
        periods = [*forecast.seasons, *([year] if year and year <= _LONGEST_YEAR else [])]
        has_year = forecast.is_date and forecast.step < YEAR / 2 and steps >= 1.5 * (year or YEAR / forecast.step)
        usable = tuple(period for period in periods if steps >= 1.5 * period)
        week = year // 52 if year else None
        horizon, seasons = forecast.horizon, forecast.seasons
        return Features(horizon, reach, seasons, usable, has_year, week, missing, categories, static, metric == "mae")

    @property
    def phases(self) -> list[tuple[int, int]]:
        """For each embedded season, the steps in one of its phases, and its count of phases."""
        pairs = zip((1, *self.seasons), self.seasons, strict=False)
        return [(unit, season // unit) for unit, season in pairs if season // unit <= _MOST_PHASES]

    @property
    def indices(self) -> int:
        """How many embeddings there are."""
        return sum(count for _, count in self.phases) + self.categories + int(self.static.max()) + 1

    def tolerances(self, zeros: Floats) -> Floats:
        """The Huber loss's threshold for each series, given its share of `zeros`.

        The median of a series that is mostly zeros is of no use, so its loss is nearly squared unless the metric is
        MAE.
        """
        return np.asarray(0.05 + 0 * zeros if self.wants_median else 0.5 + 10 * zeros, np.float32)

    def inputs(
        self, rows: Rows, distance: Any, summary: Summary, seasonal: Sequence[Any], holidays: Any, static: Any
    ) -> Inputs:
        """TensorFlow operations. Each argument has an entry for each row, and `distance` is in steps."""
        ahead = tf.cast(tf.minimum(distance, self.reach), tf.float32)[:, None]
        features = [
            2 * tf.math.log(ahead) / np.log(self.horizon + 1) - 1,
            2 * tf.minimum(ahead / self.horizon, 1) - 1,
            2 / ahead,
            summary.statistics,
        ]
        # Fourier terms. Where the only season is the year, the calendar gives its phase better than the step does.
        seasons = () if self.has_year and self.week is None else self.seasons
        cycles = [tf.cast(rows.steps % season, tf.float64) / season for season in seasons if season > 7]
        if self.has_year:
            cycles.append(rows.moments / YEAR % 1)
        for cycle in cycles:
            angles = tf.cast(cycle[:, None] * (2 * np.pi * _HARMONICS), tf.float32)
            features += [tf.sin(angles) / 2, tf.cos(angles) / 2]
        if rows.numbers.shape[1]:
            is_missing = tf.math.is_nan(rows.numbers)
            numbers = tf.where(is_missing, summary.input_means, rows.numbers)
            deviations = tf.asinh((numbers - summary.input_means) / summary.input_spreads)
            features += [tf.asinh(numbers), deviations / 2, tf.cast(is_missing, tf.float32)]

        indices, first = [], 0
        for unit, count in self.phases:
            indices.append(tf.cast(rows.steps // unit % count, tf.int32)[:, None] + first)
            first += count
        indices += [rows.categories + first, static + first + self.categories]
        lags = [summary.levels, *seasonal, *([holidays] if self.week else [])]
        # The network corrects a Holt-Winters style forecast, or just the level if the season is too long to estimate.
        is_seasonal = self.periods and self.periods[0] <= _LONGEST_BASELINE_SEASON
        baseline = seasonal[0][:, 1] + summary.residual if is_seasonal else summary.level
        return Inputs(baseline, tf.concat(lags, 1), tf.concat(features, 1), tf.concat(indices, 1))

    def samples(self, history: History, count: int, random: np.random.Generator) -> tuple[Samples, Floats]:
        """Draw `count` training samples, and return them with the table of holiday effects.

        Each sample is a row of the history, to be forecast from an earlier step.

        Some have inputs masked, so that the network can forecast without them and knows what that costs.
        """
        earlier, holidays = holiday_effects(history, self.week) if self.week else (history.values, np.zeros((CYCLE, 0)))
        whole, augmented = (
            Copies(history, np.arange(len(earlier)), np.ones(len(earlier))),
            int(count * _AUGMENTED_SHARE),
        )
        parts = [
            self._draw(copies, history.rows.series, earlier, size, random)
            for copies, size in ((whole, count - augmented), (perturbed(history, self.horizon, random), augmented))
        ]
        order = random.permutation(count)
        return tf.nest.map_structure(lambda *arrays: np.concatenate(arrays)[order], *parts), holidays

    def _draw(
        self, copies: Copies, series: Indices, holidays: Floats, count: int, random: np.random.Generator
    ) -> Samples:
        """`series` and `holidays` have an entry for each row of the real history."""
        history = copies.history
        picked, anchors = self._pairs(history, count, random)
        rows, distance, real = history.rows.take(picked), history.columns[picked] - anchors, copies.rows[picked]
        summary, at = summarise(history, self.periods, rows.series, anchors), (rows.series, anchors)
        seasonal = [seasonal_lags(history, period, summary, at, distance[:, None])[:, 0] for period in self.periods]

        def masked(cells: Any, value: Any, whole: Any) -> Any:
            return np.where(whole | (random.random(cells.shape) < _MASKED_CELLS), value, cells)

        lacks_all, is_new = random.random((2, count, 1)) < _MASKED_ROWS
        rows = rows._replace(
            numbers=masked(rows.numbers, np.float32("nan"), lacks_all),
            categories=masked(rows.categories, self.missing, lacks_all),
        )
        static = masked(self.static[series[real]], np.int32(0), is_new)
        inputs = self.inputs(rows, distance, summary, seasonal, holidays[real], static)
        # A synthetic shift that is still to come could not be foreseen, and is taken out.
        values = history.values[picked] / copies.factors[picked] * history.matrix(copies.factors)[at]
        targets = np.clip((values - summary.centre) / summary.scale, -_TARGET_BOUND, _TARGET_BOUND)
        return Samples(Inputs._make(map(np.asarray, inputs)), np.float32(targets), self.tolerances(summary.zeros))

    def _pairs(self, history: History, count: int, random: np.random.Generator) -> tuple[Indices, Indices]:
        """Rows to forecast, the later ones more often, and for each the column of an earlier value of its series."""
        is_known = ~np.isnan(history.matrix(history.values))
        latest = np.maximum.accumulate(np.where(is_known, np.arange(history.width), 0), axis=1)
        room, steps = history.columns - is_known.argmax(axis=1)[history.rows.series], history.rows.steps
        weights = (room > 0) * (0.3 + (steps - steps.min()) / (np.ptp(steps) + 1))
        picked = random.choice(len(weights), count, p=weights / weights.sum())
        far = np.ceil(self.horizon * (self.reach / self.horizon) ** random.random(count)).astype(int)
        ahead = np.where(random.random(count) < _FAR_SHARE, far, random.integers(self.horizon, size=count) + 1)
        return picked, latest[history.rows.series[picked], history.columns[picked] - (ahead - 1) % room[picked] - 1]
