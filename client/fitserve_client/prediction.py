"""`Prediction`: the reply to some rows, which converts to JSON or to a DataFrame."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import orjson

from fitserve_core.errors import Detail, SetupError
from fitserve_core.limits import MAX_DETAILS
from fitserve_core.model.card import Target
from fitserve_core.model.heads import targets_in
from fitserve_core.rows.added import NOTICES, free_names, prediction_columns
from fitserve_core.rows.notices import Notice, in_words
from fitserve_core.rows.reply import reply_json


class _Reply(NamedTuple):
    model: str
    version: int
    predictions: list[Any]
    notices: list[Detail]


class FrameInfo(NamedTuple):
    """What `to_pandas` can add when a DataFrame was predicted."""

    labels: Any = None
    """Its index."""
    notices: list[str] | None = None
    """All of each row's notices, if the model gives any."""
    targets: tuple[Target, ...] = ()


class Prediction(_Reply):
    """A model's reply. It unpacks as a tuple of its first four attributes.

    Attributes:
        model: The model's name.
        version: The version that answered.
        predictions: One for each row, as in a JSON reply.
        notices: The first 100 values that are unlike training's.
        explanations: One for each row, if they were asked for.
        rows: For a forecast, the series, time and known inputs of the predictions, as a list for each column.
    """

    explanations: Sequence[Any] = ()
    rows: Mapping[str, list[Any]] = MappingProxyType({})
    _frame = FrameInfo()

    def with_extras(self, explanations: Sequence[Any], frame: FrameInfo = _frame) -> "Prediction":
        """Attach what is no part of the tuple."""
        self.explanations, self._frame = explanations, frame
        return self

    def to_json(self) -> str:
        """What the gateway would answer."""
        reply = reply_json(*self)
        if self.explanations:
            reply = orjson.dumps(orjson.loads(reply) | {"explanations": self.explanations})
        return reply.decode()

    def to_pandas(self) -> Any:
        """The columns that a scored file gains, with the index of the DataFrame that was predicted, or after `rows`."""
        try:
            import pandas
        except ImportError:
            raise SetupError("to_pandas needs pandas. Install it with: pip install pandas") from None
        labels, notices, targets = self._frame
        if self.predictions and not targets:
            targets = targets_in(self.predictions[0])
        # An empty frame gets the targets' usual columns, so that a program need not treat it apart.
        columns = prediction_columns(self.predictions, targets) if self.predictions or targets else {}
        if notices is not None or targets or self.notices:
            columns[NOTICES] = self._listed_notices() if notices is None else notices
        if self.explanations:
            from fitserve_core.evaluation.explaining import reason_columns

            columns |= reason_columns(self.explanations, targets)
        named = zip(free_names(list(columns), list(self.rows)), columns.values(), strict=True)
        return pandas.DataFrame({**self.rows, **dict(named)}, index=labels)

    def _listed_notices(self) -> list[str]:
        notices = [Notice(str(each.field), each.message, [each.row]) for each in self.notices if each.row is not None]
        cells: list[str] = in_words(notices, len(self.predictions)).tolist()
        if len(notices) == MAX_DETAILS:
            for row in range(notices[-1].rows[0] + 1, len(cells)):
                cells[row] = f"not known: only a DataFrame gets more than {MAX_DETAILS} notices"
        return cells
