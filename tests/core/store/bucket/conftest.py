import uuid

import pytest

from tests.support import s3
from tests.support.servers import free_port


@pytest.fixture(scope="package")
def s3_port(tmp_path_factory):
    if not s3.MINIO:
        pytest.skip("there is no minio on PATH; conda-forge has it as minio-server")
    with s3.minio(tmp_path_factory.mktemp("minio"), free_port()) as server:
        yield server.http_port


@pytest.fixture(params=["folder", "s3"])
def url(request, tmp_path, monkeypatch):
    """Of an empty bucket."""
    if request.param == "folder":
        (tmp_path / "a bucket é%20").mkdir()
        return str(tmp_path / "a bucket é%20")
    s3.point_at(request.getfixturevalue("s3_port"), monkeypatch)
    return f"s3://{s3.BUCKET}/{uuid.uuid4()}/store"
