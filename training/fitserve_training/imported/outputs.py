"""Pairing an imported network's outputs with the targets, and telling values from probabilities and logits.

The order of the classes is never fitted to the labelled rows, since that would hide a network that learnt them wrongly.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from fitserve_core.errors import InputError
from fitserve_core.evaluation.comparison import LARGE
from fitserve_core.model.card import Column, OutputType, Target
from fitserve_core.model.heads import Classes
from fitserve_core.tables.columns.category import gather
from fitserve_core.tables.columns.number import describe_briefly
from fitserve_core.tables.columns.reader import CellReader
from fitserve_core.tables.reading.cells import plural, quote, quote_all, truth
from fitserve_core.tables.reading.names import locate
from fitserve_core.wire import Tensor, Tensors
from fitserve_training.framework import tf
from fitserve_training.imported.network import Network, width_of
from fitserve_training.tables.arrays import Flags, Indices
from fitserve_training.tables.inputs import report_unparsed
from fitserve_training.tables.raw_table import RawTable
from fitserve_training.tables.target import MIN_ROWS, Targets

_ROUNDING = 0.02
"""How far from 1 probabilities may sum, which allows for half precision."""
_BEYOND_A_VALUE = 1.0
"""An output that was fitted to 0 and 1 as values stays within this distance of the two. Useful logits do not."""


@dataclass(frozen=True)
class Output:
    """The part of a network's output that predicts one target: `width` units, from the one at `start`."""

    name: str
    start: int
    width: int
    type: OutputType = "value"
    order: tuple[int, ...] = ()
    """For each of the card's classes, its place among the network's."""

    def units(self, outputs: Mapping[str, Any]) -> Any:
        """TensorFlow operations that give its units as a matrix of float64."""
        tensor = tf.cast(outputs[self.name], tf.float64)
        return tf.reshape(tensor, [tf.shape(tensor)[0], -1])[:, self.start : self.start + self.width]

    def predictions(self, outputs: Mapping[str, Any]) -> Any:
        """TensorFlow operations that give each row's value, or its probability of each of the card's classes."""
        units = self.units(outputs)
        if self.type == "value":
            return units[:, 0]
        if self.type == "logits":
            shares = tf.nn.softmax(tf.pad(units, [[0, 0], [1, 0]]) if self.width == 1 else units)
        else:
            units = tf.minimum(tf.maximum(units, 1e-30), 1)
            shares = tf.concat([1 - units, units], 1) if self.width == 1 else units / tf.reduce_sum(units, 1, True)
        return tf.gather(shares, self.order, axis=1)


