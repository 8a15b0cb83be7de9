"""Finding the subtotals between a report's rows.

A word such as "Subtotal" is not enough, since it can be a category. The row's numbers must also be the sums of the rows
above it, or the row must lack what describes the others.
"""

import math
import re
from collections import deque
from collections.abc import Iterable, Sequence

from fitserve_core.tables.reading.block import Block
from fitserve_core.tables.reading.cells import Cell, clean, is_blank
from fitserve_core.tables.reading.column import Cells
from fitserve_core.tables.reading.numbers import is_amount, parse_number

_STEMS = "total", "totaal", "sum", "gesamt", "ergebnis", "合计", "总计", "合計", "小计", "小計", "итого"
_WORD = (
    r"(?:sub|sous|grand)?[- ]?(?:total[se]?|totaal)|sum|(?:zwischen|gesamt)?(?:summe|ergebnis)|gesamt"
    r"|[合总小][计計]|итого"
)
_LABEL = re.compile(rf"\W*(?:(?:{_WORD})(?:\W.{{0,40}})?|.{{1,40}}\W(?:{_WORD})\W*)", re.IGNORECASE)
_MOST_ROWS = 200


class Subtotals:
    """Follows one pass over a table. It keeps the latest rows since the last subtotal, to add them up."""

    def __init__(self) -> None:
        self._above: deque[Sequence[Cell]] = deque(maxlen=_MOST_ROWS)
        self._follows_subtotal = False
        self._passed: Block | None = None
        """The block before, if it had no label. Its rows are only needed once one comes."""

    def find(self, block: Block) -> dict[int, tuple[int, Cell]]:
        """The subtotals among the next rows: by the line of each, the position of its label and that label."""
        labels = {cell for cells in block.columns for cell in _labels_in(cells)}
        if not labels:  # This is the fast path, which most blocks take.
            self._passed = block
            return {}
        if self._passed:
            self._add(cells for _, cells in self._passed.take(slice(-_MOST_ROWS, None)).rows())
        self._passed = None
        found = {}
        for line, cells in block.rows():
            at = None if labels.isdisjoint(cells) else next(at for at, cell in enumerate(cells) if cell in labels)
            if at is not None and self._is_new(cells, at) and (self._adds_up(cells) or self._is_bare(cells, at)):
                found[line], self._follows_subtotal = (at, cells[at]), True
            elif cells:
                self._add([cells])
        return found

    def _add(self, rows: Iterable[Sequence[Cell]]) -> None:
        if self._follows_subtotal:
            self._above.clear()
        self._follows_subtotal = False
        self._above.extend(filter(None, rows))

    def _is_new(self, cells: Sequence[Cell], label: int) -> bool:
        """Whether there are rows above, and none of them has the label as its value."""
        return bool(self._above) and all(row[label : label + 1] != cells[label : label + 1] for row in self._above)

    def _adds_up(self, cells: Sequence[Cell]) -> bool:
        """Whether at least half of its numbers are sums, since some may be averages."""
        positions = [at for at, cell in enumerate(cells) if is_amount(cell)]
        sums = sum(any(self._is_sum(cells[at], at, mark) for mark in (0, 1)) for at in positions)
        return sums > 0 and 2 * sums >= len(positions)

    def _is_sum(self, cell: Cell, at: int, mark: int) -> bool:
        """`mark` is 0 for a decimal point, and 1 for a comma."""
        numbers = map(parse_number, [cell, *(row[at] for row in self._above if at < len(row))])
        own, *above = (float(number[mark] or 0) if number else 0.0 for number in numbers)
        # A grand total, or that of a long block, covers more rows than are kept.
        covers_more = self._follows_subtotal or len(above) == _MOST_ROWS
        total = sum(above)
        return total != 0 and (math.isclose(own, total, rel_tol=0.002) or (covers_more and own / total > 1))

    def _is_bare(self, cells: Sequence[Cell], label: int) -> bool:
        """Whether the row has only numbers beside its label, with a gap under the others' words."""
        others = [pair for at, pair in enumerate(zip(cells, self._above[-1], strict=False)) if at != label]
        gaps = [above for cell, above in others if cell == "" and not is_blank(clean(above))]
        has_gap = not all(map(is_amount, gaps)) or 2 * len(gaps) >= len(others) > 0
        return has_gap and all(cell == "" or is_amount(cell) for cell, _ in others)


def _labels_in(cells: Cells) -> list[str]:
    text = cells.text.lower()
    if not any(stem[0] in text and stem in text for stem in _STEMS):  # A search for one letter is much faster.
        return []
    return [cell for cell in cells.distinct if isinstance(cell, str) and _LABEL.fullmatch(cell)]
