"""From categories to embedding indices, by binary search among their hashes, in TensorFlow operations.

The graph holds no category's text, and needs no lookup table that a model server would have to initialise.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from fitserve_core.model.card import Column
from fitserve_core.tables.columns.hashing import spellings
from fitserve_core.tables.reading.cells import NO_MEASURE, NO_VALUE
from fitserve_training.framework import tf
from fitserve_training.tables.columns.tokens import keyed_hash, visible

_HASHES = 2**48


class Vocabularies:
    """Each column has an index for rare and unseen values, then one for missing and for each category."""

    def __init__(self, columns: Sequence[Column], first_index: int) -> None:
        self._names = [column.name for column in columns]
        # SipHash takes three times as long as a plain fingerprint, so it is used only where there is a value to hide.
        self._hash = partial(tf.strings.to_hash_bucket_fast, num_buckets=_HASHES)
        if any(column.unlisted for column in columns):
            self._hash = partial(keyed_hash, buckets=_HASHES, salt=columns[0].salt)
        self._offsets = np.arange(len(columns)) * _HASHES
        self._as_written: dict[int, int] = {}
        self._folded: dict[int, int] = {}
        unseen, self.end = [], first_index
        for column, offset in zip(columns, self._offsets, strict=True):
            texts = sorted({*column.values, ""})
            indices = range(self.end + 1, self.end + 1 + len(texts))
            # The gateway cannot restore training's spelling of a private value, and sends any of these.
            forms = spellings(texts) if column.unlisted else [(text,) for text in texts]
            index_of = {form: index for each, index in zip(forms, indices, strict=True) for form in each}
            self._as_written |= zip(self._hash(list(index_of)).numpy() + offset, index_of.values(), strict=True)
            folded = self._hash(_fold(texts)).numpy() + offset
            spellings_of = Counter(folded)  # Aa and AA are two genotypes, and aa is neither.
            self._folded |= {key: index for key, index in zip(folded, indices, strict=True) if spellings_of[key] == 1}
            # As in the gateway, a marker such as N/A is missing unless it is one of the categories.
            for known, markers in (self._as_written, sorted(NO_VALUE)), (self._folded, _fold(sorted(NO_MEASURE))):
                known |= {key: indices[0] for key in self._hash(markers).numpy() + offset if key not in known}
            unseen.append(self.end)
            self.end = indices.stop
        self.unseen = np.array(unseen, np.int32)

    def locate(self, inputs: Mapping[str, Any]) -> Any:
        """A vector of indices for each column. Folding is slow, so only what is not found as written is folded."""
        texts = tf.stack([inputs[name] for name in self._names])
        indices = self._search(self._as_written, self._hash(texts) + self._offsets[:, None])
        unmatched = tf.where(tf.equal(indices, self.unseen[:, None]))
        keys = self._hash(_fold(tf.gather_nd(texts, unmatched))) + unmatched[:, 0] * _HASHES
        return tf.tensor_scatter_nd_update(indices, unmatched, self._search(self._folded, keys))

    def _search(self, known: Mapping[int, int], keys: Any) -> Any:
        """One search in one list, where each column has a range and each known hash a stretch of length 1."""
        stretches = dict(zip(self._offsets, self.unseen, strict=True))
        stretches |= {key + 1: self.unseen[key // _HASHES] for key in known} | dict(known)
        starts, indices = zip(*sorted(stretches.items()), strict=True)
        found = tf.raw_ops.UpperBound(sorted_inputs=np.array([starts[1:]], np.int64), values=tf.reshape(keys, [1, -1]))
        return tf.reshape(tf.gather(np.array(indices, np.int32), found), tf.shape(keys))


def _fold(texts: Any) -> Any:
    """Without case, invisible characters, further spaces or a final full stop."""
    return tf.strings.regex_replace(visible(tf.strings.lower(texts, "utf-8")), r"^ |\.? ?$", "")
