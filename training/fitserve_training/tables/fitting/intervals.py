"""Normalised conformal prediction intervals, from out-of-fold errors. Everything is on the scale of the estimates.

A quantile regression models the logarithm of the absolute error, from the size of the estimate and from the row's own
cells, such as its series. The conformal step then stretches those widths until they hold the wanted share of rows that
the regression has not seen. In a backtest, the width also grows with the horizon.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special, stats
from scipy.optimize import minimize, minimize_scalar

from fitserve_core.evaluation.losses import standard_error
from fitserve_training.framework import tf
from fitserve_training.tables.arrays import Floats, Indices, codes_of
from fitserve_training.tables.fitting.features import Encoded, Features
from fitserve_training.tables.fitting.linear import Linear, design_matrix
from fitserve_training.tables.heads.base import OutOfFold
from fitserve_training.tables.splits.split import ValidationSet

_MOST_ROWS = 10_000
"""More rows would only refine the coverage by a fraction of a point."""
_ROWS_PER_KNOT, _MOST_KNOTS = 100, 12
"""A 90% quantile needs about ten rows beyond it, and a dozen straight pieces follow any smooth curve."""
_PENALTIES = 100.0, 10.0, 1.0
"""The L2 penalties to try, for each effective row. They let a term change the width by about 5, 15 and 50%."""
_BLOCKS = 3
"""For cross-fitting. They are few, so that a backtest's rows lie far in time from those that shape their width."""
_SMOOTHING = 0.1
"""The pinball loss is rounded off within a tenth of the quantile, so that L-BFGS can minimise it."""
_INDEPENDENT_FORECASTS = 3
"""A backtest's five forecasts overlap, so their levels are worth fewer draws. Pure random walks then get 86%."""
_FEWEST_ROWS = 3
"""With fewer, Student's t has no mean."""
_MOST_DIFFUSION = 300
"""How many times the variance may grow in one span of the table. By then it is a pure random walk's."""


