"""Decoding a text file into lines. chardet detects the encoding, unless the user or the card gives it."""

import codecs
import io
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import BinaryIO, TextIO

from fitserve_core.errors import InputError, LimitError
from fitserve_core.model.card import Reading
from fitserve_core.tables.reading.advice import AmbiguousInputError

MAX_LINE = 1 << 20
_LONGEST_QUOTE = 1 << 14
_OFFERED = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "gb18030")
"""Offered more than these, chardet misreads ordinary Western tables: they hold too little prose."""


class Text:
    """A text file that `opener` opens as bytes. `given` is the user's encoding, and `trained` training's reading."""

    def __init__(self, name: str, opener: Callable[[], BinaryIO], given: str | None, trained: Reading | None) -> None:
        self.name, self._open, self.done = name, opener, 0.0
        with opener() as file:
            encoding = given or _detect(file, trained)
            self.size = file.seek(0, io.SEEK_END)
        try:
            self.encoding = codecs.lookup(io.TextIOWrapper(io.BytesIO(), encoding).encoding).name
        except (LookupError, ValueError):
            raise InputError(f"{encoding[:40]!r} is no encoding. Common ones are utf-8, cp1252 and cp1251.") from None

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """Open the file as text. Bytes that do not decode raise InputError within the block."""
        try:
            with self._open() as file, io.TextIOWrapper(file, self.encoding, newline="") as text:
                yield text
        except UnicodeError:
            fault = f"{self.name} is not valid {self.encoding}. Save it as UTF-8."
            raise AmbiguousInputError(fault, "name its encoding with --encoding") from None

    def lines(self) -> Generator[str]:
        """Yield the lines with their endings, and update `done`. Raises LimitError at a line that is too long."""
        with self.open() as file:
            yield from Lines(self, file)


class Lines(Iterator[str]):
    """One pass over a `text` that is open as `file`, line by line or a stretch of lines at a time."""

    def __init__(self, text: Text, file: TextIO) -> None:
        self._text, self._file = text, file
        self._returned, self._unread = io.StringIO(), 0
        self.count, self.latest = 0, ""
        """How many lines have been read, and the last of them."""

    def __next__(self) -> str:
        line = (self._returned if self._unread else self._file).readline(MAX_LINE)
        if not line:
            raise StopIteration
        self.count, self._unread = self.count + 1, max(0, self._unread - len(line))
        if len(line) == MAX_LINE:
            raise LimitError(f"{self._text.name}, line {self.count}: a line may hold {MAX_LINE:,} characters")
        if self.count % 256 == 0:
            self._note_progress()
        if not line.isascii():
            line.encode()  # This refuses half of a surrogate pair, which UTF-7 can spell.
        self.latest = line.removeprefix("\ufeff")
        return self.latest

    def stretch(self, characters: int) -> str:
        """Read so many characters, and on to the end of a line that is not inside quotes, if one comes soon.

        The caller then adds the lines to `count`, or else hands them to `put_back`.
        """
        parts = [self._file.read(characters) + self._file.readline(MAX_LINE)]
        quotes, room = parts[0].count('"') if '"' in parts[0] else 0, _LONGEST_QUOTE
        while quotes % 2 and room > 0 and (line := self._file.readline(MAX_LINE)):
            parts.append(line)
            quotes, room = quotes + line.count('"'), room - len(line)
        self._note_progress()
        return "".join(parts)

    def put_back(self, stretch: str) -> None:
        """Have a stretch read again, line by line."""
        self._returned, self._unread = io.StringIO(stretch, newline=""), len(stretch)

    @property
    def is_within_stretch(self) -> bool:
        """Whether some of what was put back is still to be read."""
        return self._unread > 0

    def _note_progress(self) -> None:
        self._text.done = self._file.buffer.tell() / max(1, self._text.size)


def is_unicode(encoding: str | None) -> bool:
    """Whether this is a UTF encoding. None, for a format that needs no encoding, counts as one."""
    return encoding is None or encoding.startswith("utf")


def _detect(file: BinaryIO, trained: Reading | None) -> str:
    # The first accent may be a million rows down.
    blocks = iter(lambda: file.read(1 << 16) + file.readline(1 << 16), b"")
    sample = next((block for block in blocks if not block.isascii() or 0 in block), b"")
    if not sample:
        return "utf-8"
    import chardet

    found = chardet.detect(sample, include_encodings=_OFFERED, no_match_encoding="cp1252", compat_names=False)
    encoding = found["encoding"] or "utf-8"
    if trained is None or is_unicode(encoding):
        return encoding
    # A few rows to score are too little to tell one old encoding from another.
    return "cp1252" if is_unicode(trained.encoding) else str(trained.encoding)
