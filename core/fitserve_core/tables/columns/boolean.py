"""The boolean kind of column. The model gets "true" or "false"."""

from collections.abc import Callable
from typing import Any

from fitserve_core.model.card import Column, ColumnKind
from fitserve_core.tables.columns.category import Category
from fitserve_core.tables.columns.field import StringField
from fitserve_core.tables.columns.kind import Json, RawColumn
from fitserve_core.tables.columns.sample import Sample
from fitserve_core.tables.reading.cells import TRUTH, Cell, clean, truth
from fitserve_core.tables.reading.column import Cells

_BLANKS = r"[ \x00-\x1f\x7f-\xa0]*"
_WORDS = "|".join("".join(f"[{char}{char.upper()}]" if char.isalpha() else char for char in word) for word in TRUTH)


class BooleanField(StringField):
    """Checks callers' values of a boolean column, which may also be 1, 0 or words such as yes and no."""

    expected = "true, false"
    remark = "is a value that training never saw"

    def __init__(self, column: Column) -> None:
        super().__init__(column, column.categories)
        self._known |= {text == "true": text.encode() for text in column.categories}

    def text(self, value: Any) -> str:
        answer = _value(value) if isinstance(value, str | int | float) else None
        if answer is None and value != "":
            raise ValueError
        return answer or ""


class Boolean(Category):
    """A category of the two values true and false."""

    name: ColumnKind = "boolean"
    noun = "true or false"
    fewest_rows = 1

    def recognises(self, sample: Sample) -> bool:
        return sample.share(lambda cell: clean(cell).lower() in ("true", "false")) > 0.9

    def parse(self, raw: RawColumn) -> dict[Cell, Any]:
        return raw.locale.parsed(_value, raw.cells.distinct)

    def is_verbatim(self, cells: Cells) -> bool:
        return False

    def field(self, column: Column) -> StringField:
        return BooleanField(column)

    def schema(self, column: Column) -> Json:
        return {
            "description": "true or false. 1, 0 and words such as yes and no are read too. null is missing.",
            "anyOf": [
                {"type": ["boolean", "null"]},
                {"enum": [0, 1, ""]},
                {"type": "string", "pattern": f"^{_BLANKS}(?:{_WORDS}){_BLANKS}$"},
            ],
        }

    def belonging(self, column: Column) -> Callable[[str], bool]:
        return lambda text: truth(text) is not None

    def as_json(self, value: Any) -> Any:
        return None if value == "" else value == "true"


def _value(cell: Cell) -> str | None:
    answer = truth(clean(cell))
    return None if answer is None else str(answer).lower()


KIND = Boolean()
