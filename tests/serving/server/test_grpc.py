"""gRPC's own rules, as grpcio's client meets them."""

import struct
import threading
from itertools import pairwise

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from hypothesis import given
from hypothesis import strategies as st

from fitserve_core.errors import LimitError
from fitserve_core.limits import MAX_MESSAGE_BYTES
from fitserve_core.wire import proto, protocol
from fitserve_serving.server.grpc_wire import Unframer
from tests.support import servers

PREDICT = f"/{protocol.PREDICTION_SERVICE}/Predict"


def ask(values, model="line"):
    request = protocol.PredictRequest(model_spec={"name": model})
    proto.encode({"x": np.array(values, np.float32).reshape(-1, 1)}, request.inputs)
    return request.SerializeToString()


def answers(reply):
    return proto.decode(protocol.PredictResponse.FromString(reply).outputs)["y"].ravel().tolist()


@pytest.fixture(scope="module")
def gateway(shared_stack):
    return shared_stack("embedded").gateway


@pytest.fixture
def channel(gateway):
    with grpc.insecure_channel(gateway.grpc) as channel:
        yield channel


@given(st.lists(st.tuples(st.binary(max_size=20), st.booleans()), max_size=5), st.lists(st.integers(0, 125)))
def test_messages_are_found_however_their_bytes_are_cut(messages, cuts):
    data = b"".join(bytes([is_zipped]) + len(body).to_bytes(4, "big") + body for body, is_zipped in messages)
    unframer, edges = Unframer(20), [0, *sorted(cuts), len(data)]
    assert [each for at, end in pairwise(edges) for each in unframer.feed(data[at:end])] == messages


def test_a_message_that_declares_too_much_is_refused_before_it_comes():
    with pytest.raises(LimitError):
        Unframer(20).feed(struct.pack(">?I", False, 21))


@pytest.mark.parametrize("rows", [3, 90_000])
@pytest.mark.parametrize("compression", [grpc.Compression.Gzip, grpc.Compression.Deflate])
def test_a_compressed_message_gets_the_answer_of_a_plain_one(channel, compression, rows):
    predict, message = channel.unary_unary(PREDICT), ask(np.arange(rows) % 7)
    plain = answers(predict(message, timeout=60))
    assert len(plain) == rows
    assert answers(predict(message, timeout=60, compression=compression)) == plain


@pytest.mark.parametrize("compression", [grpc.Compression.NoCompression, grpc.Compression.Gzip])
def test_a_message_past_the_limit_is_refused_and_the_channel_goes_on(channel, compression):
    predict = channel.unary_unary(PREDICT)
    refused = predict.future(bytes(MAX_MESSAGE_BYTES + 1), timeout=60, compression=compression)
    assert refused.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert len(answers(predict(ask([1]), timeout=60))) == 1


@pytest.mark.parametrize("count", [0, 2])
def test_a_call_needs_exactly_one_message(channel, count):
    call = channel.stream_unary(PREDICT).future(iter([ask([1])] * count), timeout=60)
    assert call.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_an_unknown_method_is_unimplemented(channel):
    assert channel.unary_unary("/no.Such/Method").future(b"", timeout=60).code() == grpc.StatusCode.UNIMPLEMENTED


def test_an_error_keeps_any_character_and_the_request_id(channel):
    call = channel.unary_unary(PREDICT).future(ask([1], "é 50%41 名"), timeout=60, metadata=[("x-request-id", "mine")])
    assert call.code() == grpc.StatusCode.NOT_FOUND
    assert "'é 50%41 名'" in call.details()
    assert ("x-request-id", "mine") in call.trailing_metadata()


def test_a_burst_of_calls_and_cancellations_on_one_channel_gives_each_its_own_answer(channel):
    predict = channel.unary_unary(PREDICT)
    expected = answers(predict(ask(range(1500)), timeout=60))
    calls = []
    for value in range(1500):
        calls.append(predict.future(ask([value]), timeout=60))
        predict.future(ask([value]), timeout=60).cancel()
    assert [answers(call.result())[0] for call in calls] == pytest.approx(expected)


def test_a_message_that_never_comes_has_a_deadline_and_a_watcher_hears_of_the_end(tmp_path):
    ended = threading.Event()

    def nothing():
        ended.wait()
        yield from ()

    with servers.gateway(tmp_path, "--timeout", 1) as server, grpc.insecure_channel(server.grpc) as channel:
        states = health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest(), timeout=60)
        assert next(states).status == health_pb2.HealthCheckResponse.SERVING
        call = channel.stream_unary(PREDICT).future(nothing(), timeout=60)
        assert "more than 1 seconds to arrive" in call.details()
        ended.set()
        server.process.terminate()
        assert [state.status for state in states] == [health_pb2.HealthCheckResponse.NOT_SERVING]
        assert server.process.wait(30) == 0
        assert "Traceback" not in server.output
