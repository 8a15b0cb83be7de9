"""What the gateway serves: the store's releases, as far as the backend bears them out."""

import threading
import time
from functools import partial
from typing import NamedTuple

from fitserve_core.backend import Backend
from fitserve_core.errors import StoreError
from fitserve_core.store import Store
from fitserve_core.store.config import canary_name
from fitserve_core.store.store import unknown_model
from fitserve_serving.gateway.route import Route
from fitserve_serving.gateway.slot import Health, Slot
from fitserve_serving.logs import log


class Service(NamedTuple):
    """How one model is served right now."""

    health: Health
    """Of the released version."""
    route: Route | None = None
    """The released version or, until that answers rightly, the release before it."""
    answers: bool = False
    canary: Route | None = None
    canary_share: float = 0
    canary_health: Health | None = None


class ServedModel:
    def __init__(self, name: str, store: Store, backend: Backend, merge: bool) -> None:
        self.name = name
        self.service = Service(Health("loading"))
        self._store, self._backend, self._merge = store, backend, merge
        self._slots: dict[tuple[str, int], Slot] = {}
        self._lock = threading.Lock()
        self._refreshed = 0.0

    def refresh(self, patience: float = -1) -> None:
        """Read the release and ask the backend. Callers who arrive together share one refresh."""
        asked = time.monotonic()
        if self._lock.acquire(timeout=patience):
            try:
                if self._refreshed <= asked:
                    self._refreshed = time.monotonic()
                    before, self.service = self.service, self._survey()
                    self._log_change(before, self.service)
            finally:
                self._lock.release()

    def _survey(self) -> Service:
        try:
            release = self._store.release(self.name)
        except StoreError as error:
            return Service(Health("failed", str(error)))
        if release.released is None:
            return Service(Health("unreleased", f"`fitserve promote {self.name} VERSION` releases one"))
        earlier, self._slots = self._slots, {}

        def probed(served_as: str, version: int) -> Slot:
            card = partial(self._store.card, self.name, version)
            slot = earlier.get((served_as, version)) or Slot(self._backend, served_as, version, card, merge=self._merge)
            self._slots[served_as, version] = slot
            slot.probe()
            return slot

        released = serving = probed(self.name, release.released)
        before = self.service.route.version if self.service.route else release.rollback_target
        if released.route is None and before is not None and before != release.released:
            serving = probed(self.name, before)
        service = Service(released.health, serving.route, serving.health.state == "ready")
        if release.canary is None:
            return service
        canary = probed(canary_name(self.name), release.canary.version)
        return service._replace(
            canary=canary.route if canary.health.state == "ready" else None,
            canary_share=release.canary.percent / 100,
            canary_health=canary.health,
        )

    def _log_change(self, before: Service, after: Service) -> None:
        if after.health.state != before.health.state and after.health.state in ("failed", "unreachable"):
            log.warning("%s: %s: %s", self.name, after.health.state, after.health.error)
        elif after.route and after.answers and (after.route is not before.route or not before.answers):
            log.info("%s is served at version %d", self.name, after.route.version)


class Catalog:
    def __init__(self, store: Store, backend: Backend, *, merge: bool) -> None:
        self.store = store
        self.models: dict[str, ServedModel] = {}
        """Replaced and never changed, so readers need no lock."""
        self._new_model = partial(ServedModel, store=store, backend=backend, merge=merge)
        self._all_tried = False

    def refresh(self) -> None:
        self.models = {name: self.models.get(name) or self._new_model(name) for name in self.store.names()}
        for model in self.models.values():
            model.refresh()
        # Once true it stays true: a model that is added later must not take the gateway out of service.
        self._all_tried |= all(model.service.health.state != "loading" for model in self.models.values())

    def model(self, name: str) -> ServedModel:
        try:
            return self.models[name]
        except KeyError:
            raise unknown_model(name, list(self.models)) from None

    @property
    def is_ready(self) -> bool:
        released = [model.service for model in self.models.values() if model.service.health.state != "unreleased"]
        return self._all_tried and (not released or any(service.answers for service in released))
