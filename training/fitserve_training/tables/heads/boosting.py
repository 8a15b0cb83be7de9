"""Gradient boosting as both heads use it, to teach the student the thresholds that a network would blur."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fitserve_training.tables.arrays import Floats

_FEWEST_ROUNDS, _MOST_ROUNDS, _ROWS_PER_ROUND = 50, 150, 10


def boosted(estimator: Any, design: Floats, targets: NDArray[Any], row_weights: Floats) -> Any:
    """Fit scikit-learn's histogram boosting, with small trees that choose each split among a quarter of the columns."""
    rounds = int(np.clip(len(design) // _ROWS_PER_ROUND, _FEWEST_ROUNDS, _MOST_ROUNDS))
    estimator.set_params(
        max_iter=rounds, max_leaf_nodes=16, l2_regularization=1.0, max_features=0.25, early_stopping=False
    )
    # Weights make the binning slower, so equal ones are not passed.
    return estimator.fit(design, targets, row_weights if np.ptp(row_weights) else None)
