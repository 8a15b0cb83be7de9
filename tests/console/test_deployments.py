"""The main pages over TF Serving, behind a reverse proxy, and in Firefox."""

import shutil

import pytest
import trustme
from playwright.sync_api import expect

from fitserve_core.store import Store
from fitserve_core.store.writer import Writer
from tests.console import firefox
from tests.console.actions import TABS, assert_is_whole, drop, open_page
from tests.support import manual, servers

TOURED = ("bp", "demand", "keras-churn", "parcels", "tickets")


def tour(page, site, store):
    """Use the main pages of the models in TOURED, and score a file."""
    page.goto(f"{site.url}/")
    expect(page.locator(".top")).to_contain_text("ready")
    open_page(page, site, "bp", "network")
    expect(page.locator(".pass b").last).to_contain_text("0.9043")
    open_page(page, site, "demand")
    expect(page.locator("polygon.interval")).to_be_visible()
    for name, reasons in {"keras-churn": 3, "parcels": 4, "tickets": 2}.items():
        for tab in reversed(TABS):
            open_page(page, site, name, tab)
            assert_is_whole(page)
        expect(page.locator(".reasons .bars li")).to_have_count(reasons)
    expect(page.locator(".command")).to_contain_text(f"curl {site.url}/predict/tickets")
    page.locator("[type=file]").set_input_files(store.with_name("tickets.csv"))
    expect(page.locator(".scoring")).to_contain_text("1,200 rows scored")
    page.get_by_role("link", name="API", exact=True).click()
    page.get_by_text("Predict with bp", exact=True).click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("0.891089")
    page.goto("about:blank")


@pytest.mark.skipif(not servers.TF_SERVING, reason="there is no tensorflow_model_server on PATH")
def test_the_pages_work_over_tf_serving(page, store, tmp_path):
    for name in TOURED:
        shutil.copytree(store / name, tmp_path / name)
    Writer(Store(tmp_path)).derive_config()
    with servers.stack("tf-serving", tmp_path) as stack:
        servers.eventually(lambda: all(stack.gateway.get(f"/models/{name}").json()["serving"] for name in TOURED))
        tour(page, stack.gateway, store)


@pytest.fixture
def proxy(site, tmp_path):
    """nginx in front of `site`, with the settings that the docs give."""
    if not shutil.which("nginx"):
        pytest.skip("there is no nginx on PATH")
    certificate, port = trustme.CA().issue_cert("127.0.0.1"), servers.free_port()
    certificate.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    certificate.private_key_pem.write_to_path(tmp_path / "key.pem")
    addresses = {"listen 443": f"listen 127.0.0.1:{port}", "http://127.0.0.1:8080": site.url}
    paths = " ".join(f"{each}_temp_path {each};" for each in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (tmp_path / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid pid; error_log stderr; events {{}}
        http {{
            access_log off; {paths}
            {manual.code_block("operations.md", "nginx", addresses)}
        }}""")
    with servers.Server(["nginx", "-p", tmp_path, "-c", "nginx.conf"], http_port=port) as server:
        server.wait_for_ports().url = f"https://127.0.0.1:{port}/fitserve"
        yield server


def test_the_pages_work_behind_a_proxys_prefix_with_tls(page, site, proxy, store):
    page.goto(f"{proxy.url}#/models/bp")  # nginx adds the slash, which relative addresses need
    page.get_by_role("radiogroup").get_by_text("Python").click()
    expect(page.locator(".command")).to_contain_text(f'Client("{site.grpc}")')
    page.get_by_role("radiogroup").get_by_text("curl").click()
    tour(page, proxy, store)


def test_the_proxy_passes_a_large_file_and_its_long_summary(page, proxy):
    """By default, nginx takes a body of 1 MiB, and 4 KiB of a reply's headers."""
    lines = ["note,sold,district,area_m2,bedrooms,built,station_km,garden"]
    lines += [f"{'x' * 2000},2022-01-09,{'🏠' * 100}{at},200,5,1990,3,{'🌳' * 100}{at}" for at in range(600)]
    open_page(page, proxy, "houses")
    with page.expect_response("**/predict/*") as scored:
        drop(page, {"large.csv": "\n".join(lines)})
    expect(page.locator(".scoring")).to_contain_text("600 rows scored")
    assert len(scored.value.headers["x-scored"]) > 4096
    page.goto("about:blank")


@pytest.mark.skipif(not firefox.PROGRAM, reason="there is no firefox on PATH; on Debian, `apt-get install firefox-esr`")
def test_the_pages_load_in_firefox(site, tmp_path):
    wanted = {
        "/#/": "v3 held back",
        "/#/models/sales/playground": "for a typical row",
        "/#/models/tickets/playground": "for a typical row",
        "/#/models/demand/playground": "Interval",
        "/#/models/parcels/playground": "The probability of",
        "/#/models/keras-churn/playground": "for a typical row",
        "/#/models/bp/network": "0.90432",
        "/#/models/pair/report": "outputs[1]",
        "/#/models/houses/report/3": "far above the rest",
        "/#/models/odd/report": "in use",
        "/#/models/sales/live": "Training rows",
        "/#/models/houses/versions": "Go back to v1",
        "/docs": "Predict with bp",
    }
    assert firefox.complaints({site.url + path: text for path, text in wanted.items()}, tmp_path) == []
