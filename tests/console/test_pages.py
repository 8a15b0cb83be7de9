"""What holds for every page."""

import shutil

import pytest
import trustme
from playwright.sync_api import expect

from fitserve_core.store import Store
from fitserve_core.store.writer import Writer
from tests.console import firefox
from tests.console.actions import TABS, bars, open_page, refresh
from tests.console.store import COLUMN, LABEL, TARGET
from tests.support import servers

MODELS = ("bp", "pair", "houses", "sales", "odd", "tickets", "trio", "old-visits", "parcels", "keras-pets")
TOURED = ("bp", "demand", "sales", "tickets")
LEAKS = ("undefined", "NaN", "[object")


def assert_is_whole(page):
    text = page.locator("main").inner_text()
    assert [leak for leak in LEAKS if leak in text] == []
    expect(page.locator(".callout.bad:not(:has-text('held back'))")).to_have_count(0)


def test_the_overview_shows_errors_and_trials_and_what_was_held_back(page, site):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(site.url)

    def entry(name):
        return page.locator(".models > li", has=page.get_by_role("link", name=name, exact=True))

    expect(entry("houses").locator(".badge")).to_contain_text(["ready", "v3 held back"])
    score = site.get("/models/houses").json()["card"]["score"]
    assert list(bars(entry("houses")).values()) == [round(score["error"]), round(score["constant"])]
    expect(entry("old-houses")).to_contain_text("Canary v3 takes 10%")
    expect(entry("sales")).to_contain_text("RMSE on later rows")
    expect(entry("gauge")).to_contain_text("warning")
    expect(entry("odd")).to_contain_text(f"rows of {LABEL}, with")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_traffic_leaves_the_focus_and_the_selection_alone(page, site):
    page.goto(site.url)
    link = page.get_by_role("link", name="single")
    entry = page.locator(".models > li", has=link)
    link.focus()
    entry.locator(".identity p").select_text()
    before = site.get("/models/single").json()["traffic"]["requests"]
    site.post("/predict/single", [1])
    refresh(page)
    expect(entry).to_contain_text(f"Requests{before + 1}0 errors")
    assert page.evaluate("getSelection().toString()") == "Network with given weights"
    expect(link).to_be_focused()


@pytest.mark.parametrize("model", MODELS)
def test_every_page_has_content_and_fits_a_phone(page, site, model):
    page.set_viewport_size({"width": 360, "height": 740})
    for tab in TABS:
        open_page(page, site, model, tab)
        assert_is_whole(page)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, tab
    expect(page.locator("#tab-versions")).to_be_in_viewport(ratio=1)
    assert page.locator(".versions .scrolling").evaluate("box => box.scrollWidth <= box.clientWidth")


def test_markup_in_names_stays_text(page, site):
    for tab, names in {"report": (COLUMN, LABEL), "live": (COLUMN, "<b>it's", TARGET), "versions": (LABEL,)}.items():
        open_page(page, site, "odd", tab)
        for text in names:
            expect(page.locator("main")).to_contain_text(text)
        expect(page.locator("main :is(img, script)")).to_have_count(0)


def test_the_theme_follows_the_system_until_it_is_chosen(page, site):
    page.emulate_media(color_scheme="dark")
    page.goto(site.url)
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 20, 23)")
    page.get_by_role("button", name="Light theme").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 246, 243)")


def test_an_unknown_model_gets_the_gateways_hint(page, site, refused):
    page.goto(f"{site.url}/#/models/gauges")
    expect(page.locator(".empty")).to_contain_text("did you mean 'gauge'?")
    page.goto("about:blank")
    refused(404)


def tour(page, site, store):
    """Use the main pages of the models in TOURED, and download a scored file."""
    page.goto(f"{site.url}/")
    expect(page.locator(".top")).to_contain_text("ready")
    open_page(page, site, "bp", "network")
    expect(page.locator(".pass b").last).to_contain_text("0.9043")
    open_page(page, site, "demand")
    expect(page.locator("polygon.interval")).to_be_visible()
    for name in ("sales", "tickets"):
        for tab in reversed(TABS):
            open_page(page, site, name, tab)
            assert_is_whole(page)
        expect(page.locator(".reasons .bars li")).to_have_count(2)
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


@pytest.mark.skipif(not shutil.which("nginx"), reason="there is no nginx on PATH")
def test_the_pages_work_behind_a_proxys_prefix_with_tls(page, site, store, tmp_path):
    certificate, port = trustme.CA().issue_cert("127.0.0.1"), servers.free_port()
    certificate.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    certificate.private_key_pem.write_to_path(tmp_path / "key.pem")
    paths = " ".join(f"{each}_temp_path {each};" for each in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (tmp_path / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid pid; error_log stderr; events {{}}
        http {{
            access_log off; {paths}
            server {{
                listen 127.0.0.1:{port} ssl;
                ssl_certificate cert.pem;
                ssl_certificate_key key.pem;
                location /fitserve/ {{
                    proxy_pass {site.url}/;
                    proxy_http_version 1.1;
                    proxy_set_header Host $http_host;
                    client_max_body_size 16m;
                    proxy_buffer_size 32k;
                    proxy_buffers 8 32k;
                }}
            }}
        }}""")
    with servers.Server(["nginx", "-p", tmp_path, "-c", "nginx.conf"], http_port=port) as proxy:
        proxy.wait_for_ports().url = f"https://127.0.0.1:{port}/fitserve"
        page.goto(f"{proxy.url}#/models/bp")  # nginx adds the slash, which relative addresses need
        page.get_by_role("radiogroup").get_by_text("Python").click()
        expect(page.locator(".command")).to_contain_text(f'Client("{site.grpc}")')
        page.get_by_role("radiogroup").get_by_text("curl").click()
        tour(page, proxy, store)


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
