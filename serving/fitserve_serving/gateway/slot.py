"""Finding out whether the backend serves a version, and serves it rightly."""

import time
from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

from fitserve_core.backend import Backend, ModelSpec
from fitserve_core.errors import AuthError, DeadlineError, FitserveError, NotFoundError, UnavailableError
from fitserve_core.model.card import Card
from fitserve_core.model.examples import check_examples
from fitserve_serving.gateway.route import Route

State = Literal["ready", "loading", "failed", "unreachable", "unreleased"]

_STATUS_SECONDS = 3
_EXAMPLE_SECONDS = 30
_RECHECK_SECONDS = 10
_LOADING_SECONDS = 30


class Health(NamedTuple):
    state: State
    error: str | None = None


class Slot:
    """One version under one of the backend's names. Call `probe` from one thread at a time."""

    def __init__(
        self, backend: Backend, served_as: str, version: int, card: Callable[[], Card], *, merge: bool
    ) -> None:
        self.route: Route | None = None
        """There from the first right answer until a wrong one. One replica's silence does not take it away."""
        self.health = Health("loading")
        self._backend = backend
        self._spec = ModelSpec(served_as, version)
        self._card = card
        self._new_route = partial(Route, backend, served_as, version, merge=merge)
        self._checked = 0.0
        self._last_seen = time.monotonic()

    def probe(self) -> Health:
        try:
            self.health = self._probe()
        except NotFoundError:
            self.health = self._not_loaded()
        except (UnavailableError, DeadlineError, AuthError) as error:
            self.health, self._last_seen = Health("unreachable", str(error)), time.monotonic()
        except FitserveError as error:
            self.health, self.route = Health("failed", str(error)), None
        return self.health

    def _probe(self) -> Health:
        now = time.monotonic()
        is_fresh = self.health.state == "ready" and now - self._checked < _RECHECK_SECONDS
        card = self.route.card if self.route and is_fresh else self._card()
        status = self._backend.status(self._spec, now + _STATUS_SECONDS)[0]
        if status.state != "AVAILABLE":
            return Health("failed", status.error) if status.error else self._not_loaded()
        self._last_seen = now
        if not is_fresh:
            route = self.route if self.route and self.route.card == card else self._new_route(card)
            check_examples(card, lambda inputs: route.send(inputs, now + _EXAMPLE_SECONDS))
            self.route, self._checked = route, now
        return Health("ready")

    def _not_loaded(self) -> Health:
        if time.monotonic() - self._last_seen < _LOADING_SECONDS:
            return Health("loading")
        return Health("failed", f"the model server has not loaded it in {_LOADING_SECONDS} seconds; its log says why")
