"""The folds: which rows each model of the cross-validation learns from, and which it is tested on.

There are three schemes: stratified k-fold, group k-fold, and a rolling-origin backtest. Nothing outside this module
knows how rows are held out. Below, a matrix of flags is one of folds by rows.
"""

from dataclasses import dataclass, replace

import numpy as np

from fitserve_core.model.score import UseKind
from fitserve_training.tables.arrays import Flags, Floats, Indices, Keys, codes_of, resample
from fitserve_training.tables.splits.identity import mix
from fitserve_training.tables.splits.structure import FOLDS, Structure, Subjects
from fitserve_training.tables.splits.time_order import periods_of

_ORIGINS = np.linspace(0.6, 1, FOLDS, endpoint=False)
"""The share of the rows before each forecast. Earlier origins would overstate the error of a model fitted to all."""
_ORIGINS_AHEAD = 3
"""A forecast runs up to the third origin after its own, which tests horizons of up to a quarter of the table."""
_FEWEST_ROWS = 20
"""A second error that rests on fewer rows is too rough to state."""
_RESAMPLED_ROWS = 10_000
"""Fewer weighted rows are resampled up to four times their number, so that rounding changes their weights little."""


@dataclass(frozen=True)
class ValidationSet:
    """The held-out rows that stand for one way of using the model. Each array has an entry for each of them."""

    kind: UseKind
    rows: Indices
    folds: Indices
    """The fold whose model predicts the row."""
    horizon: Floats
    """How far the row lies past the last one that its fold learnt from, or 0."""
    clusters: tuple[Indices, ...]
    """Ways of grouping rows that err together: first the copies, subjects or periods, then a backtest's folds."""
    is_new: Flags
    """Whether its fold learnt from no row of its subject."""

    @property
    def blocks(self) -> tuple[Indices, ...]:
        """The clusters for a paired comparison. A backtest's five folds are too few to serve as blocks."""
        return self.clusters[:1]

    def only(self, kept: Flags | Indices) -> "ValidationSet":
        rows, clusters = self.rows[kept], tuple(each[kept] for each in self.clusters)
        return ValidationSet(self.kind, rows, self.folds[kept], self.horizon[kept], clusters, self.is_new[kept])

    def resampled(self, weights: Floats | None) -> "ValidationSet":
        """The rows repeated in proportion to the table's `weights`, if any, so that calibration need not know them."""
        if weights is None:
            return self
        size = max(len(self.rows), min(4 * len(self.rows), _RESAMPLED_ROWS))
        return self.only(resample(weights[self.rows], size))

    def demeaned(self, errors: Floats, periods: Indices | None = None) -> Floats:
        """A backtest's errors less their mean in each fold, or in each of `periods`. Other errors stay as they are.

        The error in a forecast's level is mostly luck, and would drown what the rest shows.
        """
        if not self.horizon.any():
            return errors
        groups = codes_of(self.folds if periods is None else periods)
        rest = errors - (np.bincount(groups, errors) / np.bincount(groups))[groups]
        # Each mean takes up one degree of freedom.
        return np.asarray(rest * np.sqrt(len(rest) / max(len(rest) - int(groups.max()) - 1, 1)))


@dataclass(frozen=True)
class Split:
    """The folds of one table."""

    training_rows: list[Indices]
    """The rows that each fold's model learns from."""
    validation_sets: list[ValidationSet]
    """The first gives the headline error."""

    @property
    def ensemble(self) -> range:
        """The folds whose models can be served together. Those that lack the latest rows or some subjects cannot."""
        leading = self.validation_sets[0]
        return range(int(leading.folds.max()) + 1 if leading.kind == "random" else 0)

    def among(self, rows: Indices) -> "Split":
        """The same folds for a table of only these ascending `rows`."""
        training: list[Indices] = [np.flatnonzero(np.isin(rows, each)) for each in self.training_rows]
        first, *others = (each.only(np.isin(each.rows, rows)) for each in self.validation_sets)
        sets = [first, *(each for each in others if len(each.rows) >= _FEWEST_ROWS)]
        return Split(training, [replace(each, rows=np.searchsorted(rows, each.rows)) for each in sets])


def hold_out(structure: Structure, keys: Keys, strata: Indices | None = None) -> Split:
    """The folds for a table. Rows with the same key are copies, and stay together. `strata` are the rows' classes."""
    time, subjects = structure.time, structure.subjects
    strata = np.zeros(len(keys), np.intp) if strata is None else strata
    if time:
        return _backtest(time.values, subjects, keys, strata)
    if subjects and subjects.leads:
        return _group_k_fold(subjects, keys, strata)
    return _k_fold(subjects, keys, strata)


