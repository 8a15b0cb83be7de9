"""`Classifier` and `Regressor`: table models as scikit-learn estimators.

`fit` is `fitserve.train` into a temporary store, and the estimator keeps the exported version in memory. So the model
that a search measures is the very SavedModel that `store` hands to the servers.
"""

# scikit-learn's interface calls the inputs X.
# ruff: noqa: N803, N806

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pyarrow
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fitserve.defaults import DEFAULT_MODELS
from fitserve.loading import InMemoryModel, read_files, write_files
from fitserve.training import train
from fitserve_client.plain import plain
from fitserve_core.errors import InputError
from fitserve_core.model.card import ColumnKind, Task
from fitserve_core.model.heads import Heads
from fitserve_core.model.score import RegressionMetric
from fitserve_core.rows.added import free_names
from fitserve_core.store import Store
from fitserve_core.store.store import check_name
from fitserve_core.store.writer import Writer
from fitserve_core.tables.columns.category import gather
from fitserve_core.tables.reading.cells import clean, label_identity, plural, quote, quote_all
from fitserve_core.tables.reading.frames import ColumnsSource
from fitserve_core.tables.reading.source import as_cell
from fitserve_training.fitted import Trained

Array = NDArray[Any]

_NAME = "estimator"


class EstimatorInputError(InputError, ValueError):
    """An InputError that is also the ValueError that scikit-learn's conventions ask for."""


@dataclass(kw_only=True, repr=False, eq=False)
class _TableEstimator(BaseEstimator):  # type: ignore[misc]
    """What the two estimators share. The dataclass writes the `__init__` from which scikit-learn reads parameters."""

    layers: Sequence[int] | None = None
    kinds: dict[str, ColumnKind] | None = None
    ignore: Sequence[str] | None = None
    public: Sequence[str] | None = None
    private: Sequence[str] | None = None
    time: str | None = None
    group: str | None = None
    split: Literal["random"] | None = None
    missing: Sequence[str] | None = None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    random_state: int | np.random.RandomState | None = 0

    _task: ClassVar[Task]
    _target_kind: ClassVar[ColumnKind]

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train a model, and keep it as `model_`.

        Args:
            X: A DataFrame, whose columns are read as `fitserve.train` reads them. Or an array, whose columns are
                called x0, x1 and so on. Cells may be missing.
            y: The targets: a vector, or a column for each of several.
            sample_weight: A weight for each row.

        Raises:
            ValueError: If no model can be trained on these rows with these parameters.
        """
        validate_data(self, X, y, skip_check_array=True)
        X = self._checked(X)
        targets = check_array(_from_pandas(y), dtype=None, ensure_2d=False, ensure_min_samples=2, input_name="y")
        weights = None if sample_weight is None else _checked_weights(sample_weight)
        check_consistent_length(X, targets, weights)
        targets = targets.reshape(len(targets), -1)
        self.n_outputs_ = targets.shape[1]

        names = free_names(_target_names(y, self.n_outputs_), self._input_names)
        columns = dict(zip(names, self._target_columns(targets, weights), strict=True))
        settings = self._settings(X, names)
        if weights is not None:
            (settings["weight"],) = free_names(["sample_weight"], [*self._input_names, *names])
            columns[settings["weight"]] = weights
        with _as_value_error(), TemporaryDirectory(prefix="fitserve-") as models:
            trained = train(self._table(X, columns), name=_NAME, models=models, quiet=True, **settings)
            files = read_files(Store(Path(models)).folder(_NAME, trained.version))
        self.model_ = InMemoryModel(_NAME, trained.version, files)
        return self

    def store(self, name: str, *, models: str | os.PathLike[str] = DEFAULT_MODELS, release: bool = True) -> Trained:
        """Store the fitted model as a new version, to be served like any other.

        The estimator does not keep its rows, so the gate cannot compare it with a released version. It is released
        only if there is none, and if it beat the baselines.

        Args:
            name: The model's name.
            models: The store.
            release: With False, the version is only stored.

        Returns:
            The stored version, as `fitserve.train` returns it.
        """
        check_is_fitted(self)
        check_name(name)
        store, card = Store(Path(models)), self.model_.card
        writer, is_wanted = Writer(store), release and not card.objections
        with writer.staging() as staged:
            write_files(self.model_.files, staged)
            version, state = writer.commit(name, staged, lambda state: is_wanted and state.released is None)
        objections = card.objections
        if state.released not in (None, version):
            objections += (f"it has not been compared with version {state.released}; `fitserve evaluate` does that",)
        breaks_callers = bool(store.interface_changes(name, state.released, card))
        return Trained(name, version, state.released == version, card, objections, breaks_callers)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.multi_output = True
        return tags

    def _target_columns(self, targets: Array, weights: Array | None) -> list[Array]:
        """Each column of `targets` as training is to read it."""
        raise NotImplementedError

    def _predictions(self, X: Any) -> list[Sequence[Any]]:
        """For each target, the rows' predictions as a reply has them."""
        check_is_fitted(self)
        X = self._checked(X, reset=False)
        with _as_value_error():
            reply = self.model_.predict(self._table(X, {}))
        return Heads(self.model_.card.targets).unnest(reply.predictions)

    def _settings(self, X: Any, targets: list[str]) -> dict[str, Any]:
        """The arguments for `fitserve.train`."""
        settings: dict[str, Any] = plain(self.get_params())  # A search may draw NumPy's numbers.
        state = settings.pop("random_state")
        seed = int(state) % 2**31 if isinstance(state, Integral) else check_random_state(state).randint(2**31)
        # Without names, nothing tells an id or a code from a measurement, so an array's numbers are taken as numbers.
        kinds = dict.fromkeys(self._input_names if _is_numeric(X) else (), "number")
        kinds |= (self.kinds or {}) | dict.fromkeys(targets, self._target_kind)
        return settings | {"target": targets, "task": self._task, "kinds": kinds, "horizon": 0, "seed": seed}

    @property
    def _input_names(self) -> list[str]:
        if hasattr(self, "feature_names_in_"):
            return list(self.feature_names_in_)
        return [f"x{number}" for number in range(self.n_features_in_)]

    def _checked(self, X: Any, *, reset: bool = True) -> Any:
        """A DataFrame as it is, if the model goes by its columns' names. Anything else becomes an array."""
        if hasattr(self, "feature_names_in_") and hasattr(X, "columns"):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        if hasattr(X, "iloc") and X.ndim == 2 and any(dtype.kind not in "iuf" for dtype in X.dtypes):
            X = X.astype(object)  # Dates and numbers have no other dtype in common.
        return validate_data(self, X, reset=reset, dtype=None, ensure_all_finite="allow-nan")

    def _table(self, X: Any, columns: dict[str, Array]) -> Any:
        """The checked inputs with further `columns`. An index is dropped, since it is no feature in scikit-learn."""
        if isinstance(X, np.ndarray):
            cells: dict[str, Any] = dict(zip(self._input_names, X.T, strict=True)) | columns
            return pyarrow.table(cells) if _is_numeric(X) else ColumnsSource("X", plain(cells))
        if hasattr(X, "reset_index"):
            frame = X.reset_index(drop=True)
            for name, column in columns.items():
                frame[name] = column
            return frame
        table = pyarrow.table(X)
        return pyarrow.table([*table.columns, *columns.values()], [*table.column_names, *columns])


