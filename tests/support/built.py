"""Folders that take long to build, kept in pytest's cache for as long as their sources stay the same."""

import hashlib
import shutil
import sys
from importlib.metadata import distributions
from pathlib import Path

from filelock import FileLock

ROOT = Path(__file__).parents[2]


def copy_of_built(config, build, sources, target):
    """Fill `target` as `build(folder)` would. `sources` are the paths in the checkout that decide what it makes.

    Of several workers, the first builds and the others wait for it. `pytest --cache-clear` builds anew.
    """
    cache = config.cache.mkdir(build.__name__)
    built = cache / _digest(sources)
    with FileLock(cache / "lock"):
        if not built.exists():
            for outdated in cache.glob("*/"):
                shutil.rmtree(outdated)
            build(cache / "unfinished")
            (cache / "unfinished").rename(built)
        return shutil.copytree(built, target)


def _digest(sources):
    packages = sorted(f"{package.name} {package.version}" for package in distributions())
    digest = hashlib.sha256(f"{ROOT} {sys.version} {packages}".encode())
    for path in sorted(path for source in sources for path in (ROOT / source, *(ROOT / source).rglob("*"))):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(bytes(path) + path.read_bytes())
    return digest.hexdigest()
