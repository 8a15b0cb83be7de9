"""The answer to some rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson

from fitserve_core.errors import Detail, SetupError
from fitserve_core.limits import MAX_DETAILS
from fitserve_core.rows.added import NOTICES, prediction_columns
from fitserve_core.rows.doubts import Doubt, in_words
from fitserve_core.rows.reply import reply_json


class _Reply(NamedTuple):
    model: str
    version: int
    predictions: list[Any]
    """One for each row."""
    notices: list[Detail]


class Prediction(_Reply):
    explanations: Sequence[Any] = ()
    """One for each row, if they were asked for."""
    _labels: Any = None
    _doubts: list[str] | None = None

    def keeping(self, explanations: Sequence[Any], labels: Any = None, doubts: list[str] | None = None) -> "Prediction":
        """What is no part of the tuple. A DataFrame brings its index, and all of each row's notices."""
        self.explanations, self._labels, self._doubts = explanations, labels, doubts
        return self

    def to_json(self) -> str:
        """What the gateway would answer."""
        reply = reply_json(*self)
        if self.explanations:
            reply = orjson.dumps(orjson.loads(reply) | {"explanations": self.explanations})
        return reply.decode()

    def to_pandas(self) -> Any:
        """The columns that a scored file gains, with the index of the DataFrame that was predicted."""
        try:
            import pandas
        except ImportError:
            raise SetupError("to_pandas needs pandas. Install it with: pip install pandas") from None
        is_table = any(map(_is_from_table, self.predictions[:1]))
        columns = prediction_columns(self.predictions, is_table=is_table) if self.predictions else {}
        if self._doubts is not None or is_table or self.notices:
            columns[NOTICES] = self._listed_doubts() if self._doubts is None else self._doubts
        if self.explanations:
            from fitserve_core.explaining import reason_columns

            columns |= reason_columns(self.explanations)
        return pandas.DataFrame(columns, index=self._labels)

    def _listed_doubts(self) -> list[str]:
        doubts = [Doubt(str(each.field), each.message, [each.row]) for each in self.notices if each.row is not None]
        cells = in_words(doubts, len(self.predictions))
        if len(doubts) == MAX_DETAILS:
            for row in range(doubts[-1].rows[0] + 1, len(cells)):
                cells[row] = f"not known: only a DataFrame gets more than {MAX_DETAILS} notices"
        return cells


def _is_from_table(prediction: Any) -> bool:
    if type(prediction) is not dict:
        return False
    return prediction.keys() == {"value", "lower", "upper"} or type(prediction.get("probabilities")) is dict
