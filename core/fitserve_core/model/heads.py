"""Output heads: everything about a model that depends on whether it predicts a number or a class.

A head knows its metrics, the names and JSON form of its outputs, and how to set them against the ground truth. It sees
only its own target and its own outputs, and `Heads` joins those of a model. This part needs no TensorFlow. The loss
and the operations that compute the outputs are in `fitserve_training.tables.heads`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import repeat
from operator import itemgetter
from typing import Any, ClassVar, Literal, NamedTuple, TypeVar

import numpy as np
from msgspec.structs import replace

from fitserve_core.errors import Detail, InputError
from fitserve_core.limits import MAX_DETAILS
from fitserve_core.model.card import Target, TensorSpec
from fitserve_core.model.score import Metric
from fitserve_core.model.statistics import median
from fitserve_core.tables.reading.cells import NO_VALUE, Labels, is_blank
from fitserve_core.wire import Tensor, Tensors
from fitserve_core.wire.nested import all_finite

Item = TypeVar("Item")


class Scored(NamedTuple):
    """A model's outputs set against the ground truth, with an entry for each row."""

    targets: Tensor
    """Numbers, or indices into the classes. One past the last is a class that the model lacks."""
    predictions: Tensor
    """The predicted value, or the probability that was given to the true class."""
    hits: Tensor
    """Whether the interval holds the true value, or the label is right."""
    labels: Tensor | None
    """The predicted class, as an index."""


class Head(ABC):
    """The outputs for one target. `outputs` below are always the head's own tensors, by the names in `specs`."""

    metrics: ClassVar[tuple[Metric, ...]]
    """The metrics that it can be trained and judged by, the default first."""
    column_kind: ClassVar[Literal["number", "category"]]
    """How a column of its targets is read, and how its predictions are binned for drift."""
    main_output: ClassVar[str]
    """The output that is the prediction itself. Drift watches it."""
    numeric_output: ClassVar[str]
    """The output that the metric is measured on."""
    hit_rate: ClassVar[Literal["coverage", "accuracy"]]
    """The name for the share of rows that are hits."""
    has_level: ClassVar[bool]
    """Whether predictions have a level that can wander over time, and so a trend."""

    specs: tuple[TensorSpec, ...]

    def __init__(self, target: Target) -> None:
        self.target = target

    @abstractmethod
    def as_json(self, outputs: Tensors) -> list[dict[str, Any]]:
        """Each row's prediction as a reply has it. Raises InputError if one is not finite."""

    @abstractmethod
    def as_columns(self, predictions: Sequence[dict[str, Any]]) -> dict[str, list[Any]]:
        """Such predictions as the columns that a scored file gains."""

    @abstractmethod
    def output_columns(self, outputs: Tensors) -> Tensors:
        """The same columns straight from the outputs, with labels as `str`. Raises InputError as `as_json` does."""

    @abstractmethod
    def json_schema(self) -> dict[str, dict[str, Any]]:
        """The JSON Schema of each key of such a prediction."""

    @abstractmethod
    def score(self, ground_truth: Tensor, outputs: Tensors) -> Scored:
        """Set the outputs against each row's true number, or its true label as a str."""

    @abstractmethod
    def best_constant(self, metric: Metric, targets: Tensor, weights: Tensor | None = None) -> Tensor:
        """The one prediction with the least error on all `targets`: a number, or each class's probability."""

    @abstractmethod
    def score_constant(self, constant: Sequence[float], targets: Tensor) -> Tensor:
        """`Scored.predictions` for a model that always predicts `constant`."""

    @abstractmethod
    def explained(self, outputs: Tensors, row: int) -> Callable[[Tensors], Tensor]:
        """Picks from any outputs the number that an explanation of this row accounts for."""

    @abstractmethod
    def disagreement(self, served: Tensors, other: Tensors) -> tuple[Tensor, Tensor]:
        """For each row, whether another version's outputs contradict the served ones, and how far apart they are."""

    @abstractmethod
    def decode(self, targets: Tensor) -> Tensor:
        """Targets as the table had them: numbers, or labels in place of indices."""


