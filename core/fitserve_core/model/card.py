"""The card: what a version takes, what it gives, and how good it is.

Callers can read a card, so it holds statistics and made-up examples, never rows or paths of the user's.
"""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from fitserve_core import notebook
from fitserve_core.model import documents
from fitserve_core.model.forecast import Forecast
from fitserve_core.model.score import Score
from fitserve_core.tables.reading.cells import plural, quote, quote_all

CARD_FILE = "assets.extra/card.json"
DEFAULT_SIGNATURE = "serving_default"
CARD_SIGNATURE = "fitserve_card"
"""Takes a string vector `unused` and gives the card's JSON as the one element of `card`."""
ACTIVATIONS_SIGNATURE = "activations"
"""On a network: takes `inputs` and gives each layer's activations as `layer_1`, `layer_2` and so on."""
ORIGINAL_SIGNATURE = "original"
"""On an imported model that was given labelled rows: the signature that it came with, with its own tensors."""

ColumnKind = Literal["boolean", "date", "time", "number", "text", "category"]
"""The table of kinds, in the order in which training tries them. Each has a module of its name in `columns/`."""
Unparsed = tuple[int, ...] | Literal["any"]
Task = Literal["regression", "classification"]
OutputType = Literal["value", "probability", "logits"]
"""What an imported network gives for a target."""
PixelRange = Literal["0..255", "0..1", "-1..1"]


class TensorSpec(Struct, frozen=True):
    """The name, dtype and shape of one input or output."""

    name: str
    dtype: str
    """A NumPy name such as "float32", or "string"."""
    shape: tuple[int | None, ...] | None
    """None for a dimension of any size, or in place of the shape for any rank."""

    @property
    def summary(self) -> str:
        """The dtype and shape for a message, such as "float32 [-1, 3]"."""
        shape = "of any rank" if self.shape is None else [-1 if size is None else size for size in self.shape]
        return f"{self.dtype} {shape}"


class Column(Struct, frozen=True, omit_defaults=True):
    """One column of a table, or one position in a network's input, as training saw it.

    A number's tensor is float64 with NaN for missing. The others are strings with "" for missing, in the form that
    the kind's module states.
    """

    name: str
    kind: ColumnKind
    minimum: float | None = None
    maximum: float | None = None
    """The range of a number, of a date in days since 1970, of a time in seconds, or of a text's length."""
    edges: tuple[float, ...] = ()
    """Ascending bounds of the bins within that range. A value's bin is the count of edges below it."""
    categories: tuple[str, ...] = ()
    """The public values of a category or boolean, commonest first. The private ones follow them in `counts`."""
    unlisted: tuple[str, ...] = ()
    """The private values as text, during training and in a card of format 1 or 2. See `privacy`."""
    hashes: tuple[tuple[str, ...], ...] = ()
    """In their place, the salted hashes of the spellings of every value."""
    salt: str = ""
    counts: tuple[int, ...] = ()
    """Training rows in each bin, or with each category."""
    missing: int = 0
    unparsed: Unparsed = msgspec.field(default=(), name="strays")
    """Checksums of the unparsed values that training counted as missing, or "any" if there were too many to list."""
    clock: Literal["h:mm", "m:ss"] | None = None
    """Set if the numbers are the seconds of durations: what 45:30 counts."""
    zone: str | int | None = 0
    """A date's or time's zone, by name or as minutes east of UTC. None takes each as written. `zones` has the rule."""
    needed: bool = False
    """Whether a row that lacks it gets a notice: training's rows seldom did, and the error is then notably larger."""
    tested: tuple[float, float] | None = None
    """A wider range that gets no notice, because the backtest's rows ran as far past their folds' range."""
    words: tuple[int, ...] = ()
    """For a text, a sample's rows in each group of words."""
    baseline_psi: float = msgspec.field(default=0, name="swing")
    """The highest PSI of a window of training's own rows, in the order of their time or subject."""
    rises: bool = False
    """Whether it never fell in that order, like a year."""

    @property
    def values(self) -> tuple[str, ...]:
        """The categories that it has as text, the private ones too. They are not for showing."""
        return self.categories + self.unlisted


