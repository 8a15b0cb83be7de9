"""`Prediction`: the reply to some rows, which converts to JSON or to a DataFrame."""

import reprlib
import textwrap
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import orjson

from fitserve_core import notebook
from fitserve_core.errors import Detail, SetupError
from fitserve_core.limits import MAX_DETAILS
from fitserve_core.model.card import Target
from fitserve_core.model.heads import targets_in
from fitserve_core.model.score import figure
from fitserve_core.rows.added import NOTICES, Added, free_names, prediction_columns
from fitserve_core.rows.notices import Notice, in_words
from fitserve_core.rows.reply import reply_json
from fitserve_core.tables.reading.cells import plural

_MOST_COLUMNS = 20
_LONGEST_PREVIEW = 200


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
        return pandas.DataFrame(self._columns(slice(None)), index=self._frame.labels)

    def __repr__(self) -> str:
        preview = textwrap.shorten(reprlib.repr(self.predictions[:3]), _LONGEST_PREVIEW, placeholder=" ...")
        return f"<Prediction by {self._title}: {preview}>"

    def _repr_html_(self) -> str:
        """The first rows and columns of `to_pandas`."""
        columns = self._columns(slice(notebook.MOST_ROWS))
        names = list(columns)[:_MOST_COLUMNS]
        rows = zip(*(columns[name] for name in names), strict=True)
        shown = [[figure(cell) if isinstance(cell, float) else cell for cell in row] for row in rows]
        title = self._title + (f", in {len(columns):,} columns" if len(columns) > len(names) else "")
        return notebook.heading(title) + notebook.table(names, shown, total=len(self.predictions))

    @property
    def _title(self) -> str:
        notices = ", with notices" if self.notices else ""
        return f"{self.model}, version {self.version}, for {plural(len(self.predictions), 'row')}{notices}"

    def _columns(self, part: slice) -> Added:
        """The columns of `to_pandas`, for this part of the rows."""
        _, notices, targets = self._frame
        if self.predictions and not targets:
            targets = targets_in(self.predictions[0])
        # An empty frame gets the targets' usual columns, so that a program need not treat it apart.
        columns = prediction_columns(self.predictions[part], targets) if self.predictions or targets else {}
        if notices is not None or targets or self.notices:
            columns[NOTICES] = (self._listed_notices() if notices is None else notices)[part]
        if self.explanations:
            from fitserve_core.evaluation.explaining import reason_columns

            columns |= reason_columns(self.explanations[part], targets)
        named = zip(free_names(list(columns), list(self.rows)), columns.values(), strict=True)
        return {name: cells[part] for name, cells in self.rows.items()} | dict(named)

    def _listed_notices(self) -> list[str]:
        notices = [Notice(str(each.field), each.message, [each.row]) for each in self.notices if each.row is not None]
        cells: list[str] = in_words(notices, len(self.predictions)).tolist()
        if len(notices) == MAX_DETAILS:
            for row in range(notices[-1].rows[0] + 1, len(cells)):
                cells[row] = f"not known: only a DataFrame gets more than {MAX_DETAILS} notices"
        return cells
