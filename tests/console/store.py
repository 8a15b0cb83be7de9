"""The console tests' store: tiny models, each with something that a page could get wrong."""

import csv
import shutil
from pathlib import Path

import numpy as np

import fitserve
from fitserve_core.store import Store

ROOT = Path(__file__).parents[2]
_MAKERS = ["tests/console/store.py", "tests/support/saved_models.py", "tests/training/imported/networks.py"]
SOURCES = [*_MAKERS, "core", "examples", "fitserve", "training"]

COLUMN = "<img src=x onerror=alert(1)>"
CATEGORY = """<b>it's "true"</b> $(echo x)"""
LABEL = "<script>alert(2)</script>"
TARGET = "<i>kind</i>"


def console_store(folder):
    """`models`, and the tables beside it."""
    folder.mkdir()
    for name, table in (("odd", _odd), ("sales", _sales), ("tickets", _tickets)):
        _train(folder, name, table(np.random.default_rng(0)))
    _train(folder, "gauge", _gauge(np.random.default_rng(0)), group="tank")
    demand = _demand(np.random.default_rng(0))
    _train(folder, "demand", demand, public=["shop", "units"])
    _train(folder, "private-demand", demand)
    _biased(folder)
    _parcels(folder)
    _houses(folder)
    _networks(folder)
    _imported(folder)
    _keras(folder)
    shutil.unpack_archive(ROOT / "tests/formats/format-1.tar.xz", folder / "format-1", filter="data")
    for name in ("houses", "churn", "visits"):
        (folder / "format-1/models" / name).rename(folder / "models" / f"old-{name}")


def write_table(path, columns):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return path


def _train(folder, name, columns, **options):
    """The last column is the target."""
    table = write_table(folder / f"{name}.csv", columns)
    return fitserve.train(table, target=list(columns)[-1], layers=[8], models=folder / "models", quiet=True, **options)


def _odd(random, rows=600):
    """Names that are markup, and a rare class: LABEL, where COLUMN is large."""
    size = random.uniform(0, 10, rows).round(2)
    return {
        COLUMN: size,
        "__proto__": random.choice([CATEGORY, CATEGORY, "plain"], rows),
        "member": random.choice(["true", "false"], rows),
        TARGET: np.where(size + random.normal(0, 1, rows) > 9.5, LABEL, "small"),
    }


def _gauge(random, rows=300):
    """Numbers that differ only in late digits, subjects, and a column that gives the target away."""
    level = (52.52 + random.uniform(-0.0004, 0.0004, rows)).round(7)
    return {
        "tank": [f"T{row % 20}" for row in range(rows)],
        "pressure": random.uniform(1013, 1013.4, rows).round(3),
        "open": random.integers(0, 2, rows),
        "level_mm": (level * 1000).round(4),
        "level": level,
    }


def sales_on(random, days, noise=5):
    days = np.repeat(days, 2)
    price = random.uniform(1, 9, len(days)).round(2)
    return {
        "id": [f"sale-{day}-{at % 2}" for at, day in enumerate(days)],
        "day": np.datetime64("2023-01-01") + days,
        "price": price,
        "sold": (200 + 0.1 * days - 12 * price + random.normal(0, noise, len(days))).round(1),
    }


def _sales(random):
    """Dated rows, two a day. Seven rows have no target."""
    table = sales_on(random, np.arange(300))
    return table | {"sold": ["" if at % 90 == 5 else sold for at, sold in enumerate(table["sold"])]}


def _biased(folder):
    """A model of the sales whose stated error is the better one, though it is 12 too high on every real row."""
    table = sales_on(np.random.default_rng(0), np.arange(300), noise=2)
    _train(folder, "biased", table | {"sold": table["sold"] + 12})


def parcels_numbered(random, numbers):
    """Numbers with units, and two targets: a cost, and a class."""
    weight, discount = random.uniform(1, 30, len(numbers)).round(1), random.integers(0, 40, len(numbers))
    cost = (5 + weight) * (1 - discount / 100) + random.normal(0, 1, len(numbers))
    return {
        "id": [f"parcel-{number}" for number in numbers],
        "weight": [f"{each} kg" for each in weight],
        "discount": [f"{each}%" for each in discount],
        "cost": [f"${each:.2f}" for each in np.abs(cost)],
        "arrival": np.where(weight + random.normal(0, 4, len(numbers)) > 20, "late", "on time"),
    }


