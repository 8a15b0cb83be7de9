"""The HTML in which a notebook shows results: tables and lists. Every value is escaped, so users' text stays text."""

from collections.abc import Iterable, Sequence
from html import escape

from fitserve_core.terminal import printable

MOST_ROWS = 20
_AS_TEXT = 'class="tex2jax_ignore mathjax_ignore"'
"""Without these classes, Jupyter typesets whatever stands between two dollar signs."""


def heading(text: str) -> str:
    """A line in bold."""
    return f"<p {_AS_TEXT}>{_element('b', text)}</p>"


def table(header: Sequence[str], rows: Sequence[Sequence[object]], total: int | None = None) -> str:
    """The first MOST_ROWS rows, or nothing if there are none. `total` is the full count, if `rows` are only some."""
    if not rows:
        return ""
    shown = rows[:MOST_ROWS]
    body = "".join(_row("td", cells) for cells in shown)
    rest = (total or len(rows)) - len(shown)
    more = f"<p>and {rest:,} more</p>" if rest else ""
    return f"<table {_AS_TEXT}><thead>{_row('th', header)}</thead><tbody>{body}</tbody></table>{more}"


def bullets(texts: Iterable[str]) -> str:
    """A list, or nothing if it would be empty."""
    items = "".join(_element("li", text) for text in texts)
    return f"<ul {_AS_TEXT}>{items}</ul>" if items else ""


def _row(tag: str, cells: Sequence[object]) -> str:
    return f"<tr>{''.join(_element(tag, cell) for cell in cells)}</tr>"


def _element(tag: str, value: object) -> str:
    return f"<{tag}>{'' if value is None else escape(printable(value))}</{tag}>"
