"""Real Spark and Dask: scoring against `predict --local` on the same rows, and training against training alone."""

import os
import pickle
import shutil
import signal
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import polars
import psutil
import pytest
from msgspec.structs import replace

import fitserve
from fitserve import loading
from fitserve.cli import app
from tests.core.tables.cards import AREA, SOLD, doubling, model_of, table_card
from tests.support import clusters

ZONE = "Europe/Berlin"
ADDED = [
    *("minutes_prediction", "minutes_lower", "minutes_upper"),
    *("late_prediction", "late_probability_no", "late_probability_yes", "notices"),
]
SETTINGS = {"target": ["minutes", "late"], "name": "trips", "layers": [48], "split": "random", "quiet": True}


def trips(rows, seed):
    """The hour on the local clock matters, in summer and in winter."""
    random = np.random.default_rng(seed)
    start = pd.Timestamp("2024-01-01", tz=ZONE) + pd.to_timedelta(random.integers(0, 360 * 24, rows), "h")
    table = pd.DataFrame({"trip": np.arange(rows), "start": start.as_unit("us"), "booked": start.date})
    table["dist.km"] = random.uniform(1, 30, rows).round(1)
    table["stops"] = pd.array(random.integers(0, 5, rows), "Int64")
    table["city"] = random.choice(["Köln", "Bonn", "01067"], rows)
    table["minutes"] = 2 * table["dist.km"] + 3 * table.stops + start.hour + random.normal(0, 2, rows)
    return table.assign(late=np.where(table.minutes + random.normal(0, 5, rows) > 50, "yes", "no"))


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """A model whose store is gone, awkward partitions, and what the command makes of their rows."""
    folder = tmp_path_factory.mktemp("engines")
    trained = fitserve.train(trips(300, 0), models=folder / "models", **SETTINGS)

    rows = trips(600, 1).drop(columns=["minutes", "late"]).astype({"dist.km": "str"})
    rows.loc[0, "dist.km"] = rows.loc[300, "dist.km"] = "far"
    rows.loc[5, "city"] = "Ulm"
    rows.loc[6, "start"] = rows.loc[7, "stops"] = rows.loc[8, "city"] = None
    rows.loc[10:19, ["start", "booked", "dist.km", "stops", "city"]] = None
    rows.to_parquet(folder / "whole.parquet")
    (folder / "parts").mkdir()
    # There is a partition with only a bad row, one with only nulls, and an empty one.
    schema = pytest.importorskip("pyarrow.parquet").read_schema(folder / "whole.parquet")
    for number, (start, stop) in enumerate([(0, 1), (1, 10), (10, 20), (20, 20), (20, 200), (200, 400), (400, 600)]):
        rows[start:stop].to_parquet(folder / f"parts/{number}.parquet", schema=schema, index=False)

    files = ["--file", folder / "whole.parquet", "--out", folder / "scored.parquet", "--models", folder / "models"]
    app(["predict", "trips", "--local", "--version", "1", *map(str, files)], standalone_mode=False)
    model = pickle.loads(pickle.dumps(fitserve.load("trips", 1, folder / "models")))
    shutil.rmtree(folder / "models")
    expected = pd.read_parquet(folder / "scored.parquet")
    assert expected.trip[expected.minutes_prediction.isna()].tolist() == [0, *range(10, 20), 300]
    return SimpleNamespace(model=model, card=trained.card, rows=rows, parts=str(folder / "parts"), expected=expected)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with clusters.dask_client(tmp_path_factory.mktemp("dask")) as client:
        yield client


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with clusters.spark_session(tmp_path_factory.mktemp("spark"), ZONE) as spark:
        yield spark


def assert_scored(scored, expected, *, numbered=False):
    """A notice names its row's number only if the table is `numbered`, which one in partitions is not."""
    assert list(scored) == list(expected)
    scored = scored.sort_values("trip").reset_index(drop=True)
    assert scored.trip.tolist() == expected.trip.tolist()

    def as_here(place):
        return f" on row {int(place[1]) - 2}" if numbered else ""

    for name in ADDED:
        if expected[name].dtype.kind == "f":
            np.testing.assert_allclose(scored[name], expected[name], rtol=1e-5, atol=1e-6)
        else:
            texts = expected[name].str.replace(r" on line (\d+)", as_here, regex=True)
            assert scored[name].fillna("").tolist() == texts.fillna("").tolist()


def kill_once(marker, victims):
    """A function that kills these processes the first time that any worker calls it."""

    def kill():
        try:
            marker.touch(exist_ok=False)
        except FileExistsError:
            return
        for pid in victims():
            os.kill(pid, signal.SIGKILL)

    return kill