def _parcels(folder):
    table = write_table(folder / "parcels.csv", parcels_numbered(np.random.default_rng(0), range(400)))
    fitserve.train(table, target=["cost", "arrival"], layers=[8], models=folder / "models", quiet=True)


def _demand(random, days=120):
    """Regular series, one of whose keys is markup."""
    day, shop = np.arange(days).repeat(2), np.tile([0, 1], days)
    units = (20 + 80 * shop) * (1 + 0.5 * (day % 7 == 5)) + random.normal(0, 2, len(day))
    return {
        "day": np.datetime64("2024-01-01") + day,
        "shop": np.array([CATEGORY, "plain"])[shop],
        "units": units.round(),
    }


def _tickets(random, rows=1200):
    """Forty classes from a text, of which a fifth mislead, and a time of day."""
    endings = ("ab", "ed", "ik", "om", "ul", "ar", "en", "is")
    topics = [start + ending for start in ("bill", "ship", "log", "mail", "pay") for ending in endings]
    words = ["please", "help", "with", "the", "my", "broken", "late", "again", "today", "order", "new", "still"]
    team = np.arange(rows) % len(topics)
    said = np.where(random.random(rows) < 0.2, random.integers(0, len(topics), rows), team)
    return {
        "message": [" ".join([*random.choice(words, 5), topics[each]]) for each in said],
        "sent": [f"{minute // 60:02}:{minute % 60:02}" for minute in random.integers(8 * 60, 18 * 60, rows)],
        "team": [f"team {topics[each]}" for each in team],
    }


def _houses(folder):
    """Version 2 is released and adds Waterside. Version 3, where two prices have an extra zero, is held back."""
    with (ROOT / "examples/houses.csv").open() as file:
        rows = list(csv.DictReader(file))[:500]
    table = {name: [row[name] for row in rows] for name in sorted(rows[0], key=lambda name: name == "price")}
    _train(folder, "houses", table, split="random")
    table["district"][::2] = [district.replace("Riverside", "Waterside") for district in table["district"][::2]]
    _train(folder, "houses", table, split="random")
    prices = [int(price) * (10 if at in (100, 200) else 1) for at, price in enumerate(table["price"])]
    _train(folder, "houses", table | {"price": prices}, split="random")


def _networks(folder):
    def ones(inputs, size):
        return f"[[layers]]\nsize = {size}\nweights = {[[1] * size] * inputs}\nbiases = 1\n"

    x = np.linspace(-1, 1, 20).round(2)[:, None]
    specs = {
        "single": f"example = [2]\n{ones(1, 1)}",
        "broad": f"example = [2]\n{ones(1, 40)}{ones(40, 1)}",
        "pair": f"[data]\nrows = {x.tolist()}\ntargets = {np.hstack([x, 5 - 2 * x]).tolist()}\n"
        "[[layers]]\nsize = 2\n[training]\nsteps = 100\nlearning_rate = 0.1\n",
    }
    for name, spec in specs.items():
        (folder / f"{name}.toml").write_text(spec)
    for source in ("bp", "quadratic", *(folder / f"{name}.toml" for name in specs)):
        fitserve.train(source, models=folder / "models", quiet=True)


def _imported(folder):
    from fitserve_core.runtime.importing import add_model
    from fitserve_training.framework import tf
    from tests.support import saved_models

    def width(image_bytes):
        return {"width": tf.shape(tf.io.decode_png(image_bytes[0]))[1:2]}

    made = folder / "made"
    saved_models.varied(made / "varied")
    saved_models.save(made / "pictures", serving_default=(width, {"image_bytes": ("string", [None])}))
    saved_models.save(made / "trio", serving_default=(lambda x: {"y": x - tf.reduce_mean(x)}, {"x": ("float32", [3])}))
    for model in made.iterdir():
        add_model(Store(folder / "models"), model.name, model)


def _keras(folder):
    """Networks that were added with labelled rows: one of a table's columns, and one of images."""
    from tests.training.imported import networks

    for name, case in (("keras-churn", networks.binary()), ("keras-pets", networks.images(folder))):
        case.table.to_csv(table := folder / f"{name}.csv", index=False)
        pixels = "0..1" if "file" in case.table else None
        fitserve.add(case.model, name=name, data=table, target="y", pixels=pixels, models=folder / "models", quiet=True)
