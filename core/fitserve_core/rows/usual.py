"""Parsing JSON text straight into rows of a known type, which spares most of the work on each value."""

from types import GenericAlias
from typing import Any

import msgspec

from fitserve_core.limits import MAX_ROWS


class UsualRows:
    def __init__(self, row: Any) -> None:
        rows: Any = GenericAlias(list, row)
        self._decoder = msgspec.json.Decoder(rows | msgspec.defstruct("Instances", [("instances", rows)]))

    def parse(self, body: bytes) -> list[Any] | None:
        """A list of rows, bare or under "instances". None leaves any other body, and its faults, to the general way."""
        try:
            parsed = self._decoder.decode(body)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return None
        rows: list[Any] = parsed if type(parsed) is list else parsed.instances
        return rows if 0 < len(rows) <= MAX_ROWS else None
