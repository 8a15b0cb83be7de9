"""Reading a table of labelled rows for an imported network, and running the network on them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import get_args

import numpy as np

from fitserve_core.errors import InputError
from fitserve_core.evaluation.losses import Losses
from fitserve_core.model.card import Card, Column, PixelRange, Reading, Target, TensorReading
from fitserve_core.model.heads import head_of
from fitserve_core.model.report import ColumnNote
from fitserve_core.tables.reading.cells import clean, plural, quote
from fitserve_core.wire import Tensor, Tensors, in_slices, joined
from fitserve_training.imported.columns import ColumnFeed, read_column
from fitserve_training.imported.matching import is_id, match_columns
from fitserve_training.imported.network import Network
from fitserve_training.imported.outputs import (
    Output,
    check_order,
    check_separate,
    infer_type,
    match_outputs,
    read_target,
    read_texts,
)
from fitserve_training.imported.spec import ImportSpec
from fitserve_training.imported.tensors import TensorReader, are_images, holds_tensors
from fitserve_training.tables import privacy
from fitserve_training.tables.arrays import Floats
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.raw_table import RawTable, place_in
from fitserve_training.tables.sentences import merged
from fitserve_training.tables.spec import Sources
from fitserve_training.tables.table_reader import TableReader
from fitserve_training.tables.target import Targets
from fitserve_training.tables.target_options import target_columns
from fitserve_training.tables.weights import checked_weights, describe_weights, read_weights

_ROWS_FOR_PIXELS = 200


@dataclass(frozen=True)
class LabelledRows:
    """A table's rows, and what the network makes of them."""

    dataset: Dataset
    """If the network takes tensors, it has no columns, and its inputs are the cells as text."""
    outputs: Sequence[Output]
    """One for each target."""
    computed: Tensors
    """The network's own outputs for every row."""
    filling: tuple[str, ...]
    """The columns that fill the network's inputs, in their order."""
    feed: ColumnFeed | None
    tensor_reading: TensorReading | None
    """One of these two is set, by whether the version will take columns or the network's own tensors."""


def read_labelled_rows(network: Network, spec: ImportSpec, source: Sources, released: Card | None) -> LabelledRows:
    """Read the spec's table, or `source` in its place. Raises InputError if it does not fit the network."""
    return _Reader(network, spec, RawTable(spec, source), released).read()


