"""The reports and the manual in a real browser, at a phone's width and a laptop's."""

import json
import os
import shutil
import subprocess
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest

from tests.helpers import ROOT, result_of, serving
from tests.reporting.edited_runs import METHODS, page_of

SCREENS = {390: 844, 1280: 720}
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
AWKWARD = "<img src=x onerror=alert(1)>$\\frac{a$=SUM(A1)" + "W" * 40
WEIGHT = "model.regularizer.weight"
# The text of each element that passes the window's edge, or whose content passes its own.
CUT_OFF = """() => [...document.body.querySelectorAll("*")].filter(element => {
    const box = element.getBoundingClientRect();
    const overflows = element.clientWidth && element.scrollWidth > element.clientWidth + 1;
    return box.left < 0 || box.right > document.documentElement.clientWidth + 0.5 || overflows;
}).map(element => element.outerHTML.slice(0, 120))"""
PAGE_IS_DARK = """() => getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 64"""


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    names = "chromium", "google-chrome", "chromium-browser"
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("needs Chromium or Chrome on the PATH")
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Root cannot have the sandbox.
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=QUIET, chromium_sandbox=not is_root)


@pytest.fixture
def tab(browser):
    """An empty tab, which lists in `tab.requested` the addresses that it asks for."""
    tab = browser.new_page()
    tab.requested = []
    tab.on("request", lambda request: tab.requested.append(request.url))
    yield tab
    tab.close()


def one_run(runs):
    folder = shutil.copytree(runs.real, runs.root / AWKWARD.replace("\\", ""))
    result = result_of(folder)
    result["data"]["class_names"] = [f"{AWKWARD}{label}" for label in range(10)]
    (folder / "result.json").write_text(json.dumps(result))
    return folder, ["Finished", "on Digits", "Dual-cutout", "Test error", "95% confidence"]


def comparison(runs):
    for place, method in enumerate(METHODS):
        for seed in range(3):
            runs.add(method, seed, 0.5 - place / 20 + seed * place / 1000)
    runs.add("code", 0, 0.9, {"model.regularizer.class_path": AWKWARD})
    return runs.root, ["Finished", "VAT has the best", "Beyond chance", "training images"]


def tuning(runs):
    for weight in 0.1, 0.2, 0.3:
        runs.add("vat", 0, settings={WEIGHT: weight}, values={"heldout/error": weight})
    return runs.root, ["Finished", "chose VAT, weight=0.1", "grid's edge", "Chance unknown"]


def ranking(runs):
    for depth in range(5):
        values = {"bound/zero_one/heldout": 0.9 + depth / 100, f"measure/{AWKWARD}": depth}
        runs.add("standard", 0, settings={"model.backbone.depth": depth}, values=values)
    return runs.root, ["Finished", "ranks the gap best", "random measures"]


def is_on_first_screen(tab, locator):
    box, screen = locator.bounding_box(), tab.viewport_size
    is_across = box and box["x"] >= 0 and box["x"] + box["width"] <= screen["width"]
    return is_across and 0 <= box["y"] <= screen["height"] - box["height"]


@pytest.mark.usefixtures("few_charts")
@pytest.mark.parametrize("kind", [one_run, comparison, tuning, ranking])
def test_a_report_answers_on_its_first_screen_and_nothing_is_cut_off(tab, runs, kind):
    folder, answers = kind(runs)
    page_of(folder)
    address = (folder / "report.html").as_uri()
    tab.goto(address)
    tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    for width, height in SCREENS.items():
        tab.set_viewport_size({"width": width, "height": height})
        assert tab.evaluate(CUT_OFF) == []
        for answer in answers:
            assert is_on_first_screen(tab, tab.get_by_text(answer).first), (width, answer)
    assert tab.locator("img[src=x]").count() == 0
    assert len([url for url in tab.requested if not url.startswith("data:")]) == 1

    assert not tab.evaluate(PAGE_IS_DARK)
    tab.emulate_media(color_scheme="dark")
    assert tab.evaluate(PAGE_IS_DARK)
    tab.emulate_media(media="print")
    tab.set_viewport_size({"width": 700, "height": 1000})  # An A4 page, within its margins.
    assert not tab.evaluate(PAGE_IS_DARK)
    assert tab.evaluate(CUT_OFF) == []


class QuietFiles(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def test_the_manuals_search_finds_flags_and_functions(tab, tmp_path):
    pytest.importorskip("mkdocstrings")
    build = [sys.executable, "-m", "mkdocs", "build", "--quiet", "--site-dir", tmp_path / "site"]
    subprocess.run(build, cwd=ROOT, check=True)
    with serving(partial(QuietFiles, directory=tmp_path / "site")) as server:
        queries = {"--dry_run": "dry_run", "lit_alt.load_run": "load_run"}
        for (width, height), (query, word) in zip(SCREENS.items(), queries.items(), strict=True):
            tab.set_viewport_size({"width": width, "height": height})
            tab.goto(f"{server.url}/api/")
            assert "V[f] · D*. Where D*" in tab.inner_text("body")
            (box,) = (b for b in tab.locator("[name=q]").all() if is_on_first_screen(tab, b))
            box.fill(query)
            box.press("Enter")
            tab.locator("#mkdocs-search-results article a").first.click()
            tab.wait_for_url(lambda url: "search.html" not in url)
            assert word in tab.inner_text("[role=main]")
    assert all(url.startswith((server.url, "data:")) for url in tab.requested)
