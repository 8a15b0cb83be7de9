"""Compressed files, and the limit on what a small file may unpack to."""

import bz2
import gzip
import lzma
import tempfile
import weakref
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO, BinaryIO

from fitserve_core.errors import InputError, LimitError
from fitserve_core.limits import MIB
from fitserve_core.tabular.cells import quote_all

MAX_GROWTH = 100
ANY_GROWTH_BYTES = 64 * MIB
"""Up to this size, a file may have been any size when packed."""
ZIP = b"PK\x03\x04"
_STREAMS = {b"\x1f\x8b": gzip.GzipFile, b"BZh9": bz2.BZ2File, b"\xfd7zX": lzma.LZMAFile}
_NOTES = {".md", ".pdf", ".names", ".html", ""}


def check_growth(name: str, packed: int, unpacked: int) -> None:
    if unpacked > max(ANY_GROWTH_BYTES, MAX_GROWTH * packed):
        raise LimitError(
            f"{name} unpacks to more than {ANY_GROWTH_BYTES // MIB} MiB and {MAX_GROWTH} times its size. "
            "If that is right, save the table as plain CSV."
        )


class File:
    """A file on disk, under the name that messages give it."""

    def __init__(self, name: str, path: Path) -> None:
        self.name, self.path = name, path

    def open(self) -> BinaryIO:
        return self.path.open("rb")

    def start(self) -> bytes:
        with self.open() as file:
            return file.read(4)


def unpacked(file: File) -> File:
    """The table in a gzip, bzip2, xz or zip file, in a temporary file that lasts as long as the result."""
    start = file.start()
    try:
        if stream := next((stream for magic, stream in _STREAMS.items() if start.startswith(magic)), None):
            with stream(file.path) as packed:
                return _copy(packed, file)
        if start == ZIP:
            with zipfile.ZipFile(file.path) as archive:
                if "[Content_Types].xml" not in archive.namelist():
                    member = _only_table(file.name, archive)
                    check_growth(file.name, member.compress_size, member.file_size)
                    with archive.open(member) as zipped:
                        return _copy(zipped, file)
    except (OSError, EOFError, RuntimeError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        what = "zip file or xlsx workbook" if start == ZIP else "compressed file"
        raise InputError(f"{file.name} is no readable {what} ({error})") from None
    return file


def _only_table(name: str, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    """Hidden files, such as those that macOS adds, do not count. Nor do notes that come with a table."""
    if "mimetype" in archive.namelist():
        raise InputError(f"{name} is an OpenDocument file. Save it as xlsx or CSV.")
    paths = {member: PurePosixPath(member.filename.lower()) for member in archive.infolist() if not member.is_dir()}
    files = [member for member, path in paths.items() if not path.name.startswith(".")]
    tables = [each for each in files if paths[each].suffix not in _NOTES and paths[each].stem != "readme"] or files
    if len(tables) != 1:
        held = quote_all([member.filename for member in tables]) or "nothing"
        raise InputError(f"{name} should hold one table, but holds {held}. Unpack the one to use.")
    return tables[0]


def _copy(packed: IO[bytes] | gzip.GzipFile, original: File) -> File:
    with tempfile.NamedTemporaryFile(prefix="fitserve-", delete=False) as draft:
        copy = File(original.name, Path(draft.name))
        weakref.finalize(copy, copy.path.unlink, missing_ok=True)
        size = original.path.stat().st_size
        while block := packed.read(MIB):
            draft.write(block)
            check_growth(original.name, size, draft.tell())
    return copy
