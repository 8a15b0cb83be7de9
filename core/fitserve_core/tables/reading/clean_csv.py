"""The fast path for CSV: pyarrow parses a stretch of lines, if it is certain to read them as the csv module would.

That is so if they follow RFC 4180, are all as wide as the table, and stay within the limits on a line and a cell.
"""

import csv
from typing import Any

import numpy as np
import pyarrow
import pyarrow.csv
from numpy.typing import NDArray
from pyarrow import compute

from fitserve_core.tables.buffers import TEXT, Array, from_texts, to_numpy
from fitserve_core.tables.reading.arrow_cells import ArrowCells
from fitserve_core.tables.reading.block import Block


def parse_clean(text: str, delimiter: str, width: int, first_line: int) -> tuple[Block, int] | None:
    """The rows of some whole lines and the number of those lines, or None if they need the csv module."""
    text += "" if text.endswith("\n") else "\n"
    has_quotes, has_lone_return = '"' in text, "\r" in text and text.count("\r") != text.count("\r\n")
    if has_lone_return or "\ufeff" in text or (has_quotes and not _is_well_quoted(text, delimiter)):
        return None
    content, names = text.encode(), list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            pyarrow.py_buffer(content),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=names),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=has_quotes),
            pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, TEXT)),
        )
    except pyarrow.ArrowInvalid:
        return None
    if not len(table):
        return None
    arrays = table.combine_chunks().to_batches()[0].columns
    line_ends = np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\n"))
    starts = _row_starts(arrays, np.frombuffer(content, np.uint8), line_ends)
    if starts is None or np.diff(np.append(0, line_ends)[starts], append=len(content)).max() >= csv.field_size_limit():
        return None
    return Block(first_line + starts, list(map(ArrowCells, arrays))), len(line_ends)


def _row_starts(arrays: list[Array], content: NDArray[np.uint8], line_ends: NDArray[np.intp]) -> NDArray[Any] | None:
    """The line on which each row starts, from 0. None if there are both blank lines and cells of several lines."""
    lengths = np.diff(line_ends, prepend=-1) - 1
    filled = np.flatnonzero(lengths > (content[line_ends - 1] == ord("\r")))  # pyarrow passes over blank lines.
    if len(filled) == len(arrays[0]):
        return filled
    heights = 1 + sum(to_numpy(compute.count_substring(array, "\n"), np.int64) for array in arrays)
    return np.cumsum(heights) - heights if np.sum(heights) == len(line_ends) else None


def _is_well_quoted(text: str, delimiter: str) -> bool:
    """Whether each quote that opens a cell also closes it. pyarrow would read on after a stray one, with no error."""
    cell = rf'(?:"(?:[^"]|"")*"|[^"{delimiter}\r\n][^{delimiter}\r\n]*)?'
    lines = rf"\A(?:{cell}(?:[{delimiter}]|\r?\n))*\z"
    return bool(compute.match_substring_regex(from_texts([text]), lines)[0].as_py())
