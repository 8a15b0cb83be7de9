"""Short forms of `python -m benchmarks.drills`."""

import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.drills import bad_traffic, commands, faults, kills, neighbours, outages, releases
from benchmarks.drills.bystander import bystander
from fitserve_core.store import Store
from tests.support import servers


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return releases.store_of_lines(tmp_path_factory.mktemp("lines") / "models")


@pytest.fixture
def lines(original, tmp_path):
    models = shutil.copytree(original, tmp_path / "models")
    assert commands.run(models, "promote", "line", 3) == 0
    return models


def test_releases_change_under_load_and_a_killed_worker_is_replaced(backend, lines):
    with servers.stack(backend, lines, "--workers", 2) as stack:
        assert releases.change_under_load(stack.gateway, lines, changes=4, requests=2000)["failures"] == {}

        canary = releases.canary_share(stack.gateway, lines, percent=10, requests=2000)
        assert canary["failures"] == {}
        assert 6.5 < canary["canary_percent"] < 13.5  # five standard deviations

        replaced = outages.lose_worker(stack.gateway)
        assert (replaced["workers"], replaced["failures_after"]) == (2, {})


@pytest.mark.parametrize(("writer", "every"), [("train", 3), ("promote", 2), ("prune", 4)])
def test_a_killed_writer_leaves_a_valid_store(original, tmp_path, writer, every):
    result = kills.kill_at_each_write(original, tmp_path, kills.writers(tmp_path)[writer], every)
    assert result["faults"] == []
    assert result["kills"] >= 5


def test_writers_at_once_each_get_a_number_of_their_own(lines, tmp_path):
    specs = [commands.line_spec(tmp_path, slope) for slope in (10, 11, 12, 13)]
    writers = [commands.start(lines, "train", spec, "--name", "line") for spec in specs]
    for writer in writers:
        writer.join()

    store = Store(lines)
    assert [writer.exitcode for writer in writers] == [0] * 4
    assert store.release("line").history == (1, 2, 3, 4, 5, 6)
    answers = {store.card("line", version).examples.outputs["outputs"][0][0] for version in (4, 5, 6, 7)}
    assert answers == {5, 5.5, 6, 6.5}


@pytest.mark.parametrize("backend", ["model-server", "tf-serving"], indirect=True)
def test_losing_model_servers(backend, lines):
    result = outages.lose_model_servers(lines, 2000, real=backend == "tf-serving")
    assert result["one_of_two_killed"]["failures"] == {}
    assert set(result["both_killed"]["failures"]) == {"status 503"}


def test_spoilt_requests_get_an_answer_or_a_refusal(gateway):
    statuses = bad_traffic.bad_requests(gateway, 1500)
    assert {200, 400} <= set(statuses) <= {200, 400, 404, 405}


def allocated(process):
    """Resident memory without the pages of library files, such as Arrow's, which the first CSV request maps."""
    memory = process.memory_info()
    return memory.rss - memory.shared


def test_each_limit_refuses_and_held_connections_block_nobody(lines):
    with servers.stack("embedded", lines) as stack:
        (worker,) = stack.gateway.workers()
        at_rest = allocated(worker)
        statuses = bad_traffic.past_limits(stack.gateway)
        assert statuses == dict.fromkeys(statuses, 413) | {"nesting": 400, "nesting on /v1": 400}
        assert set(bad_traffic.past_grpc_limits(stack.gateway).values()) == {"RESOURCE_EXHAUSTED"}
        servers.eventually(lambda: allocated(worker) < at_rest + 50 * 2**20)
        assert bad_traffic.slow_callers(stack.gateway, 600)["statuses"] == {200: 100}


def test_the_largest_bodies_at_once_stay_within_the_memory_cap(lines):
    with servers.stack("embedded", lines) as stack, ThreadPoolExecutor(6) as callers:
        bad_traffic.cap_memory(stack.gateway)
        assert set(callers.map(bad_traffic.send_empty_lists, [stack.gateway] * 12)) == {413}


def test_callers_who_misbehave_fail_no_other(shared_stack):
    stack = shared_stack("embedded")
    with bystander(stack.gateway) as seen:
        assert neighbours.silent_calls(stack, 0.5) == {"held": 200}
        neighbours.stalled_uploads(stack, 0.5)
        assert set(neighbours.crowd(stack, 1, turns=1)["statuses"]) == {200}
        assert set(neighbours.huge_messages(stack, 0)["outcomes"]) <= {"RESOURCE_EXHAUSTED", "UNAVAILABLE"}
    assert seen["failures"] == {}
    assert seen["mib_above_rest"] < 1024 + 16 * 40  # The budget, and the messages that grpcio is receiving.


def test_a_body_that_stalls_is_refused_at_the_deadline_on_both_ports(lines):
    with servers.gateway(lines, "--timeout", 0.5) as gateway:
        with socket.create_connection(("127.0.0.1", gateway.http_port), timeout=30) as upload:
            upload.sendall(b"POST /predict/line HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n[")
            assert b"more than 0.5 seconds to arrive" in upload.recv(1000)
        assert neighbours.silent_calls(servers.Stack(gateway, gateway), 3) == {"held": 0}


@pytest.mark.parametrize("backend", ["embedded", "tf-serving"], indirect=True)
def test_a_broken_part_fails_no_request(backend, lines, tmp_path):
    (tmp_path / "tmp").mkdir()
    with servers.stack(backend, lines, env={"TMPDIR": str(tmp_path / "tmp")}) as stack:
        gateway = stack.gateway
        assert faults.wrong_release(gateway, lines)["outcomes"] == ["version 3"]
        assert faults.unmounted_store(gateway, lines, 0.5)["failures"] == {}
        if backend == "embedded":
            cleared = faults.cleared_temporary_folder(gateway, tmp_path / "tmp")
            assert (cleared["failures"], cleared["uncounted"]) == ({}, 0)
            assert faults.failed_load(gateway, lines)["failures"] == {}
            assert faults.hang_up_signal(gateway)["failures"] == {}
            assert faults.killed_supervisor(gateway)["workers_gone_s"] < 25  # the upload's own deadline is 30


def test_a_worker_that_hangs_is_replaced(lines):
    with servers.stack("embedded", lines, "--timeout", 5) as stack:
        assert faults.hung_worker(stack.gateway)["failures_after"] == {}


def test_a_replica_that_hangs_fails_no_request(lines):
    assert faults.hung_replica(lines, real=bool(servers.TF_SERVING))["failures"] == {}
