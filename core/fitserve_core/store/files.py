"""Writes that survive a crash: whole or not at all."""

import os
from collections.abc import Mapping
from pathlib import Path


def replace_files(contents: Mapping[Path, bytes]) -> None:
    """Replace each file, in order. All are written first, so a full disk changes none of them.

    The caller holds the store's lock, so the drafts need no unique names.
    """
    drafts = {path: path.with_name(f".{path.name}.draft") for path in contents}
    try:
        for path, draft in drafts.items():
            draft.write_bytes(contents[path])
            _publishable(draft)
        for path, draft in drafts.items():
            move(draft, path)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def seal(folder: Path) -> None:
    """Get a tree onto the disk, readable by a server that runs as another user."""
    for path in (*folder.rglob("*"), folder):
        _publishable(path)


def move(source: Path, target: Path) -> None:
    source.replace(target)
    _sync(target.parent)


def make_folder(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    _publishable(folder)
    _sync(folder.parent)


def _publishable(path: Path) -> None:
    mode, readable = path.stat().st_mode, 0o555 if path.is_dir() else 0o444
    if mode & readable != readable:
        path.chmod(mode | readable)
    _sync(path)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
