"""The input and output of a fit: the released version that it must match, and the model that is to be stored."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from fitserve_core import notebook
from fitserve_core.model.card import DEFAULT_SIGNATURE, Card
from fitserve_core.model.heads import Heads
from fitserve_core.model.report import Report
from fitserve_core.wire import Tensors

Computation = Callable[[dict[str, Any]], dict[str, Any]]
"""TensorFlow operations from the card's inputs, by name, to named outputs."""


class Loaded(Protocol):
    """A version, loaded as the model server loads it."""

    def run(self, inputs: Tensors, signature: str = DEFAULT_SIGNATURE) -> Tensors:
        """The outputs of `signature` for these inputs."""


@dataclass(frozen=True)
class Incumbent:
    """The released version, which a new one has to match."""

    version: int
    folder: Path
    card: Card
    model: Loaded

    def with_only(self, target: str) -> "Incumbent | None":
        """This version as if it had only the target of this name. None if it has no such target."""
        if not (card := self.card.by_target().get(target)):
            return None
        return replace(self, card=card, model=_OneHead(self.model, Heads(self.card.targets), target))


@dataclass(frozen=True)
class _OneHead:
    model: Loaded
    heads: Heads
    target: str

    def run(self, inputs: Tensors, signature: str = DEFAULT_SIGNATURE) -> Tensors:
        return self.heads.split(self.model.run(inputs, signature))[self.target]


@dataclass(frozen=True)
class Fitted:
    """A trained model, ready to be exported."""

    card: Card
    """With `examples` whose outputs come from the fit itself, so that the export can be checked."""
    report: Report
    compute: Computation
    """Gives the outputs of all signatures. Its weights are constants."""
    other_signatures: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The names of each one's outputs. The default signature has the card's."""
    extra_files: Mapping[str, bytes] = field(default_factory=dict)
    """Written to `assets.extra/`, and never served."""


@dataclass(frozen=True)
class Trained:
    """A stored version."""

    name: str
    version: int
    released: bool
    card: Card
    objections: tuple[str, ...]
    """Why it was not released, other than because that was asked for."""
    breaks_callers: bool = False
    """Whether it was held back with other inputs or outputs than the released version's."""

    def __repr__(self) -> str:
        return f"<Trained {self._title}: {self.card.summary}>"

    def _repr_html_(self) -> str:
        objections = notebook.bullets(f"Objection: {objection}" for objection in self.objections)
        return notebook.heading(self._title) + objections + self.card._repr_html_()

    @property
    def _title(self) -> str:
        state = "released" if self.released else "held back by the gate" if self.objections else "not released"
        return f"{self.name}, version {self.version} ({state})"
