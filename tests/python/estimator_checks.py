"""scikit-learn's `check_estimator`. It trains some 150 models, so it is not collected with the other tests.

Run it with `pytest tests/python/estimator_checks.py` after a change to the estimators.
"""

from sklearn.utils.estimator_checks import parametrize_with_checks

import fitserve

EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": (
        "A row of weight 2 and two copies of it give the same loss, but other folds and mini-batches."
    ),
}


@parametrize_with_checks(
    [fitserve.Classifier(layers=[16]), fitserve.Regressor(layers=[16])],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES,
)
def test_estimator(estimator, check):
    check(estimator)