@dataclass(kw_only=True, repr=False, eq=False)
class Regressor(RegressorMixin, _TableEstimator):  # type: ignore[misc]
    """A fitserve table model that predicts numbers, each with a conformal prediction interval.

    The parameters are those of `fitserve.train`, with `random_state` for its `seed`.

    Attributes:
        model_: The fitted model, as `fitserve.load` would return it. Its `card` has the cross-validated error.
        n_outputs_: The number of targets.
    """

    metric: RegressionMetric | None = None
    interval: float = 0.9

    _task: ClassVar[Task] = "regression"
    _target_kind: ClassVar[ColumnKind] = "number"

    def predict(self, X: Any) -> Array:
        """A number for each row, or a column of them for each of several targets."""
        return _by_target([np.array([row["value"] for row in rows]) for rows in self._predictions(X)])

    def predict_interval(self, X: Any) -> Array:
        """The lower and the upper end of each row's interval: (rows, 2), or (rows, targets, 2) for several."""
        ends = ([(row["lower"], row["upper"]) for row in rows] for rows in self._predictions(X))
        return _by_target([np.reshape(each, (-1, 2)) for each in ends])

    def _target_columns(self, targets: Array, weights: Array | None) -> list[Array]:
        return list(check_array(targets, dtype=np.float64, input_name="y").T)


