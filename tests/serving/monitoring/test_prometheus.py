"""The scrape config of docs/operations.md, in a real Prometheus."""

import shutil
from pathlib import Path

import pytest

from tests.support import manual, servers

KEY = "a-key-for-prometheus"
# A release of Prometheus has the server beside promtool, which may be the only one of the two that is linked on PATH.
PROMTOOL = shutil.which("promtool")
PROMETHEUS = PROMTOOL and shutil.which("prometheus", path=Path(PROMTOOL).resolve().parent)


@pytest.mark.skipif(not PROMETHEUS, reason="there is no prometheus beside a promtool on PATH")
def test_prometheus_scrapes_a_gateway_with_a_key_and_evaluates_the_alerts(tmp_path):
    (tmp_path / "serving").symlink_to(manual.DOCS.with_name("serving"))
    (tmp_path / "api-key.txt").write_text(f"{KEY}\n")
    (tmp_path / "models").mkdir()
    port = servers.free_port()
    with servers.gateway(tmp_path / "models", env={"FITSERVE_API_KEY": KEY}) as gateway:
        config = manual.code_block("operations.md", "yaml", {"localhost:8080": f"127.0.0.1:{gateway.http_port}"})
        (tmp_path / "prometheus.yml").write_text("global: {scrape_interval: 1s, evaluation_interval: 1s}\n" + config)
        flags = "--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address=127.0.0.1:{port}"
        with servers.Server([PROMETHEUS, *flags], http_port=port, cwd=tmp_path) as prometheus:
            servers.eventually(lambda: prometheus.wait_for_ports().get("/-/ready").ok)

            def ask(path):
                return prometheus.get(f"/api/v1/{path}").json()["data"]

            [sample] = servers.eventually(lambda: ask("query?query=fitserve_store_readable")["result"])
            assert (sample["metric"]["job"], sample["value"][1]) == ("fitserve", "1")
            servers.eventually(lambda: {rule["health"] for rule in ask("rules")["groups"][0]["rules"]} == {"ok"})
