"""The one prediction path. It knows nothing of HTTP."""

import random
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from fitserve_core.errors import InputError, ModelError, NotFoundError, UnavailableError
from fitserve_core.rows import Batch
from fitserve_serving.gateway.catalog import ServedModel
from fitserve_serving.gateway.route import Route

Reader = Callable[[Route], Batch]
"""Checks the caller's rows against a version's card. It is called again if the version changes."""

_SWAP_SECONDS = 5
"""How long to look for a version that the backend has just replaced."""


class Answer(NamedTuple):
    route: Route
    batch: Batch
    predictions: Any


def predict(model: ServedModel, read: Reader, deadline: float) -> Answer:
    give_up = min(deadline, time.monotonic() + _SWAP_SECONDS)
    pause = 0.0
    while True:
        route, batch = _choose(model, read)
        try:
            outputs = route.run(batch, deadline)
        except NotFoundError:
            if time.monotonic() > give_up or model.service.health.state == "failed":
                raise _not_ready(model) from None
            time.sleep(pause)
            pause = min(2 * pause + 0.005, 0.1)
            model.refresh(patience=1)
        except ModelError as error:
            raise UnavailableError(f"{model.name} version {route.version} cannot answer: {error}") from None
        else:
            return Answer(route, batch, route.schema.predictions(outputs, batch.rows))


def _choose(model: ServedModel, read: Reader) -> tuple[Route, Batch]:
    service = model.service
    if service.canary and random.random() < service.canary_share:
        try:
            return service.canary, read(service.canary)
        except InputError:
            pass  # a canary with other inputs must not fail today's callers
    if service.route is None:
        raise _not_ready(model)
    return service.route, read(service.route)


def _not_ready(model: ServedModel) -> NotFoundError | UnavailableError:
    state, error = model.service.health
    if state == "unreleased":
        return NotFoundError(f"{model.name} has no released version; {error}")
    return UnavailableError(f"{model.name} is not being served: {error or 'it is still loading'}")