@dataclass(kw_only=True, repr=False, eq=False)
class Classifier(ClassifierMixin, _TableEstimator):  # type: ignore[misc]
    """A fitserve table model that predicts classes, with calibrated probabilities.

    The parameters are those of `fitserve.train`, with `random_state` for its `seed`. A class that only one row has
    cannot be learnt, and gets a probability of 0.

    Attributes:
        classes_: The sorted labels, or a list of such arrays for several targets.
        model_: The fitted model, as `fitserve.load` would return it. Its `card` has the cross-validated error.
        n_outputs_: The number of targets.
    """

    threshold: float | None = None

    _task: ClassVar[Task] = "classification"
    _target_kind: ClassVar[ColumnKind] = "category"

    def predict(self, X: Any) -> Array:
        """A label for each row, or a column of them for each of several targets."""
        columns = []
        for rows, labels, texts in zip(self._predictions(X), self._labels, self._texts, strict=True):
            positions = {text: position for position, text in enumerate(texts)}
            columns.append(labels[[positions[row["label"]] for row in rows]])
        return _by_target(columns)

    def predict_proba(self, X: Any) -> Array | list[Array]:
        """Each row's probabilities in the order of `classes_`, or a list of such arrays for several targets."""
        probabilities = [
            np.array([[row["probabilities"].get(text, 0.0) for text in texts] for row in rows]).reshape(-1, len(texts))
            for rows, texts in zip(self._predictions(X), self._texts, strict=True)
        ]
        return probabilities if self.n_outputs_ > 1 else probabilities[0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _target_columns(self, targets: Array, weights: Array | None) -> list[Array]:
        columns, self._labels, self._texts = [], [], []
        for column in targets.T:
            check_classification_targets(column)
            labels, indices = np.unique(column, return_inverse=True)
            if len(np.unique(indices if weights is None else indices[weights > 0])) < 2:
                raise EstimatorInputError("y has only one class, and a classifier needs two or more")
            self._labels.append(labels)
            self._texts.append(_label_texts(labels))
            columns.append(np.array(self._texts[-1], object)[indices])
        self.classes_ = self._labels if self.n_outputs_ > 1 else self._labels[0]
        return columns


def _label_texts(labels: Array) -> list[str]:
    """The labels as a server will give them. Raises ValueError if training would merge two, or take one as missing."""
    texts = [clean(as_cell(label)) for label in labels.tolist()]
    advice = "Rename the labels, or number them with LabelEncoder."
    seen: dict[object, str] = {}
    for text, category in zip(texts, gather(texts).texts, strict=True):
        if not category:
            raise EstimatorInputError(f"The label {quote(text)} is read as a missing value. {advice}")
        if (identity := label_identity(category)) in seen:
            raise EstimatorInputError(f"The labels {quote_all([seen[identity], text])} are read as one. {advice}")
        seen[identity] = text
    return texts


def _is_numeric(X: Any) -> bool:
    return isinstance(X, np.ndarray) and X.dtype.kind in "iuf"


def _from_pandas(y: Any) -> Any:
    """pandas' targets in NumPy's dtypes, since `check_array` would turn nullable integers and booleans into floats."""
    if not hasattr(y, "iloc"):
        return y
    if missing := int(np.count_nonzero(y.isna())):
        raise EstimatorInputError(f"y has {plural(missing, 'missing value')}. Drop those rows.")
    return y.to_numpy() if y.ndim == 1 else np.column_stack([column.to_numpy() for _, column in y.items()])


def _checked_weights(sample_weight: ArrayLike) -> Array:
    weights: Array = column_or_1d(check_array(sample_weight, ensure_2d=False, input_name="sample_weight"))
    if weights.min() < 0 or not weights.any():
        raise EstimatorInputError("sample_weight may not be negative, or zero in every row")
    return weights.astype(np.float64)


def _target_names(y: Any, count: int) -> list[str]:
    """The names of a Series or of a DataFrame's columns, which the served model keeps. Or else y, or y0, y1…"""
    names = list(getattr(y, "columns", [getattr(y, "name", None)]))
    if len(set(names)) == count and all(isinstance(name, str) and name.strip() for name in names):
        return names
    return [f"y{number}" for number in range(count)] if count > 1 else ["y"]


def _by_target(arrays: list[Array]) -> Array:
    """One target's array, or those of several along a second axis."""
    return np.stack(arrays, axis=1) if len(arrays) > 1 else arrays[0]


@contextmanager
def _as_value_error() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise EstimatorInputError(str(error), error.details) from None
