"""Predictions over gRPC, from TF Serving or the embedded model server."""

import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import orjson

from fitserve_client.connection import Connection
from fitserve_core.backend import ModelSpec
from fitserve_core.errors import Detail, InputError, NotFoundError
from fitserve_core.model.card import CARD_SIGNATURE, Card, Reading
from fitserve_core.rows import Batch, Schema, read_rows, schema_for
from fitserve_core.rows.reply import reply_json
from fitserve_core.wire.signatures import card_from_signatures

if TYPE_CHECKING:
    from fitserve_client.scoring import Scored

DEFAULT_SERVER = "127.0.0.1:8500"
_TRIES = 5


class Prediction(NamedTuple):
    model: str
    version: int
    predictions: list[Any]
    """One for each row."""
    notices: list[Detail]

    def to_json(self) -> str:
        """What the gateway would answer."""
        return reply_json(*self).decode()


class _Known(NamedTuple):
    version: int
    card: Card
    schema: Schema


class Client:
    """Safe to share between threads. Every failure is a FitserveError.

    `server` and `api_key` default to FITSERVE_SERVER and FITSERVE_API_KEY. `timeout` is in seconds, for each call.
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
        self._connection = Connection(
            server or os.environ.get("FITSERVE_SERVER") or DEFAULT_SERVER,
            api_key=api_key or os.environ.get("FITSERVE_API_KEY", "").strip(),
            tls=tls,
            ca_file=Path(ca_file) if ca_file else None,
        )
        self._timeout = timeout
        self._known: dict[tuple[str, int | None], _Known] = {}

    def predict(self, model: str, rows: Any, *, version: int | None = None) -> Prediction:
        """`rows` is a row, a record or a list of either. Arrays may stand for lists, and bytes for strings."""
        document, deadline = _plain(rows), self._deadline()
        known = self._known.get((model, version)) or self._learn(model, version, deadline)
        for _ in range(_TRIES):
            # An answer or a refusal counts only if the card that it was checked against is still the served one.
            try:
                batch = read_rows(known.card, known.schema, document)
                spec = ModelSpec(model, version, signature=known.card.signature)
                answered, outputs = self._connection.predict(spec, batch.tensors, deadline)
            except InputError:
                if (current := self._learn(model, version, deadline)).version == known.version:
                    raise
                known = current
                continue
            if answered == known.version:
                return Prediction(model, answered, _lists(known.schema.predictions(outputs, batch.rows)), batch.notices)
            known = self._learn(model, version, deadline)
        raise NotFoundError(f"the version of {model} changed on each of {_TRIES} tries; name one with `version`")

    def card(self, model: str, *, version: int | None = None) -> Card:
        """The model's own card or, if it has none, one made from its signatures."""
        return self._learn(model, version, self._deadline()).card

    def score_file(
        self,
        model: str,
        source: str | Path,
        out: str | Path,
        *,
        version: int | None = None,
        reading: Reading | None = None,
        sheet: str | None = None,
        progress: Callable[[float], None] = lambda done: None,
    ) -> "Scored":
        """Write `source` with its predictions to `out`, whole or not at all. One version scores every row."""
        from fitserve_client.scoring import score_file  # the table reader would slow every start

        version, card, schema = self._learn(model, version, self._deadline())
        spec = ModelSpec(model, version, signature=card.signature)

        def predict(batch: Batch) -> Any:
            return schema.predictions(self._connection.predict(spec, batch.tensors, self._deadline())[1], batch.rows)

        return score_file(
            card, predict, Path(source), Path(out), overrides=reading or Reading(), sheet=sheet, progress=progress
        )

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _deadline(self) -> float:
        return time.monotonic() + self._timeout

    def _learn(self, model: str, wanted: int | None, deadline: float, tries: int = _TRIES) -> _Known:
        if wanted is not None and not 0 <= wanted < 2**63:
            raise InputError(f"{wanted} is not a version number")
        version, signatures = self._connection.signatures(ModelSpec(model, wanted), deadline)
        if CARD_SIGNATURE not in signatures:
            card = card_from_signatures(signatures)
        else:
            spec = ModelSpec(model, version, signature=CARD_SIGNATURE)
            try:
                _, outputs = self._connection.predict(spec, {"unused": np.array([b""], object)}, deadline)
            except NotFoundError:  # it was replaced between the two calls
                if tries == 1:
                    raise
                return self._learn(model, wanted, deadline, tries - 1)
            card = Card.from_json(outputs["card"][0], f"the card of {model}")
        known = self._known[model, wanted] = _Known(version, card, schema_for(card))
        return known


def _plain(value: Any) -> Any:
    """Arrays, tuples and mappings as the lists and dicts that JSON would give."""
    if isinstance(value, np.ndarray | np.generic):
        return (value.astype(str) if value.dtype.kind == "M" else value).tolist()
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return value


def _lists(predictions: Any) -> list[Any]:
    if isinstance(predictions, list):
        return predictions
    return list(orjson.loads(orjson.dumps(predictions, option=orjson.OPT_SERIALIZE_NUMPY)))
