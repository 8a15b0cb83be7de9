"""An imported network's inputs as named columns: their statistics for the card, and the operations that feed them in.

A missing number is imputed with the median, unless the network tests for NaN itself. A category reaches the network in
the spelling that it knows, though the gateway strips and normalises what callers send.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from fitserve_core.errors import InputError
from fitserve_core.model.card import Card, Column, ColumnKind, TensorSpec
from fitserve_core.model.statistics import describe_numbers
from fitserve_core.tables.columns import KINDS
from fitserve_core.tables.columns.category import MAX_CATEGORIES, Categories, hardly_repeat
from fitserve_core.tables.columns.hashing import spellings
from fitserve_core.tables.columns.kind import is_missing
from fitserve_core.tables.columns.number import describe_briefly
from fitserve_core.tables.columns.reader import CellReader
from fitserve_core.tables.reading.cells import NO_VALUE, clean, quote, quote_all
from fitserve_core.wire import Tensor, Tensors
from fitserve_training.framework import tf
from fitserve_training.imported.network import Network, row_shape
from fitserve_training.tables.inputs import Input, read_input
from fitserve_training.tables.kinds import is_whole
from fitserve_training.tables.raw_table import RawTable

_HASH_BUCKETS = 2**62
_LARGEST_EXACT = 2**53 - 1


def read_column(
    spec: TensorSpec, network: Network, table: RawTable, reader: CellReader, at: int, released: Card | None
) -> Input:
    """Parse and describe the column at position `at` for the input `spec`. Raises InputError."""
    name, kind = table.names[at], _kind(spec, table, at, released)
    values, unparsed = reader.read(Column(name, kind), table.columns[at], table.lines)
    if kind == "category":
        return _categories(name, values, network.vocabularies)
    known = values[~is_missing(values)]
    if len(unparsed) >= len(known):
        found = f"text such as {quote(table.columns[at][unparsed[0]])}" if unparsed else "no values"
        raise InputError(
            f"The network's input {quote(spec.name)} takes {spec.dtype}, and column {quote(name)} has {found}. "
            "Give the table as the network takes it, or put the encoding into the network, as with StringLookup."
        )
    if spec.dtype != "string" and np.dtype(spec.dtype).kind in "iu" and kind == "number":
        _check_integers(spec, name, known)
    if isinstance(described := read_input(table, reader, at, kind), Input):
        return described
    # Training would leave out a column that never varies, but this network needs it.
    if kind == "number":
        return Input(describe_numbers(name, values), values, describe_briefly(values, None), [])
    return _categories(name, values, [], "boolean" if kind == "boolean" else "category")


def _check_integers(spec: TensorSpec, name: str, numbers: Tensor) -> None:
    """Raise InputError unless the numbers reach the input unchanged, by way of a column's float64."""
    limits = np.iinfo(spec.dtype)
    least, most = max(limits.min, -_LARGEST_EXACT), min(limits.max, _LARGEST_EXACT)
    if not is_whole(numbers) or numbers.min() < least or numbers.max() > most:
        raise InputError(
            f"The network's input {quote(spec.name)} takes whole numbers, which a column can give it from {least:,} "
            f"to {most:,}, and {quote(name)} has others."
        )


def _kind(spec: TensorSpec, table: RawTable, at: int, released: Card | None) -> ColumnKind:
    """The input's dtype leaves two kinds. The released version's is kept, so that a new sample breaks no caller."""
    before = {column.name: column.kind for column in released.columns} if released else {}
    kind = before.get(table.names[at])
    if spec.dtype != "string":
        return "boolean" if spec.dtype == "bool" or "boolean" in (kind, table.kind_of(at)) else "number"
    if kind in ("category", "text"):
        return kind
    return (
        "text" if table.kind_of(at) == "text" or hardly_repeat(Counter(map(clean, table.columns[at]))) else "category"
    )


def _categories(name: str, texts: Tensor, vocabularies: Sequence[set[str]], kind: ColumnKind = "category") -> Input:
    """Unlike in training, spellings that differ in case are not merged, since the network may tell them apart.

    A word that the network knows is a category even if the rows lack it, where it would otherwise be read as another
    word or as missing.
    """
    counts = Counter(texts.tolist())
    related = (each for each in vocabularies if not each.isdisjoint(counts))
    own = max(related, key=lambda each: len(counts.keys() & each), default=set())
    common = (text for text, rows in counts.most_common(MAX_CATEGORIES) if rows > 1)
    kept = tuple(text for text in common if text and (text in own or text not in NO_VALUE))
    spelling = Categories(Column(name, kind, categories=kept)).spelling
    kept += tuple(word for word in sorted(own) if spelling(word) != word)
    column = Column(name, kind, categories=kept)
    served = np.array(list(map(bytes.decode, KINDS[kind].field(column).read(texts.tolist())[0])), object)
    rows = Counter(served.tolist())
    column = replace(column, counts=tuple(rows[text] for text in kept), missing=rows[""])
    return Input(column, served, quote_all(kept, 4), [])


