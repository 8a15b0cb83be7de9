"""One column as an input of the model, or the reason why it is none."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitserve_core.errors import InputError
from fitserve_core.model.card import Column, ColumnKind
from fitserve_core.model.statistics import describe_numbers
from fitserve_core.tabular.cells import clean, plural, quote, quote_all
from fitserve_core.tabular.dates import from_days, to_days
from fitserve_core.tabular.reader import NOUNS, CellReader, is_missing
from fitserve_training.tables import kinds
from fitserve_training.tables.categories import describe_categories, gather, why_not_categories
from fitserve_training.tables.contents import Contents

ROW_COUNTER = "a row counter"


class Input(NamedTuple):
    column: Column
    values: NDArray[Any]
    note: str
    remarks: list[str]


def read_input(contents: Contents, reader: CellReader, at: int, kind: ColumnKind) -> Input | str:
    """A column whose kind the user gave is never taken for an id."""
    name, is_given = contents.names[at], at in contents.kinds
    values, strays = reader.read(Column(name, kind), contents.columns[at], contents.lines)
    known = values[~is_missing(values)]
    remarks = []
    if strays:
        report = report_strays(contents, at, kind, strays)
        if are_few(strays, len(known)):
            remarks.append(f"{report} Such cells count as missing here. Correct them, or name them with --missing.")
        elif is_given or len({contents.columns[at][row] for row in strays}) <= 20:
            raise InputError(
                f"{report} Name markers of a missing value with --missing, "
                f"or use --kind {quote(f'{name}=category')} or --ignore."
            )
        else:
            first = quote(contents.columns[at][strays[0]])
            return f"mixes {kind}s with other text, such as {first} on line {contents.lines[strays[0]]}"
    if not len(known):
        return "empty"
    if kind in ("category", "boolean"):
        return _categories(name, kind, values, is_given, remarks)
    if len(known) == len(values) and (known == known[0]).all():
        return "the same in every row"
    if kind == "date":
        days = {text: to_days(text) if text else np.nan for text in set(values)}
        column = describe_numbers(name, np.array(list(map(days.__getitem__, values))), "date")
        span = f"{from_days(column.minimum or 0)} to {from_days(column.maximum or 0)}"
        return Input(column, values, span + _missing(column.missing), remarks)
    if not is_given:
        if kinds.is_identifier(name, known):
            return "an id"
        if kinds.is_counter(name, known, lambda: contents.distinct_rows):
            return ROW_COUNTER
        if kinds.is_code(name) and kinds.is_whole(known):
            codes = ["" if np.isnan(number) else clean(number) for number in values.tolist()]
            return _categories(name, "category", np.array(codes, object), is_given, remarks)
    column = describe_numbers(name, values)
    note = describe_numbers_briefly(known, reader.units.get(name)) + _missing(column.missing)
    return Input(column, values, note, remarks)


def are_few(strays: list[int], sound: int) -> bool:
    """Whether the strays are slips of the pen, and no part of what the column means."""
    return len(strays) <= max(min(3, sound // 4), sound // 20)


def report_strays(contents: Contents, at: int, kind: ColumnKind, strays: list[int]) -> str:
    places = ", ".join(f"{quote(contents.columns[at][row])} on line {contents.lines[row]}" for row in strays[:5])
    rest = f" and {len(strays) - 5:,} more" if len(strays) > 5 else ""
    return f"Column {quote(contents.names[at])} should hold {NOUNS[kind]} in each row, but has {places}{rest}."


def describe_numbers_briefly(numbers: NDArray[np.float64], unit: str | None) -> str:
    span = f"{np.nanmin(numbers):.10g} to {np.nanmax(numbers):.10g}"
    return span + (", where 1 is 100%" if unit == "%" else f", in {unit}" if unit else "")


def _categories(name: str, kind: ColumnKind, texts: NDArray[Any], is_given: bool, remarks: list[str]) -> Input | str:
    gathered = gather(texts.tolist())
    column = describe_categories(name, kind, gathered)
    if not gathered.counts:
        return "empty"
    if len(gathered.counts) == 1 and not column.missing:
        return "the same in every row"
    if kind == "category" and not is_given and (reason := why_not_categories(gathered.counts)):
        return reason
    if not column.categories:
        return "free text, or no value occurs twice"
    note = quote_all(column.categories, 4) + _missing(column.missing)
    if rare := len(gathered.counts) - len(column.categories):
        note += f"; {plural(rare, 'rare value')} not learnt"
    if merged := [(text, category) for text, category in gathered.merged if category in column.categories]:
        note += f"; {quote(merged[0][0])} counts as {quote(merged[0][1])}"
    return Input(column, gathered.texts, note, remarks)


def _missing(count: int) -> str:
    return f"; {count:,} missing" if count else ""
