"""The client beside a gateway whose release changes, and which records."""

import json
import shutil
from datetime import date
from pathlib import Path

import pandas
import pytest

import fitserve
from fitserve_core.store import Store, release
from fitserve_core.store.writer import Writer
from tests.support import servers
from tests.support.servers import eventually

HOUSES = Path(__file__).parents[2] / "examples/houses.csv"


@pytest.fixture(scope="module")
def scene(models, tmp_path_factory):
    """A gateway with two versions each of `line` and `houses`. The first ones are released."""
    folder = tmp_path_factory.mktemp("releases")
    for name in ("line", "houses"):
        shutil.copytree(models / name, folder / "models" / name)
    shutil.copytree(models / "houses/1", folder / "models/houses/2")
    with (
        servers.stack("embedded", folder / "models", "--record", folder / "records") as stack,
        fitserve.Client(stack.gateway.grpc) as client,
    ):
        yield folder, client


def change(folder, name, step):
    Writer(Store(folder / "models")).change(name, step, check=lambda version: None)


def test_a_release_while_a_file_is_scored_starts_it_again(scene):
    folder, client = scene
    (folder / "in.csv").write_text("4\n" * 12_000)

    def release_version_2(done):
        change(folder, "line", lambda state: release.promote(state, 2))
        eventually(lambda: client.predict("line", 4).version == 2)

    assert client.score_file("line", folder / "in.csv", folder / "out.csv", progress=release_version_2).rows == 12_000
    assert pandas.read_csv(folder / "out.csv")["prediction"].tolist() == [3 * 4 - 1] * 12_000


def test_a_frames_records_meet_the_canary_and_the_frame_does_not(scene):
    folder, client = scene
    frame = pandas.read_csv(HOUSES, parse_dates=["sold"], nrows=2)
    change(folder, "houses", lambda state: release.canary(state, 2, 100))
    eventually(lambda: client.predict("houses", frame.to_dict("records")).version == 2)
    assert client.predict("houses", frame).version == 1


def test_rows_that_the_client_checks_itself_are_recorded_under_their_keys(scene):
    class Day(date):
        """MessagePack has no form for it."""

    folder, client = scene
    [row] = pandas.read_csv(HOUSES, nrows=1).to_dict("records")
    for key in ("first", "second"):
        client.predict("houses", row | {"id": key, "sold": Day(2024, 3, 9)}, version=1)

    def keys():
        texts = (path.read_text() for path in folder.glob("records/houses/records/*.jsonl"))
        return {json.loads(line)["key"] for text in texts for line in text.split("\n")[:-1]}

    eventually(lambda: {"first", "second"} <= keys())
