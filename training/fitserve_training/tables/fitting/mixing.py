"""Making up unlabelled rows for distillation, by mixing each row's cells with those of a near neighbour.

This is MUNGE (Bucilă, Caruana and Niculescu-Mizil, 2006), with distances measured in a network's first layer. There a
column counts by how much it matters, and categories that act alike lie close together.
"""

import numpy as np

from fitserve_training.tables.arrays import Floats, Indices, resample
from fitserve_training.tables.fitting.features import Encoded, Features
from fitserve_training.tables.fitting.network import Network

_CANDIDATES = 1024
"""A row's neighbour is the nearest among this many random rows. That takes linear time, and varies between draws."""
_MOST_SWAPPED = 0.5
"""Each row swaps a random share of its columns, up to this one. So some stay as they are."""
_CHUNK_ROWS = 8192


def mixed_rows(
    features: Features,
    encoded: Encoded,
    weights: Floats | None,
    network: Network,
    count: int,
    random: np.random.Generator,
) -> Encoded:
    """`count` rows that lie among the `encoded` ones, each of which is drawn in proportion to its weight."""
    shuffled = random.permutation(len(encoded.indices))
    drawn = shuffled[resample(np.ones(len(shuffled)) if weights is None else weights[shuffled], count)]
    distinct, places = np.unique(drawn, return_inverse=True)
    encoded = encoded.take(distinct)
    chunks = (encoded.take(np.s_[at : at + _CHUNK_ROWS]) for at in range(0, len(distinct), _CHUNK_ROWS))
    points = np.concatenate([network.embedded(chunk) @ network.kernels[0] for chunk in chunks])
    # The repeats of a row lie side by side, so they take their neighbours from different draws.
    draws = np.array([_neighbours(points, random) for _ in range(min(-(-count // len(distinct)), 4))])
    own, other = encoded.take(places), encoded.take(draws[np.arange(count) % len(draws), places])

    rates = random.random((count, 1), np.float32) * _MOST_SWAPPED
    is_swapped = (random.random((count, len(features.columns)), np.float32) < rates)[:, features.column_of]
    partner = _between(features, own, other, random)
    return Encoded(*(np.where(is_swapped, *parts) for parts in zip(partner, own, strict=True)))


def _neighbours(points: Floats, random: np.random.Generator) -> Indices:
    """For each point, the nearest other one in its block of a random partition."""
    neighbours = np.empty(len(points), np.intp)
    for block in np.array_split(random.permutation(len(points)), -(-len(points) // _CANDIDATES)):
        own = points[block]
        closeness = own @ own.T - np.square(own).sum(axis=1) / 2
        np.fill_diagonal(closeness, -np.inf)
        neighbours[block] = block[closeness.argmax(axis=1)]
    return neighbours


def _between(features: Features, own: Encoded, other: Encoded, random: np.random.Generator) -> Encoded:
    """The `other` cells, but where both are measurements, a random value between the two."""
    is_measured = features.is_continuous & (own.indices != features.missing) & (other.indices != features.missing)
    gaps = np.float32(own.indices - other.indices) + own.fractions - other.fractions
    steps, fractions = np.divmod(other.fractions + gaps * random.random(gaps.shape, np.float32), np.float32(1))
    indices = np.where(is_measured, other.indices + steps.astype(np.int32), other.indices)
    return Encoded(indices, np.where(is_measured, fractions, other.fractions))
