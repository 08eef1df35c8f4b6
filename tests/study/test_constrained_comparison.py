"""A comparison counts only feasible points, and says how many runs found none."""

import csv

import numpy as np
import optuna
import pytest
from pymoo.problems import get_problem
from support import check_links

from meta_opt.study.folder import open_folder
from meta_opt.study.results import export_study, outcome_of
from meta_opt.study.run import run_study
from meta_opt.study.settings import Study
from meta_opt.study.storage.database import storage_url

pytestmark = pytest.mark.slow

OWN = """
import numpy as np
from meta_opt.problems.base import Objective, Space
from meta_opt.problems.searchable import SearchProblem, Verification

class Flattering(SearchProblem):
    '''The estimate allows every point, and the verification none.'''
    space, objectives, constraints = Space.box([0], [1]), (Objective("x", True),), ("limit",)

    def evaluate(self, x):
        return np.c_[x, x - 2]

    def verify(self, x):
        return Verification(np.c_[x, x + 2])
"""


def table(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("constrained")
    (folder / "mine.py").write_text(OWN)
    given = {"problems": ["g6", "tnk", f"{folder}/mine.py:Flattering"], "seeds": 2}
    given |= {"optimisers": ["random", {"optimiser": "nsga2", "population": 16}], "checks": 2}
    study = Study.of({**given, "budget": {"evaluations": 640}})
    return folder / "out", run_study(study, folder / "out")


def ranking(summary, problem):
    return {r["optimiser"]: r for r in summary["tables"]["ranking"] if r["problem"] == problem}


def test_an_optimiser_that_finds_nothing_feasible_has_no_value_and_ranks_last(compared):
    """Under a ten-thousandth of g6's box is feasible, and most of the rest has lower values."""
    folder, summary = compared
    rows = ranking(summary, "g6")
    found = [[row[k] for k in ("rank", "infeasible_runs", "failed_runs")] for row in rows.values()]
    assert dict(zip(rows, found, strict=True)) == {"nsga2": [1, 0, None], "random": [2, 2, None]}
    assert rows["random"]["value"] is None
    assert rows["nsga2"]["value"] >= get_problem("g6").pareto_front().item()
    assert summary["outcome"][0].endswith("In 2 of 4 runs, no feasible design was found.")
    assert "Infeasible runs" in check_links(folder)
    for run in table(folder / "tables" / "runs.csv"):
        assert (run["value"] == "") == (float(run["violation"]) > 0)


def test_every_written_point_is_feasible_by_pymoo_itself(compared):
    folder, summary = compared
    assert [each["problem"] for each in summary["designs"]] == ["g6", "tnk", "tnk"]
    for design in summary["designs"]:
        rows = table(folder / design["path"] / "points.csv")
        x = np.array([[row["x0"], row["x1"]] for row in rows], float)
        g = get_problem(design["problem"]).evaluate(x, return_values_of=["G"])
        assert (g <= 0).all()
        assert g[:, 1].tolist() == pytest.approx([float(row["g2_excess"]) for row in rows])
    run = summary["designs"][0]["trial"]
    evaluations = table(export_study(folder, [run])[run] / "evaluations.csv")
    feasible = (r for r in evaluations if max(float(r["g1_excess"]), float(r["g2_excess"])) <= 0)
    assert min(float(row["f"]) for row in feasible) == summary["designs"][0]["value"]


def test_the_verification_decides_what_is_feasible(compared):
    folder, summary = compared
    assert [row["infeasible_runs"] for row in ranking(summary, "Flattering").values()] == [2, 2]
    assert "no optimiser is feasible" in summary["outcome"][-1]
    with open_folder(folder, None) as store:
        assert outcome_of(store).artifact("2/ranking.png").startswith(b"\x89PNG")


def test_optuna_takes_no_infeasible_run_for_the_best(compared):
    url = storage_url(compared[0], None)
    studies = {
        name: optuna.load_study(study_name=f"study-{name}", storage=url)
        for name in ("g6", "g6-ranking", "Flattering")
    }
    assert studies["g6-ranking"].best_params == {"optimiser": "nsga2"}
    for trial in studies["g6"].trials:
        is_infeasible = max(trial.constraints["g1"], trial.constraints["g2"]) > 0
        assert is_infeasible == (trial.params["optimiser"] == "random")
    assert studies["Flattering"].best_trials == []
