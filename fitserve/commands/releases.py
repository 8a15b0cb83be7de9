"""The commands that change the store without training: promote, rollback, canary, shadow, prune and delete."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from fitserve.commands import complain, options, say
from fitserve.commands.show import say_objections_and_warnings
from fitserve.defaults import DEFAULT_MODELS
from fitserve.extras import require
from fitserve_core.errors import InputError, ModelError, StoreError
from fitserve_core.store import Store, release
from fitserve_core.store.release import Release
from fitserve_core.tables.reading.cells import plural

Force = Annotated[bool, Option("--force", help="Go on even if its inputs or outputs differ from the release's.")]


def promote(
    name: options.Name, version: options.Version, force: Force = False, models: options.Models = DEFAULT_MODELS
) -> None:
    """Release a version. It ends a canary."""
    _change_release(models, name, partial(release.promote, version=version), force=force, repair=True)
    _repeat_objections(models, name, version)
    say(f"Released {name} version {version}.")


def rollback(name: options.Name, models: options.Models = DEFAULT_MODELS) -> None:
    """Go back to the release before this one. It ends a canary."""
    version = _change_release(models, name, release.rollback, force=True).released
    assert version is not None
    _repeat_objections(models, name, version)
    say(f"Rolled {name} back to version {version}.")


def canary(
    name: options.Name,
    version: options.Version,
    percent: Annotated[float, Option(min=0, max=100, help="Its share of the calls; 0 ends the canary.")],
    force: Force = False,
    models: options.Models = DEFAULT_MODELS,
) -> None:
    """Send a share of the traffic to another version."""
    state = _change_release(models, name, partial(release.canary, version=version, percent=percent), force=force)
    if state.canary:
        _repeat_objections(models, name, version)
        say(
            f"{name} sends {percent:g}% of its requests to version {version}, and the rest to version {state.released}."
        )
    else:
        say(f"{name} has no canary now.")


def shadow(
    name: options.Name,
    version: Annotated[int | None, Argument(help="One of its stored versions.", show_default=False)] = None,
    off: Annotated[bool, Option("--off", help="End the shadow.")] = False,
    models: options.Models = DEFAULT_MODELS,
) -> None:
    """Also run a version on live requests. Callers never see its answers."""
    if off == (version is not None):
        raise InputError("give either a version or --off")
    state = _change_release(models, name, partial(release.shadow, version=version))
    if version is None:
        say(f"{name} has no shadow now.")
    else:
        _repeat_objections(models, name, version)
        say(f"{name} also runs version {version} on live requests. Callers still get version {state.released}.")
        say(f"/models/{name} says how far the two disagree.")


def prune(
    keep: Annotated[int, Option(min=0, help="How many of the newest versions to keep.")],
    name: Annotated[str | None, Argument(help="The model; all by default.", show_default=False)] = None,
    models: options.Models = DEFAULT_MODELS,
) -> None:
    """Remove old versions, but never the released one, the canary, the shadow or the one for a rollback."""
    from fitserve_core.store.writer import Writer

    store = Store(models)
    writer, damaged = Writer(store), False
    for each in [name] if name else store.names():
        try:
            removed = writer.prune(each, keep)
        except StoreError as error:
            complain(error)
            damaged = True
        else:
            say(f"{each}: removed {'version ' + ', '.join(map(str, removed)) if removed else 'nothing'}")
    raise Exit(1 if damaged else 0)


def delete(name: options.Name, models: options.Models = DEFAULT_MODELS) -> None:
    """Remove a model from the store, with all its versions and logs. Servers stop serving it."""
    from fitserve_core.store.writer import Writer

    versions = Writer(Store(models)).delete(name)
    say(f"Deleted {name}, with {plural(len(versions), 'version')}. Its records and any copy in a bucket stay.")


def _repeat_objections(models: Path, name: str, version: int) -> None:
    with suppress(StoreError):  # The release has been made, and `models` names a damaged card.
        card = Store(models).card(name, version)
        say_objections_and_warnings(name, version, card.objections, card.warnings)


def _change_release(
    models: Path, name: str, step: Callable[[Release], Release], *, force: bool = False, repair: bool = False
) -> Release:
    """Apply `step` and return the new release. A change of inputs or outputs is refused or, with `force`, named."""
    from fitserve_core.store.writer import Writer

    store, warnings = Store(models), []

    def guarded(before: Release) -> Release:
        after = step(before)
        warnings.extend(store.broken_callers(name, before, after))
        if warnings and not force:
            raise InputError(f"{warnings[0]} Nothing changed. To go on anyway, add --force.")
        return after

    def check(version: int) -> None:
        require("train", "Loading a version before its release")
        from fitserve_core.runtime.importing import check_version

        try:
            check_version(store.folder(name, version))
        except (ModelError, StoreError) as error:
            raise ModelError(f"{name} version {version} cannot be served, so nothing changed: {error}") from None

    state = Writer(store).change(name, guarded, check, repair=repair)
    for warning in warnings:
        say(f"Warning: {warning}")
    return state
