"""What training asks of an output head.

The networks and the linear model give an *estimate* for each row: a row of logits, or one standardised number. The head
encodes the targets on that scale, gives the loss between the two, and turns estimates into predictions.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from numpy.typing import NDArray

from fitserve_core.model.card import Layer
from fitserve_core.model.report import Agreement
from fitserve_training.tables.arrays import Flags, Floats, Indices

if TYPE_CHECKING:
    from fitserve_training.tables.fitting.cross_validation import CrossValidation
    from fitserve_training.tables.fitting.features import Encoded


class Served(NamedTuple):
    """What the model makes of the rows of a request, as tensors."""

    estimates: Any
    """Every member's, along the first axis."""
    members: Any
    """Likewise, the estimates that the gate compares with a new version's folds."""
    numbers: list[Any]
    encoded: "Encoded"
    horizon: Any
    """How far each row lies past the last training time, in spans of the table, or None if time is no input."""


class OutOfFold(NamedTuple):
    """Validation rows, each with the estimate of a model that was not trained on it."""

    targets: NDArray[Any]
    estimates: Floats
    encoded: "Encoded"
    horizon: Floats
    is_new: Flags


class Calibration(Protocol):
    """Turns estimates into outputs that hold for whole rows, and are the more cautious the more variance is added."""

    def __call__(self, served: Served, variance: Any, is_new: Any) -> dict[str, Any]:
        """TensorFlow operations that give the head's outputs. `is_new` flags new subjects, or is None."""

    def variance_needed(self, rows: OutOfFold, given: Floats | float, exposure: Floats, weights: Floats) -> float:
        """The factor, at least 0, at which a variance of `given + factor * exposure` suits these weighted rows."""


class TrainingHead(ABC):
    """The loss, baselines, calibration and outputs for one target."""

    output_layer: Layer
    loss: Callable[[Any, Any, Any], Any]
    """From encoded targets, estimates and the label smoothing, to each row's loss. It is a plain function, so that all
    heads with one loss share one compiled training loop."""
    text_scores: int
    """How many numbers a column of free text is reduced to."""
    text_strengths: Sequence[float]
    """The values of C that are tried for the support vector machine that gives those numbers."""
    zero: float | None = None
    """The encoded target that stands for 0, if targets are amounts, whose series can be scaled by their size."""

    @property
    def width(self) -> int:
        """How many numbers one estimate has."""
        return self.output_layer.size

    @abstractmethod
    def encode(self, targets: NDArray[Any]) -> NDArray[Any]:
        """A dataset's targets as the loss takes them."""

    @abstractmethod
    def constant_estimate(self, encoded: NDArray[Any]) -> Floats:
        """The estimate with the least loss if every row must get the same. Training starts from it."""

    @abstractmethod
    def predictions(self, estimates: Any) -> Any:
        """TensorFlow operations from estimates to numbers in the target's unit, or to probabilities."""

    @abstractmethod
    def linear_path(
        self, design: Any, encoded: NDArray[Any], row_weights: Floats, penalties: Sequence[float]
    ) -> Iterator[tuple[Any, Any]]:
        """The weights and the bias of a linear model on the matrix `design`, for each L2 penalty in turn."""

    @abstractmethod
    def fit_text(self, tokens: Any, encoded: NDArray[Any], row_weights: Floats, **settings: Any) -> tuple[Any, Any]:
        """The weights and biases of a linear support vector machine, from a TF-IDF matrix to `text_scores` numbers."""

    @abstractmethod
    def fit_trees(self, design: Floats, encoded: NDArray[Any], row_weights: Floats, seed: int) -> Any:
        """scikit-learn's ensembles of trees on the matrix `design`, of the kind that adds most to a network."""

    @abstractmethod
    def tree_estimates(self, trees: Any, design: Floats) -> Floats:
        """The estimates of a result of `fit_trees`."""

    @abstractmethod
    def soft_targets(self, estimates: Floats) -> Floats:
        """What a student learns from a teacher's estimates. The loss takes these as it takes encoded targets."""

    def as_soft_targets(self, targets: NDArray[Any]) -> Floats:
        """Encoded targets in the form of soft ones, which pass unchanged. One compiled loop then trains on both."""
        return targets

    @abstractmethod
    def divergence(self, soft_targets: Floats, estimates: Floats) -> float:
        """How far the estimates are from the soft targets, on average. It is 0 where they agree."""

    def temperature(self, loss_at: Callable[[float], float]) -> float:
        """What to divide all estimates by, given the validation loss at any such temperature."""
        return 1.0

    def labels(self, predictions: Any) -> Any:
        """Each row's label as an index into the classes, or None if there are no classes."""
        return None

    @abstractmethod
    def combined(self, estimates: Any) -> Any:
        """The ensemble's predictions, from every member's estimates along the first axis."""

    @abstractmethod
    def calibration(self, cv: "CrossValidation") -> Calibration:
        """Calibrate the outputs on the validation sets."""

    @abstractmethod
    def agreement(self, targets: Floats | Indices, predictions: Floats, weights: Floats | None = None) -> Agreement:
        """The confusion matrix, of classes or of bins of numbers. Only the counts of classes are weighted."""
