"""Datasets made in memory, as the reader would hand them over."""

from collections import Counter

import numpy as np

from fitserve_core.model.card import Column, Target
from fitserve_core.model.statistics import describe_numbers
from fitserve_training.tables.dataset import Dataset


def texts(values):
    return np.array([str(value) for value in values], object)


def dataset(inputs, answers, classes=(), dates=(), **others):
    columns = tuple(describe(name, values, name in dates) for name, values in inputs.items())
    target = Target("y", "classification", classes) if classes else Target("y", "regression", interval=0.9)
    return Dataset(columns, inputs, target, answers, "log_loss" if classes else "rmse", **others)


def describe(name, values, is_date):
    if is_date:
        return describe_numbers(name, values.astype("datetime64[D]").astype(float), "date")
    if values.dtype != object:
        return describe_numbers(name, values)
    categories, counts = zip(*Counter(value for value in values if value).most_common(), strict=True)
    return Column(name, "category", categories=categories, counts=counts)