class _Reader:
    def __init__(self, network: Network, spec: ImportSpec, table: RawTable, released: Card | None) -> None:
        self._network, self._spec, self._table, self._released = network, spec, table, released
        kinds = {at: table.kind_of(at) for at in range(len(table.names)) if at not in table.ignored}
        options = Reading(decimal=spec.decimal, day_first=spec.day_first, missing=spec.missing)
        self._cells = TableReader(table, kinds, options, Reading())
        self._weights, self._left_out = self._drop_rows_that_do_not_count()
        self._outputs = match_outputs(network, [table.names[at] for at in table.targets], spec.outputs)
        self._positions, self._remarks = match_columns(network, table, self._cells, spec.columns, released)
        self._names = {name: tuple(table.names[at] for at in own) for name, own in self._positions.items()}
        self._filling = tuple(name for each in network.inputs for name in self._names[each.name])

    def read(self) -> LabelledRows:
        are_tensors = (holds_tensors(spec, self._table, self._positions[spec.name][0]) for spec in self._network.inputs)
        return self._as_tensors() if any(are_tensors) else self._as_columns()

    def _as_columns(self) -> LabelledRows:
        network, table = self._network, self._table
        inputs = [
            read_column(spec, network, table, self._cells, at, self._released)
            for spec in network.inputs
            for at in self._positions[spec.name]
        ]
        # Callers who send rows as lists keep the released version's order, whatever the new network's is.
        order = {column.name: at for at, column in enumerate(self._released.columns if self._released else ())}
        inputs.sort(key=lambda each: order.get(each.column.name, len(order)))
        self._remarks += [remark for each in inputs for remark in each.remarks]
        notes = [ColumnNote(each.column.name, each.column.kind, each.note) for each in inputs]
        values = {each.column.name: each.values for each in inputs}

        # The targets cannot be parsed before the network has run, but they do not bear on which values are private.
        columns, rows = tuple(each.column for each in inputs), len(table.lines)
        draft = Dataset(columns, values, Target("", "regression"), np.zeros(rows), "rmse", notes=notes)
        draft = privacy.protect(draft, self._spec, set(values))
        self._remarks += draft.remarks
        feed = ColumnFeed(network, self._names, draft.columns, values, table)
        computed = self._run([feed.tensors(values)])
        dataset, outputs = self._dataset(draft.columns, values, computed, draft.notes)
        return LabelledRows(dataset, outputs, computed, self._filling, feed, None)

    def _as_tensors(self) -> LabelledRows:
        reading = TensorReading(self._names, self._pixel_range())
        computed = self._run(self._batches(reading, np.arange(len(self._table.lines))))
        columns = {self._table.names[at]: self._table.columns[at] for own in self._positions.values() for at in own}
        texts = {name: np.array(list(map(clean, cells)), object) for name, cells in columns.items()}
        notes = [
            ColumnNote(name, "tensor", f"the input {quote(spec.name)}, {spec.summary}")
            for spec in self._network.inputs
            for name in self._names[spec.name]
        ]
        dataset, outputs = self._dataset((), texts, computed, notes)
        return LabelledRows(dataset, outputs, computed, self._filling, None, reading)

    def _pixel_range(self) -> PixelRange | None:
        """The scale on which a sample of the images has the least loss. A network does badly on any but its own."""
        of_images = [
            spec.dtype
            for spec in self._network.inputs
            if spec.dtype != "string" and are_images(self._table.columns[self._positions[spec.name][0]])
        ]
        if not of_images or self._spec.pixels:
            return self._spec.pixels
        losses: dict[PixelRange, float] = {}
        sample = np.sort(np.random.default_rng(0).permutation(len(self._table.lines))[:_ROWS_FOR_PIXELS])
        for pixels in get_args(PixelRange) if of_images[0].startswith("float") else ():
            with suppress(InputError):  # It comes again when all rows are read.
                losses[pixels] = self._loss(TensorReading(self._names, pixels), sample)
        best: PixelRange = min(losses, key=losses.__getitem__) if losses else "0..255"
        self._remarks.append(f"Image files are read as pixels of {best}, which suit it best. To overrule it: --pixels.")
        return best

    def _loss(self, reading: TensorReading, sample: Tensor) -> float:
        """The first target's error on these rows."""
        computed = joined(list(map(self._network.run, self._batches(reading, sample))))
        output, parsed = self._targets(computed)[0]
        known, metric = parsed.known[sample], head_of(parsed.target).metrics[0]
        return Losses.of(metric, parsed.filled[sample][known], np.asarray(output.predictions(computed))[known]).error

    def _batches(self, reading: TensorReading, rows: Tensor) -> Iterator[Tensors]:
        table = self._table
        used = (at for own in self._positions.values() for at in own)
        cells = {table.names[at]: [table.columns[at][row] for row in rows.tolist()] for at in used}
        reader = TensorReader(self._network.inputs, reading, Path(self._spec.table).parent)
        return reader.batches(cells, lambda row: f"{table.name}, {table.place(table.lines[rows[row]])}")

    def _run(self, batches: Iterable[Tensors]) -> Tensors:
        """The outputs that the targets need. The first rows are checked against Keras."""
        used, parts = {output.name for output in self._outputs}, []
        for batch in batches:
            try:
                parts.append({name: each for name, each in self._network.run(batch).items() if name in used})
            except InputError:
                self._find_refused_row(batch, sum(len(part[self._outputs[0].name]) for part in parts))
                raise
            if len(parts) == 1 and all(np.isfinite(each).all() for each in parts[0].values()):
                self._network.check_rows(batch, used)
        computed = joined(parts)
        for name, tensor in computed.items():
            if len(faulty := np.flatnonzero(~np.isfinite(tensor.reshape(len(tensor), -1)).all(axis=1))):
                raise InputError(
                    f"The network's output {quote(name)} is not finite for {plural(len(faulty), 'row')} of "
                    f"{self._table.name}, from {self._table.place(self._table.lines[faulty[0]])}."
                )
        return computed

    def _find_refused_row(self, batch: Tensors, start: int) -> None:
        """Raise InputError for the first row that the network refuses by itself. The batch is from row `start` on."""
        table = self._table
        for row, alone in enumerate(in_slices(batch, len(batch[self._network.inputs[0].name]), 1), start):
            try:
                self._network.run(alone)
            except InputError as error:
                raise InputError(f"{table.name}, {table.place(table.lines[row])}: {error}") from None

    def _targets(self, computed: Tensors) -> list[tuple[Output, Targets]]:
        """Each target, parsed as the type of its output requires."""
        table, spec, found = self._table, self._spec, []
        types = spec.output_types * (len(self._outputs) if len(spec.output_types) == 1 else 1)
        if types and len(types) != len(self._outputs):
            raise InputError("Give --output-type once, or once for each --target.")
        before = {target.name: target for target in self._released.targets} if self._released else {}
        classes = iter(spec.classes)
        for at, output, given in zip_longest(table.targets, self._outputs, types):
            name, texts = table.names[at], read_texts(table, self._cells, at)
            output = replace(output, type=given or infer_type(output, self._network, computed, name, texts))
            labels = () if output.type == "value" else next(classes, ())
            found.append(read_target(output, computed, table, self._cells, at, labels, before.get(name)))
        if next(classes, None):
            raise InputError("--classes is given more often than there are targets with classes.")
        if not types:
            check_separate(found)
        return found

    def _dataset(
        self, columns: tuple[Column, ...], inputs: Tensors, computed: Tensors, notes: list[ColumnNote]
    ) -> tuple[Dataset, Sequence[Output]]:
        table = self._table
        found = self._targets(computed)
        if not self._spec.outputs:
            check_order(found, computed)
        outputs, parsed = zip(*found, strict=True)
        by_position = dict(zip(table.targets, parsed, strict=True))
        targets = target_columns(self._spec, table, by_position, self._weights, self._released)
        used = {note.name: note for note in notes} | {
            each.target.name: ColumnNote(each.target.name, "target", each.note) for each in parsed
        }
        weight = None if table.weight is None else table.names[table.weight]
        if weight is not None and self._weights is not None:
            used[weight] = ColumnNote(weight, "weight", describe_weights(self._weights))
        dataset = Dataset(
            columns=columns,
            inputs=inputs,
            target=targets[0].target,
            targets=targets[0].values,
            metric=targets[0].metric,
            several=tuple(targets),
            weight=weight,
            weights=self._weights,
            lines=np.array(table.lines),
            place=partial(place_in, table.sources),
            reading=self._cells.reading(list(used)),
            key=next((name for at, name in enumerate(table.names) if name not in used and is_id(table, at)), None),
            notes=[used.get(name) or ColumnNote(name, "left out", "no input of the network") for name in table.names],
            remarks=[*table.remarks, *self._remarks],
            left_out=self._left_out,
            warnings=merged({each.target.name: each.warnings for each in parsed}),
        )
        return dataset, outputs

    def _drop_rows_that_do_not_count(self) -> tuple[Floats | None, list[str]]:
        """Returns the weights of the other rows, and the sentences that say which were dropped."""
        table, weights = self._table, read_weights(self._table, self._cells)
        counted = np.ones(len(table.lines), bool) if weights is None else weights != 0
        kept = counted & np.any([read_texts(table, self._cells, at) != "" for at in table.targets], axis=0)
        if not kept.any():  # Reading the targets will refuse the table.
            return None, []
        left_out = table.drop({"with a weight of 0": ~counted, "with no target": counted & ~kept})
        return None if weights is None else checked_weights(table, weights[kept]), left_out
