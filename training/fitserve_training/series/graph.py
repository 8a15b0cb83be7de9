"""What a forecast's SavedModel computes: a value and an interval for a row of any series, at any time.

A row after its series' history is forecast. One within it gets a smooth estimate, and never the stored value, which may
be private. One of an unknown series gets what is typical of the known ones, with an interval that spans them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from fitserve_training.framework import tf
from fitserve_training.series.encoding import UNKNOWN
from fitserve_training.series.forecasters import Forecasters
from fitserve_training.series.history import History, Rows
from fitserve_training.series.model import Model
from fitserve_training.tables.fitting.graph import MEMBERS

_ROWS_IN_A_BLOCK, _MOST_BLOCKS = 16, 64
"""A backcast takes its level from a block of a series' steps. A block is too long to give any one value away."""
_SAMPLED_ROWS, _ROWS_PER_SERIES = 50_000, 32
"""The blocks are fitted on a sample of the history, which is the larger of these two sizes."""
_CHUNK_ROWS = 20_000


class ServedForecast:
    def __init__(self, model: Model, level: float) -> None:
        """Its intervals are to hold `level` of the true values."""
        history = model.history
        self._model, self._encoder = model, model.encoder()
        self._forecasters = Forecasters(model.features, model.learnt, history)
        self._backcasts = _Backcasts(history, self._forecast, model.features.reach, level)
        self._unknown = _for_unknown_series(history, max(model.forecast.horizon, *model.forecast.seasons, 1), level)

    def __call__(self, inputs: dict[str, Any]) -> dict[str, Any]:
        """TensorFlow operations from the input tensors to the outputs of a regression, and `MEMBERS` for the gate."""
        rows = self._encoder(inputs)
        is_unknown = tf.equal(rows.series, UNKNOWN)
        rows = rows._replace(series=tf.maximum(rows.series, 0))
        value, width = self._backcasts(rows, *self._forecast(rows))
        ends = tf.where(is_unknown, self._unknown[:, None], tf.stack([value, value - width, value + width]))
        value, lower, upper = tf.unstack(tf.maximum(ends, self._forecasters.floor))
        return {"value": value, "lower": lower, "upper": upper, MEMBERS: value[:, None]}

    def _forecast(self, rows: Rows) -> tuple[Any, Any]:
        return self._model.combination(self._forecasters(rows))


class _Backcasts:
    """Backcasts: a far forecast has the row's season and inputs, and is fitted to the level of a block of steps."""

    def __init__(self, history: History, forecast: Callable[[Rows], tuple[Any, Any]], reach: int, level: float) -> None:
        self._starts, self._ends, self._reach = history.starts, history.ends, reach
        wanted = max(_SAMPLED_ROWS, _ROWS_PER_SERIES * history.count)
        picked = np.random.default_rng(0).permutation(len(history.values))[:wanted]
        rows, targets = history.rows.take(picked), history.values[picked]
        parts = (
            forecast(rows.take(each)) for each in np.array_split(range(len(picked)), len(picked) // _CHUNK_ROWS + 1)
        )
        values, widths = map(np.concatenate, zip(*parts, strict=True))
        counts = np.bincount(rows.series, minlength=history.count)
        self._blocks = np.clip(counts // _ROWS_IN_A_BLOCK, 1, _MOST_BLOCKS)
        blocks = np.asarray(self._block(rows))

        def total(cells: Any) -> Any:
            return np.bincount(blocks, cells, history.count * self._blocks.max())

        # The widths keep the ratio of two sums near zero from being wild.
        factors = (total(targets + widths / 10) + 1e-300) / (total(values + widths / 10) + 1e-300)
        self._factors = np.clip(factors, 0.01, 100) if history.values.min() >= 0 else np.ones(len(factors))
        errors = targets - values * self._factors[blocks]
        self._offsets = total(errors) / np.maximum(total(None), 1)
        sizes = total(None)[blocks]
        scores = np.abs(errors - self._offsets[blocks]) / widths * np.sqrt((sizes + 1) / np.maximum(sizes - 1, 1))
        # A block's own rows set its width. Where it has few, that leans to the width of a far forecast.
        self._widths = (total(scores) + 2 * np.maximum(scores.mean(), 0.5)) / (total(None) + 1)
        self._widths *= max(float(np.quantile(scores / self._widths[blocks], level)), 0.1)

    def __call__(self, rows: Rows, values: Any, widths: Any) -> tuple[Any, Any]:
        """The forecasts' values and half-widths, with those of rows in the past corrected."""
        block, is_past = self._block(rows), rows.steps <= tf.gather(self._ends, rows.series)
        backcasts = values * tf.gather(self._factors, block) + tf.gather(self._offsets, block)
        before = tf.cast(tf.gather(self._starts, rows.series) - rows.steps, tf.float64) / self._reach
        stretch = tf.gather(self._widths, block) + tf.sqrt(tf.clip_by_value(before, 0, 100))
        return tf.where(is_past, backcasts, values), tf.where(is_past, widths * stretch, widths)

    def _block(self, rows: Rows) -> Any:
        start, end, blocks = (tf.gather(each, rows.series) for each in (self._starts, self._ends, self._blocks))
        within = (tf.clip_by_value(rows.steps, start, end) - start) * blocks // (end - start + 1)
        return rows.series * self._blocks.max() + within


def _for_unknown_series(history: History, steps: int, level: float) -> Any:
    """The median of the series' latest values and their central range, which Student's t widens for few series."""
    recent = history.values[history.rows.steps > history.ends[history.rows.series] - steps]
    middle, *ends = np.quantile(recent, [0.5, (1 - level) / 2, (1 + level) / 2])
    wider = stats.t.ppf((1 + level) / 2, max(history.count - 1, 1)) / stats.norm.ppf((1 + level) / 2)
    return np.array([middle, *(middle + (np.array(ends) - middle) * wider * np.sqrt(1 + 1 / history.count))])
