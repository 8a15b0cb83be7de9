"""Views of a dataset's rows."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.features import Indices


def take_rows(dataset: Dataset, rows: Indices) -> Dataset:
    inputs = {name: cells[rows] for name, cells in dataset.inputs.items()}
    return replace(dataset, inputs=inputs, answers=dataset.answers[rows])


def written_answers(dataset: Dataset) -> NDArray[Any]:
    """Numbers or labels. Unlike a class's index, they mean the same to every version."""
    classes = dataset.target.classes
    return np.array(classes, object)[dataset.answers] if classes else dataset.answers