def _k_fold(subjects: Subjects | None, keys: Keys, strata: Indices) -> Split:
    """Random folds. Subjects get blocked folds of their own, so that the served models lose no rows to them."""
    copies = codes_of(keys)
    held = _one_hot(_assign_folds(copies, keys, strata))
    if subjects is None:
        return _split(~held, [_validation_set("random", held, keys, [copies])])
    blocked = _one_hot(_assign_folds(subjects.codes, keys, strata))
    training = ~np.vstack([held, blocked])
    is_random, is_new = np.arange(len(training))[:, None] < len(held), ~_has_subject(training, subjects)
    sets = [
        _validation_set("random", ~training & is_random, keys, [copies], is_new),
        _validation_set("group", ~training & ~is_random, keys, [subjects.codes], is_new),
    ]
    return _split(training, sets)


def _group_k_fold(subjects: Subjects, keys: Keys, strata: Indices) -> Split:
    """Each fold holds out a fifth of the subjects whole, and the last rows of another fifth."""
    new = _one_hot(_assign_folds(subjects.codes, keys, strata))
    known = np.roll(new, 1, axis=0) & (subjects.progress > 1 - 1 / FOLDS)
    sets = [
        _validation_set("group", new, keys, [subjects.codes], new),
        _validation_set("known", known, keys, [subjects.codes], new),
    ]
    return _split(~new & ~known, sets)


def _backtest(times: Floats, subjects: Subjects | None, keys: Keys, strata: Indices) -> Split:
    """Each fold learns up to its origin and forecasts the rows after it as they come, new subjects included.

    It is also kept from a fifth of the subjects, whose later rows give the error for a new one.
    """
    dated = times[~np.isnan(times)]
    latest_origin = dated[dated < dated.max()].max()
    origins = np.unique(np.minimum(np.quantile(dated, _ORIGINS, method="lower"), latest_origin))
    ends = np.append(origins, np.full(_ORIGINS_AHEAD, np.inf))[_ORIGINS_AHEAD:]
    earlier, later = times <= origins[:, None], (times > origins[:, None]) & (times <= ends[:, None])
    periods, ahead = periods_of(np.where(times > origins[0], times, np.nan), 2 * FOLDS), times - origins[:, None]
    if subjects is None:
        return _split(earlier, [_validation_set("time", later, keys, [periods], ahead=ahead)])

    withheld = _assign_folds(subjects.codes, keys, strata) == np.arange(len(origins))[:, None]
    # A fold withholds nobody if that would leave it nothing to learn from or to predict.
    withheld &= ((earlier & ~withheld).any(axis=1) & (later & ~withheld).any(axis=1))[:, None]
    training = earlier & ~(withheld & _has_subject(later, subjects))
    is_new = ~_has_subject(training, subjects)
    sets = [
        _validation_set("time", later & ~withheld, keys, [periods], is_new, ahead),
        _validation_set("group", later & is_new, keys, [subjects.codes, periods], is_new, ahead),
    ]
    return _split(training, sets)


def _split(training: Flags, sets: list[ValidationSet]) -> Split:
    """The split with the first of `sets`, and with the others that are large enough."""
    others = [each for each in sets[1:] if len(each.rows) >= _FEWEST_ROWS]
    return Split(list(map(np.flatnonzero, training)), [sets[0], *others])


def _validation_set(
    kind: UseKind,
    held: Flags,
    keys: Keys,
    clusters: list[Indices],
    is_new: Flags | None = None,
    ahead: Floats | None = None,
) -> ValidationSet:
    """The rows that any fold holds out. `held`, `is_new` and `ahead` are matrices of folds by rows.

    A row that several forecasts reach is predicted by one of them, which its hash picks. Each earlier origin is half as
    likely as the next, since a model is used most soon after it is trained.
    """
    rows = np.flatnonzero(held.any(axis=0))
    odds = np.cumsum(held[:, rows] * 2 ** np.arange(len(held))[:, None], axis=0)
    folds = np.argmax(odds > (mix(keys[rows]) % odds[-1].astype(np.uint64)).astype(np.intp), axis=0)
    groupings = tuple(each[rows] for each in clusters)
    new = np.zeros(len(rows), bool) if is_new is None else is_new[folds, rows]
    if ahead is None:
        return ValidationSet(kind, rows, folds, np.zeros(len(rows)), groupings, new)
    # The rows of one forecast share the error in its level.
    return ValidationSet(kind, rows, folds, ahead[folds, rows], (*groupings, folds), new)


def _has_subject(rows: Flags, subjects: Subjects) -> Flags:
    """For each fold, the rows whose subject is among its `rows`."""
    return np.array([np.isin(subjects.codes, subjects.codes[flags]) for flags in rows])


def _one_hot(folds: Indices) -> Flags:
    """From each row's fold to a matrix of flags."""
    return np.asarray(folds == np.arange(folds.max() + 1)[:, None])


def _assign_folds(groups: Indices, keys: Keys, strata: Indices) -> Indices:
    """Each row's fold. Whole groups go to the folds in turn, class by class, in the order of their rows' hashes."""
    order = np.lexsort((keys, groups))
    firsts = order[np.diff(groups[order], prepend=-1) != 0]
    places = np.argsort(np.lexsort((keys[firsts], strata[firsts])))
    return np.asarray(places[codes_of(groups)] % FOLDS)
