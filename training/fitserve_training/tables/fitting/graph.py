"""What a table model's SavedModel computes, from raw cells to outputs that are calibrated for the row at hand.

The model gives each row an estimate. Gaps and extrapolation add variance to it, and a subject may be new. The head
turns these into a wider interval, or probabilities nearer the base rate. A whole, familiar row gets nothing added.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from fitserve_core.model.card import Column, TensorSpec
from fitserve_core.model.heads import Heads
from fitserve_core.tables.columns import KINDS
from fitserve_training.framework import tf
from fitserve_training.tables.arrays import Indices
from fitserve_training.tables.fitting.cross_validation import CrossValidation
from fitserve_training.tables.fitting.extrapolation import Extrapolation
from fitserve_training.tables.fitting.features import Encoded
from fitserve_training.tables.fitting.gaps import GapVariance
from fitserve_training.tables.fitting.model import Model, estimate_together
from fitserve_training.tables.fitting.permutation import Permutations
from fitserve_training.tables.heads.base import Served

MEMBERS = "members"
"""A signature and its one output: for each row, every member's number or probabilities. The gate calls it.

Several targets have an output each, named as their others are.
"""

_STEPS = 2**12
"""Two numbers tell subjects apart if they differ by more than one part in this many of the way between two knots."""


def input_specs(columns: tuple[Column, ...]) -> tuple[TensorSpec, ...]:
    """One vector for each column."""
    return tuple(TensorSpec(column.name, KINDS[column.kind].dtype, (None,)) for column in columns)


class CalibratedModel:
    """One target's part of the served model."""

    def __init__(self, model: Model, cv: CrossValidation, outliers: Indices) -> None:
        """`outliers` are rows whose target looks mistyped. They would decide the importances."""
        self.model, permutations = model, Permutations(model, cv.dataset, outliers)
        self.importance = permutations.importance
        self._subjects = _KnownSubjects(cv) if cv.for_known_subjects is not cv.for_new_subjects else None
        self._calibration = model.head.calibration(cv)
        self._gaps = GapVariance(cv, self._calibration, permutations.covariance)
        self._extrapolation = Extrapolation(cv, permutations)
        needed, tested = self._gaps.needed, self._extrapolation.tested
        if self._subjects:
            needed |= {cv.features.sources[feature] for feature in cv.features.subject}
        self.columns = tuple(
            replace(column, needed=column.name in needed, tested=tested.get(column.name))
            for column in cv.dataset.columns
        )
        """The dataset's, with what the notices need to know."""

    def __call__(self, served: Served) -> dict[str, Any]:
        """TensorFlow operations from the model's estimates to the head's outputs and `MEMBERS`."""
        variance = self._gaps(served.encoded) + self._extrapolation(served.numbers)
        is_new = self._subjects.is_new(served.encoded) if self._subjects else None
        members = tf.stack(tf.unstack(self.model.head.predictions(served.members)), 1)
        return self._calibration(served, variance, is_new) | {MEMBERS: members}


class ServedModel:
    """The parts of all targets as one computation, which runs the shared network once."""

    def __init__(self, parts: Sequence[CalibratedModel], heads: Heads) -> None:
        self._parts, self._heads = parts, heads
        self.columns = tuple(map(_strictest, zip(*(part.columns for part in parts), strict=True)))
        self.signatures = {MEMBERS: list(heads.join([{MEMBERS: None}] * len(parts)))}

    def __call__(self, inputs: dict[str, Any]) -> dict[str, Any]:
        """TensorFlow operations from the input tensors to the outputs of all signatures."""
        estimates = estimate_together([part.model for part in self._parts], inputs)
        return self._heads.join([part(served) for part, served in zip(self._parts, estimates, strict=True)])


def _strictest(columns: Sequence[Column]) -> Column:
    """One column as all targets have it. A value gets a notice if it would for any of them."""
    ranges = [each.tested for each in columns if each.tested]
    lows, highs = zip(*ranges, strict=True) if len(ranges) == len(columns) else ((), ())
    tested = (max(lows), min(highs)) if lows else None
    return replace(columns[0], needed=any(each.needed for each in columns), tested=tested)


class _KnownSubjects:
    """Tells whether a row's subject was in training: by its id or else by a hash of the cells that tell it apart."""

    def __init__(self, cv: CrossValidation) -> None:
        features, subjects = cv.features, cv.dataset.structure.subjects
        assert subjects is not None
        self._features, self._missing = features.subject, features.missing[features.subject]
        self._is_id = len(self._features) == 1 and self._features[0] >= len(features.knots)
        if not self._is_id:
            self._factors = np.random.default_rng(0).integers(1, 2**20, len(self._features))
            firsts = np.unique(subjects.codes, return_index=True)[1]
            encoded = features.encode_as_served({name: cells[firsts] for name, cells in cv.dataset.inputs.items()})
            is_named = (encoded.indices != features.unseen)[:, self._features].all(axis=1)
            self._hashes = np.unique(np.append(self._hash(encoded)[is_named], -1))

    def is_new(self, encoded: Encoded) -> Any:
        if self._is_id:  # A category's indices start with unseen and missing.
            return encoded.indices[:, self._features[0]] <= self._missing[0]
        hashes = self._hash(encoded)
        return tf.not_equal(tf.gather(self._hashes, tf.searchsorted(self._hashes[:-1], hashes)), hashes)

    def _hash(self, encoded: Encoded) -> Any:
        """In whole numbers, whose sum does not depend on the processor or the batch."""
        indices, fractions = (tf.gather(part, self._features, axis=1) for part in encoded)
        places = tf.cast(indices, tf.int64) * _STEPS + tf.cast(fractions * _STEPS, tf.int64)
        return tf.reduce_sum(places * self._factors, 1)
