"""From predictions and ground truth to each version's figures, and to its comparison with a reference version.

`evaluate` and `outcomes` both feed it. A version that answered the reference's own rows, as a shadow does, gets a
paired comparison. One that answered other rows on the same days, as a canary does, gets an unpaired one.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitserve_core.evaluation.comparison import Totals, error_ratio
from fitserve_core.evaluation.figures import Comparison, Evaluation, Period, PeriodLength, Stated, Steps, VersionFigures
from fitserve_core.evaluation.losses import Losses, power_of
from fitserve_core.evaluation.periods import NO_DAY, first_day, fitting_length, spell_day
from fitserve_core.evaluation.sums import Accumulator, Sums, totals_of
from fitserve_core.model.card import Card, Target
from fitserve_core.model.heads import head_of
from fitserve_core.model.score import ClassScore, Metric
from fitserve_core.series.grid import step_ranges
from fitserve_core.tables.reading.cells import plural, quote

RECENT_ROWS = 200
"""Enough for an error to within about a tenth, which is what the alerts need."""
_FEWEST_FOR_A_VERDICT = 20
"""With fewer rows, skewed losses make the test say "better" too often."""


class ScoredRows(NamedTuple):
    """One version's predictions set against the ground truth. The middle four are those of `heads.Scored`."""

    ids: NDArray[Any]
    """The same row has the same id for every version."""
    days: NDArray[Any]
    targets: NDArray[Any]
    predictions: NDArray[Any]
    hits: NDArray[np.bool_]
    labels: NDArray[Any] | None = None
    subjects: NDArray[Any] | None = None
    ahead: NDArray[Any] | None = None
    """For a forecast, how many steps each row lies past the history, or 0."""
    weights: NDArray[Any] | None = None

    def losses(self, metric: Metric) -> Losses:
        if metric == "log_loss":
            return Losses.of(metric, np.zeros(len(self.ids), int), self.predictions[:, None], self.weights)
        return Losses.of(metric, self.targets, self.predictions, self.weights)

    def only(self, rows: NDArray[Any]) -> "ScoredRows":
        return ScoredRows._make(None if each is None else each[rows] for each in self)

    def totals(self, metric: Metric) -> NDArray[Any]:
        return totals_of(self.losses(metric).per_row, self.hits, self.weights)

    def add_to(self, accumulator: Accumulator, metric: Metric) -> None:
        accumulator.add(self.ids, self.days, self.subjects, self.totals(metric))


