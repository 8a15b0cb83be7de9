"""Which versions of a model to load and unload. Pure functions of the present state."""

from collections.abc import Set
from typing import NamedTuple


class Policy(NamedTuple):
    latest: int | None = 1
    """How many of the highest versions to serve. None means all."""
    specific: frozenset[int] = frozenset()
    """Where there are any, these and no others."""


class Plan(NamedTuple):
    wanted: Set[int]
    unload: Set[int]


def plan(policy: Policy, usable: Set[int], loaded: Set[int]) -> Plan:
    """`usable` are the versions on disk that have not failed to load.

    Nothing is unloaded until all that should take its place is loaded, so a version that is half
    copied, corrupt or missing evicts no good one.
    """
    wanted = policy.specific or set(sorted(usable, reverse=True)[: policy.latest])
    return Plan(wanted & usable, loaded - wanted if wanted and wanted <= loaded else set())
