"""Optuna's view of a comparison agrees with its report."""

import csv
import json
import shutil

import numpy as np
import optuna
import pytest
from playwright.sync_api import expect
from study.test_dashboard import browsing
from support import DATA, in_process

from meta_opt.study.comparison import run as comparison
from meta_opt.study.results import report_study
from meta_opt.study.run import run_study
from meta_opt.study.settings import Study
from meta_opt.study.storage.database import storage_url

pytestmark = pytest.mark.slow

CODE = """
import numpy as np
from meta_opt.optimisers.base import Optimiser

class Fixed(Optimiser):
    def __init__(self, config, low, high):
        self.x = np.random.default_rng(config.seed).uniform(low, high, (1, 1))

    def ask(self):
        return self.x

    def tell(self, costs, slopes=None):
        pass
"""
STEADY = "Steady *one* <b>"
# The sphere's least is at 0.5. The gambler comes nearer than the other on one seed in four.
STUDY = f"""
problems: [{{function: sphere, options: {{n_var: 1}}}}]
optimisers:
  - {{name: Gambler, optimiser: "mine.py:Fixed", options: {{low: 0, high: 1}}}}
  - {{name: "{STEADY}", optimiser: "mine.py:Fixed", options: {{low: 0.62, high: 0.63}}}}
seeds: 24
budget: {{evaluations: 4}}
"""


@pytest.fixture(scope="module")
def lucky(tmp_path_factory):
    """A comparison whose best single run is the loser's: its folder, summary and terminal text."""
    root = tmp_path_factory.mktemp("lucky")
    (root / "mine.py").write_text(CODE)
    (root / "luck.yaml").write_text(STUDY)
    result = in_process("study", "run", root / "luck.yaml", "--out", root / "out")
    assert result.returncode == 0, result.stderr
    summary = json.loads((root / "out" / "summary.json").read_text())
    assert summary["designs"][0]["optimiser"] == "Gambler"
    return root / "out", summary, result.stdout


def studies(folder, summary):
    url = storage_url(folder, None)
    return {
        kind: optuna.load_study(study_name=name, storage=url)
        for kind, name in summary["optuna_studies"].items()
    }


def assert_the_best_is_the_winner(folder, summary):
    found = studies(folder, summary)
    for row in summary["tables"]["ranking"]:
        if row["rank"] == 1:
            runs, ranking = found[row["problem"]], found[row["problem"] + "-ranking"]
            assert {each.params["optimiser"] for each in runs.best_trials} == {row["optimiser"]}
            (best,) = ranking.best_trials
            assert (best.params["optimiser"], best.value) == (row["optimiser"], row["value"])


def test_the_best_trial_is_the_winner_and_not_the_luckiest_run(lucky):
    folder, summary, said = lucky
    assert_the_best_is_the_winner(folder, summary)
    assert summary["outcome"][0].startswith(f"On sphere, {STEADY} ranks first")
    assert summary["outcome"][0] in " ".join(said.split())
    found = studies(folder, summary)
    runs = list(csv.DictReader((folder / "tables" / "runs.csv").read_text().splitlines()))
    assert {each.user_attrs["run"]: each.value for each in found["sphere"].trials} == {
        int(row["trial"]): float(row["value"]) for row in runs
    }
    for trial, row in zip(
        found["sphere-ranking"].trials, summary["tables"]["ranking"], strict=True
    ):
        own = [float(run["value"]) for run in runs if run["optimiser"] == row["optimiser"]]
        assert trial.value == pytest.approx(np.mean(sorted(own)[6:18]))
        assert trial.intermediate_values[4] == pytest.approx(np.median(own))
        shown = [trial.user_attrs[key] for key in ("rank", "95% from", "95% to")]
        assert shown == [trial.number + 1, row["low"], row["high"]]


def test_the_dashboard_opens_on_the_ranking_with_its_curves_by_name(lucky):
    with browsing(lucky[0]) as (page, _):
        page.get_by_text("luck-sphere").first.click()
        expect(page.get_by_text(f"Params = [optimiser: {STEADY}]")).to_be_visible(timeout=30_000)
        key = f"trial #0 is {STEADY} (rank 1); trial #1 is Gambler (rank 2)"
        expect(page.get_by_text(key)).to_be_visible()
        curves = page.locator("#graph-intermediate-values .scatterlayer .trace")
        expect(curves).to_have_count(2, timeout=30_000)
        page.goto(f"{page.url}/note")
        expect(page.get_by_text(lucky[1]["outcome"][0])).to_be_visible(timeout=30_000)
        picture = page.locator("img[src*='/artifacts/']")
        expect(picture).to_have_js_property("naturalWidth", 1320, timeout=30_000)


def test_a_raised_study_is_unfinished_everywhere_until_it_ends(lucky, tmp_path, monkeypatch):
    folder = shutil.copytree(lucky[0], tmp_path / "out")
    study = Study.find(lucky[0].parent / "luck.yaml", ["seeds=25"])

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(comparison, "_work", interrupt)
        run_study(study, folder)
    assert {each.user_attrs["status"] for each in studies(folder, lucky[1]).values()} == {
        "unfinished"
    }
    notice = "unfinished, with 24 of 25 seeds done"
    assert notice in in_process("study", "report", folder).stdout
    for file in ("report.html", "summary.json", "tables/ranking.tex"):
        assert notice in (folder / file).read_text("utf-8")
    summary = run_study(study, folder)
    assert summary["finished"]
    assert "unfinished" not in (folder / "report.html").read_text("utf-8")
    assert_the_best_is_the_winner(folder, summary)
    assert [len(each.trials) for each in studies(folder, summary).values()] == [2, 50]


def test_fronts_are_ranked_by_hypervolume_and_show_the_winners_median_front(tmp_path):
    given = {"problems": [{"function": "zdt1", "options": {"n_var": 3}}], "seeds": 3, "checks": 1}
    given |= {"optimisers": ["random", "nsga2"], "budget": {"evaluations": 100}}
    summary = run_study(Study.of(given), tmp_path)
    assert_the_best_is_the_winner(tmp_path, summary)
    found, winner = studies(tmp_path, summary), summary["tables"]["ranking"][0]["optimiser"]
    assert found["zdt1-ranking"].metric_names == ["interquartile_mean_hypervolume"]
    runs = csv.DictReader((tmp_path / "tables" / "runs.csv").read_text().splitlines())
    _, middle, _ = (int(row["trial"]) for row in runs if row["optimiser"] == winner)
    assert {each.user_attrs["run"] for each in found["zdt1"].best_trials} == {middle}


def test_with_one_optimiser_the_best_trial_is_the_best_run(tmp_path):
    given = {"problems": ["ackley"], "optimisers": ["random"], "budget": {"evaluations": 10}}
    summary = run_study(Study.of({**given, "seeds": 3}), tmp_path)
    (runs,) = studies(tmp_path, summary).values()
    assert runs.best_value == summary["designs"][0]["value"]


def test_a_stored_comparison_gains_its_ranking(tmp_path):
    folder = shutil.copytree(DATA / "format3" / "comparison", tmp_path / "old")
    summary = report_study(folder)
    assert_the_best_is_the_winner(folder, summary)
    assert [len(each.trials) for each in studies(folder, summary).values()] == [2, 4]
