"""`Client`: predictions over gRPC, from a gateway or from bare TF Serving.

A gateway validates rows itself. For bare TF Serving, frames and files, the client fetches the model card and does so.
"""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from fitserve_client import DEFAULT_SERVER
from fitserve_client.connection import Connection
from fitserve_client.model import Model
from fitserve_client.plain import plain
from fitserve_client.prediction import Prediction
from fitserve_core.errors import InputError, NotFoundError
from fitserve_core.model.card import CARD_SIGNATURE, Card, Reading
from fitserve_core.model.examples import Run
from fitserve_core.runtime.backend import ModelSpec
from fitserve_core.tables.reading.frames import frame_source
from fitserve_core.wire import Tensors
from fitserve_core.wire.signatures import card_from_signatures

if TYPE_CHECKING:
    from fitserve_client.scoring import Scored

_TRIES = 5

Done = TypeVar("Done")


class Client:
    """A connection to a gateway or to bare TF Serving. Every failure is a FitserveError.

    It is safe to share between threads, and to hand to other processes.

    Args:
        server: The gRPC port, as HOST:PORT. By default it is FITSERVE_SERVER, or 127.0.0.1:8500.
        api_key: Sent with every call. By default it is FITSERVE_API_KEY.
        timeout: Seconds for each request to the server, retries included.
        tls: Whether to use TLS, trusting the usual authorities.
        ca_file: Use TLS, trusting the certificates in this file.
    """

    def __init__(
        self,
        server: str | None = None,
        *,
        api_key: str | None = None,
        timeout: float = 30,
        tls: bool = False,
        ca_file: str | Path | None = None,
    ) -> None:
        self._connect = partial(
            Connection,
            server or os.environ.get("FITSERVE_SERVER") or DEFAULT_SERVER,
            api_key=api_key or os.environ.get("FITSERVE_API_KEY", "").strip(),
            tls=tls,
            ca_file=Path(ca_file).absolute() if ca_file else None,
        )
        self._timeout = timeout
        self._connections = {os.getpid(): self._connect()}
        self._latest: dict[tuple[str, int | None], Model] = {}
        """Saves asking bare TF Serving for the card before each call."""

    def predict(self, model: str, rows: Any, *, version: int | None = None, explain: bool = False) -> Prediction:
        """Predict some rows. One version answers them all, and a DataFrame or rows to explain never go to a canary.

        Args:
            model: The model's name.
            rows: A DataFrame or an Arrow stream, or a row, a record or a list of either. NumPy arrays may stand for
                lists, and bytes for text.
            version: A loaded version, in place of the released one.
            explain: Whether to add each column's share in each prediction of a table model.

        Returns:
            The `predictions`, one for each row, with `notices` on values that are unlike training's.

        Raises:
            InputError: If a row does not fit the model. Its `details` have the row and column of each fault.
        """
        _check_version(version)
        if frame := frame_source(rows):
            rows = frame
        elif not explain:
            rows = plain(rows)
            if reply := self._connection.predict_rows(model, rows, self._deadline(), version):
                return Prediction(**reply)
            if not self._connection.may_be_gateway and (latest := self._latest.get((model, version))):
                # An answer or a refusal counts only if the card that it was checked against is still the served one.
                with suppress(InputError, _ReplacedError):
                    return latest.predict(rows)
        return self._with_one_version(model, version, lambda served: served.predict(rows, explain=explain))

    def card(self, model: str, *, version: int | None = None) -> Card:
        """Fetch the model card of the released version, or of `version`. A model without one gets it from metadata."""
        return self._served(model, version).card

    def score_file(
        self,
        model: str,
        source: Any,
        out: str | Path,
        *,
        version: int | None = None,
        reading: Reading | None = None,
        sheet: str | None = None,
        explain: bool = False,
        progress: Callable[[float], None] = lambda done: None,
    ) -> "Scored":
        """Write a table with one version's predictions to a new file, which appears whole or not at all.

        Args:
            model: The model's name.
            source: The table to score: a file, a folder, a glob pattern, a DataFrame or an Arrow stream.
            out: The file to write. Its name gives the format: .csv, .tsv, either with .gz, .parquet or .xlsx.
            version: A loaded version, in place of the released one.
            reading: The encoding, decimal mark, order of dates and missing markers, where the file leaves them open.
            sheet: A workbook's sheet.
            explain: Whether to add the reasons for each prediction.
            progress: Called with the share of the file that is done.

        Returns:
            How many `rows` were scored, how many were left `unscored` for a bad cell, and `notices` about the file.
        """

        table = frame_source(source) or source  # A stream can be read only once, and the scoring may start again.

        def score(served: Model) -> "Scored":
            return served.score_file(table, out, reading=reading, sheet=sheet, explain=explain, progress=progress)

        return self._with_one_version(model, version, score)

    def close(self) -> None:
        """Close the connection, as leaving a `with` block does."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_connections": {}, "_latest": {}}

    @property
    def _connection(self) -> Connection:
        """Each process has its own, whether it got the client by fork or by pickle."""
        return self._connections.get(pid := os.getpid()) or self._connections.setdefault(pid, self._connect())

    def _deadline(self) -> float:
        return time.monotonic() + self._timeout

    def _with_one_version(self, name: str, wanted: int | None, work: Callable[[Model], Done]) -> Done:
        """If a release takes the version away meanwhile, the work starts again with the new one."""
        for _ in range(_TRIES):
            with suppress(_ReplacedError):
                return work(self._served(name, wanted))
        raise NotFoundError(f"the version of {name} changed on each of {_TRIES} tries; name one with `version`")

    def _served(self, name: str, wanted: int | None) -> Model:
        """The version that is served now. Calls to it stay with that version."""
        _check_version(wanted)
        version, card = self._fetch_card(name, wanted, self._deadline())

        def run(asked: int | None, inputs: Tensors, *, made_up: bool = False) -> Tensors:
            spec = ModelSpec(name, asked, signature=card.signature)
            try:
                answered, outputs = self._connection.predict(spec, inputs, self._deadline(), made_up=made_up)
            except NotFoundError as error:
                raise _ReplacedError(str(error)) from None
            if answered != version:
                raise _ReplacedError(f"{name} version {version} is no longer the served one")
            return outputs

        self._latest[name, wanted] = Model(name, version, card, partial(run, wanted))
        pinned, key = partial(run, version), _key_of(card)
        made_up = partial(pinned, made_up=True)
        return _RemoteModel(
            name, version, card, _with_optional_key(key, pinned) if key else pinned, key=key, run_made_up=made_up
        )

    def _fetch_card(self, name: str, wanted: int | None, deadline: float) -> tuple[int, Card]:
        """A gateway has a card for every model. Bare TF Serving has one only if the model brings it."""
        version, signatures = self._connection.signatures(ModelSpec(name, wanted), deadline)
        spec = ModelSpec(name, version, signature=CARD_SIGNATURE)
        try:
            _, outputs = self._connection.predict(spec, {"unused": np.array([b""], object)}, deadline)
        except InputError:
            if CARD_SIGNATURE in signatures:
                raise
            return version, card_from_signatures(signatures)
        except NotFoundError:
            if self._connection.signatures(ModelSpec(name, wanted), deadline)[0] == version:
                raise
            return self._fetch_card(name, wanted, deadline)  # it was replaced between the two calls
        return version, Card.from_json(outputs["card"][0], f"the card of {name}")


class _RemoteModel(Model):
    is_remote = True


class _ReplacedError(NotFoundError):
    """The version whose card the rows were checked against did not answer."""


def _key_of(card: Card) -> str | None:
    """The column that names a table's rows, unless the model gets it anyway."""
    key = card.key or "id"
    return key if card.targets and all(spec.name != key for spec in card.inputs) else None


def _with_optional_key(key: str, run: Run) -> Run:
    """A gateway records rows under their key, so that outcomes can find them. Bare TF Serving refuses the input."""
    is_accepted = True

    def offer(inputs: Tensors) -> Tensors:
        nonlocal is_accepted
        if is_accepted and key in inputs:
            with suppress(InputError):
                return run(inputs)
            is_accepted = False
        return run({name: tensor for name, tensor in inputs.items() if name != key})

    return offer


def _check_version(version: int | None) -> None:
    if version is not None and not (isinstance(version, int | np.integer) and 0 <= version < 2**63):
        raise InputError(f"{version!r} is not a version number")
