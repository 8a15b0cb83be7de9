"""Gathering a column's texts into categories."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitserve_core.model.card import Column, ColumnKind
from fitserve_core.tabular.cells import NO_VALUE, identity

MAX_CATEGORIES = 10_000
_REGION_CODE = re.compile(r"[A-Z]{2}|EMEA|APAC|LATAM")


class Gathered(NamedTuple):
    texts: NDArray[Any]
    """Each row's category in its commonest spelling, or "" for missing."""
    counts: dict[str, int]
    """Commonest first."""
    merged: list[tuple[str, str]]
    """Other spellings, and the categories that they joined."""


def gather(texts: Sequence[str]) -> Gathered:
    written = Counter(texts)
    missing = NO_VALUE & written.keys()
    if len(others := written.keys() - missing) > 1 and all(map(_REGION_CODE.fullmatch, others)):
        missing -= {"NA"}  # Beside EU or ZA, it is North America or Namibia.
    chosen: dict[str, str] = {}
    spelling = dict.fromkeys(missing, "")
    counts: Counter[str] = Counter()
    for text, count in sorted(written.items(), key=_commonest_first):
        if text not in missing:
            spelling[text] = chosen.setdefault(identity(text), text)
            counts[spelling[text]] += count
    return Gathered(
        np.array(list(map(spelling.__getitem__, texts)), object),
        dict(sorted(counts.items(), key=_commonest_first)),
        [(text, category) for text, category in spelling.items() if category not in ("", text)],
    )


def why_not_categories(counts: dict[str, int]) -> str | None:
    """Callers can read a card, so names, ids and remarks must not end up in it as categories."""
    rows, distinct = sum(counts.values()), len(counts)
    is_prose = sum(text.count(" ") for text in counts) >= 4 * distinct
    if distinct > rows / (3 if distinct > 20 else 2) or (is_prose and distinct > 100):
        return f"{'free text' if is_prose else 'an id or a name'}: {distinct:,} different values in {rows:,} rows"
    return None


def describe_categories(name: str, kind: ColumnKind, gathered: Gathered) -> Column:
    """A value that only one row has teaches nothing, and may be private. The model takes it as it takes a new one."""
    kept = [(text, count) for text, count in gathered.counts.items() if kind == "boolean" or count > 1][:MAX_CATEGORIES]
    return Column(
        name,
        kind,
        categories=tuple(text for text, _ in kept),
        counts=tuple(count for _, count in kept),
        missing=len(gathered.texts) - sum(gathered.counts.values()),
    )


def _commonest_first(item: tuple[str, int]) -> tuple[int, str]:
    return -item[1], item[0]
