"""Decompressing a table into a temporary file, with a limit on its growth that stops decompression bombs."""

import bz2
import gzip
import io
import lzma
import sys
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path, PurePosixPath
from typing import IO, Any, BinaryIO

from fitserve_core.errors import InputError, LimitError
from fitserve_core.limits import MIB
from fitserve_core.tables.reading.cells import quote_all

MAX_GROWTH = 100
ANY_GROWTH_BYTES = 64 * MIB
"""Up to this size, a file may have been any size when packed."""
ZIP = b"PK\x03\x04"
STREAMS: dict[bytes, Callable[[BinaryIO], Any]] = {b"\x1f\x8b": gzip.open, b"\xfd7zX": lzma.open}
STREAMS |= {b"BZh%d" % level: bz2.open for level in range(1, 10)}
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}
_NOTES = {".md", ".pdf", ".names", ".html", ""}


class File:
    """A file on disk, or a request's body, under the name that messages give it."""

    def __init__(self, name: str, content: Path | bytes) -> None:
        self.name, self._content, self.is_request = name, content, isinstance(content, bytes)
        self.path = None if isinstance(content, bytes) else content

    def open(self) -> BinaryIO:
        """Open the content for reading, from its start."""
        return io.BytesIO(self._content) if isinstance(self._content, bytes) else self._content.open("rb")

    def start(self, size: int = 4) -> bytes:
        """The first `size` bytes, which tell the format."""
        with self.open() as file:
            return file.read(size)

    def archive(self) -> zipfile.ZipFile:
        """Open the content as a zip file."""
        return zipfile.ZipFile(self.open() if isinstance(self._content, bytes) else self._content)

    def check_growth(self, unpacked: int) -> None:
        """Raise LimitError if the file may not unpack to this many bytes. A request's limit is ANY_GROWTH_BYTES."""
        size = 0 if isinstance(self._content, bytes) else self._content.stat().st_size
        if unpacked > max(ANY_GROWTH_BYTES, MAX_GROWTH * size):
            raise LimitError(
                f"{self.name} unpacks to more than {ANY_GROWTH_BYTES // MIB} MiB"
                f"{'' if self.is_request else f' and {MAX_GROWTH} times its size'}. Save the table as plain CSV."
            )


def unpacked(file: File) -> File:
    """The table in a gzip, bzip2, xz or zip file, in a temporary file that lasts as long as the result."""
    start = file.start()
    try:
        if stream := next((stream for magic, stream in STREAMS.items() if start.startswith(magic)), None):
            with file.open() as raw, stream(raw) as packed:
                return _copy(packed, file.name, file.check_growth)
        if start == ZIP:
            with file.archive() as archive:
                if _WORKBOOK_PARTS.isdisjoint(archive.namelist()):
                    member = _only_table(file.name, archive)
                    file.check_growth(member.file_size)
                    with archive.open(member) as zipped:
                        return _copy(zipped, file.name, file.check_growth)
    except (OSError, EOFError, RuntimeError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        what = "zip file or xlsx workbook" if start == ZIP else "compressed file"
        raise InputError(f"{file.name} is no readable {what} ({error})") from None
    return file


@cache
def standard_input() -> File:
    """What standard input holds, in a temporary file, since a table is read more than once. Raises InputError."""
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("- stands for standard input, and nothing is piped into it")
    try:
        return _copy(sys.stdin.buffer, "standard input")
    except OSError as error:
        raise InputError(f"standard input cannot be copied into the temporary folder: {error.strerror}") from None


def _only_table(name: str, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    """Hidden files, such as those that macOS adds, do not count. Nor do notes that come with a table."""
    paths = {member: PurePosixPath(member.filename.lower()) for member in archive.infolist() if not member.is_dir()}
    files = [member for member, path in paths.items() if not path.name.startswith(".")]
    tables = [each for each in files if paths[each].suffix not in _NOTES and paths[each].stem != "readme"] or files
    if len(tables) != 1:
        held = quote_all([member.filename for member in tables]) or "nothing"
        raise InputError(f"{name} should hold one table, but holds {held}. Unpack the one to use.")
    return tables[0]


def _copy(content: IO[bytes], name: str, check_size: Callable[[int], None] = lambda size: None) -> File:
    with tempfile.NamedTemporaryFile(prefix="fitserve-", delete=False) as temporary:
        copy = File(name, path := Path(temporary.name))
        weakref.finalize(copy, path.unlink, missing_ok=True)
        while block := content.read(MIB):
            temporary.write(block)
            check_size(temporary.tell())
    return copy
