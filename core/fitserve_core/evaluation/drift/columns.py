"""The columns that are monitored for drift: each one's bins, and its PSI beyond the change that the model expects."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from fitserve_core.evaluation.drift.psi import FEWEST_ROWS, Counts, merged, psi
from fitserve_core.model.card import Card, Column
from fitserve_core.model.heads import Heads
from fitserve_core.model.score import UseScore
from fitserve_core.tables.columns import KINDS
from fitserve_core.tables.columns.bins import Bins, RangeBins
from fitserve_core.wire import Tensor, Tensors

_BASELINE_MARGIN = 1.5
"""The largest PSI or share of new subjects in the past is no bound on the next one."""

Expected = Literal["later values", "new subjects"]


@dataclass(frozen=True)
class MonitoredColumn:
    """An input of a model, or its predictions."""

    column: Column
    histograms: Sequence[Bins]
    """A text has two: of its lengths and of its words. Other kinds have one."""
    expects: Expected | None = None
    new_subjects: float = 1.0
    """Where new subjects are expected, the share of rows that had one in the backtest."""

    def count(self, values: Tensor) -> list[list[int]]:
        """The counts of a checked tensor's values, for each of the histograms."""
        return [bins.count(values) for bins in self.histograms]

    def score(self, bins: Bins, recent: Counts) -> float:
        """The drift score of the `recent` counts in one of the histograms."""
        if self.expects == "new subjects":
            return self._score_subjects(merged(bins.training, bins.familiar), merged(recent, bins.familiar))
        # Novel and missing values are also scored against all others as one bin, so that no baseline excuses them.
        expected_bins = slice(1, -1) if self.expects else bins.familiar
        novelty = psi(merged(bins.training, expected_bins), merged(recent, expected_bins))
        if self.expects:
            return novelty
        if baseline := self.column.baseline_psi:
            return max(novelty, window_psi(bins, recent) - _BASELINE_MARGIN * baseline)
        return max(novelty, psi(bins.training, recent))

    def is_past_training(self, recent: Counts) -> bool:
        """Whether a tenth of the rows are later than any that training had."""
        return self.expects == "later values" and 10 * recent[-2] > sum(recent)

    @property
    def note(self) -> str | None:
        """Which changes are expected, for people to read."""
        if self.expects == "later values":
            return "Later values are expected, so only earlier and missing ones count."
        if self.expects == "new subjects" and _BASELINE_MARGIN * self.new_subjects >= 1:
            return "New subjects are expected, so only missing values count."
        if self.expects == "new subjects":
            return (
                f"{self.new_subjects:.0%} of the backtest's rows had a new subject. Only more, or missing ones, count."
            )
        if self.column.baseline_psi:
            return "It varied from one window of the training rows to the next, so only a larger shift counts."
        return None

    def _score_subjects(self, training: Counts, recent: Counts) -> float:
        """Each has the rows of known, new and missing subjects. Fewer new ones than expected are no drift."""
        known, new, _ = recent
        share, rows = min(_BASELINE_MARGIN * self.new_subjects, new / max(1, known + new)), sum(training[:2])
        return psi([(1 - share) * rows, share * rows, training[2]], recent)


def window_psi(bins: Bins, counts: Counts) -> float:
    """A PSI that is comparable between windows of any size, since an empty bin weighs the same in all."""
    return psi(bins.training, counts, FEWEST_ROWS)


def monitored_inputs(card: Card) -> list[MonitoredColumn]:
    """A monitored column for each of the card's inputs, in the card's order."""
    if not card.takes_columns:
        return [MonitoredColumn(column, [RangeBins(column, "float32")]) for column in card.columns]
    rows = training_rows(card)
    uses = card.score.uses if card.score else ()
    # A version that was tested on new subjects alone states no share, and nor does one of format 2.
    share = 1.0 if not uses or uses[0].new_subjects is None else uses[0].new_subjects
    return [
        MonitoredColumn(column, KINDS[column.kind].bins(column, rows), _expected(column, uses), share)
        for column in card.columns
    ]


def monitored_predictions(card: Card) -> list[MonitoredColumn]:
    """Each target's predictions as a monitored column, if the card has reference histograms of them."""
    columns = filter(None, (each.predictions for each in card.by_target().values()))
    return [MonitoredColumn(column, KINDS[column.kind].bins(column, sum(column.counts))) for column in columns]


def input_columns(card: Card, inputs: Tensors) -> Iterator[Tensor]:
    """The values of each of the card's columns, from a model's input tensors."""
    return (inputs[column.name] for column in card.columns) if card.kind != "network" else iter(inputs["inputs"].T)


def predicted_columns(card: Card, outputs: Tensors) -> list[Tensor]:
    """The predicted values or labels of each target, from a model's output tensors."""
    heads = Heads(card.targets)
    return [own[head.main_output] for head, own in zip(heads, heads.split(outputs).values(), strict=True)]


def training_rows(card: Card) -> int:
    """The length of the training table. A column's counts lack the rows whose category was too rare to learn."""
    stated = (each.score.learnt_rows or 0 for each in card.by_target().values() if each.score)
    return max(0, *stated, *(sum(column.counts) + column.missing for column in card.columns))


def _expected(column: Column, uses: Sequence[UseScore]) -> Expected | None:
    """`uses` are the ways in which the model was tested, the expected one first."""
    is_time = column.kind == "number" and any(use.split == "time" and column.name in use.columns for use in uses)
    if column.kind == "date" or column.rises or is_time:
        return "later values"
    # Of several columns that tell subjects apart, the first has the most values. New subjects share the others.
    is_subject = column.kind == "category" and any(
        use.split != "time" and use.columns[:1] == (column.name,) for use in uses
    )
    return "new subjects" if is_subject and uses[0].split != "random" else None
