"""The commands that copy models to and from a bucket."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, NoReturn

from typer import Argument, Exit, Option

from fitserve.commands import complain, options, say
from fitserve.defaults import DEFAULT_MODELS
from fitserve.extras import require
from fitserve_core.errors import FitserveError, NotFoundError, StoreError
from fitserve_core.store import Store, release

if TYPE_CHECKING:
    from fitserve_core.store.bucket.mirror import Mirror
    from fitserve_core.store.bucket.transfer import Transfer

_EVERY_MODEL = "The store"

Url = Annotated[
    str, Argument(help="s3://BUCKET/PATH, gs://BUCKET/PATH, az://CONTAINER/PATH, or a folder.", show_default=False)
]


def push(
    url: Url,
    names: Annotated[list[str] | None, Argument(help="The models; all by default.", show_default=False)] = None,
    models: options.Models = DEFAULT_MODELS,
) -> None:
    """Copy versions and releases to a bucket or folder. It never undoes a release that this store has not seen."""
    require("bucket", "Pushing")
    from fitserve_core.store.bucket import transfer
    from fitserve_core.store.bucket.bucket import Bucket

    store, bucket, failed = Store(models), Bucket(url, make_folder=True), False
    if not (names := names or store.names()):
        raise NotFoundError(f"{models} has no models to push")
    for name in names:
        store.require(name)
    bucket.latest()  # An unreachable bucket then gives one error, not one for each model.
    for name in names:
        try:
            done = transfer.push(store, bucket, name)
            say(_summary(name, "pushed", done))
            _name_broken_callers(store, name, done)
        except StoreError as error:
            complain(error)
            failed = True
    raise Exit(1 if failed else 0)


def pull(
    url: Url,
    follow: Annotated[bool, Option("--follow", help="Keep pulling until stopped, through any outage.")] = False,
    every: Annotated[float, Option(min=0.05, max=86400, help="Seconds between polls, with --follow.")] = 2,
    keep: Annotated[
        int | None, Option(min=0, help="Hold only the versions in use and this many of the newest, as prune does.")
    ] = None,
    models: options.Models = DEFAULT_MODELS,
) -> None:
    """Copy versions and releases from a bucket or folder. A server on this store follows them."""
    require("bucket", "Pulling")
    from fitserve_core.store.bucket.bucket import Bucket
    from fitserve_core.store.bucket.mirror import Mirror

    mirror = Mirror(Store(models), Bucket(url), keep)
    if follow:
        say(f"Following {url}.")
        _follow(mirror, every)
    errors = 0
    for _, error in _refresh(mirror):
        complain(error)
        errors += 1
    if not errors and not mirror.names:
        say(f"Nothing has been pushed to {url} yet.")
    raise Exit(1 if errors else 0)


def _follow(mirror: "Mirror", seconds: float) -> NoReturn:
    """Poll for ever. A failure is reported when it begins and when it ends, not on each poll."""
    failing: set[str] = set()
    while True:
        errors = dict(_refresh(mirror))
        for subject in errors.keys() - failing:
            complain(errors[subject])
            say(f"{subject} stays as it is, and the pull is tried again.")
        if _EVERY_MODEL in errors:
            failing.add(_EVERY_MODEL)
        else:
            for subject in failing - errors.keys():
                say(f"{subject} follows the bucket again.")
            failing = set(errors)
        time.sleep(seconds)


def _refresh(mirror: "Mirror") -> Iterator[tuple[str, FitserveError]]:
    """Pull what has changed. Yields each error, with the model that it holds up."""
    try:
        changed = mirror.changed()
    except StoreError as error:
        yield _EVERY_MODEL, error
        return
    for name, number in changed.items():
        try:
            done = mirror.pull(name, number)
            say(_pulled(name, done))
            _name_broken_callers(mirror.store, name, done)
        except StoreError as error:
            yield name, error


def _name_broken_callers(store: Store, name: str, done: "Transfer") -> None:
    """A transfer only copies a release that `promote --force` or `rollback` made elsewhere, so it goes on."""
    for warning in store.broken_callers(name, done.before, done.after):
        say(f"Warning: {warning}")


def _pulled(name: str, done: "Transfer") -> str:
    summary = _summary(name, "pulled", done)
    if done.after.log != done.source.log:
        return f"{summary}. This store's release is newer than the bucket's, so it stays; push it"
    if not release.descends(done.after, done.before):
        replaced = release.describe(done.before)
        return f"{summary}. That replaces this store's own release, which was never pushed ({replaced})"
    return summary


def _summary(name: str, verb: str, done: "Transfer") -> str:
    copied = f"{verb} version {', '.join(map(str, done.copied))}" if done.copied else "no new version"
    is_same = done.after.log == done.before.log and release.descends(done.after, done.before)
    return f"{name}: {copied}; {'still' if is_same else 'now'} {release.describe(done.after)}"
