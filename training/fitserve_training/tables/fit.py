"""Training a table model: cross-validate, judge the result, refit on all rows, and write the model card."""

from functools import partial, reduce
from itertools import pairwise
from pathlib import Path

import msgspec
import numpy as np
from rich.console import Console
from rich.text import Text

from fitserve_core.errors import InputError, LimitError
from fitserve_core.evaluation.drift.reference import with_reference
from fitserve_core.model import examples
from fitserve_core.model.card import Card, Column, Layer, TargetCard
from fitserve_core.model.heads import Heads
from fitserve_core.model.privacy import hashed
from fitserve_core.tables.reading.cells import quote
from fitserve_core.terminal import printable
from fitserve_core.wire import Tensors
from fitserve_training.fitted import Computation, Fitted, Incumbent
from fitserve_training.framework import tf
from fitserve_training.progress import stage
from fitserve_training.tables.arrays import codes_of, paired
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.fitting import graph
from fitserve_training.tables.fitting.cross_validation import CrossValidation
from fitserve_training.tables.fitting.descent import ROUNDS
from fitserve_training.tables.fitting.distillation import distil, rounds_of
from fitserve_training.tables.fitting.multitask import MultiTask
from fitserve_training.tables.judging import figures, gate
from fitserve_training.tables.judging.findings import Findings
from fitserve_training.tables.judging.insights import report_of
from fitserve_training.tables.samples import made_up_rows
from fitserve_training.tables.sentences import merged
from fitserve_training.tables.spec import TableSpec
from fitserve_training.tables.splits.choice import describe
from fitserve_training.tables.splits.identity import learnt_file
from fitserve_training.tables.splits.split import Split, hold_out
from fitserve_training.tables.weights import other_weights

LAYERS = (96, 96)
MAX_WEIGHTS = 5_000_000
"""All members pass through one graph as they are exported, and a graph cannot pass 2 GiB."""
_OVERRULE = "To overrule it: --time COLUMN, --group COLUMN or --split random."


def fit_table(dataset: Dataset, spec: TableSpec, incumbent: Incumbent | None, console: Console, logs: Path) -> Fitted:
    """Fit a model to `dataset`, gate it against `incumbent`, print its figures, and write TensorBoard's `logs`."""
    layers = layers_of(spec, LAYERS)
    held_out = describe(dataset.structure, spec.split == "random")
    console.print(Text(printable(f"{held_out} {_OVERRULE}")))

    with stage(console, "Fitting a linear model"):
        fit = _with_helpful_inputs(dataset.sorted(), console)
    with stage(console, "Testing on held-out rows", ROUNDS) as on_round:
        fit.train(layers, spec.seed, on_round)
    with stage(console, "Learning from all rows", rounds_of(fit)) as on_round:
        models, distillations = distil(fit, on_round)
    with stage(console, "Judging the model", ROUNDS) as on_round:
        dataset, findings = fit.dataset, {cv.dataset.target.name: Findings(cv) for cv in fit.targets}
        verdicts = {name: gate.judge(each, incumbent, on_round) for name, each in findings.items()}
        parts, reports = {}, {}
        for (name, each), model, distillation in zip(findings.items(), models, distillations, strict=True):
            parts[name] = graph.CalibratedModel(model, each.cv, each.outliers.rows)
            report = report_of(each, parts[name], verdicts[name])
            reports[name] = msgspec.structs.replace(report, distillation=distillation)

    scores, warnings = [each.score(held_out) for each in findings.values()], {}
    for (name, each), score in zip(findings.items(), scores, strict=True):
        warnings[name] = [*verdicts[name].warnings, *figures.missed_classes(each.dataset.target, score, reports[name])]
        if dataset.several:
            console.print(Text(printable(f"\nTarget {quote(name)}"), "bold"))
        figures.print_figures(console, each.dataset.target, score, reports[name])
    heads = Heads([cv.dataset.target for cv in fit.targets])
    figures.write_logs(logs, heads.join([{"loss": cv.curve} for cv in fit.targets]))

    served, rows = graph.ServedModel(list(parts.values()), heads), made_up_rows(dataset.columns)
    card = card_of(dataset, spec, served.columns)
    card = msgspec.structs.replace(
        card.with_targets(list(map(TargetCard, card.targets, scores))),
        examples=examples.record(rows, run_eagerly(served, rows)),
        layers=(*(Layer(size, "relu") for size in layers), _output_layer(fit.targets)),
        members=len(parts[dataset.target.name].model.networks),
        objections=tuple(merged({name: each.objections for name, each in verdicts.items()}, "for {}, ")),
        warnings=(*dataset.warnings, *merged(warnings), *other_weights(dataset.weight, incumbent)),
    )
    card = with_reference(card, dataset.inputs, partial(run_eagerly, served), dataset.structure.order)
    first, *others = reports.values()
    report = msgspec.structs.replace(first, other_targets=others)
    return Fitted(hashed(card), report, served, served.signatures, learnt_file(dataset.inputs, card.salt))


