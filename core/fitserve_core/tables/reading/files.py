"""Opening a table of any format. Its magic bytes say which it is, whatever the file is called."""

from collections.abc import Sequence
from pathlib import Path

from fitserve_core.errors import InputError
from fitserve_core.model.card import Reading
from fitserve_core.tables.reading.delimited import DelimitedSource
from fitserve_core.tables.reading.folders import STANDARD_INPUT, files_of, is_several, partitions_of, root_of
from fitserve_core.tables.reading.json_files import JsonSource, is_json
from fitserve_core.tables.reading.packing import STREAMS, ZIP, File, standard_input, unpacked
from fitserve_core.tables.reading.source import Source
from fitserve_core.tables.reading.stacked import Folder
from fitserve_core.tables.reading.text import Text

_XLS, _PARQUET = b"\xd0\xcf\x11\xe0", b"PAR1"
_ARROW = b"ARROW1\0\0", b"FEA1", b"\xff\xff\xff\xff"
_UNREADABLE = {
    b"%PDF": "a PDF. Export the table as CSV",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard. Unpack it first",
}


def file_source(
    path: Path, wanted: Sequence[str], *, encoding: str | None, sheet: str | None, trained: Reading | None = None
) -> Source:
    """Open the table at `path`: a file, a folder, a glob pattern, or "-" for standard input. Raises InputError.

    `wanted` are names that the header should have. `trained` is the card's reading, for a file to score.
    """
    if path == STANDARD_INPUT:
        return _open(standard_input(), wanted, encoding, sheet, trained)
    if not is_several(path):
        return _open(File(path.name, path), wanted, encoding, sheet, trained)
    paths, root = files_of(path), root_of(path)
    files = [_open(File(str(each.relative_to(root)), each), wanted, encoding, sheet, trained) for each in paths]
    return Folder(str(path), files, list(map(partitions_of, paths)))


def _open(
    file: File, wanted: Sequence[str], encoding: str | None, sheet: str | None, trained: Reading | None
) -> Source:
    path = file.path
    try:
        if path and path.exists() and not path.is_file():
            raise InputError(f"{path} is not a regular file")
        file = unpacked(file)
        start = file.start(8)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    if start[:4] in _UNREADABLE:
        raise InputError(f"{file.name} is {_UNREADABLE[start[:4]]}.")
    if start.startswith((ZIP, _XLS)):
        from fitserve_core.tables.reading.workbook import WorkbookSource

        return WorkbookSource(file, wanted, sheet, trained.sheet if trained else None)
    if start.startswith((_PARQUET, *_ARROW)):
        from fitserve_core.tables.reading.arrow import FeatherSource, ParquetSource

        return ParquetSource(file) if start.startswith(_PARQUET) else FeatherSource(file)
    text = Text(file.name, file.open, encoding, trained)
    return JsonSource(text) if is_json(text) else DelimitedSource(text, wanted)


def body_source(body: bytes, wanted: Sequence[str], trained: Reading, encoding: str | None = None) -> Source:
    """Open the table in a request's body, which may be CSV or an xlsx workbook. Raises InputError."""
    if body.startswith(ZIP):
        from fitserve_core.tables.reading.workbook import WorkbookSource

        return WorkbookSource(File("the file", body), wanted, None, trained.sheet)
    if body.startswith((_XLS, _PARQUET, *_ARROW, *STREAMS, *_UNREADABLE)):
        raise InputError("the file is neither CSV nor an xlsx workbook. Save it as one of those.")
    return DelimitedSource(Text("the CSV", File("the CSV", body).open, encoding, trained), wanted)
