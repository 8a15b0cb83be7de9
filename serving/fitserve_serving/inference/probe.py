"""Finding out whether the backend serves a version, and serves it rightly."""

import time
from collections.abc import Callable
from typing import Literal, NamedTuple

from fitserve_core.backend import Backend, ModelSpec
from fitserve_core.errors import AuthError, DeadlineError, FitserveError, NotFoundError, StoreError, UnavailableError
from fitserve_core.model.card import Card
from fitserve_core.model.examples import check_examples
from fitserve_serving.inference.version import ServedVersion

State = Literal["ready", "loading", "failed", "unreachable", "unreleased"]

_STATUS_SECONDS = 6
_EXAMPLE_SECONDS = 30
_RECHECK_SECONDS = 10
_LOADING_SECONDS = 30


class Health(NamedTuple):
    state: State
    error: str | None = None


class Probe:
    """One version under one of the backend's names. Call `run` from one thread at a time."""

    def __init__(self, backend: Backend, spec: ModelSpec, read_card: Callable[[], Card]) -> None:
        self.version: ServedVersion | None = None
        """There from the first right answer until it fails. One replica's silence does not take it away."""
        self.health = Health("loading")
        self._backend, self._spec, self._read_card = backend, spec, read_card
        self._checked = 0.0
        self._last_seen = time.monotonic()

    @property
    def is_ready(self) -> bool:
        return self.health.state == "ready"

    def run(self) -> None:
        try:
            self.health = self._ask()
        except NotFoundError:
            self.health = self._not_loaded()
        except (UnavailableError, DeadlineError, AuthError) as error:
            self.health, self._last_seen = Health("unreachable", str(error)), time.monotonic()
        except FitserveError as error:
            self.health = Health("failed", str(error))
        if self.health.state == "failed":
            self.version = None

    def _ask(self) -> Health:
        now, version = time.monotonic(), self.version
        is_fresh = self.is_ready and now - self._checked < _RECHECK_SECONDS
        card = version.card if version and is_fresh else self._card()
        status = self._backend.status(self._spec, now + _STATUS_SECONDS)[0]
        if status.state != "AVAILABLE":
            return Health("failed", status.error) if status.error else self._not_loaded()
        self._last_seen = now
        if not is_fresh:
            deadline = now + _EXAMPLE_SECONDS
            if version is None or version.card != card:
                version = ServedVersion(
                    self._backend, self._spec, card, self._backend.signatures(self._spec, deadline)[1]
                )
            check_examples(card, lambda inputs: version.send(inputs, deadline))
            self.version, self._checked = version, now
        return Health("ready")

    def _card(self) -> Card:
        """A version never changes, so one that is in service needs no store."""
        try:
            return self._read_card()
        except StoreError:
            if self.version is None:
                raise
            return self.version.card

    def _not_loaded(self) -> Health:
        if time.monotonic() - self._last_seen < _LOADING_SECONDS:
            return Health("loading")
        return Health("failed", f"the model server has not loaded it in {_LOADING_SECONDS} seconds; its log says why")