class Scoreboard:
    """The versions of `cards` have one target. Each is compared with `reference`, by the reference's metric."""

    def __init__(self, cards: Mapping[int, Card], reference: int) -> None:
        self._cards, self._reference, self._metric = cards, reference, metric_of(cards[reference])
        self._accumulators: dict[tuple[int, Metric], Accumulator] = defaultdict(Accumulator)
        self._shared: dict[int, tuple[Accumulator, Accumulator]] = defaultdict(lambda: (Accumulator(), Accumulator()))
        """A version's accumulator and the reference's, of the rows that both answered."""
        self._by_step: dict[int, Sums] = defaultdict(Sums)
        self._confusions: dict[int, NDArray[Any]] = {}
        self._is_weighted = False

    def add(self, scored: Mapping[int, ScoredRows]) -> None:
        """Add each version's rows. It may be called often, but all versions' predictions for a row come at once."""
        for version, rows in scored.items():
            if not len(rows.ids):
                continue
            self._is_weighted |= rows.weights is not None
            for metric in {metric_of(self._cards[version]), self._metric}:
                rows.add_to(self._accumulators[version, metric], metric)
            if rows.ahead is not None:
                self._by_step[version].add(rows.ahead, rows.totals(metric_of(self._cards[version])))
            if rows.labels is not None:
                size = len(self._target(version).classes) + 1
                counts = np.bincount(rows.targets * size + rows.labels, rows.weights, size * size).reshape(size, size)
                self._confusions[version] = self._confusions.get(version, 0) + counts
            if version != self._reference and (other := scored.get(self._reference)):
                _, ours, theirs = np.intersect1d(rows.ids, other.ids, assume_unique=True, return_indices=True)
                if len(ours):
                    pair = rows.only(ours)._replace(days=other.days[theirs]), other.only(theirs)
                    for each, accumulator in zip(pair, self._shared[version], strict=True):
                        each.add_to(accumulator, self._metric)

    def evaluation(self, model: str, length: PeriodLength | None, period_column: str | None) -> Evaluation:
        """The figures of all rows so far, by periods of `length` or else of a length that suits them."""
        versions = sorted({version for version, _ in self._accumulators})
        length = length or fitting_length(
            {day for each in self._accumulators.values() for day in each.days.keys.tolist()}
        )
        others = [each for each in versions if each != self._reference and self._reference in versions]
        return Evaluation(
            model=model,
            target=self._target(self._reference).name,
            measured=datetime.now(UTC).isoformat(timespec="seconds"),
            versions=[self._figures(version, length) for version in versions],
            comparisons=list(filter(None, map(self._comparison, others))),
            period=length,
            period_column=period_column,
            warnings=list(self._warnings()),
            weight=self._cards[self._reference].weight if self._is_weighted else None,
        )

    def _target(self, version: int) -> Target:
        target = self._cards[version].target
        assert target is not None
        return target

    def _confusion(self, version: int) -> NDArray[Any] | None:
        """The version's confusion matrix. Weights that are no whole numbers are scaled to the count of its rows."""
        counts = self._confusions.get(version)
        if counts is None or not (counts % 1).any():
            return counts
        return np.asarray(counts / counts.sum() * self._accumulators[version, self._metric].days.totals[0].sum())

    def _figures(self, version: int, length: PeriodLength) -> VersionFigures:
        card, target, confusion = self._cards[version], self._target(version), self._confusion(version)
        metric, score = metric_of(card), card.score
        accumulator = self._accumulators[version, metric]

        def period(day: int, totals: NDArray[Any]) -> Period:
            rows, weight, loss, hits = totals.tolist()
            shares = {"coverage": None, "accuracy": None, head_of(target).hit_rate: hits / weight}
            return Period(spell_day(day), int(rows), (loss / weight) ** (1 / power_of(metric)), **shares)

        days = accumulator.days
        whole = period(0, days.totals.sum(axis=1))
        dated, totals = days.keys[days.keys != NO_DAY], days.totals[:, days.keys != NO_DAY]
        periods = Sums().add(np.array([first_day(length, day) for day in dated.tolist()], np.int64), totals)
        is_recent = totals[0].sum() - totals[0].cumsum() < RECENT_ROWS
        # Set against a loss of 1 on every row, the ratio is the error itself.
        alone = ((each, Totals(each.rows, each.rows)) for each, _ in accumulator.blockings(accumulator))
        spread = error_ratio(alone, power_of(metric)).log_standard_error
        return VersionFigures(
            version=version,
            metric=metric,
            error=whole.error,
            rows=whole.rows,
            standard_error=whole.error * min(spread, 1) if spread < math.inf else None,
            coverage=whole.coverage,
            accuracy=whole.accuracy,
            stated=Stated(score.error if score else None, target.interval, score.accuracy if score else None),
            periods=list(map(period, periods.keys.tolist(), periods.totals.T)),
            recent=period(int(dated[is_recent][0]), totals[:, is_recent].sum(axis=1)) if len(dated) else None,
            steps=list(self._steps(version)),
            constant_accuracy=None if confusion is None else float(confusion.sum(axis=1).max() / confusion.sum()),
            classes=() if confusion is None else tuple(_class_scores(target, confusion)),
        )

    def _steps(self, version: int) -> Iterator[Steps]:
        card, sums = self._cards[version], self._by_step[version]
        ranges = (
            [(0, 0), *step_ranges(card.forecast.horizon), (card.forecast.horizon + 1, None)] if card.forecast else []
        )
        for first, last in ranges:
            own = (sums.keys >= first) & (sums.keys <= (math.inf if last is None else last))
            rows, weight, loss, hits = sums.totals[:, own].sum(axis=1).tolist()
            if rows:
                yield Steps(first, last, int(rows), (loss / weight) ** (1 / power_of(metric_of(card))), hits / weight)

    def _comparison(self, version: int) -> Comparison | None:
        """None if the two versions never answered on the same day."""
        metric, shared = self._metric, self._shared.get(version)
        whole = self._accumulators[version, metric], self._accumulators[self._reference, metric]
        # A canary may share a few keys with the release, where a caller asked twice.
        paired = shared and shared[0].days.totals[0].sum() >= min(each.days.totals[0].sum() for each in whole) / 2
        ours, theirs = shared if shared and paired else whole
        blockings = list(ours.blockings(theirs))
        rows, against_rows = (round(each.rows.sum()) for each in blockings[0])
        if not rows:
            return None
        error, against = (float(each.losses.sum() / each.rows.sum()) ** (1 / power_of(metric)) for each in blockings[0])
        found = Comparison(version, self._reference, rows, metric, error, against, error / against if against else None)
        found.paired, found.against_rows = bool(paired), against_rows
        if against and min(rows, against_rows) >= _FEWEST_FOR_A_VERDICT:
            ratio = error_ratio(blockings, power_of(metric))
            if ratio.interval()[1] < math.inf:
                (found.low, found.high), found.verdict = ratio.interval(), ratio.verdict()
        return found

    def _warnings(self) -> Iterator[str]:
        if self._accumulators and (weight := self._cards[self._reference].weight) and not self._is_weighted:
            yield (
                f"The stated error is weighted by {quote(weight)}, but these figures are not, since true values came "
                "without that column."
            )
        for version in sorted(self._confusions):
            if (confusion := self._confusion(version)) is not None and (unknown := math.ceil(confusion[-1].sum())):
                yield (
                    f"In {plural(unknown, 'row')} the true value is no class of version {version}. "
                    "Each counts as a certain mistake, which weighs heavily in log loss."
                )


def metric_of(card: Card) -> Metric:
    """The metric that the version was trained by, or else its head's default."""
    if card.score and card.score.metric != "loss":
        return card.score.metric
    return head_of(card.target).metrics[0] if card.target else "rmse"


def _class_scores(target: Target, confusion: NDArray[Any]) -> Iterator[ClassScore]:
    for at, label in enumerate(target.classes):
        rows, found, labelled = map(float, (confusion[at].sum(), confusion[at, at], confusion[:, at].sum()))
        recall, precision = found / rows if rows else None, found / labelled if labelled else None
        yield ClassScore(label, round(rows), round(found), round(labelled - found), recall, precision, None, None)