def _split(dataset: Dataset) -> Split:
    """The folds are stratified by which targets a row has, and by its classes."""
    targets = [(each.target, each.values) for each in dataset.several] or [(dataset.target, dataset.targets)]
    strata = [codes_of(each.known) for each in dataset.several] + [values for each, values in targets if each.classes]
    split = hold_out(dataset.structure, dataset.keys, reduce(paired, strata) if strata else None)
    if not all(map(len, split.training_rows)):
        raise InputError(f"the table has too few different rows ({dataset.different_rows}) to hold some out")
    return split


def _with_helpful_inputs(dataset: Dataset, console: Console) -> MultiTask:
    """Backward selection of texts: one stays if a linear model is clearly better with it, which a name is not."""
    fit = MultiTask(dataset, _split(dataset))
    for name in sorted(dataset.provisional_inputs):
        if len(fit.dataset.columns) > 1:
            what = "text" if dataset.inputs[name].dtype == object else "long number"
            without = fit.without(name, f"{what} that does not help on held-out rows")
            if not any(map(_is_better, fit.targets, without.targets)):
                fit = without
                console.print(Text(f"Left out {quote(name)}: its {what} does not help on held-out rows."))
    return fit


def _is_better(cv: CrossValidation, other: CrossValidation) -> bool:
    validation = cv.split.validation_sets[0]
    return cv.losses(validation).over(other.losses(validation), validation.blocks).verdict() == "better"


def _output_layer(targets: list[CrossValidation]) -> Layer:
    """The heads side by side. Where they differ in activation, the layer itself has none."""
    layers = [cv.head.output_layer for cv in targets]
    return layers[0] if len(layers) == 1 else Layer(sum(layer.size for layer in layers), "linear")


def layers_of(spec: TableSpec, usual: tuple[int, ...]) -> tuple[int, ...]:
    """The sizes of the hidden layers. Raises LimitError."""
    layers = usual if spec.layers is None else spec.layers
    if (weights := sum(a * b for a, b in pairwise(layers))) > MAX_WEIGHTS:
        raise LimitError(f"`layers` have {weights:,} weights between them, and the limit is {MAX_WEIGHTS:,}")
    return layers


def run_eagerly(compute: Computation, rows: Tensors) -> Tensors:
    """The outputs that the exported model must give for these rows."""
    outputs = compute({name: tf.constant(cells) for name, cells in rows.items()})
    return {name: output.numpy() for name, output in outputs.items() if not name.endswith(graph.MEMBERS)}


def card_of(dataset: Dataset, spec: TableSpec, columns: tuple[Column, ...]) -> Card:
    """The part of the card that says what the model takes and gives."""
    targets = [
        msgspec.structs.replace(own.target, constant=tuple(np.atleast_1d(own.best_constant()).tolist()))
        for _, own in dataset.by_target
    ]
    return Card(
        kind="table",
        inputs=graph.input_specs(columns),
        outputs=Heads(targets).specs,
        columns=columns,
        target=targets[0],
        other_targets=tuple(map(TargetCard, targets[1:])),
        weight=dataset.weight,
        reading=dataset.reading,
        key=dataset.key,
        spec=msgspec.to_builtins(msgspec.structs.replace(spec, table=Path(spec.table).name)),
    )