class Regression(Head):
    """Predicts `value`, with a prediction interval from `lower` to `upper`."""

    metrics, column_kind, main_output = ("rmse", "mae", "rmsle"), "number", "value"
    numeric_output, hit_rate, has_level = "value", "coverage", True
    specs = tuple(TensorSpec(name, "float64", (None,)) for name in ("value", "lower", "upper"))
    _COLUMNS: ClassVar = {"prediction": "value", "lower": "lower", "upper": "upper"}

    def as_json(self, outputs: Tensors) -> list[dict[str, Any]]:
        numbers = [_finite(outputs[key]).tolist() for key in ("value", "lower", "upper")]
        return [{"value": value, "lower": low, "upper": high} for value, low, high in zip(*numbers, strict=True)]

    def as_columns(self, predictions: Sequence[dict[str, Any]]) -> dict[str, list[Any]]:
        return {name: list(map(itemgetter(key), predictions)) for name, key in self._COLUMNS.items()}

    def output_columns(self, outputs: Tensors) -> Tensors:
        return {name: _finite(outputs[key]) for name, key in self._COLUMNS.items()}

    def json_schema(self) -> dict[str, dict[str, Any]]:
        return {spec.name: {"type": "number"} for spec in self.specs}

    def score(self, ground_truth: Tensor, outputs: Tensors) -> Scored:
        hits = (outputs["lower"] <= ground_truth) & (ground_truth <= outputs["upper"])
        return Scored(ground_truth, outputs["value"], hits, None)

    def best_constant(self, metric: Metric, targets: Tensor, weights: Tensor | None = None) -> Tensor:
        if metric == "mae":
            return np.asarray(median(targets, weights))
        if metric == "rmsle":
            return np.asarray(np.expm1(np.average(np.log1p(np.maximum(targets, 0)), weights=weights)))
        return np.asarray(np.average(targets, weights=weights))

    def score_constant(self, constant: Sequence[float], targets: Tensor) -> Tensor:
        return np.full(len(targets), constant[0])

    def explained(self, outputs: Tensors, row: int) -> Callable[[Tensors], Tensor]:
        return lambda each: each["value"]

    def disagreement(self, served: Tensors, other: Tensors) -> tuple[Tensor, Tensor]:
        value = other["value"]
        return (value < served["lower"]) | (value > served["upper"]), np.abs(value - served["value"])

    def decode(self, targets: Tensor) -> Tensor:
        return targets


class Classification(Head):
    """Predicts `label`, with `probabilities` that have a column for each of the target's classes."""

    metrics, column_kind, main_output = ("log_loss",), "category", "label"
    numeric_output, hit_rate, has_level = "probabilities", "accuracy", False

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._classes = classes = target.classes
        self.specs = (
            TensorSpec("label", "string", (None,)),
            TensorSpec("probabilities", "float64", (None, len(classes))),
        )

    def as_json(self, outputs: Tensors) -> list[dict[str, Any]]:
        labels = map(bytes.decode, outputs["label"].tolist())
        shares = map(dict, map(zip, repeat(self._classes), _finite(outputs["probabilities"]).tolist()))
        return [{"label": label, "probabilities": each} for label, each in zip(labels, shares, strict=True)]

    def as_columns(self, predictions: Sequence[dict[str, Any]]) -> dict[str, list[Any]]:
        shares = list(map(itemgetter("probabilities"), predictions))
        labels = list(map(itemgetter("label"), predictions))
        return self._named(labels, [list(map(itemgetter(label), shares)) for label in self._classes])

    def output_columns(self, outputs: Tensors) -> Tensors:
        labels = np.fromiter(map(bytes.decode, outputs["label"].tolist()), object)
        return self._named(labels, list(_finite(outputs["probabilities"]).T))

    def _named(self, labels: Item, shares: Sequence[Item]) -> dict[str, Item]:
        names = (f"probability_{label}" for label in self._classes)
        return {"prediction": labels} | dict(zip(names, shares, strict=True))

    def json_schema(self) -> dict[str, dict[str, Any]]:
        shares = {label: {"type": "number"} for label in self._classes}
        return {
            "label": {"type": "string", "enum": self._classes},
            "probabilities": {"type": "object", "properties": shares, "required": list(shares)},
        }

    def score(self, ground_truth: Tensor, outputs: Tensors) -> Scored:
        index = cache(Classes(self._classes).index)
        targets, labels = (np.fromiter(map(index, each), np.intp) for each in (ground_truth, outputs["label"]))
        given = np.pad(outputs["probabilities"], [(0, 0), (0, 1)])[np.arange(len(targets)), targets]
        return Scored(targets, given, labels == targets, labels)

    def best_constant(self, metric: Metric, targets: Tensor, weights: Tensor | None = None) -> Tensor:
        """The share of each class, with Laplace smoothing: each gets half a row more, so that none is impossible."""
        counts = np.bincount(targets, weights, len(self._classes)) + 0.5
        return np.asarray(counts / counts.sum())

    def score_constant(self, constant: Sequence[float], targets: Tensor) -> Tensor:
        return np.asarray(np.append(constant, 0)[targets])

    def explained(self, outputs: Tensors, row: int) -> Callable[[Tensors], Tensor]:
        label = self._classes.index(outputs["label"][row].decode())
        return lambda each: each["probabilities"][:, label]

    def disagreement(self, served: Tensors, other: Tensors) -> tuple[Tensor, Tensor]:
        gaps = np.abs(served["probabilities"] - other["probabilities"]).max(axis=1)
        return served["label"] != other["label"], gaps

    def decode(self, targets: Tensor) -> Tensor:
        return np.asarray(np.array(self._classes, object)[targets])


