"""A Dask cluster of separate processes and a local Spark. Both listen on loopback only, and have no web pages."""

import os
import shutil
import sys
from contextlib import contextmanager
from ipaddress import ip_address

import psutil
import pytest


@contextmanager
def dask_client(folder):
    distributed = pytest.importorskip("distributed")
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},  # Its health route is served even with no dashboard.
        "local_directory": str(folder),
    }
    with (
        _on_loopback() as check,
        distributed.LocalCluster(n_workers=2, threads_per_worker=2, processes=True, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        check()
        yield client


@contextmanager
def spark_session(folder, time_zone):
    sql = pytest.importorskip("pyspark.sql")
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        pytest.skip("Spark needs Java")
    settings = {
        "spark.master": "local[2,3]",  # Two threads, and three tries for a task.
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",  # This halves the CPU time.
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.local.dir": str(folder),
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.sql.session.timeZone": time_zone,
    }
    with pytest.MonkeyPatch.context() as patch, _on_loopback() as check:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        with sql.SparkSession.builder.config(map=settings).getOrCreate() as spark:
            check()
            yield spark


@contextmanager
def _on_loopback():
    """Yields a check that this process and its children have opened ports since, and all of them on loopback."""
    before = _listening()

    def check():
        hosts = [ip_address(address.ip.removeprefix("::ffff:")) for address in _listening() - before]
        assert hosts and all(host.is_loopback for host in hosts)

    yield check


def _listening():
    pids = {os.getpid(), *(child.pid for child in psutil.Process().children(recursive=True))}
    return {each.laddr for each in psutil.net_connections() if each.status == "LISTEN" and each.pid in pids}
