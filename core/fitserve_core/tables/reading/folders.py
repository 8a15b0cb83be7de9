"""Finding the files of a table that is given as a folder or as a glob pattern."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import unquote

from fitserve_core.errors import InputError
from fitserve_core.tables.reading.cells import Cell

STANDARD_INPUT = Path("-")

_HIDDEN = ".", "_", "~$"
"""So start the names of Spark's _SUCCESS and checksums, and of Excel's lock files."""
_NOTES = {".md", ".pdf", ".names", ".html", ".toml", ".crc"}
_WHOLE = re.compile("0|-?[1-9][0-9]{0,14}")
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def is_several(path: Path) -> bool:
    """Whether a path is a folder or a pattern. A file that exists is taken by its name, whatever is in that."""
    return os.path.isdir(path) or (not os.path.lexists(path) and _is_pattern(str(path)))  # noqa: PTH112


def files_of(path: Path) -> list[Path]:
    """The files of a folder or pattern, in natural order: part-2 comes before part-10. Raises InputError."""
    matches = [path] if path.is_dir() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    root = root_of(path)
    try:
        files = {file for match in matches if _is_shown(match, root) for file in _walk(match)}
        tables = [file for file in files if _may_be_table(file) and file.stat().st_size]
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}") from None
    if not tables:
        raise InputError(f"{path} holds no table" if path.is_dir() else f"no table matches {path}")
    for folder in {folder for file in tables for folder in file.parents}:
        if (folder / "_delta_log").is_dir():
            raise InputError(f"{folder} is a Delta table, whose files also hold deleted rows. Export it as Parquet.")
    return sorted(tables, key=_naturally)


def is_among(file: Path, path: Path) -> bool:
    """Whether `file`, once it is written, would be read as the table at `path` or as a part of it."""
    if not is_several(path):
        with suppress(OSError):
            return Path(os.path.realpath(file)).samefile(path)
        return False
    root = root_of(path)
    real_root, real_file = Path(os.path.realpath(root)), Path(os.path.realpath(file))
    if not (real_file.is_relative_to(real_root) and _is_shown(real_file, real_root)):
        return False
    patterns = path.relative_to(root).parts
    names = real_file.relative_to(real_root).parts
    if "**" in patterns:
        return fnmatchcase(file.name, patterns[-1])
    return len(names) >= len(patterns) and all(map(fnmatchcase, names, patterns))


def root_of(path: Path) -> Path:
    """The folder itself, or the one in which a pattern starts to match."""
    return path if path.is_dir() else next(each for each in path.parents if not _is_pattern(str(each)) or each.is_dir())


def partitions_of(file: Path) -> dict[str, Cell]:
    """The columns that Hive's partitioning has moved into a file's path, as in year=2024/part-0.parquet."""
    pairs = (folder.partition("=") for folder in file.parent.parts)
    return {unquote(name): _partition_cell(value) for name, equals, value in pairs if name and equals}


def _partition_cell(value: str) -> Cell:
    return int(value) if _WHOLE.fullmatch(value) else "" if value == _NO_PARTITION else unquote(value)


def _walk(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for entry in path.iterdir():
        leads_back = entry.is_symlink() and path.resolve().is_relative_to(entry.resolve())
        if _is_shown(entry, path) and not leads_back:
            yield from _walk(entry)


def _is_shown(path: Path, root: Path) -> bool:
    """A partition is never hidden, though its column's name may start with an underscore."""
    return not any(name.startswith(_HIDDEN) and "=" not in name for name in path.relative_to(root).parts)


def _may_be_table(file: Path) -> bool:
    return file.suffix.lower() not in _NOTES and file.stem.lower() not in ("readme", "license", "licence")


def _is_pattern(text: str) -> bool:
    return glob.escape(text) != text


def _naturally(file: Path) -> list[str | int]:
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"([0-9]+)", str(file)))]