def head_of(target: Target) -> Head:
    """The head for a target's task."""
    return {"regression": Regression, "classification": Classification}[target.task](target)


class Heads:
    """A model's heads, one for each target, and the names that keep their results apart.

    A single target's results are the model's own. Of several, each has its target's name: as a prefix among tensors or
    columns (`price_value`), and as a key in a reply (`{"price": {...}}`).
    """

    def __init__(self, targets: Sequence[Target]) -> None:
        self._heads, self._names = list(map(head_of, targets)), [target.name for target in targets]
        self.are_several = len(targets) > 1

    def __iter__(self) -> Iterator[Head]:
        return iter(self._heads)

    @property
    def specs(self) -> tuple[TensorSpec, ...]:
        """The model's outputs."""
        specs = self.join([{spec.name: spec for spec in head.specs} for head in self])
        return tuple(replace(spec, name=name) for name, spec in specs.items())

    def join(self, parts: Sequence[Mapping[str, Item]]) -> dict[str, Item]:
        """The model's tensors or columns, from those of each head."""
        prefixes = [f"{name}_" for name in self._names] if self.are_several else [""]
        return {prefix + key: item for prefix, part in zip(prefixes, parts, strict=True) for key, item in part.items()}

    def split(self, outputs: Tensors) -> dict[str, Tensors]:
        """Each head's own tensors, by its target's name. It undoes `join`, since no head's output has an underscore."""
        if not self.are_several:
            return dict.fromkeys(self._names, outputs)
        parts: dict[str, Tensors] = {name: {} for name in self._names}
        for key, tensor in outputs.items():
            name, _, own = key.rpartition("_")
            if name in parts:
                parts[name][own] = tensor
        return parts

    def nest(self, parts: Sequence[Item]) -> Item | dict[str, Item]:
        """One row's entry in a reply, from that of each head."""
        return dict(zip(self._names, parts, strict=True)) if self.are_several else parts[0]

    def unnest(self, rows: Sequence[Any]) -> list[Sequence[Any]]:
        """For each head, its part of these entries of a reply."""
        return [list(map(itemgetter(name), rows)) for name in self._names] if self.are_several else [rows]

    def as_json(self, outputs: Tensors) -> list[Any]:
        """Each row's prediction as a reply has it. Raises InputError if one is not finite."""
        if not self.are_several:
            return self._heads[0].as_json(outputs)
        parts = (head.as_json(own) for head, own in zip(self, self.split(outputs).values(), strict=True))
        return list(map(self.nest, zip(*parts, strict=True)))

    def as_columns(self, predictions: Sequence[Any]) -> dict[str, list[Any]]:
        """A reply's predictions as the columns that a scored file gains."""
        return self.join([head.as_columns(own) for head, own in zip(self, self.unnest(predictions), strict=True)])

    def output_columns(self, outputs: Tensors) -> Tensors:
        """The same columns straight from the model's outputs. Raises InputError if a prediction is not finite."""
        return self.join(
            [head.output_columns(own) for head, own in zip(self, self.split(outputs).values(), strict=True)]
        )


def targets_in(prediction: Any) -> tuple[Target, ...]:
    """The targets that one prediction of a reply shows, for a client that has no card. A plain network's shows none."""

    def target(name: str, part: Any) -> Target | None:
        match part:
            case {"label": _, "probabilities": dict(shares)}:
                return Target(name, "classification", tuple(shares))
            case {"value": float(), "lower": float(), "upper": float()} if len(part) == 3:
                return Target(name, "regression")
        return None

    if single := target("", prediction):
        return (single,)
    several = [target(*each) for each in prediction.items()] if type(prediction) is dict else []
    return tuple(filter(None, several)) if all(several) else ()


class Classes:
    """Finds one version's classes under other spellings."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._places, self._vocabulary = {label: at for at, label in enumerate(labels)}, Labels(labels)
        self.spelling = cache(self._spelling)

    def index(self, text: str | bytes) -> int:
        """One past the last for a class that the version lacks."""
        return self._places.get(self.spelling(text.decode() if isinstance(text, bytes) else text), len(self._places))

    def _spelling(self, text: str) -> str:
        if text in self._places:
            return text
        return "" if text in NO_VALUE else self._vocabulary.find(text) or ("" if is_blank(text) else text)


def _finite(array: Tensor) -> Tensor:
    if not all_finite(array):
        rows = np.flatnonzero(~np.isfinite(array.reshape(len(array), -1)).all(axis=1))[:MAX_DETAILS]
        raise InputError.at([Detail(row, None, "the prediction is not finite for this row") for row in rows.tolist()])
    return array
