"""Merging what training has to say of each target into one list of warnings or objections."""

from collections.abc import Iterable, Mapping

from fitserve_core.tables.reading.cells import quote


def merged(by_target: Mapping[str, Iterable[str]], opening: str = "For {}: ") -> list[str]:
    """All the sentences. One that holds for every target comes once, and any other after its target's `opening`."""
    own = {name: list(sentences) for name, sentences in by_target.items()}
    common = set.intersection(*map(set, own.values()))
    named = (each if each in common else opening.format(quote(name)) + each for name in own for each in own[name])
    return list(dict.fromkeys(named))
