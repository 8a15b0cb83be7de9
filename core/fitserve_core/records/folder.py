"""The layout of the folder of records. Every file of rows has one writer, so any number of servers can share it.

MODEL/records/vNUMBER-ID-TOKEN.jsonl   a line for each row that this version predicted
MODEL/outcomes/TOKEN.jsonl             a line for each true value of one table and target
MODEL/matches.parquet                  which prediction each outcome has been matched to
MODEL/matches-HASH.parquet             the same, for each of several targets
MODEL/live.json                        what `fitserve outcomes` last measured
"""

import os
import re
import secrets
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from fitserve_core.errors import SetupError
from fitserve_core.files import make_private_folder
from fitserve_core.model.card import Card
from fitserve_core.store.store import check_name

_OUR_FILE = re.compile(r"(v\d+-[0-9a-f]*-)?[0-9a-f]{16}\.jsonl")
_TEMPORARY_FILE = re.compile(r"[0-9a-f]{16}\.(tmp|draft)\Z")


@dataclass(frozen=True)
class RecordFolder:
    """The paths under the folder that `--record` names. Files that its owner keeps there are never listed."""

    root: Path

    def records(self, model: str) -> list[Path]:
        """The model's files of records, sorted by name."""
        return self._files(f"{check_name(model)}/records/v*")

    def outcomes(self, model: str) -> list[Path]:
        """The model's files of outcomes, sorted by name."""
        return self._files(f"{check_name(model)}/outcomes/*")

    def all_rows(self) -> list[Path]:
        """The records and outcomes of every model."""
        return self._files("*/records/*") + self._files("*/outcomes/*")

    def temporary_files(self, model: str = "*") -> list[Path]:
        """The temporary files that a command is writing, or left behind when it was killed."""
        hidden = (path for part in ("records", "outcomes") for path in self.root.glob(f"{model}/{part}/.*"))
        return [path for path in hidden if _TEMPORARY_FILE.search(path.name)]

    def matches(self, model: str, target: str | None = None) -> Path:
        """The file that says which prediction each outcome was matched to. `target` names one of several."""
        ending = "" if target is None else f"-{zlib.crc32(target.encode()):08x}"
        return self.root / check_name(model) / f"matches{ending}.parquet"

    def live(self, model: str) -> Path:
        """The file of the model's live figures."""
        return self.root / check_name(model) / "live.json"

    def new_records(self, model: str, version: str) -> Path:
        """An unused path for the records of the version with that `version_name`."""
        return self.root / model / "records" / f"{version}-{secrets.token_hex(8)}.jsonl"

    def new_outcomes(self, model: str) -> Path:
        """An unused path for a file of the model's outcomes."""
        return self.root / check_name(model) / "outcomes" / f"{secrets.token_hex(8)}.jsonl"

    @contextmanager
    def locked(self, model: str, part: Literal["records", "outcomes"], *, shared: bool = False) -> Iterator[None]:
        """A readers-writer lock on a model's records or outcomes. Servers share it while they append."""
        import fcntl  # Windows lacks it, and `fitserve show` imports this module there.

        make_private_folder(folder := self.root / model)
        with open(folder / f".{part}.lock", "a+b", opener=partial(os.open, mode=0o600)) as file:
            fcntl.flock(file, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
            yield

    def _files(self, pattern: str) -> list[Path]:
        return sorted(path for path in self.root.glob(pattern) if _OUR_FILE.fullmatch(path.name))


def prepare(root: Path) -> None:
    """Create the folder, or raise SetupError. A server that was told to record must not start without it."""
    try:
        make_private_folder(root)
    except OSError as error:
        raise SetupError(f"the folder for records, {root}, cannot be made: {error.strerror}") from None
    if not os.access(root, os.W_OK | os.X_OK):
        raise SetupError(f"the folder for records, {root}, cannot be written by this user")


def version_name(number: int, card: Card) -> str:
    """A version's number and id, as the files about it are named."""
    return f"v{number}-{card.id}"


def version_of(records: Path) -> tuple[int, str]:
    """The number and id of the version whose records are in that file."""
    number, id, _ = records.name.removeprefix("v").split("-")
    return int(number), id


def model_of(rows: Path) -> str:
    """The model that a file of records or outcomes belongs to."""
    return rows.parent.parent.name
