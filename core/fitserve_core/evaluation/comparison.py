"""Comparing two models' errors: a delete-one-block jackknife of their log ratio, with Student's t.

The gate, `evaluate` and `outcomes` all decide by this one test. Rows that go wrong together, such as those of one
subject or period, form a block, and a block counts as one piece of evidence. The test needs only each block's totals,
so it takes any number of rows. It is paired where both models answered the same rows and unpaired where they did not.
"""

import math
from collections.abc import Iterable
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitserve_core.evaluation.figures import Verdict

ALPHA = 0.02
"""The nominal two-sided level. Losses are skewed, and in simulation it takes this to keep the real one within 5%."""
MATERIAL = 1.05
"""The least ratio of errors that matters. Another seed alone moves an error by about this much."""
LARGE = 1.2
"""A ratio of errors at which one figure no longer stands for the other."""
_FEWEST_BLOCKS = 3
"""Two blocks give one degree of freedom, with which no difference is ever significant."""
_FEWEST_DEGREES = 4
"""One outlying block already swells the standard error. Below this it would widen the interval twice over."""
_SMALL_SAMPLE_ROWS = 10
"""For n rows, the standard error is multiplied by 1 + this / n. A few rows seldom show the tail of a skewed loss, which
makes both the error and its spread look small. In simulation it takes this much for exponential errors at 30 rows."""


class Totals(NamedTuple):
    """One model's count of rows and sum of losses in each block."""

    rows: NDArray[Any]
    losses: NDArray[Any]


class Ratio(NamedTuple):
    """One error over another, with the standard error of its logarithm and that estimate's degrees of freedom."""

    value: float
    log_standard_error: float
    degrees_of_freedom: float = math.inf

    def interval(self, alpha: float = ALPHA) -> tuple[float, float]:
        """The confidence interval. By default it is the one that is stated as 95%."""
        margin = _t_quantile(1 - alpha / 2, self.degrees_of_freedom) * self.log_standard_error
        return (self.value / math.exp(margin), self.value * math.exp(margin)) if margin < 700 else (0.0, math.inf)

    def verdict(self, alpha: float = ALPHA) -> Verdict:
        """Whether the first error is significantly lower or higher than the second."""
        low, high = self.interval(alpha)
        return "better" if high < 1 else "worse" if low > 1 else "unclear"

    @property
    def is_large(self) -> bool:
        """Whether the errors differ by a large factor either way, and by more than the standard error."""
        return abs(math.log(self.value)) > max(math.log(LARGE), self.log_standard_error)

    def __str__(self) -> str:
        low, high = self.interval()
        interval = f"95% interval: {low - 1:+.1%} to {high - 1:+.1%}" if high < math.inf else "too few rows to be sure"
        return f"a change of {self.value - 1:+.1%} ({interval})"


def error_ratio(blockings: Iterable[tuple[Totals, Totals]], power: int) -> Ratio:
    """The first model's error over the second's, where an error is the `power`th root of the mean loss.

    Each of `blockings` divides the same rows into blocks in another way, and has both models' totals in the same order
    of blocks. The one that gives the widest interval counts, since dependence that it shows is real.
    """
    return max((_jackknife(*pair, power) for pair in blockings), key=_width)


def _width(ratio: Ratio) -> float:
    if ratio.degrees_of_freedom < _FEWEST_BLOCKS - 1:
        return -1.0
    return _t_quantile(1 - ALPHA / 2, ratio.degrees_of_freedom) * ratio.log_standard_error


def _jackknife(ours: Totals, theirs: Totals, power: int) -> Ratio:
    (our_whole, our_rest), (their_whole, their_rest) = _log_means(ours), _log_means(theirs)
    value, is_used = math.exp((our_whole - their_whole) / power), ours.rows + theirs.rows > 0
    estimates = (our_rest - their_rest)[is_used] / power
    if len(estimates) < _FEWEST_BLOCKS:
        return Ratio(value, math.inf, 1)
    count, squares = len(estimates), (estimates - estimates.mean()) ** 2
    # Satterthwaite's approximation: where a few blocks make most of the variance, there are fewer degrees of freedom.
    degrees = 2 * count * squares.mean() ** 2 / squares.var() if squares.var() else count
    rows = float(max(min(ours.rows.sum(), theirs.rows.sum()), count))
    standard_error = math.sqrt((count - 1) * squares.mean()) * (1 + _SMALL_SAMPLE_ROWS / rows)
    return Ratio(value, standard_error, min(max(degrees, _FEWEST_DEGREES), count - 1))


def _log_means(totals: Totals) -> tuple[float, NDArray[Any]]:
    """The log of the mean loss over all blocks, and without each block in turn.

    Without a block that holds nearly all of the loss, the logarithm would fall without bound. So it falls by at most 1,
    which is the influence that the delta method gives such a block.
    """
    rows, loss, tiny = totals.rows.sum(), totals.losses.sum(), 1e-150  # A perfect model's loss has no logarithm.
    whole, rest = loss / rows + tiny, (loss - totals.losses) / np.maximum(rows - totals.rows, 1)
    return math.log(whole), np.log(np.maximum(rest + tiny, whole / math.e))


def _t_quantile(probability: float, degrees: float) -> float:
    """Student's t by the expansion in Abramowitz and Stegun, 26.7.5, since a gateway is installed without SciPy."""
    z = NormalDist().inv_cdf(probability)
    terms = [
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    ]
    return z + sum(term / degrees**order for order, term in enumerate(terms, 1))
