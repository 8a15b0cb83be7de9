"""Reading the JSON files that carry a format number: cards and release files."""

from typing import TypeVar

import msgspec

from fitserve_core.errors import NewerFormatError, StoreError

FORMAT = 2

Document = TypeVar("Document")


class _Header(msgspec.Struct):
    format: int


def decode(data: bytes, kind: type[Document], source: object) -> Document:
    """Parse `data`, naming `source` if it is damaged or comes from a later fitserve."""
    try:
        found = msgspec.json.decode(data, type=_Header).format
        if found > FORMAT:
            raise NewerFormatError(
                f"{source} has format {found}, and this fitserve reads up to {FORMAT}. Upgrade fitserve."
            )
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise StoreError(f"{source} is damaged: {error}") from None