Ambiguity = Literal["decimal", "order", "order_with_points"]
"""What 1.234, 01/02/2024 and 03.04.2024 leave open."""


class Override(Struct, frozen=True):
    """How training read a column, though other cells of its file were evidence for the other format."""

    column: str
    ambiguity: Ambiguity
    format: int = msgspec.field(name="side")
    """0 for a decimal point or the day first, and 1 for the other."""
    despite_own_cells: bool
    """Whether such cells were in this very column."""


class Reading(Struct, frozen=True, omit_defaults=True):
    """How the training table was read, so that a file to score can be read in the same way."""

    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    missing: tuple[str, ...] = ()
    """Markers of a missing value, beyond the usual ones."""
    units: dict[str, str] = {}
    """What stood beside a column's numbers, such as "kg". A file to score may have that or nothing."""
    delimiter: str | None = None
    sheet: str | None = None
    month_first_with_points: bool = False
    """Whether 03.04.2024 was 4 March."""
    overrides: tuple[Override, ...] = msgspec.field(default=(), name="precedents")
    spans: dict[str, tuple[float, float]] = {}
    """The range of a column of numbers in the whole file, where rows without a target made it wider than the card's."""


class TensorReading(Struct, frozen=True, omit_defaults=True):
    """How `evaluate` makes an imported model's input tensors, such as images or token ids, from a table."""

    columns: dict[str, tuple[str, ...]]
    """For each input, the column with its files or lists of numbers, or a column for each of its numbers."""
    pixels: PixelRange | None = None
    """The scale on which the model takes the pixels of image files. None if the table had no such files."""


class Target(Struct, frozen=True, omit_defaults=True):
    """One thing that a model predicts.

    Regression has the float64 outputs `value`, `lower` and `upper`. Classification has the string
    output `label`, and `probabilities` with one column for each of `classes`. Of several targets, each has its name
    before these, as in `price_value`.
    """

    name: str
    task: Task
    classes: tuple[str, ...] = ()
    interval: float | None = None
    """The share of true values that should fall between `lower` and `upper`."""
    threshold: float | None = None
    """The probability from which `positive` is the label. Without one, the label is the likeliest class."""
    positive: str | None = None
    """The rarer of two classes."""
    constant: tuple[float, ...] = ()
    """The best answer for all of training's rows alike: one number, or each class's probability."""
    private_classes: int = 0
    """How many of `classes` stand in for a class that only one row had. Only a card of format 2 has such."""


class TargetCard(Struct, frozen=True):
    """The fields of a card that each target has for itself."""

    target: Target
    score: Score | None = None
    predictions: Column | None = None


class Layer(Struct, frozen=True):
    """One dense layer of a network."""

    size: int
    activation: str


class Examples(Struct, frozen=True):
    """Made-up inputs and the outputs they must give, by tensor name, as nested JSON lists."""

    inputs: dict[str, Any]
    outputs: dict[str, Any]


