"""A network's rows and targets, and its first weights."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitserve_training.networks.spec import DataSpec, NetworkSpec

Floats = NDArray[np.float32]
Parameters = list[tuple[Floats, Floats]]
"""The weights and biases of each layer."""


class Points(NamedTuple):
    rows: Floats
    targets: Floats


def make_points(data: DataSpec, seed: int) -> Points:
    rows: Any = data.rows
    targets: Any = data.targets
    with np.errstate(over="ignore", invalid="ignore"):  # it shows as a loss that is not finite
        if data.x and data.polynomial:
            rows = np.linspace(data.x.start, data.x.stop, data.x.points)[:, None]
            noise = np.random.default_rng(seed).normal(0, data.noise, rows.shape)
            targets = np.polynomial.polynomial.polyval(rows, data.polynomial) + noise
        return Points(np.array(rows, np.float32), np.array(targets, np.float32))


def first_parameters(spec: NetworkSpec, start: int) -> Parameters:
    """The same spec and `start` always give the same numbers."""
    random = np.random.default_rng([spec.seed, start])

    def fill(given: Any, shape: tuple[int, ...]) -> Floats:
        if isinstance(given, str):
            variance = {"normal": 1, "he": 2 / shape[0], "glorot": 2 / sum(shape)}[given]
            given = random.normal(0, variance**0.5, shape)
        return np.full(shape, given, np.float32)

    return [
        (fill(layer.weights, shape), fill(layer.biases, shape[1:]))
        for layer, shape in zip(spec.layers, spec.shapes, strict=True)
    ]
