import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright
from support import COMMAND, DATA

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
pytestmark = pytest.mark.skipif(
    not CHROMIUM and not os.environ.get("CI"), reason="chromium is not on PATH"
)


@contextmanager
def browsing(folder):
    words = [COMMAND, "study", "dashboard", folder, "--port", "0"]
    with (
        subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server,
        sync_playwright() as driver,
    ):
        try:
            url = server.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            page = driver.chromium.launch(executable_path=CHROMIUM, args=QUIET).new_page()
            page.route(lambda address: not address.startswith(url), lambda route: route.abort())
            page.goto(url)
            yield page, url
        finally:
            server.terminate()


def test_the_dashboard_shows_the_front_and_a_trials_picture(small_run):
    folder, summary = small_run
    with browsing(folder) as (page, url):
        page.get_by_text("rcs_pair-verified").click()
        expect(page.get_by_text("Pareto Front")).to_be_visible(timeout=30_000)
        points = page.locator("#graph-pareto-front .scatterlayer .point")
        assessed = len(summary["designs"])  # each of those is a trial again
        expect(points).to_have_count(summary["evaluations"]["verified"] + assessed, timeout=30_000)

        best = summary["designs"][0]
        page.goto(f"{page.url}/trials?numbers={best['trial']}")
        pictures = page.locator("img[src*='/artifacts/']")
        expect(pictures).to_have_count(2, timeout=30_000)  # in the note, and as an artifact
        for picture in pictures.all():
            expect(picture).to_have_js_property("naturalWidth", 1386, timeout=30_000)
        spectrum = pictures.first.get_attribute("src").removesuffix("0") + "1"
        text = page.request.get(url + spectrum.lstrip("/")).text()
        assert text == (folder / best["path"] / "pair.csv").read_text()


def test_the_dashboard_draws_each_trials_learning_curve(tmp_path):
    with browsing(shutil.copytree(DATA / "format2" / "tuning", tmp_path / "tuning")) as (page, _):
        page.get_by_text("ablate_attention-trained").click()
        curves = page.locator("#graph-intermediate-values .scatterlayer .trace")
        expect(curves).to_have_count(2, timeout=30_000)
