"""The fast path for CSV: pyarrow parses a stretch of lines, if it is certain to read them as the csv module would.

That is so if they follow RFC 4180, are all as wide as the table, and stay within the limits on a line and a cell.
"""

import csv

import numpy as np
import pyarrow
import pyarrow.csv
from pyarrow import compute

from fitserve_core.tables.buffers import TEXT, from_texts, to_numpy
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
    heights = np.ones(len(table), np.int64)
    if len(table) < len(line_ends) and has_quotes:
        heights += sum(to_numpy(compute.count_substring(array, "\n"), np.int64) for array in arrays)
    ends = np.cumsum(heights)
    # pyarrow passes over blank lines, which leaves the others' numbers unknown.
    if ends[-1] != len(line_ends) or np.diff(line_ends[ends - 1], prepend=0).max() >= csv.field_size_limit():
        return None
    return Block(first_line + ends - heights, list(map(ArrowCells, arrays))), len(line_ends)


def _is_well_quoted(text: str, delimiter: str) -> bool:
    """Whether each quote that opens a cell also closes it. pyarrow would read on after a stray one, with no error."""
    cell = rf'(?:"(?:[^"]|"")*"|[^"{delimiter}\r\n][^{delimiter}\r\n]*)?'
    lines = rf"\A(?:{cell}(?:[{delimiter}]|\r?\n))*\z"
    return bool(compute.match_substring_regex(from_texts([text]), lines)[0].as_py())
