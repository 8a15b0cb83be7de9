"""What people would run in place of `fitserve predict --file`: pandas, and boosted trees with their default settings.

    python benchmarks/pandas_scripts.py fit LIBRARY TABLE TARGET MODEL [COLUMN TO IGNORE]...
    python benchmarks/pandas_scripts.py score MODEL TABLE OUT

It needs pandas, pyarrow and the library, and nothing of fitserve's. benchmarks/files.py runs it.
"""

import pickle
import sys
from pathlib import Path

import pandas


def read(path):
    return pandas.read_parquet(path) if path.endswith(".parquet") else pandas.read_csv(path)


def features(frame, numbers, dates, categories):
    """Dates become days, and categories get training's codes, which all three libraries take fastest."""
    columns = {name: pandas.to_numeric(frame[name], errors="coerce") for name in numbers}
    columns |= {name: (pandas.to_datetime(frame[name]) - pandas.Timestamp(0)).dt.days for name in dates}
    columns |= {name: known.get_indexer(frame[name]) + 1 for name, known in categories.items()}
    return pandas.DataFrame(columns)


def estimator(library, has_classes, categories):
    if library == "lightgbm":
        import lightgbm

        model = (lightgbm.LGBMClassifier if has_classes else lightgbm.LGBMRegressor)(n_jobs=1, verbose=-1)
        return model, {"categorical_feature": categories}
    if library == "catboost":
        import catboost

        kind = catboost.CatBoostClassifier if has_classes else catboost.CatBoostRegressor
        return kind(thread_count=1, verbose=False, allow_writing_files=False), {"cat_features": categories}
    from sklearn import ensemble

    kind = ensemble.HistGradientBoostingClassifier if has_classes else ensemble.HistGradientBoostingRegressor
    return kind(categorical_features=categories or None), {}


def fit(library, table, target, out, *ignored):
    frame = read(table)
    targets, inputs = frame[target], frame.drop(columns=[target, *ignored], errors="ignore")
    numbers = [name for name in inputs if pandas.to_numeric(inputs[name], errors="coerce").notna().mean() > 0.5]
    others = [name for name in inputs if name not in numbers]
    dates = [name for name in others if inputs[name].str.fullmatch(r"\d{4}-\d\d-\d\d").all()]
    categories = {name: pandas.Index(inputs[name].dropna().unique()) for name in others if name not in dates}
    model, options = estimator(library, not pandas.api.types.is_numeric_dtype(targets), list(categories))
    model.fit(features(inputs, numbers, dates, categories), targets, **options)
    Path(out).write_bytes(pickle.dumps((model, (numbers, dates, categories))))


def score(saved, table, out):
    model, columns = pickle.loads(Path(saved).read_bytes())
    frame = read(table)
    if hasattr(model, "predict_proba"):
        shares = model.predict_proba(features(frame, *columns))
        frame["prediction"] = model.classes_[shares.argmax(axis=1)]
        frame[[f"probability_{label}" for label in model.classes_]] = shares
    else:
        frame["prediction"] = model.predict(features(frame, *columns))
    frame.to_parquet(out, index=False) if out.endswith(".parquet") else frame.to_csv(out, index=False)


if __name__ == "__main__":
    {"fit": fit, "score": score}[sys.argv[1]](*sys.argv[2:])
