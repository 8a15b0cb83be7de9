"""The shared store, plus a classifier whose names are markup, two networks of unusual shape, and a canary."""

import csv
import random
import shutil
from functools import cache

import fitserve
from tests.support import servers

COLUMN = "<img src=x onerror=alert(1)>"
CATEGORY = """<b>it's "true"</b> $(echo x)"""
LABEL = "<script>alert(2)</script>"
TARGET = "<i>kind</i>"


@cache
def odd_store(models):
    """`odd` answers LABEL when COLUMN is above 5. `counting` is left out, because it can count for ever."""
    root = models.with_name("odd-models")
    shutil.copytree(models, root, ignore=shutil.ignore_patterns("counting", "logs"))
    table, draw = root.with_name("odd.csv"), random.Random(0)
    with table.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([COLUMN, "__proto__", "member", TARGET])
        for size in (round(draw.uniform(0, 10), 2) for _ in range(300)):
            others = draw.choice([CATEGORY, CATEGORY, "plain"]), draw.choice(["true", "false"])
            writer.writerow([size, *others, LABEL if size > 5 else "small"])
    fitserve.train(table, target=TARGET, layers=[8], models=root, quiet=True)
    for name, sizes in {"single": [1], "broad": [40, 1]}.items():
        root.with_name(f"{name}.toml").write_text("example = [2]\n" + "".join(map(_layer_of_ones, [1, *sizes], sizes)))
        fitserve.train(root.with_name(f"{name}.toml"), models=root, quiet=True)
    servers.fitserve("canary", "line", 2, "--percent", 10, "--models", root, check=True)
    return root


def _layer_of_ones(inputs, size):
    return f"[[layers]]\nsize = {size}\nweights = {[[1] * size] * inputs}\nbiases = 1\n"
