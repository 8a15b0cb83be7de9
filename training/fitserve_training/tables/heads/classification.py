"""The head for a class: softmax and cross-entropy, calibrated by temperature scaling."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, logsumexp, softmax, xlogy
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from fitserve_core.model.card import Layer
from fitserve_core.model.report import Agreement
from fitserve_training.framework import tf
from fitserve_training.tables.arrays import Floats
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.heads.base import Calibration, OutOfFold, Served, TrainingHead
from fitserve_training.tables.heads.boosting import boosted

if TYPE_CHECKING:
    from fitserve_training.tables.fitting.cross_validation import CrossValidation

_TEMPERATURES = 0.5, 4.0
_VARIANCES = np.append(0, np.geomspace(0.25, 1000, 13))
"""A grid that keeps from all of a logit down to a twentieth of it."""
_FEWEST_TREES, _MOST_TREES, _TREES_BY_ROWS = 30, 150, 60_000
"""A small table needs more trees, and can afford them."""
_LEAF_CELLS = 100_000
"""A leaf holds a number for each class. Its rows grow with the table's rows times classes, to bound the memory."""
_TREE_SMOOTHING = 0.02
"""The share of a forest's probability that is spread over all classes, since it gives many of them none."""
_MOST_BOOSTED_CLASSES = 5
"""Boosting grows a tree for each class in each round. With more classes it would take longer than the networks."""
_FEW_PASSES, _MOST_PASSES = 4, 1000