def match_outputs(network: Network, targets: Sequence[str], given: Sequence[str]) -> list[Output]:
    """The output for each target: the `given` one, that of its name, or else by order. Raises InputError.

    Targets that share an output get one unit of it each.
    """
    floats = {spec.name: spec for spec in network.outputs if spec.dtype.startswith("float")}
    offered = ", ".join(f"{quote(spec.name)} ({spec.summary})" for spec in network.outputs)
    found = locate(targets, list(floats))
    named = {target: list(floats)[places[0]] for target, places in found.items() if places}
    names, others = list(given or floats), [name for name in floats if name not in named.values()]
    if not given and len(targets) - len(named) in (0, len(others)):
        names = [named.get(target) or others.pop(0) for target in targets]
    names *= len(targets) if len(names) == 1 else 1
    if len(names) != len(targets) or not floats.keys() >= set(names):
        raise InputError(
            f"Each --target needs one of the network's outputs of floats, which --output names. It gives {offered}."
        )
    outputs = []
    for at, name in enumerate(names):
        width, sharing = width_of(floats[name]), names.count(name)
        if width is None or (sharing > 1 and sharing != width):
            raise InputError(f"The output {quote(name)} is {floats[name].summary}, for {plural(sharing, 'target')}.")
        outputs.append(Output(name, names[:at].count(name), width // sharing))
    return outputs


def read_target(
    output: Output,
    computed: Tensors,
    table: RawTable,
    reader: CellReader,
    at: int,
    classes: Sequence[str],
    released: Target | None,
) -> tuple[Output, Targets]:
    """Parse the target at position `at` as its output's type has it. Raises InputError.

    `classes` are the labels in the order of the output's units, if the user gave them. The output that comes back knows
    that order.
    """
    if output.type == "value":
        return output, _read_numbers(output, table, reader, at)
    name, texts, count = table.names[at], read_texts(table, reader, at), max(output.width, 2)
    known = _enough(texts != "", table, name)
    present, before = sorted(set(texts[known])), released.classes if released else ()
    is_as_before = len(before) == count and max(map(Classes(before).index, present)) < count
    own = tuple(classes) or (before if is_as_before else _usual_classes(present, count))
    if classes and not len(own) == len(set(own)) == count:
        raise InputError(
            f"The output {quote(output.name)} tells {count} classes apart, and --classes names {quote_all(own)}."
        )
    if classes and (unnamed := [label for label in present if Classes(own).index(label) == count]):
        raise InputError(
            f"{quote(name)} has {quote_all(unnamed)}, which --classes does not name. The two must use the same labels."
        )
    if len(own) != count or max(map(Classes(own).index, present)) == count:
        raise InputError(
            f"The output {quote(output.name)} tells {count} classes apart, and {quote(name)} has "
            f"{plural(len(present), 'different value')}: {quote_all(present)}. If they are among its classes, name "
            f"all {count} in its order with --classes A,B,C. If it predicts several numbers, give a --target for each."
        )
    # Callers keep the released version's order, whatever the new network's is.
    target = Target(name, "classification", before if sorted(before) == sorted(own) else own)
    output = replace(output, order=tuple(map(own.index, target.classes)))
    values = np.array(list(map(cache(Classes(target.classes).index), texts[known])), np.intp)

    warnings = []
    predicted = np.asarray(output.predictions(computed)).argmax(axis=1)
    # While the pixels' scale is being chosen, only a sample of the rows has been run.
    if len(predicted) == len(known) and (better := _better_order(predicted[known], values, count)):
        listed = ",".join(target.classes[better[at]] for at in np.argsort(output.order))
        if not (classes or is_as_before or _as_numbers(own) or None not in map(truth, own)):
            raise InputError(
                f"In which order does the network have the classes of {quote(name)}? Its answers do not fit the "
                f"alphabet's. Name them with --classes. Maybe: {listed}"
            )
        warnings.append(f"It would label more rows rightly if its classes were in the order {listed} (--classes).")
    note = f"{output.type} from {quote(output.name)}, {count} classes: {quote_all(own, 5)}"
    return output, Targets(target, known, values, note, [], tuple(warnings))


def infer_type(output: Output, network: Network, computed: Tensors, name: str, texts: Tensor) -> OutputType:
    """What an output means, by its `computed` values and the `texts` of the target `name`.

    Raises InputError where that is ambiguous.
    """
    units = np.asarray(output.units(computed))
    are_shares = bool(units.min() >= 0 and units.max() <= 1)
    is_probability, labels = are_shares and bool(network.operations & {"Sigmoid", "Softmax"}), set(texts) - {""}
    if output.width > 1:
        if not are_shares:
            return "logits"
        if np.abs(units.sum(axis=1) - 1).max() < _ROUNDING:
            return "probability"
    elif len(labels) > 2:
        numbers = _as_numbers(list(labels))
        if is_probability and numbers and (min(numbers) < -_BEYOND_A_VALUE or max(numbers) > 1 + _BEYOND_A_VALUE):
            raise InputError(
                f"The output {quote(output.name)} looks like a probability, but {quote(name)} runs from "
                f"{min(numbers):g} to {max(numbers):g}. Is that the right --target? If so, add --output-type value."
            )
        return "value"
    elif is_probability:
        return "probability"
    elif units.min() < -_BEYOND_A_VALUE and labels != {"-1", "1"}:
        return "logits"
    raise InputError(
        f"Does the output {quote(output.name)} give a value, a probability or logits for {quote(name)}? It runs from "
        f"{units.min():.3g} to {units.max():.3g}. Say which with --output-type."
    )


def check_separate(found: Sequence[tuple[Output, Targets]]) -> None:
    """Raise InputError if the targets that share an output of logits are one-hot, since a softmax may be meant."""
    for name in {output.name: None for output, _ in found}:
        shared = [(output, each) for output, each in found if output.name == name and output.type == "logits"]
        if len(shared) > 1 and np.all(sum(np.take(output.order, each.filled) for output, each in shared) == 1):
            raise InputError(
                f"Each row has exactly one of {quote_all([each.target.name for _, each in shared])}. If the output "
                f"{quote(name)} chooses among them, give their labels as one --target. If each has a sigmoid of its "
                "own, add --output-type logits."
            )


def check_order(found: Sequence[tuple[Output, Targets]], computed: Tensors) -> None:
    """Raise InputError if the values that were matched to their targets by order fit them far better in another."""
    places = [
        at
        for at, (output, each) in enumerate(found)
        if output.type == "value" and not any(locate([each.target.name], [output.name]).values())
    ]
    if len(places) < 2:
        return
    values, targets = [np.asarray(found[at][0].predictions(computed)) for at in places], [found[at][1] for at in places]
    errors = np.array([[np.abs(own[each.known] - each.values).mean() for each in targets] for own in values]) + 1e-30
    best = linear_sum_assignment(np.log(errors))[1]
    gains = [errors[target, target] / errors[at, target] for at, target in enumerate(best) if target != at]
    if min(gains, default=1) > LARGE:
        names = [each.target.name for _, each in found]
        for at, target in zip(places, best, strict=True):
            names[at] = targets[target].target.name
        raise InputError(
            "The network's outputs fit the targets far better in another order. Give each --target in the "
            f"network's order. Maybe: {quote_all(names, len(names))}"
        )


def read_texts(table: RawTable, reader: CellReader, at: int) -> Tensor:
    """The column at position `at` as labels, each in its commonest spelling, with "" for missing."""
    return gather(reader.read(Column(table.names[at], "category"), table.columns[at], table.lines).array.tolist()).texts


def _read_numbers(output: Output, table: RawTable, reader: CellReader, at: int) -> Targets:
    name = table.names[at]
    if output.width > 1:
        raise InputError(f"The output {quote(output.name)} has {output.width} values, so it needs a --target for each.")
    numbers, unparsed = reader.read(Column(name, "number"), table.columns[at], table.lines)
    if unparsed and np.isnan(numbers).all():
        labels = sorted(set(read_texts(table, reader, at)) - {""})
        raise InputError(
            f"The output {quote(output.name)} gives one number, for a value or for two classes, and {quote(name)} has "
            f"{plural(len(labels), 'different text')}: {quote_all(labels)}. Is that the right --target? "
            "Name markers of a missing value with --missing."
        )
    if unparsed:
        raise InputError(
            f"The output {quote(output.name)} gives one number. {report_unparsed(table, at, 'number', unparsed)} "
            "Name markers of a missing value with --missing."
        )
    known = _enough(~np.isnan(numbers), table, name)
    note = f"value from {quote(output.name)}, {describe_briefly(numbers, reader.units.get(name))}"
    return Targets(Target(name, "regression"), known, numbers[known], note, [])


def _better_order(predicted: Indices, actual: Indices, count: int) -> list[int]:
    """For each predicted class the one that it seems to stand for, if a sign test finds that clearly better."""
    confusion = np.zeros((count, count))
    np.add.at(confusion, (predicted, actual), 1)
    # The half keeps a class in its place where that is as good.
    meant = linear_sum_assignment(confusion + np.eye(count) / 2, maximize=True)[1]
    gains = (meant[predicted] == actual).astype(int) - (predicted == actual)
    # A network that gives one class to all rows has learnt nothing, in any order.
    is_better = gains.sum() > 4 * np.sqrt(np.count_nonzero(gains)) and len(set(predicted)) > 1
    return list(meant) if is_better else []


def _usual_classes(present: Sequence[str], count: int) -> tuple[str, ...]:
    """The order that Keras, scikit-learn and pandas give: whole numbers are their own index, and texts are sorted."""
    if numbers := _as_numbers(present):
        if set(numbers) <= set(range(count)):
            return tuple(map(str, range(count)))
        return tuple(label for _, label in sorted(zip(numbers, present, strict=True)))
    return tuple(sorted(present, key=lambda label: bool(truth(label)) and len(present) == 2))


def _as_numbers(labels: Sequence[str]) -> list[float] | None:
    try:
        return list(map(float, labels))
    except ValueError:
        return None


def _enough(known: Flags, table: RawTable, name: str) -> Flags:
    if (rows := int(known.sum())) < MIN_ROWS:
        raise InputError(
            f"{table.name} has {plural(rows, 'row')} with a value for {quote(name)}. "
            f"Measuring an error takes at least {MIN_ROWS}."
        )
    return known