def test_a_pandas_frame_keeps_its_index_and_its_own_columns(scene):
    rows = scene.rows.set_axis([7] * len(scene.rows))
    scored = scene.model.score_frame(rows)
    pd.testing.assert_frame_equal(scored[list(rows)], rows)
    assert_scored(scored, scene.expected, numbered=True)
    assert list(scene.model.score_frame(scored[:3]))[-1] == "notices_2"


def test_polars_gives_the_same_rows(scene):
    assert_scored(scene.model.score_frame(polars.from_pandas(scene.rows)).to_pandas(), scene.expected, numbered=True)


@pytest.mark.parametrize(
    ("cells", "reading", "message"),
    [
        ({"area": ["1.500", "1.200,5"], "sold": ["2024-01-02"] * 2}, {"decimal": ","}, "'area' has another decimal"),
        ({"area": [1500, 1200.5], "sold": ["01/02/2024", "01/13/2024"]}, {"day_first": False}, "'sold' has another"),
    ],
)
def test_partitions_are_never_read_in_two_ways(cells, reading, message):
    """Only the second partition shows how the first is meant."""
    frame = pytest.importorskip("dask.dataframe").from_pandas(pd.DataFrame(cells), npartitions=2)
    seen = []
    model = model_of(table_card(AREA, SOLD, day_first=True), lambda inputs: seen.append(inputs) or doubling(inputs))
    with pytest.raises(fitserve.InputError, match=message):
        model.score_frame(frame).compute(scheduler="sync")
    scored = model.score_frame(frame, reading=fitserve.Reading(**reading))
    assert scored.compute(scheduler="sync").prediction.tolist() == [3000, 2401]
    scored.partitions[0].compute(scheduler="sync")
    assert seen[-1]["sold"].tolist() == [b"2024-01-02"]


def test_dask_gives_the_rows_of_predict_local_though_a_worker_is_killed(scene, client, tmp_path):
    frame = pytest.importorskip("dask.dataframe").read_parquet(scene.parts, index="start")
    scored = scene.model.score_frame(frame)

    def loads():
        return loading._load_files.cache_info().misses

    assert set(client.run(loads).values()) == {0}
    computed = scored.compute()
    assert max(client.run(loads).values()) == 1
    assert computed.dtypes.to_dict() == scored.dtypes.to_dict()
    assert_scored(computed.reset_index()[list(scene.expected)], scene.expected)

    kill = kill_once(tmp_path / "killed", lambda: [os.getpid()])
    again = scored.map_partitions(lambda part: kill() or part, meta=computed[:0]).compute()
    assert (tmp_path / "killed").exists()
    pd.testing.assert_frame_equal(again, computed)
    with pytest.raises(fitserve.InputError, match="no column 'city'"):
        scene.model.score_frame(frame.drop(columns="city"))


def test_training_on_dask_gives_the_same_model_though_a_worker_is_killed(scene, client, tmp_path):
    kill = kill_once(tmp_path / "killed", lambda: [os.getpid()])

    class Killer(pytest.importorskip("distributed").WorkerPlugin):
        started = 0

        def transition(self, key, start, finish, **details):
            self.started += finish == "executing"
            if self.started == 8:
                kill()

    client.register_plugin(Killer())
    with joblib.parallel_config(backend="dask"):
        card = fitserve.train(trips(300, 0), models=tmp_path, **SETTINGS).card
    assert (tmp_path / "killed").exists()
    assert replace(card, id="", created="") == replace(scene.card, id="", created="")


def test_spark_gives_the_rows_of_predict_local_though_its_workers_are_killed(scene, spark, tmp_path):
    frame = spark.read.parquet(scene.parts).repartition(6, "stops")
    scored = scene.model.score_frame(frame)
    assert scored.schema[: len(frame.columns)] == frame.schema
    assert [kind for _, kind in scored.dtypes[-4:]] == ["string", "double", "double", "string"]
    assert_scored(scored.toArrow().to_pandas(), scene.expected)
    assert scene.model.score_frame(frame.limit(0)).count() == 0

    def loads(batches):
        yield pd.DataFrame({"loads": [loading._load_files.cache_info().misses]})

    assert max(row.loads for row in spark.range(4, numPartitions=4).mapInPandas(loads, "loads long").collect()) == 1

    def workers():
        """Spark forks its Python workers from one daemon. This one goes last."""
        daemon = psutil.Process().parent()
        assert "pyspark.daemon" in daemon.cmdline()
        return sorted((child.pid for child in daemon.children()), key=os.getpid().__eq__)

    kill = kill_once(tmp_path / "killed", workers)
    renamed = scored.withColumnRenamed("dist.km", "km")
    again = renamed.mapInArrow(lambda batches: (kill() or batch for batch in batches), renamed.schema)
    assert_scored(again.toDF(*scored.columns).toArrow().to_pandas(), scene.expected)
    assert (tmp_path / "killed").exists()
    with pytest.raises(fitserve.InputError, match="no column 'city'"):
        scene.model.score_frame(frame.drop("city"))
