"""From an understood table to a model that is ready to be stored, with its figures and the gate's verdict."""

from itertools import pairwise
from pathlib import Path

import msgspec
import numpy as np
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from fitserve_core.errors import InputError, LimitError, TrainingError
from fitserve_core.model import examples
from fitserve_core.model.card import Card, Layer
from fitserve_core.model.report import Report
from fitserve_core.model.score import Score
from fitserve_training.fitted import Computation, Fitted, Incumbent
from fitserve_training.framework import tf
from fitserve_training.tables import gate, graph
from fitserve_training.tables.baselines import constant_guesses, linear_guesses
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.descent import ROUNDS
from fitserve_training.tables.ensemble import fit_ensemble
from fitserve_training.tables.figures import print_figures, write_logs
from fitserve_training.tables.folds import FOLDS, Folds, assign_folds
from fitserve_training.tables.forecast import try_forecast
from fitserve_training.tables.insights import agreement, importance
from fitserve_training.tables.losses import Losses
from fitserve_training.tables.rows import take_rows, written_answers
from fitserve_training.tables.samples import made_up_rows
from fitserve_training.tables.spec import TableSpec

LAYERS = (128, 128, 128)
MAX_WEIGHTS = 5_000_000
"""The SavedModel holds every member twice, in a file that cannot pass 2 GiB."""
_LARGEST_ANSWER = 1e100


def fit_table(dataset: Dataset, spec: TableSpec, incumbent: Incumbent | None, console: Console, logs: Path) -> Fitted:
    layers = LAYERS if spec.layers is None else spec.layers
    if (weights := sum(a * b for a, b in pairwise(layers))) > MAX_WEIGHTS:
        raise LimitError(f"`layers` have {weights:,} weights between them, and the limit is {MAX_WEIGHTS:,}")
    if incumbent:
        dataset = gate.in_released_order(dataset, incumbent.card)
    dataset, folds = _in_folds(dataset)
    answers, classes, fold_of = dataset.answers, len(dataset.target.classes), folds.of_rows

    bar = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
    with Progress(*bar, console=console, transient=True) as progress:
        task = progress.add_task(f"Training {FOLDS} networks", total=ROUNDS + 1)
        ensemble, curve = fit_ensemble(dataset, fold_of, layers, spec.seed, lambda: progress.advance(task))
        progress.update(task, description="Testing them", completed=ROUNDS)
        cells = ensemble.features.cells(dataset.inputs)
        held_out = ensemble.held_out(cells, fold_of)
        if not np.isfinite(held_out).all():
            raise TrainingError("training diverged; try fewer or smaller `layers`")
        losses = Losses.of(answers, held_out)
        constant = Losses.of(answers, constant_guesses(answers, classes, fold_of))
        linear = Losses.of(answers, linear_guesses(ensemble.features, cells, answers, classes, fold_of))
        forecast = try_forecast(dataset, ensemble, layers, spec.seed)
        report = Report(
            loss=curve,
            agreement=agreement(dataset, held_out),
            importance=importance(dataset, ensemble, cells, fold_of),
            columns=dataset.notes,
        )

    score = Score(
        "log_loss" if classes else "rmse",
        losses.error,
        len(answers),
        standard_error=losses.standard_error(folds.keys),
        constant=constant.error,
        linear=linear.error,
        forecast=forecast.error if forecast else None,
        accuracy=float(np.mean(held_out.argmax(axis=1) == answers)) if classes else None,
    )
    others = {"a linear model": linear.error, "a constant guess": constant.error}
    objections = list(gate.against_constant(losses, constant, folds.keys))
    if incumbent:
        released = gate.released_losses(dataset, incumbent)
        objections += gate.against_released(dataset, losses, released, folds.keys, incumbent)
        if released:
            others = {f"released version {incumbent.version}": released.error, **others}
    print_figures(console, score, others, forecast)
    write_logs(logs, curve)

    predict = graph.answering(ensemble, dataset, held_out, fold_of, spec.interval)
    card = _card(dataset, spec, layers, score, predict)
    signatures = {graph.MEMBERS_SIGNATURE: graph.each_member(ensemble)}
    return Fitted(card, report, predict, signatures, gate.recurring_file(folds), tuple(objections))


def _in_folds(dataset: Dataset) -> tuple[Dataset, Folds]:
    """Sorted by hash, so that the order of the file's rows makes no difference to the model."""
    if np.abs(dataset.answers).max() > _LARGEST_ANSWER:
        raise InputError(f"{dataset.target.name!r} holds a number beyond {_LARGEST_ANSWER:g}; correct or rescale it")
    folds = assign_folds(dataset.inputs, written_answers(dataset))
    if len(np.unique(folds.of_rows)) < 2:
        different = len(np.unique(folds.keys))
        raise InputError(f"the table has too few different rows ({different}) to keep some back for testing a model")
    order = np.lexsort((dataset.answers, folds.keys))
    return take_rows(dataset, order), Folds(folds.keys[order], folds.recurring)


def _card(dataset: Dataset, spec: TableSpec, layers: tuple[int, ...], score: Score, predict: Computation) -> Card:
    classes = len(dataset.target.classes)
    rows = made_up_rows(dataset.columns)
    outputs = predict({name: tf.constant(cells) for name, cells in rows.items()})
    return Card(
        kind="table",
        inputs=graph.input_specs(dataset.columns),
        outputs=graph.output_specs(dataset.target),
        examples=examples.record(rows, {name: output.numpy() for name, output in outputs.items()}),
        columns=dataset.columns,
        target=msgspec.structs.replace(dataset.target, interval=None if classes else spec.interval),
        reading=dataset.reading,
        layers=(*(Layer(size, "relu") for size in layers), Layer(classes or 1, "softmax" if classes else "linear")),
        members=FOLDS,
        score=score,
        spec=msgspec.to_builtins(msgspec.structs.replace(spec, table=Path(spec.table).name)),
    )
