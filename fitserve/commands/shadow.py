"""`fitserve shadow`."""

from functools import partial
from typing import Annotated

from typer import Argument, Option

from fitserve.commands import options, say
from fitserve.commands.releases import change_release
from fitserve.training import DEFAULT_MODELS
from fitserve_core.errors import InputError
from fitserve_core.store import release


def shadow(
    name: options.Name,
    version: Annotated[int | None, Argument(help="One of its stored versions.", show_default=False)] = None,
    off: Annotated[bool, Option("--off", help="End the shadow.")] = False,
    models: options.Models = DEFAULT_MODELS,
) -> None:
    """Also run a version on live requests. Callers never see its answers."""
    if off == (version is not None):
        raise InputError("give either a version or --off")
    state = change_release(models, name, partial(release.shadow, version=version))
    if off:
        say(f"{name} has no shadow now.")
    else:
        say(f"{name} also runs version {version} on live requests. Callers still get version {state.released}.")
        say(f"/models/{name} says how far the two disagree.")
