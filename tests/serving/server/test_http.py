"""HTTP/1 as real clients speak it, byte for byte."""

import json
import socket
from contextlib import suppress
from http.client import parse_headers

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st


def post(body=b"[4]", *headers, version=b"1.1", path=b"/predict/line"):
    head = [b"POST %s HTTP/%s" % (path, version), b"Host: localhost", b"Content-Length: %d" % len(body), *headers]
    return b"\r\n".join([*head, b"", body])


@pytest.fixture(scope="module")
def connect(shared_stack):
    port = shared_stack("embedded").gateway.http_port

    def opened():
        connection = socket.create_connection(("127.0.0.1", port), timeout=20)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with connection:  # it stays open until the file is closed
            return connection.makefile("rwb")

    return opened


def send(file, data):
    file.write(data)
    file.flush()


def reply(file, has_body=True):
    """The status, and the predictions if there are any."""
    status, headers = int(file.readline().split()[1]), parse_headers(file)
    body = file.read(int(headers.get("Content-Length", 0))) if has_body else b""
    return status, json.loads(body).get("predictions") if body else None


@settings(max_examples=30)
@given(st.lists(st.integers(0, 400), max_size=6))
def test_requests_in_a_row_are_answered_in_order_however_they_are_cut(connect, cuts):
    chunked = (
        b"POST /predict/line HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n[6\r\n1\r\n]\r\n0\r\nOrigin: x\r\n\r\n"
    )
    data = post(b"[2]") + b"HEAD /healthz HTTP/1.1\r\n\r\n" + chunked + post(b"[") + post(b"[8]")
    with connect() as file:
        for start, end in zip([0, *sorted(cuts)], [*sorted(cuts), len(data)], strict=True):
            send(file, data[start:end])
        replies = [reply(file, has_body=at != 1) for at in range(5)]
    assert replies == [(200, [3]), (200, None), (200, [5]), (400, None), (200, [6])]


def test_an_offer_of_http_2_is_declined_and_the_request_answered(connect):
    with connect() as file:
        send(file, post(b"[4]", b"Connection: Upgrade, HTTP2-Settings", b"Upgrade: h2c") * 2)
        assert [reply(file), reply(file)] == [(200, [4])] * 2


def test_a_caller_who_asks_first_is_told_whether_to_send_its_body(connect):
    with connect() as file:
        send(file, post(b"[4]", b"Expect: 100-continue")[:-3])
        assert reply(file) == (100, None)
        send(file, b"[4]")
        assert reply(file) == (200, [4])
        send(file, b"POST /predict/line HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 99999999\r\n\r\n")
        assert reply(file) == (413, None)


@pytest.mark.parametrize("request_", [post(version=b"1.0"), post(b"[4]", b"Connection: close")])
def test_a_connection_ends_where_the_caller_asks(connect, request_):
    with connect() as file:
        send(file, request_)
        assert (reply(file), file.read()) == ((200, [4]), b"")


@pytest.mark.parametrize(
    "request_",
    [
        b"\x16\x03\x01\x02\x00",
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
        b"CONNECT localhost:1 HTTP/1.1\r\n\r\n",
        post(b"[4]", b"Transfer-Encoding: chunked"),
        post(b"[4]", b"Content-Length: 2"),
        post(path=b"/" * 9000),
        b"GET / HTTP/1.1\r\nX: " + b"x" * 70_000,
    ],
    ids=lambda data: data[:24].decode(),
)
def test_what_is_not_http_1_gets_a_400_and_no_second_try(connect, request_):
    with connect() as file:
        send(file, request_)
        assert reply(file) == (400, None)
        with suppress(ConnectionResetError):
            assert file.read() == b""
