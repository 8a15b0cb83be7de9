"""Running checked rows through one version of a model. `Model` builds the public methods on this."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fitserve_core.model.card import Card
from fitserve_core.model.examples import Run
from fitserve_core.rows import Batch, schema_for
from fitserve_core.rows.added import as_lists
from fitserve_core.rows.groups import run_rows
from fitserve_core.tables.reading.cells import clean
from fitserve_core.tables.reading.source import as_cell
from fitserve_core.wire import Tensors

if TYPE_CHECKING:
    from fitserve_core.evaluation.explaining import Explainer


class Results(NamedTuple):
    """A prediction for each row of a batch, and perhaps an explanation."""

    predictions: list[Any]
    explanations: list[Any]
    """Empty unless they were asked for."""


class Predictor:
    """Predicts and explains batches with one version, wherever that runs."""

    is_remote = False
    """Whether it runs on a server, which has other callers too."""

    def __init__(
        self, name: str, version: int, card: Card, run: Run, *, key: str | None = None, run_made_up: Run | None = None
    ) -> None:
        """`run` runs the card's signature. If a table has the column `key`, `run` gets that as one more input.

        `run_made_up` takes its place for the rows that an explanation invents.
        """
        self.name, self.version, self.card, self.key = name, version, card, key
        self.schema, self._run, self._run_made_up = schema_for(card), run, run_made_up or run

    def run_batch(self, batch: Batch, keys: Sequence[Any] | None = None, *, explain: bool = False) -> Results:
        """Predict a batch, whose rows have these `keys`, and perhaps explain it."""
        outputs = self.outputs(batch, keys)
        predictions = as_lists(self.schema.predictions(outputs, batch.rows))
        return Results(predictions, list(self.explanations(batch, outputs)) if explain else [])

    def outputs(self, batch: Batch, keys: Sequence[Any] | None = None) -> Tensors:
        """The model's own outputs for a batch, whose rows have these `keys`."""
        if self.key and keys:
            texts = [clean(as_cell(key)).encode(errors="replace") for key in keys]
            batch = batch._replace(tensors=batch.tensors | {self.key: np.array(texts, object)})
        return run_rows(self.card, batch, self._run)

    def explanations(self, batch: Batch, outputs: Tensors) -> Iterator[Any]:
        """Yield the explanation of each row. Raises InputError if the model cannot be explained."""
        return self._explainer.explain(batch, outputs, self._run_made_up)

    @cached_property
    def _explainer(self) -> "Explainer":
        from fitserve_core.evaluation.explaining import Explainer

        return Explainer(self.card)
