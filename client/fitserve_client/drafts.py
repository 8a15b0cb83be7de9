"""Writing a file so that it appears whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fitserve_core.errors import InputError


@contextmanager
def new_file(out: Path) -> Iterator[BinaryIO]:
    """A hidden draft that takes the place of `out` once it is complete."""
    try:
        if out.exists() and not out.is_file():
            raise InputError(f"{out} is not a regular file. Name a file for the table.")
        target = Path(os.path.realpath(out))
        draft = target.with_name(f".scored-{secrets.token_hex(8)}.draft")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{out} cannot be written: {error.strerror or error}") from None