class ClassificationHead(TrainingHead):
    """The head for a class. Its estimate is a row of logits, and its targets are class indices."""

    text_strengths = (0.3,)
    """The noise in a label varies far less between tables than that in a number, so one value serves."""

    def __init__(self, dataset: Dataset) -> None:
        self._target, classes = dataset.target, len(dataset.target.classes)
        self.output_layer, self.loss = Layer(classes, "softmax"), _cross_entropy
        self.text_scores = classes if classes > 2 else 1
        # Laplace smoothing: with n rows, no probability falls below about 1/n.
        self._smoothing = 1 / (dataset.total_weight + 2)

    def encode(self, targets: NDArray[Any]) -> NDArray[Any]:
        return targets.astype(np.int32)

    def constant_estimate(self, encoded: NDArray[Any]) -> Floats:
        return np.log((np.bincount(encoded, minlength=self.width) + 0.5) / len(encoded))

    def predictions(self, estimates: Any) -> Any:
        return tf.nn.softmax(tf.cast(estimates, tf.float64)) * (1 - self._smoothing) + self._smoothing / self.width

    def linear_path(
        self, design: Any, encoded: NDArray[Any], row_weights: Floats, penalties: Sequence[float]
    ) -> Iterator[tuple[Any, Any]]:
        logistic = LogisticRegression(warm_start=True, max_iter=60, tol=1e-3)
        for penalty in penalties:
            # A class that these rows lack keeps the small probability of the constant estimate.
            weights, bias = np.zeros((design.shape[1], self.width)), self.constant_estimate(encoded)
            if len(np.unique(encoded)) > 1:
                with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                    logistic.set_params(C=1 / penalty).fit(design, encoded, row_weights)
                scored = logistic.classes_[-len(logistic.coef_) :]
                bias -= bias[logistic.classes_[0]] if len(scored) == 1 else bias[scored].mean()
                weights[:, scored], bias[scored] = logistic.coef_.T, logistic.intercept_
            yield weights, bias

    def fit_text(self, tokens: Any, encoded: NDArray[Any], row_weights: Floats, **settings: Any) -> tuple[Any, Any]:
        # Each class has a machine of its own, which is slow. But texts with far more tokens than rows are nearly
        # orthogonal, and coordinate descent then needs only a few passes.
        is_easy = self.text_scores > 1 and tokens.shape[1] > 2 * tokens.shape[0]
        machine = LinearSVC(max_iter=_FEW_PASSES if is_easy else _MOST_PASSES, **settings)
        machine.fit(tokens, encoded, row_weights)
        # A class that these rows lack scores -1, as does any class that a row is not.
        weights, biases = np.zeros((tokens.shape[1], self.text_scores)), np.full(self.text_scores, -1.0)
        scored = machine.classes_[-len(machine.coef_) :] if self.text_scores > 1 else [0]
        weights[:, scored], biases[scored] = machine.coef_.T, machine.intercept_
        return weights, biases

    def fit_trees(self, design: Floats, encoded: NDArray[Any], row_weights: Floats, seed: int) -> Any:
        """Extremely randomised trees, whose cost hardly grows with the classes, and for few classes boosting too."""
        count = int(np.clip(_TREES_BY_ROWS // len(design), _FEWEST_TREES, _MOST_TREES))
        leaf = 1 + 2 * (len(design) > 2000) + len(design) * self.width // _LEAF_CELLS
        forest = ExtraTreesClassifier(
            count, criterion="entropy", min_samples_leaf=leaf, max_features=0.6, random_state=seed
        ).fit(design, encoded, row_weights)
        if not 2 <= len(forest.classes_) <= _MOST_BOOSTED_CLASSES:
            return forest, None
        boosting = HistGradientBoostingClassifier(learning_rate=0.07, min_samples_leaf=10, random_state=seed)
        return forest, boosted(boosting, design, encoded, row_weights)

    def tree_estimates(self, trees: Any, design: Floats) -> Floats:
        """The mean of the forest's and the boosted trees' log probabilities."""
        (forest, boosting), probabilities = trees, np.zeros((len(design), self.width))
        # The forest's own method would start joblib tasks from within one, and is not safe beside other threads.
        votes = sum(tree.predict_proba(design, check_input=False) for tree in forest.estimators_)
        probabilities[:, forest.classes_] = votes / len(forest.estimators_)
        logs = [np.log(probabilities + _TREE_SMOOTHING / self.width)]
        if boosting is not None:
            probabilities[:, boosting.classes_] = boosting.predict_proba(design)
            logs.append(np.log(probabilities + self._smoothing / self.width))
        return np.asarray(np.mean(logs, axis=0))

    def soft_targets(self, estimates: Floats) -> Floats:
        return np.asarray(softmax(estimates, -1), np.float32)

    def as_soft_targets(self, targets: NDArray[Any]) -> Floats:
        return np.eye(self.width, dtype=np.float32)[targets] if targets.dtype.kind == "i" else targets

    def divergence(self, soft_targets: Floats, estimates: Floats) -> float:
        """The Kullback-Leibler divergence."""
        terms = xlogy(soft_targets, soft_targets) - soft_targets * log_softmax(estimates, -1)
        return float(terms.sum(axis=-1).mean())

    def temperature(self, loss_at: Callable[[float], float]) -> float:
        return float(minimize_scalar(loss_at, bounds=_TEMPERATURES, options={"xatol": 0.02}).x)

    def labels(self, predictions: Any) -> Any:
        target = self._target
        if target.threshold is None or target.positive is None:
            return tf.argmax(predictions, 1)
        positive = target.classes.index(target.positive)
        return tf.where(predictions[:, positive] >= target.threshold, positive, 1 - positive)

    def combined(self, estimates: Any) -> Any:
        return tf.reduce_mean(self.predictions(estimates), 0)

    def calibration(self, cv: "CrossValidation") -> Calibration:
        return _Probabilities(self, cv)

    def agreement(self, targets: NDArray[Any], predictions: Floats, weights: Floats | None = None) -> Agreement:
        pairs = np.bincount(targets * self.width + np.asarray(self.labels(predictions)), weights, self.width**2)
        return Agreement(pairs.round().astype(int).reshape(self.width, self.width).tolist())


class _Probabilities:
    """Added variance shrinks the logits, by MacKay's probit approximation, and at last leaves only the base rates."""

    def __init__(self, head: ClassificationHead, cv: "CrossValidation") -> None:
        self._head, self._classes = head, np.array(cv.dataset.target.classes, object)
        self._prior, self._for_new = np.log(cv.dataset.best_constant()).astype(np.float32), 0.0
        mean = cv.out_of_fold(cv.for_known_subjects).estimates.mean(axis=0)
        mean -= mean.mean()
        self._least_kept = float(np.clip(mean @ self._prior / (mean @ mean + 1e-9), _kept(_VARIANCES[-1]), 1))
        """Shrinking this far takes the average row's logits to those of the base rates. Beyond it, those take over."""
        if cv.for_new_subjects is not cv.for_known_subjects:
            rows, ones = cv.out_of_fold(cv.for_new_subjects), np.ones(len(cv.for_new_subjects.rows))
            self._for_new = self.variance_needed(rows, 0.0, ones, ones)

    def __call__(self, served: Served, variance: Any, is_new: Any) -> dict[str, Any]:
        if is_new is not None and self._for_new:
            variance += tf.cast(is_new, tf.float64) * self._for_new
        probabilities = self._head.combined(self._shrunk(served.estimates, variance))
        return {"label": tf.gather(self._classes, self._head.labels(probabilities)), "probabilities": probabilities}

    def variance_needed(self, rows: OutOfFold, given: Floats | float, exposure: Floats, weights: Floats) -> float:
        """The factor with the least log loss."""
        if not weights.any():
            return 0.0
        given, own = given + rows.is_new * self._for_new, (np.arange(len(weights)), rows.targets)

        def loss(factor: float) -> float:
            logits = np.asarray(self._shrunk(np.float32(rows.estimates), given + factor * exposure))
            return float(weights @ (logsumexp(logits, axis=1) - logits[own]))

        return float(min(_VARIANCES / np.average(exposure, weights=weights), key=loss))

    def _shrunk(self, logits: Any, variance: Any) -> Any:
        kept = tf.cast(_kept(variance), tf.float32)[:, None]
        return logits * kept + tf.nn.relu(self._least_kept - kept) * (self._prior / self._least_kept)


def _kept(variance: Any) -> Any:
    return (1 + variance * (np.pi / 8)) ** -0.5


def _cross_entropy(targets: Any, estimates: Any, smoothing: Any) -> Any:
    classes = estimates.shape[-1]
    soft_targets = targets if len(targets.shape) == len(estimates.shape) else tf.one_hot(targets, classes)
    wanted = soft_targets * (1 - smoothing) + smoothing / classes
    return -tf.reduce_sum(wanted * tf.nn.log_softmax(estimates), -1)