class Card(Struct, frozen=True, kw_only=True):
    """The model card of one version. It is stored as JSON beside the SavedModel.

    `target`, `score` and `predictions` are those of its first target, and `other_targets` has them for the rest.
    """

    format: int = documents.FORMAT
    kind: Literal["network", "table", "imported"]
    id: Annotated[str, Meta(pattern=r"\A[0-9a-f]{0,32}\Z")] = ""
    """The version's identity. Its name and number can come again, after a delete or in another store."""
    created: str = ""
    signature: str = DEFAULT_SIGNATURE
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    examples: Examples | None = None
    columns: tuple[Column, ...] = ()
    """A table's inputs in order, or the positions of a trained network's input."""
    target: Target | None = None
    forecast: Forecast | None = None
    """Set if the table held regular series, whose history the version keeps."""
    predictions: Column | None = None
    """The values or labels that it gives for a sample of its training rows."""
    other_targets: tuple[TargetCard, ...] = ()
    weight: str | None = None
    """The table's column of row weights, which is no input. The errors in `score` are then weighted means."""
    reading: Reading = Reading()
    tensor_reading: TensorReading | None = None
    """Set if it has targets but takes no columns."""
    layers: tuple[Layer, ...] = ()
    members: int = 1
    """How many networks of these layers are averaged."""
    score: Score | None = None
    objections: tuple[str, ...] = ()
    """Why training did not release it."""
    warnings: tuple[str, ...] = ()
    """What training found that may make its figures untrue."""
    key: str | None = None
    """The table's id column, which is no input."""
    spec: dict[str, Any] = {}

    @property
    def takes_columns(self) -> bool:
        """Whether each input is one of `columns`: in a table model, or an imported one that was given a table."""
        return self.kind == "table" or (self.kind == "imported" and bool(self.columns))

    @property
    def salt(self) -> str:
        """That of the hashes of its training rows. Formats 1 and 2 have none."""
        return self.columns[0].salt if self.columns else ""

    @property
    def targets(self) -> tuple[Target, ...]:
        """All that it predicts. A network that came without labelled rows has none."""
        return (self.target, *(each.target for each in self.other_targets)) if self.target else ()

    @property
    def summary(self) -> str:
        """What it gives and from what, such as "predicts 'price' from 9 inputs, RMSE 23,410 on new rows"."""
        names = quote_all([each.name for each in self.targets or self.outputs], most=3)
        action = f"forecasts {plural(self.forecast.horizon, 'step')} of" if self.forecast else "predicts"
        error = f", {self.score.summary}" if self.score and not self.other_targets else ""
        return f"{action} {names} from {plural(len(self.inputs), 'input')}{error}"

    def __repr__(self) -> str:
        return f"<Card: {self.summary}>"

    def _repr_html_(self) -> str:
        """Each target's errors, the inputs and the warnings. It shows no column's values."""
        cards = self.by_target()
        scores = {f"Target {quote(name)}": card.score for name, card in cards.items()} or {"Training": self.score}
        errors = "".join(notebook.heading(title) + score._repr_html_() for title, score in scores.items() if score)
        inputs = [(spec.name, spec.summary) for spec in self.inputs]
        if self.takes_columns:
            inputs = [(column.name, column.kind) for column in self.columns]
        warnings = notebook.bullets(f"Warning: {warning}" for warning in self.warnings)
        return errors + notebook.table(("Input", "Kind"), inputs) + warnings

    def by_target(self) -> dict[str, "Card"]:
        """For each target's name, this card with that target alone. `outputs` and `examples` stay the whole model's."""
        parts = [TargetCard(self.target, self.score, self.predictions), *self.other_targets] if self.target else []
        return {part.target.name: self.with_targets([part]) for part in parts}

    def with_targets(self, parts: Sequence[TargetCard]) -> "Card":
        """This card with these targets in place of its own."""
        return msgspec.structs.replace(self, **msgspec.structs.asdict(parts[0]), other_targets=tuple(parts[1:]))

    def as_new_version(self) -> "Card":
        """This card with a new random id, created now."""
        created = datetime.now(UTC).isoformat(timespec="seconds")
        return msgspec.structs.replace(self, id=secrets.token_hex(8), created=created)

    def to_json(self) -> bytes:
        return msgspec.json.encode(self)

    @staticmethod
    def from_json(data: bytes, source: object) -> "Card":
        """Parse a card of any released format. Raises StoreError, which names `source`."""
        return documents.decode(data, Card, source)

    @staticmethod
    def read(version_folder: Path) -> "Card":
        path = version_folder / CARD_FILE
        return documents.read(path, Card)