class ColumnFeed:
    """TensorFlow operations from a vector for each column to the network's own input tensors."""

    def __init__(
        self,
        network: Network,
        names: Mapping[str, Sequence[str]],
        columns: Sequence[Column],
        values: Tensors,
        table: RawTable,
    ) -> None:
        """`names` are the columns of each of the network's inputs, and `values` their cells in the labelled rows."""
        self._network, self._names = network, names
        self._kinds = {column.name: column.kind for column in columns}
        self._respellings = {
            column.name: _respellings(column, values[column.name], table, network.strings)
            for column in columns
            if column.kind == "category"
        }
        self._fills = {
            name: float(np.nanquantile(self._as_numbers(name, tf.constant(values[name])), 0.5, method="lower"))
            for name, kind in self._kinds.items()
            if kind in ("number", "boolean")
        }
        if "IsNan" in network.operations:
            self._leave_gaps_to_the_network(values)

    def __call__(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        return {spec.name: self._tensor(spec, inputs) for spec in self._network.inputs}

    def tensors(self, values: Tensors) -> Tensors:
        """The network's inputs for these values of the columns."""
        computed = self({name: tf.constant(cells) for name, cells in values.items()})
        return {name: tensor.numpy() for name, tensor in computed.items()}

    def with_column_from(self, name: str, tensors: Tensors, others: Tensors) -> Tensors:
        """The network's input `tensors`, with the values of the column `name` taken from `others`."""
        input, place = next((input, names.index(name)) for input, names in self._names.items() if name in names)
        changed = tensors[input].reshape(len(tensors[input]), -1).copy()
        changed[:, place] = others[input].reshape(len(others[input]), -1)[:, place]
        return tensors | {input: changed.reshape(tensors[input].shape)}

    def _tensor(self, spec: TensorSpec, inputs: Mapping[str, Any]) -> Any:
        names = self._names[spec.name]
        if spec.dtype == "string":
            matrix = tf.stack([_respelt(inputs[name], self._respellings.get(name, {})) for name in names], 1)
        else:
            matrix = tf.stack([self._as_numbers(name, inputs[name]) for name in names], 1)
            matrix = tf.where(tf.math.is_nan(matrix), np.array([self._fills[name] for name in names]), matrix)
            matrix = tf.cast(matrix if np.dtype(spec.dtype).kind == "f" else tf.round(matrix), spec.dtype)
        return tf.reshape(matrix, [-1, *(size or 1 for size in row_shape(spec))])

    def _as_numbers(self, name: str, cells: Any) -> Any:
        if self._kinds[name] == "number":
            return cells
        return tf.where(is_gap(cells), np.float64("nan"), tf.cast(tf.equal(cells, "true"), tf.float64))

    def _leave_gaps_to_the_network(self, values: Tensors) -> None:
        """A float column keeps its NaN if the network's answer stays finite with it."""
        row = self.tensors({name: cells[:1] for name, cells in values.items()})
        floats = {input: np.full_like(tensor, np.nan) for input, tensor in row.items() if tensor.dtype.kind == "f"}
        for name in (name for input in floats for name in self._names[input]):
            outputs = self._network.run(self.with_column_from(name, row, floats))
            if all(np.isfinite(each).all() for each in outputs.values() if each.dtype.kind == "f"):
                self._fills[name] = np.nan


def is_gap(cells: Any) -> Any:
    """TensorFlow operations that flag a column's missing values."""
    return tf.equal(cells, "") if cells.dtype == tf.string else tf.math.is_nan(cells)


def _respellings(column: Column, served: Tensor, table: RawTable, vocabulary: set[str]) -> dict[str, str]:
    """The network's own spelling of each text that the gateway may send in another, such as " Private" or "?".

    A private value is written into the graph only if the network's vocabulary has it already.
    """
    cells = (cell if isinstance(cell, str) else clean(cell) for cell in table.columns[table.names.index(column.name)])
    pairs = Counter(zip(served.tolist(), cells, strict=True)).most_common()
    may_show = {"", *column.categories}
    written = {text: cell for (text, cell), _ in reversed(pairs) if text in may_show or cell in vocabulary}
    written |= {clean(word): word for word in sorted(vocabulary) if clean(word) not in vocabulary}
    for text, *forms in spellings(column.values)[len(column.categories) :]:
        if (word := written.get(text, text)) in vocabulary:
            written |= dict.fromkeys(forms, word)
    return {text: word for text, word in written.items() if text != word}


def _respelt(cells: Any, respellings: Mapping[str, str]) -> Any:
    """A binary search among the texts' hashes. A lookup table would need an initialiser in the user's graph."""
    if not respellings:
        return cells
    keys = tf.strings.to_hash_bucket_fast(list(respellings), _HASH_BUCKETS)
    order, hashes = tf.argsort(keys), tf.strings.to_hash_bucket_fast(cells, _HASH_BUCKETS)
    nearest = tf.gather(order, tf.searchsorted(tf.gather(keys, order[:-1]), hashes))
    return tf.where(tf.equal(tf.gather(keys, nearest), hashes), tf.gather(list(respellings.values()), nearest), cells)
