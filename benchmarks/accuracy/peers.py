"""Other learners at their defaults. Unlike fitserve, they are told which columns are ids, subjects, dates and text."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model
from sklearn.compose import make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.accuracy.tables import Task

_MISSING = ["", "NA", "?"]
_TEXT_COMPONENTS = 64


def _typed(task: Task) -> pd.DataFrame:
    """Both parts, with a date as its count of days, day of the year, weekday and hour."""
    unused = [task.target, task.facts.get("id"), task.facts.get("group"), *task.facts.get("dropped_for_baselines", [])]
    columns = {}
    for name, cells in (
        pd.concat([task.train, task.test], ignore_index=True).drop(columns=unused, errors="ignore").items()
    ):
        known = cells.str.strip().mask(lambda cells: cells.isin(_MISSING))
        if known.dropna().str.fullmatch(r"\d{4}-\d\d-\d\d.*").all():
            dates = pd.to_datetime(known)
            parts = (dates - pd.Timestamp(0)).dt.days, dates.dt.dayofyear, dates.dt.weekday, dates.dt.hour
            columns |= {f"{name} {number}": part.astype(float) for number, part in enumerate(parts)}
        elif (numbers := pd.to_numeric(known, errors="coerce")).count() == known.count():
            columns[name] = numbers.astype(float)
        else:
            columns[name] = cells.astype(object)
    return pd.DataFrame(columns)


def _prepared(task: Task, table: pd.DataFrame, *, one_hot: bool = True, dense: bool = False) -> Any:
    """Scaled numbers, and TF-IDF of words and word pairs: reduced by SVD for a learner that takes no sparse table."""
    texts, numbers = task.facts.get("text", []), list(table.select_dtypes("number"))
    categories = [name for name in table if name not in (*texts, *numbers)]

    def words() -> Any:
        reduction = [TruncatedSVD(_TEXT_COMPONENTS, random_state=0)] if dense else []
        return make_pipeline(TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True), *reduction)

    steps = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=not dense) if one_hot else "drop", categories),
        *((words(), name) for name in texts),
    )
    matrix = steps.fit(table[: len(task.train)]).transform(table)
    return matrix if one_hot else pd.DataFrame(matrix).rename(columns=str).join(table[categories].astype("category"))


def _linear(task: Task, table: pd.DataFrame) -> tuple[Any, Any]:
    if task.has_classes:
        return linear_model.LogisticRegressionCV(scoring="neg_log_loss", max_iter=300), _prepared(task, table)
    return linear_model.RidgeCV(np.logspace(-2, 3, 11)), _prepared(task, table)


def _boosting(task: Task, table: pd.DataFrame) -> tuple[Any, Any]:
    learner = ensemble.HistGradientBoostingClassifier if task.has_classes else ensemble.HistGradientBoostingRegressor
    return learner(random_state=0), _prepared(task, table, dense=True)


def _lightgbm(task: Task, table: pd.DataFrame) -> tuple[Any, Any]:
    from lightgbm import LGBMClassifier, LGBMRegressor

    return (LGBMClassifier if task.has_classes else LGBMRegressor)(verbose=-1, n_jobs=1), _prepared(task, table)


def _catboost(task: Task, table: pd.DataFrame) -> tuple[Any, Any]:
    from catboost import CatBoostClassifier, CatBoostRegressor

    table = _prepared(task, table, one_hot=False, dense=True)
    quietly = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
    learner = CatBoostClassifier if task.has_classes else CatBoostRegressor
    return learner(cat_features=list(table.select_dtypes("category")), **quietly), table


def _realmlp(task: Task, table: pd.DataFrame) -> tuple[Any, Any]:
    from pytabkit import RealMLP_TD_Classifier, RealMLP_TD_Regressor

    settings = {"device": "cpu", "random_state": 0, "n_threads": 1}
    if task.has_classes:  # its makers advise these two settings where the measure is log loss
        learner = RealMLP_TD_Classifier(val_metric_name="cross_entropy", use_ls=False, **settings)
    else:
        learner = RealMLP_TD_Regressor(**settings)
    return learner, _prepared(task, table, one_hot=False, dense=True)


PEERS: dict[str, Callable[[Task, pd.DataFrame], tuple[Any, Any]]] = {
    "linear": _linear,
    "boosting": _boosting,
    "lightgbm": _lightgbm,
    "catboost": _catboost,
    "realmlp": _realmlp,
}


def measure(task: Task, peer: str) -> dict[str, float | str]:
    learner, table = PEERS[peer](task, _typed(task))
    train, test, answers = table[: len(task.train)], table[len(task.train) :], task.train[task.target].to_numpy()
    start = time.process_time()
    learner.fit(train, answers.astype(str if task.has_classes else float))
    seconds = time.process_time() - start
    error = (
        task.error(learner.predict_proba(test), learner.classes_)
        if task.has_classes
        else task.error(learner.predict(test))
    )
    return {"error": error, "seconds": seconds}
