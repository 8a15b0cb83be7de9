"""Records: from every port, once each, and at no cost to the caller when the disk fails."""

import os
import resource
import shutil
import signal
import stat
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import orjson
import pandas as pd
import pytest

from fitserve import Client
from fitserve_core.limits import MIB
from fitserve_core.records.folder import RecordFolder
from fitserve_core.rows import read_rows, schema_for
from fitserve_core.rows.example import example_row
from fitserve_core.runtime.servable import Servable
from fitserve_core.store import Store
from fitserve_serving.logs import log
from fitserve_serving.monitoring.backlog import Rows
from fitserve_serving.monitoring.counters import Counters
from fitserve_serving.monitoring.records import Entry, Recorder
from fitserve_serving.monitoring.records.files import RecordFiles
from tests.serving.monitoring.conftest import write
from tests.support import servers
from tests.support.servers import eventually

INPUTS = "day", "region", "price", "warmth", "noise"


def recorded(folder, model="sales"):
    return [
        orjson.loads(line)
        for path in folder.glob(f"{model}/records/*.jsonl")
        for line in path.read_bytes().splitlines()
    ]


def test_every_port_is_recorded_once_and_outlives_a_kill(sales_store, sales, tmp_path):
    folder, rows = tmp_path / "records", sales[1]
    plain = [{name: row[name] for name in INPUTS} for row in rows]
    with servers.stack("embedded", sales_store, "--record", folder, "--workers", 2) as stack:
        gateway = stack.gateway
        eventually(lambda: all(gateway.get("/readyz").ok for _ in range(20)))
        csv, keyed = write(tmp_path / "a.csv", rows[0:2]).read_bytes(), [plain[4] | {"order_id": rows[4]["order_id"]}]
        assert gateway.post("/predict/sales", csv, headers={"Content-Type": "text/csv"}).ok
        assert gateway.post("/explain/sales", rows[2:4]).ok
        assert gateway.post("/v1/models/sales:predict", {"instances": keyed}).ok
        with Client(gateway.grpc) as client:
            client.predict("sales", rows[5], explain=True)
            client.score_file("sales", write(tmp_path / "b.csv", rows[6:10]), tmp_path / "scored.csv")
        with ThreadPoolExecutor(8) as threads:
            replies = list(threads.map(lambda row: gateway.post("/predict/sales", row), rows[10:200]))
        keyless = gateway.post("/predict/sales", plain[:2]).headers["X-Request-Id"]
        assert gateway.post("/predict/sales", rows[0] | {"price": "dear"}).status_code == 400
        eventually(lambda: gateway.get("/models/sales").json()["records"]["written"] >= 202)
        gateway.signal(signal.SIGKILL)

    found = {each["key"]: each for each in recorded(folder)}
    assert len(recorded(folder)) == 202
    assert found.keys() == {f"{keyless}/0", f"{keyless}/1", *(str(row["order_id"]) for row in rows[:200])}
    for row, inputs, reply in zip(rows[10:], plain[10:], replies, strict=False):
        record = found[str(row["order_id"])]
        assert (record["inputs"], [record["prediction"]]) == (inputs, reply.json()["predictions"])
        assert (record["version"], record["request_id"]) == (1, reply.headers["X-Request-Id"])
    assert sum(len(pd.read_json(path, lines=True)) for path in folder.rglob("*.jsonl")) == 202
    assert {stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.rglob("*"))} == {0o700, 0o600}


def test_other_models_are_recorded_and_shadowed_and_a_full_disk_fails_no_caller(models, tmp_path):
    store, folder = shutil.copytree(models, tmp_path / "models"), tmp_path / "records"
    assert servers.fitserve("shadow", "line", 2, "--models", store).returncode == 0
    with servers.stack("embedded", store, "--record", folder) as stack:
        gateway = stack.gateway

        def details(name):
            return gateway.get(f"/models/{name}").json()

        eventually(lambda: details("line")["shadow_state"] == "ready")
        names = "bp", "houses", "varied", "tf1", "words", "images"
        replies = {name: gateway.post(f"/predict/{name}", details(name)["example"]).json() for name in names}
        for name, reply in replies.items():
            assert [each["prediction"] for each in eventually(lambda n=name: recorded(folder, n))] == reply[
                "predictions"
            ]

        # x / 2 + 2 and 3x - 1 meet at 1.2.
        assert gateway.post("/predict/line", [1.2, 2.0]).json()["version"] == 1
        eventually(lambda: details("line")["disagreement"]["rows"] == 2)
        assert [details("line")["disagreement"][key] for key in ("share", "mean_difference")] == pytest.approx([0.5, 1])

        [worker] = gateway.workers()
        worker.rlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
        assert gateway.post("/predict/bp", [[1, 2]] * 1000).ok
        eventually(lambda: details("bp")["records"] == {"written": 1, "dropped": 1000, "deleted": 0})
        assert gateway.post("/predict/bp", [3, 4]).ok
        eventually(lambda: len(recorded(folder, "bp")) == 2)
        assert "records are being dropped" in gateway.output


