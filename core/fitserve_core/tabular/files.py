"""Opening a table of any format. The first bytes say which it is, whatever the file is called."""

import io
from collections.abc import Sequence
from pathlib import Path

from fitserve_core.errors import InputError
from fitserve_core.model.card import Reading
from fitserve_core.tabular.encoding import LEGACY
from fitserve_core.tabular.source import Source
from fitserve_core.tabular.text import TextSource

_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file. Save it as xlsx or CSV",
    b"\x1f\x8b": "compressed. Unpack it first",
    b"%PDF": "a PDF. Export the table as CSV",
}


def file_source(
    path: Path, wanted: Sequence[str], *, encoding: str | None, sheet: str | None, trained: Reading | None = None
) -> Source:
    """`wanted` are names that the header should have. `trained` is the card's reading, for a file to score."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a regular file")
        with path.open("rb") as file:
            start = file.read(4)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    for magic, what in _UNREADABLE.items():
        if start.startswith(magic):
            raise InputError(f"{path.name} is {what}.")
    if start == b"PK\x03\x04":
        from fitserve_core.tabular.workbook import WorkbookSource

        return WorkbookSource(path, wanted, sheet)
    if start == b"PAR1":
        from fitserve_core.tabular.parquet import ParquetSource

        return ParquetSource(path)
    return TextSource(path.name, lambda: path.open("rb"), wanted, encoding, _legacy(trained))


def body_source(body: bytes, wanted: Sequence[str], trained: Reading) -> Source:
    return TextSource("the CSV", lambda: io.BytesIO(body), wanted, None, _legacy(trained))


def _legacy(trained: Reading | None) -> Sequence[str]:
    """A few rows are too little to guess from, so a file to score has one choice beside Unicode."""
    if trained is None:
        return LEGACY
    return [trained.encoding] if trained.encoding and not trained.encoding.startswith("utf") else LEGACY[:1]
