"""Running every member of the forecast combination from the end of a history.

The global models, two neural networks and a ridge regression, learn from all series. The local ones, such as Theta and
exponential smoothing, are fitted to each. A backtest and the SavedModel run the same operations.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fitserve_training.framework import tf
from fitserve_training.series.features import Features
from fitserve_training.series.history import History, Rows
from fitserve_training.series.holidays import CYCLE
from fitserve_training.series.lags import SHORT, Summary, seasonal_lags, summarise
from fitserve_training.series.network import BATCH, SETTINGS, STEPS, Linear, Network, train
from fitserve_training.series.smoothing import MEAN, NAIVE, SEASONAL_NAIVE, SMOOTHING, THETA, local_forecasters

LINEAR = "a linear model"
NAMES = *SETTINGS, LINEAR, THETA, SMOOTHING, MEAN, NAIVE, SEASONAL_NAIVE
_MOST_SAMPLES = 300_000
"""It bounds the memory that the networks' training samples take."""
_RARE_GAPS = 0.05
"""An input that the history lacks more often than this is learnt as missing, and needs no wider interval."""


class Global(NamedTuple):
    """What is learnt from all series together. `update` keeps it."""

    networks: list[Network]
    """One for each of SETTINGS."""
    linear: Linear
    holidays: Any

    @staticmethod
    def fitted(
        features: Features,
        history: History,
        start: "Global | list[int]",
        rounds: int,
        random: np.random.Generator,
        on_round: Callable[[], object],
    ) -> "Global":
        """Train the networks for `rounds` rounds, and fit the ridge regression, on samples drawn from `history`.

        `start` has the networks to train further, or the sizes of new ones' hidden layers.
        """
        count = min(rounds * STEPS * BATCH, _MOST_SAMPLES, 20 * len(history.values))
        samples, holidays = features.samples(history, count, random)
        networks = []
        for at, settings in enumerate(SETTINGS.values()):
            if isinstance(start, Global):
                network = start.networks[at]
            else:
                network = Network.initial(samples.inputs, features.indices, start, random)
            networks.append(train(network, samples, settings, rounds, random, on_round))
        linear = Linear.fitted(samples, features.indices, len(history.values))
        return Global(networks, linear, holidays)


class Forecasts(NamedTuple):
    """What the forecasters say of some rows, before they are combined."""

    values: Any
    """A matrix of rows by NAMES."""
    errors: Any
    """The absolute error that the network expects."""
    distance: Any
    """How many steps each row lies past its series' last value. A row in the past is forecast as a far one."""
    lacks_inputs: Any
    """Whether the row lacks an input that the history nearly always has."""


class Forecasters:
    """All forecasters, ready to forecast from the end of `history`."""

    def __init__(self, features: Features, learnt: Global, history: History) -> None:
        self._features, self._learnt, self._ends = features, learnt, history.ends
        at = np.arange(history.count), np.full(history.count, history.width - 1)
        self.summary = summarise(history, features.periods, *at)
        self._seasonal = [
            seasonal_lags(history, period, self.summary, at, np.arange(1, period + 1)[None])
            for period in features.periods
        ]
        self._local = local_forecasters(history.matrix(history.values), features.seasons, features.horizon)
        self._are_rarely_missing = np.mean(self._gaps(history.rows), axis=0) < _RARE_GAPS
        self._error_scales = self.summary.scale * (1 + SHORT / np.maximum(history.lengths, 1))
        """Few samples have a short history, so the network is surer of such forecasts than it should be."""
        self.floor = 0.0 if history.values.min() >= 0 else -np.inf
        """A target that was never negative is not forecast to be."""

    def __call__(self, rows: Rows) -> Forecasts:
        """TensorFlow operations, for rows of the history's series."""
        features, learnt, series = self._features, self._learnt, rows.series
        ahead = rows.steps - tf.gather(self._ends, series)
        distance = tf.where(ahead > 0, ahead, np.int64(features.reach))
        summary = Summary._make(tf.gather(part, series) for part in self.summary)
        seasonal = [
            tf.gather(table.reshape(-1, table.shape[2]), series * period + (ahead - 1) % period)
            for period, table in zip(features.periods, self._seasonal, strict=True)
        ]
        holidays = tf.gather(learnt.holidays, tf.cast(tf.floor(rows.moments) % CYCLE, tf.int32)) if features.week else 0
        inputs = features.inputs(rows, distance, summary, seasonal, holidays, tf.gather(features.static, series))
        members, logs = zip(*(network(inputs) for network in learnt.networks), strict=True)
        scaled = *(tf.reduce_mean(each, 0) for each in members), learnt.linear(inputs)
        values = [summary.centre + summary.scale * tf.cast(each, tf.float64) for each in scaled]
        values += [self._local[name](series, ahead, tf.cast(distance, tf.float64)) for name in NAMES[len(scaled) :]]
        errors = tf.gather(self._error_scales, series) * tf.cast(
            tf.exp(tf.clip_by_value(tf.reduce_mean(logs, [0, 1]), -5, 4)), tf.float64
        )
        lacks_inputs = tf.reduce_any(self._gaps(rows) & self._are_rarely_missing, 1)
        return Forecasts(tf.maximum(tf.stack(values, 1), self.floor), errors, distance, lacks_inputs)

    def _gaps(self, rows: Rows) -> Any:
        return tf.concat([tf.math.is_nan(rows.numbers), tf.equal(rows.categories, self._features.missing)], 1)
