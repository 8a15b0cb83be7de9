"""Giving an imported network a full card from labelled rows: calibrate its outputs, score it, and run the gate."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace
from rich.console import Console
from rich.text import Text

from fitserve_core.evaluation.drift.reference import with_reference
from fitserve_core.evaluation.ground_truth import TableFile
from fitserve_core.model import examples
from fitserve_core.model.card import Card, TargetCard
from fitserve_core.model.heads import Heads
from fitserve_core.model.privacy import hashed
from fitserve_core.model.report import Report
from fitserve_core.tables.reading.cells import quote
from fitserve_core.wire import rows_of
from fitserve_training.fitted import Incumbent
from fitserve_training.framework import tf
from fitserve_training.imported.columns import is_gap
from fitserve_training.imported.heads import ImportedHead, imported_head
from fitserve_training.imported.judging import ImportedFindings, judge, scale_warnings
from fitserve_training.imported.labelled_rows import LabelledRows
from fitserve_training.imported.network import Network
from fitserve_training.imported.outputs import Output
from fitserve_training.imported.sensitivity import Sensitivity
from fitserve_training.imported.spec import ImportSpec
from fitserve_training.imported.splice import Measured, Symbols, Wrapper
from fitserve_training.tables.arrays import Indices
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.fitting.graph import input_specs
from fitserve_training.tables.heads.choice import training_head
from fitserve_training.tables.judging import figures, measures
from fitserve_training.tables.judging.insights import breakdowns
from fitserve_training.tables.samples import made_up_rows
from fitserve_training.tables.sentences import merged
from fitserve_training.tables.target import MAX_CLASSES
from fitserve_training.tables.weights import other_weights

HELD_OUT = (
    "Held out: the labelled rows that came with the network. It must not have learnt from them, or its error is too "
    "low and its intervals too narrow. The baselines are cross-validated on the same rows."
)


class _Part(NamedTuple):
    """All that was found for one target."""

    output: Output
    head: ImportedHead
    card: TargetCard
    report: Report
    objections: Sequence[str]
    warnings: Sequence[str]
    needed: set[str]


def measure(
    network: Network,
    rows: LabelledRows,
    spec: ImportSpec,
    file: TableFile,
    incumbent: Incumbent | None,
    console: Console,
) -> Measured:
    """Measure `network` on the `rows` of `file`, gate it against `incumbent`, and print its figures."""
    console.print(Text(HELD_OUT))
    parts: dict[str, _Part] = {}
    for output, (kept, dataset) in zip(rows.outputs, rows.dataset.by_target, strict=True):
        part = parts[dataset.target.name] = _measure_target(network, rows, output, kept, dataset, file, incumbent)
        if len(rows.outputs) > 1:
            console.print(Text(f"\nTarget {quote(dataset.target.name)}", "bold"))
        assert part.card.score is not None
        figures.print_figures(console, dataset.target, part.card.score, part.report)

    heads = Heads([part.card.target for part in parts.values()])

    def after(inputs: Symbols, computed: Symbols) -> dict[str, Any]:
        gaps = {column.name: is_gap(inputs[column.name]) for column in rows.dataset.columns}
        return heads.join([part.head(part.output.predictions(computed), gaps) for part in parts.values()])

    wrapper, dataset = Wrapper(network, rows.feed or dict, after), rows.dataset
    needed = set().union(*(part.needed for part in parts.values()))
    made_up = made_up_rows(dataset.columns) if rows.feed else examples.example_inputs(network.card)
    card = Card(
        kind="imported",
        inputs=input_specs(dataset.columns) or network.card.inputs,
        outputs=heads.specs,
        examples=examples.record(made_up, wrapper.run(made_up)) if made_up else None,
        columns=tuple(replace(column, needed=column.name in needed) for column in dataset.columns),
        weight=dataset.weight,
        reading=dataset.reading,
        tensor_reading=rows.tensor_reading,
        objections=tuple(merged({name: part.objections for name, part in parts.items()}, "for {}, ")),
        warnings=(
            *network.card.warnings,
            *dataset.warnings,
            *merged({name: part.warnings for name, part in parts.items()}),
            *other_weights(dataset.weight, incumbent),
        ),
        key=dataset.key,
        spec=msgspec.to_builtins(replace(spec, table=Path(spec.table).name, columns=rows.filling)),
    ).with_targets([part.card for part in parts.values()])

    # The outputs for every row are at hand, so the reference for drift need not run the network again.
    cells = {column.name: tf.constant(dataset.inputs[column.name]) for column in dataset.columns}
    answers = {name: tensor.numpy() for name, tensor in after(cells, rows.computed).items()}
    card = with_reference(card, {"row": np.arange(len(dataset.targets))}, lambda at: rows_of(answers, at["row"]), None)
    first, *others = (part.report for part in parts.values())
    return Measured(hashed(card), replace(first, other_targets=others), wrapper)


def _measure_target(
    network: Network,
    rows: LabelledRows,
    output: Output,
    kept: Indices,
    dataset: Dataset,
    file: TableFile,
    incumbent: Incumbent | None,
) -> _Part:
    """`dataset` has the `kept` rows, which are those with this target."""
    target, predictions = dataset.target, np.asarray(output.predictions(rows.computed))[kept]
    findings = ImportedFindings(dataset, predictions)
    sensitivity = Sensitivity(network, rows.feed, output, dataset) if rows.feed else None
    verdict, score = judge(findings, incumbent, file), findings.score(HELD_OUT)
    head, importance = training_head(dataset), sensitivity.importance if sensitivity else {}
    is_drawable = len(target.classes) <= MAX_CLASSES
    report = Report(
        agreement=head.agreement(dataset.targets, predictions, dataset.weights) if is_drawable else None,
        importance=importance,
        importance_held_out=True,
        by=breakdowns(findings, importance, head.labels(predictions)),
        columns=dataset.notes,
        remarks=dataset.left_out,
        thresholds=measures.thresholds(target, dataset.targets, predictions, dataset.weights),
        comparisons=verdict.comparisons,
    )
    warnings = [*verdict.warnings, *scale_warnings(score), *figures.missed_classes(target, score, report)]
    constant = tuple(np.atleast_1d(dataset.best_constant()).tolist())
    card = TargetCard(replace(target, constant=constant), score)
    calibrated, needed = imported_head(findings.leading, sensitivity), sensitivity.needed if sensitivity else set()
    return _Part(output, calibrated, card, report, verdict.objections, warnings, needed)