def test_a_disk_that_hangs_holds_up_no_caller(sales_store, tmp_path):
    class Version:
        model, number, can_batch, card = "sales", 1, True, Store(sales_store).card("sales", 1)
        schema = schema_for(card)

    inputs = read_rows(Version.card, Version.schema, example_row(Version.card)).tensors
    entry = Entry(0, "request", None, Rows(Version(), 1, inputs, Servable(sales_store / "sales/1").run(inputs)))
    stuck, freed = threading.Event(), threading.Event()
    disk = SimpleNamespace(tidy=list, append=lambda *_: (stuck.set(), freed.wait(60)))
    recorder = Recorder(disk, Counters(tmp_path), backlog_bytes=10)
    recorder.add(entry, 1)
    writer = threading.Thread(target=recorder.write)
    writer.start()
    assert stuck.wait(60)
    for _ in range(25):
        recorder.add(entry, 1)
    assert (recorder.counts("sales").written, recorder.counts("sales").dropped) == (0, 15)
    freed.set()
    writer.join()
    assert recorder.counts("sales").written == 11


def test_age_and_size_are_capped_and_a_half_line_is_mended(tmp_path):
    folder, line = RecordFolder(tmp_path), b'{"a": "' + b"x" * 990 + b'"}\n'
    busy, own = RecordFiles(folder, 3600, MIB), RecordFiles(folder, 3600, MIB)
    busy.append("other", "v1-", line)
    old, torn, foreign = (
        folder.new_records("other", "v1-"),
        folder.new_records("other", "v1-"),
        tmp_path / "other/records/mine.jsonl",
    )
    draft = tmp_path / f"other/outcomes/.fitserve-{'0' * 16}.tmp"
    draft.parent.mkdir()
    for path in (old, foreign, draft):
        path.write_bytes(line)
        os.utime(path, (0, time.time() - 3700))
    torn.write_bytes(line + line[:100])
    (copy := folder.new_records("other (copy)", "v1-")).parent.mkdir(parents=True)
    copy.write_bytes(line)
    own.tidy()
    assert (old.exists(), draft.exists(), torn.read_bytes()) == (False, False, line)

    for _ in range(300):
        own.append("sales", "v1-", line * 10)
        own.tidy()
        assert sum(path.stat().st_size for path in folder.all_rows()) <= MIB
    assert sum(path.stat().st_size for path in folder.all_rows()) > 0.8 * MIB
    busy.append("other", "v1-", line)
    assert sorted(path.read_bytes() for path in folder.records("other")) == [line, 2 * line]
    assert foreign.exists()


def test_the_model_that_fills_the_folder_pays_and_deletions_are_logged_and_counted(tmp_path, caplog):
    folder, line = RecordFolder(tmp_path / "records"), b'{"a": "' + b"x" * 990 + b'"}\n'
    (outcomes := folder.new_outcomes("quiet")).parent.mkdir(parents=True)
    outcomes.write_bytes(line * 300)
    files = RecordFiles(folder, 3600, MIB)
    recorder = Recorder(files, Counters(tmp_path))
    with caplog.at_level("INFO", log.name):
        for _ in range(200):
            files.append("busy", "v1-", line * 10)
            recorder.write()

    left = sum(path.read_bytes().count(b"\n") for path in folder.records("busy"))
    assert outcomes.read_bytes() == line * 300
    assert 500 < left < 750
    assert (recorder.counts("busy").deleted, recorder.counts("quiet").deleted) == (2000 - left, 0)
    assert "to keep within --record-mib" in caplog.text


def test_forget_beside_recording_servers_leaves_the_key_in_no_file_and_loses_no_other_row(sales_store, sales, tmp_path):
    folder, row, is_over = tmp_path / "records", sales[1][0], threading.Event()
    places = "--record", folder, "--models", sales_store
    with servers.stack("embedded", sales_store, "--record", folder, "--workers", 2) as stack:

        def predict(*keys):
            assert stack.gateway.post("/predict/sales", [row | {"order_id": key} for key in keys]).ok

        def keep_predicting():
            sent = 0
            while not is_over.wait(0.01):
                predict(f"other-{(sent := sent + 1)}")
            return sent

        eventually(lambda: all(stack.gateway.get("/readyz").ok for _ in range(20)))
        with ThreadPoolExecutor(1) as thread:
            others = thread.submit(keep_predicting)
            try:
                predict("Zoë-7", "kept")
                table = write(tmp_path / "true.csv", [{"order_id": key, "units": 1} for key in ("Zoë-7", "kept")])
                servers.fitserve("outcomes", "sales", table, *places, check=True)
                for _ in range(9):
                    predict("Zoë-7")
                done = servers.fitserve("forget", "sales", "--key", "Zoë-7", *places, check=True)
            finally:
                is_over.set()
        eventually(lambda: len(recorded(folder)) == others.result() + 1)

    assert done.stdout == "Erased 10 records and 1 outcome.\n"
    assert not [path for path in folder.rglob("*") if path.is_file() and "Zoë-7".encode() in path.read_bytes()]
    assert orjson.loads(servers.fitserve("outcomes", "sales", "--json", *places).stdout)["versions"][0]["rows"] == 1


def test_a_folder_that_cannot_be_made_ends_the_command(sales_store, tmp_path):
    (tmp_path / "file").touch()
    ports = "--port", servers.free_port(), "--grpc-port", 0
    done = servers.fitserve("serve", "--models", sales_store, "--record", tmp_path / "file/records", *ports)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert "the folder for records" in done.stderr
