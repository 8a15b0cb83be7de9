"""A table of 20 columns with interactions, and two versions of its model."""

import numpy as np
import pandas as pd

import fitserve
from fitserve_core.store import Store

NAME = "wide"


def rows(count, seed):
    chance = np.random.default_rng(seed)
    frame = pd.DataFrame(chance.uniform(-1, 1, (count, 17)).round(3), columns=[f"x{at}" for at in range(17)])
    for at in range(3):
        frame[f"kind{at}"] = chance.choice(["red", "green", "blue", "grey"], count)
    signal = 5 * frame.x0 + 4 * frame.x1**2 + 8 * frame.x2 * frame.x3 + 6 * frame.x4 * (frame.kind0 == "red")
    signal += 5 * np.maximum(frame.x5, frame.x6) + 6 * frame.x0 * frame.x2 * frame.x7
    return frame.assign(y=(50 + signal + chance.normal(0, 0.5, count)).round(2))


def requests(count):
    return rows(count, seed=1).drop(columns="y").to_dict("records")


def trained(models):
    for seed in range(len(Store(models).versions(NAME)), 2):
        fitserve.train(
            rows(4000, seed=0), name=NAME, target="y", seed=seed, release=not seed, models=models, quiet=True
        )
    return models
