import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright
from support import COMMAND, DATA, meta_opt, require

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
pytestmark = pytest.mark.slow


@contextmanager
def browsing(folder):
    require(CHROMIUM, "chromium")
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
        expect(points).to_have_count(summary["evaluations"]["verified"], timeout=30_000)

        best = summary["designs"][0]
        page.goto(f"{page.url}/trials?numbers={best['trial']}")
        pictures = page.locator("img[src*='/artifacts/']")
        expect(pictures).to_have_count(2, timeout=30_000)  # in the note, and as an artifact
        for picture in pictures.all():
            expect(picture).to_have_js_property("naturalWidth", 1386, timeout=30_000)
        spectrum = page.locator("a[download='spectrum.csv']").get_attribute("href")
        text = page.request.get(url + spectrum.lstrip("/")).text()
        assert text == (folder / best["path"] / "pair.csv").read_text()


def test_the_dashboards_best_trials_lead_to_the_reports_rank_1(tmp_path):
    folder = shutil.copytree(DATA / "format6" / "pair", tmp_path / "pair")
    assert meta_opt("study", "report", folder).returncode == 0
    with browsing(folder) as (page, _):
        page.get_by_text("rcs_pair-verified").click()
        best = page.locator("a[href*='/trials?numbers=']").filter(has_text="Objective Values")
        expect(best.first).to_be_visible(timeout=30_000)
        figures = [
            float(re.search(r"Values = \[([\d.]+)", each)[1]) for each in best.all_inner_texts()
        ]
        best.nth(figures.index(max(figures))).click()
        expect(page.get_by_text(re.compile(r"^rank\s*1$"))).to_be_visible(timeout=30_000)
        number = int(page.url.rpartition("=")[2])

        page.unroute_all()
        page.goto((folder / "report.html").as_uri())
        first = page.locator("table").first.locator("tr").nth(1).locator("td").all_inner_texts()
        assert first[:2] == ["1", f"trial-{number:04d}"] and first[3] == f"{max(figures):.2f}"


def test_what_would_break_a_study_is_refused_with_the_reason(tmp_path):
    folder = shutil.copytree(DATA / "format4" / "pair", tmp_path / "pair")
    with browsing(folder) as (page, url):
        before = page.request.get(url + "api/studies/2").json()
        trial = before["trials"][0]
        ids = f"2/{trial['trial_id']}/{trial['artifacts'][0]['artifact_id']}"
        upload = {"file": "data:text/plain;base64," + "bWluZSE6" * 200_000, "filename": "a.txt"}
        for method, path, data in (
            ("POST", "studies/2/rename/", {"study_name": "mine"}),
            ("DELETE", "studies/2", {}),
            ("POST", "artifacts/2", upload),
            ("DELETE", f"artifacts/{ids}", {}),
            ("POST", f"trials/{trial['trial_id']}/tell", {"state": "Fail"}),
        ):
            answer = page.request.fetch(f"{url}api/{path}", method=method, data=data)
            assert answer.status == 403 and len(answer.json()["reason"]) > 20
        assert page.request.get(url + "api/studies/2").json() == before
        assert page.request.get(f"{url}artifacts/{ids}").body().startswith(b"\x89PNG")

        page.get_by_label("rename study").first.click()
        page.get_by_role("dialog").get_by_role("textbox").fill("mine")
        reasons = []
        page.on("dialog", lambda dialog: (reasons.append(dialog.message), dialog.accept()))
        page.get_by_role("button", name="Rename", exact=True).click()
        expect(page.get_by_text("Failed to rename")).to_be_visible(timeout=30_000)
        assert "found by the study's name" in reasons[0]

        own = {"study_name": "mine", "directions": ["minimize"]}
        made = page.request.post(url + "api/studies", data=own).json()["study_summary"]
        assert page.request.delete(f"{url}api/studies/{made['study_id']}", data={"a": 1}).ok


def test_the_dashboard_draws_each_trials_learning_curve(tmp_path):
    with browsing(shutil.copytree(DATA / "format2" / "tuning", tmp_path / "tuning")) as (page, _):
        page.get_by_text("ablate_attention-trained").click()
        curves = page.locator("#graph-intermediate-values .scatterlayer .trace")
        expect(curves).to_have_count(2, timeout=30_000)
