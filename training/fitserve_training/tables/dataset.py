"""A table once it is understood: what the fit starts from."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from fitserve_core.model.card import Column, Reading, Target
from fitserve_core.model.report import ColumnNote


@dataclass(frozen=True)
class Dataset:
    columns: tuple[Column, ...]
    """The inputs, in the file's order."""
    inputs: dict[str, NDArray[Any]]
    """Each input as the SavedModel takes it: float64, or an object array of str (see `Column`)."""
    target: Target
    answers: NDArray[Any]
    """The target of each row: float64, or an index into `target.classes`."""
    reading: Reading
    notes: list[ColumnNote]
    """One for every column of the file."""
    remarks: list[str]
    """What else to tell the user before fitting: the encoding, rows left out, suspect values and columns."""
