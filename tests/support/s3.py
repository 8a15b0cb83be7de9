"""MinIO on loopback, as a real S3 server."""

import os
import shutil
import socket
from contextlib import contextmanager, suppress

import pytest
import requests

from tests.support.servers import Server, eventually

MINIO = shutil.which("minio")
BUCKET = "models"
_KEY, _SECRET = "tester", "a secret for tests"


def point_at(port, monkeypatch):
    for name in ("AWS_ENDPOINT_URL", "AWS_METADATA_ENDPOINT"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{port}")


def pytest_configure(config):
    """Without an endpoint and a key, the client would ask AWS and the machine's metadata service for them.

    So every process of the session has both from the start: a port of ours that refuses, until a test names its server.
    """
    monkeypatch, refusing = pytest.MonkeyPatch(), socket.socket()
    config.add_cleanup(monkeypatch.undo)
    config.add_cleanup(refusing.close)
    refusing.bind(("127.0.0.1", 0))
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    point_at(refusing.getsockname()[1], monkeypatch)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", _KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", _SECRET)


@contextmanager
def minio(folder, port):
    (folder / "data" / BUCKET).mkdir(parents=True, exist_ok=True)
    command = [
        MINIO,
        "server",
        "--quiet",
        f"--address=127.0.0.1:{port}",
        f"--certs-dir={folder}/certs",
        folder / "data",
    ]
    settings = {"MINIO_ROOT_USER": _KEY, "MINIO_ROOT_PASSWORD": _SECRET, "MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
    with Server(command, http_port=port, env=settings) as server:

        def ready():
            with suppress(requests.ConnectionError):
                return server.get("/minio/health/cluster").ok

        server.wait_for_ports()
        eventually(ready)
        yield server