class HalfWidth:
    """Half an interval's width for each row, so that `level` of the rows like those of `validation` fall inside."""

    def __init__(self, features: Features | None, rows: OutOfFold, validation: ValidationSet, level: float) -> None:
        """Without `features`, as for an imported network, the width follows the estimate alone."""
        errors, estimates = np.abs(rows.targets - rows.estimates[:, 0]), rows.estimates[:, 0]
        self._diffusion = _likeliest_diffusion(errors, rows.horizon)
        # An error of zero has no logarithm, and any value far below the quantile serves as well.
        logs = np.log(np.maximum(errors / _growth(rows.horizon, self._diffusion), errors.mean() / 1000 or 1e-9))
        count = int(np.clip(len(logs) // _ROWS_PER_KNOT, 2, _MOST_KNOTS))
        self._knots = np.unique(np.quantile(estimates, np.linspace(0, 1, count + 1)))
        terms, design = _terms_of_cells(features, rows)
        design = sparse.hstack([np.ones((len(logs), 1)), np.asarray(self._ramps(estimates)), design], "csr")

        weights, held_out = _cross_fitted(design, len(self._knots), logs, validation, level)
        scores, signs = logs - held_out, np.sign(rows.targets - estimates)
        forecasts = _effective_forecasts(signs * np.exp(scores), validation)
        evidence = min(effective_rows(scores, validation, level), forecasts)
        stretch = conformal_quantile(scores, evidence, level)
        fitted = design @ weights + stretch
        self._bounds, self._ramp_weights = (fitted.min(), fitted.max()), weights[1 : len(self._knots)]
        cells, bias = terms @ weights[len(self._knots) :, None], weights[:1] + stretch
        self._cells = Linear(cells.astype(np.float32), bias.astype(np.float32))
        self.typical = float(np.exp(np.mean(fitted)))

    def __call__(self, estimates: Any, encoded: Encoded, horizon: Any) -> Any:
        """TensorFlow operations. `horizon` is in spans of the table, or None."""
        logs = tf.reduce_sum(self._ramps(estimates) * self._ramp_weights, 1)
        if self._cells.weights.any():
            logs += tf.cast(self._cells(encoded)[:, 0], tf.float64)
        else:
            logs += float(self._cells.bias[0])
        # The regression is not extrapolated: no row gets a width outside the range that calibration saw.
        widths = tf.exp(tf.maximum(tf.minimum(logs, self._bounds[1]), self._bounds[0]))
        return widths if horizon is None else widths * _growth(horizon, self._diffusion)

    def _ramps(self, estimates: Any) -> Any:
        """A piecewise linear basis: each function rises from 0 to 1 between two knots."""
        shares = (tf.expand_dims(estimates, 1) - self._knots[:-1]) / np.diff(self._knots)
        return tf.maximum(tf.minimum(shares, 1), 0)


def _terms_of_cells(features: Features | None, rows: OutOfFold) -> tuple[Any, Any]:
    if features is None:
        return np.zeros((0, 0)), sparse.csr_array((len(rows.targets), 0))
    # A backtest meets each season once or twice, so the date's own terms would only fit the luck of its forecasts.
    time = None if features.time is None else features.sources[features.time]
    dated = [at for at, name in enumerate(features.sources) if name == time]
    return design_matrix(features, rows.encoded, without=dated)


class _Fit(NamedTuple):
    """One candidate regression, with each row's cross-fitted quantile and its pinball loss."""

    penalties: Floats
    """One for each of the first columns of the design. It leaves the others out."""
    held_out: Floats
    losses: Floats


def _cross_fitted(
    design: Any, ramps_end: int, logs: Floats, validation: ValidationSet, level: float
) -> tuple[Any, Any]:
    """The weights of the best regression, and each row's fit by the blocks of clusters other than its own.

    The columns of `design` are the intercept, the ramps up to `ramps_end`, and the terms of the cells. Those are many,
    so they are taken only if they gain two standard errors.
    """
    sample, clusters = np.random.default_rng(0).permutation(len(logs))[:_MOST_ROWS], codes_of(validation.clusters[0])
    blocks = clusters * _BLOCKS // (clusters.max() + 1)

    def weights_from(rows: Indices, penalties: Floats) -> Floats:
        weights = _quantile_regression(design[rows][:, : len(penalties)], logs[rows], penalties, level)
        return np.pad(weights, (0, design.shape[1] - len(weights)))

    def fit(penalties: Floats) -> _Fit:
        held_out = np.empty(len(logs))
        for block in np.unique(blocks):
            others = sample[blocks[sample] != block] if blocks.any() else sample
            held_out[blocks == block] = design[blocks == block] @ weights_from(others, penalties)
        beyond = logs - held_out - np.quantile(logs - held_out, level)
        return _Fit(penalties, held_out, beyond * (level - (beyond < 0)))

    def best(*candidates: Floats) -> _Fit:
        return min(map(fit, candidates), key=lambda each: each.losses.mean())

    ramps = np.append(0, np.full(ramps_end - 1, _PENALTIES[-1]))
    cells = np.full(design.shape[1] - ramps_end, len(logs) / effective_rows(logs, validation, level))
    plain, full = best(ramps[:1], ramps), best(*(np.append(ramps, cells * each) for each in _PENALTIES))
    gains = plain.losses - full.losses
    chosen = full if gains.mean() > 2 * standard_error(gains, [clusters]) else plain
    return weights_from(sample, chosen.penalties), chosen.held_out


def _quantile_regression(design: Any, values: Floats, penalties: Floats, level: float) -> Floats:
    """The weights of a quantile regression with L2 `penalties`, by L-BFGS on a smoothed pinball loss.

    scikit-learn's has only an L1 penalty and a linear program, which takes minutes on this many rows.
    """
    # Scaling each column by its curvature makes a rare category converge as fast as the intercept.
    scales = (design.power(2).sum(axis=0) / 3 + penalties) ** -0.5

    def cost(scaled: Floats) -> tuple[float, Floats]:
        weights = scaled * scales
        beyond = values - design @ weights
        loss = np.sum(level * beyond + _SMOOTHING * np.logaddexp(0, -beyond / _SMOOTHING))
        gradient = (special.expit(-beyond / _SMOOTHING) - level) @ design + penalties * weights
        return float(loss + penalties @ weights**2 / 2), gradient * scales

    start = np.zeros(design.shape[1])
    start[0] = np.quantile(values, level) / scales[0]
    return np.asarray(minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": 40}).x * scales)


def _growth(horizon: Any, diffusion: float) -> Any:
    """The factor by which the width grows with the horizon, which is in spans of the table.

    The level wanders as a random walk does. Even one that never moved may do so once another span has passed.
    """
    return (1 + horizon * (diffusion + horizon)) ** 0.5


def _likeliest_diffusion(errors: Floats, horizon: Floats) -> float:
    """How fast the variance grows with the horizon, by maximum likelihood for errors with a Laplace distribution."""
    if not horizon.any() or not errors.any():
        return 0.0

    def cost(log_diffusion: float) -> float:
        growth = _growth(horizon, np.expm1(log_diffusion))
        return float(np.log(growth).mean() + np.log(np.mean(errors / growth)))

    return float(np.expm1(minimize_scalar(cost, bounds=(0, np.log1p(_MOST_DIFFUSION))).x))


def conformal_quantile(scores: Floats, rows: float, level: float) -> float:
    """What a new row's score stays below, given the effective number of `rows`.

    The usual correction for n rows, to the quantile level * (1 + 1/n), has no answer under 10 rows and leaves the width
    to one outlier under 20. So half of it is taken that way, and half as Student's t quantile over the normal one.
    """
    rows = max(rows, _FEWEST_ROWS)
    raised = 1 - (1 - level) * np.exp(-level / (1 - level) / (2 * rows))
    heavier = stats.t.ppf((1 + level) / 2, rows - 1) / stats.norm.ppf((1 + level) / 2)
    return float(np.quantile(scores, raised, method="higher") + np.log(heavier))


def effective_rows(scores: Floats, validation: ValidationSet, level: float) -> float:
    """The effective sample size: rows whose scores are high together, as a subject's are, count as fewer rows."""
    misses = np.asarray(scores > np.quantile(scores, level), float)
    error = standard_error(misses, validation.clusters)
    fewest = min(len(np.unique(each)) for each in validation.clusters)
    return float(max(misses.var() / error**2 if error else 0, fewest))


def _effective_forecasts(errors: Floats, validation: ValidationSet) -> float:
    """A backtest's effective sample size by Satterthwaite's rule, from the share of the variance in its levels."""
    share = 1 - np.mean(validation.demeaned(errors) ** 2) / np.mean(errors**2) if errors.any() else 0
    return float(_INDEPENDENT_FORECASTS / share**2) if share > 0 else np.inf
