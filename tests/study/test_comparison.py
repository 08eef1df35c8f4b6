import csv
import json
import shutil

import numpy as np
import pytest
from support import all_but_the_clock, check_links, meta_opt

from meta_opt.errors import InputError, MetaOptError
from meta_opt.formats.patterns import read_pattern
from meta_opt.geometry.stack import Stack
from meta_opt.networks.weights import model_hash
from meta_opt.solvers.periodic.cell import solve_cells
from meta_opt.study.comparison.result import Result
from meta_opt.study.folder import open_folder
from meta_opt.study.results import export_study
from meta_opt.study.run import run_study
from meta_opt.study.settings import Study

pytestmark = pytest.mark.slow

SHORT = ("seeds=2", "budget.evaluations=20", "tuning={trials: 1}", "checks=2")


def table(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


@pytest.fixture(scope="module")
def bundled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("comparison")
    return folder, run_study(Study.find("compare_optimisers.yaml", SHORT), folder)


def test_budgets_are_exact_and_calls_are_counted_apart(bundled):
    folder, summary = bundled
    assert [row["evaluations"] for row in table(folder / "tables" / "runs.csv")] == ["20"] * 32
    calls = {
        (row["problem"], row["optimiser"]): [
            row[k] for k in ("surrogate", "gradient", "solver", "verify")
        ]
        for row in summary["tables"]["calls"]
    }
    assert calls["inverse design", "Latent gradient"] == [None, 10, None, 1]
    assert calls["inverse design", "TPE"] == [20, None, None, 1]
    assert calls["pair", "PSO"] == [40, None, None, 2]
    assert calls["pair", "Binary PSO on pixels"] == [None, None, 40, 2]
    assert len(summary["tables"]["break_even"]) == 12
    assert summary["record"]["sha256"]["model of pair"] == model_hash("default")
    assert summary["record"]["machines"][0]["numpy"] == np.__version__


def test_the_ranking_is_by_the_solver_on_the_exported_patterns(bundled):
    folder, summary = bundled
    designs = [each for each in summary["designs"] if each["problem"] == "pair"]
    assert len(designs) == 8
    for design in designs:
        path = folder / design["path"]
        cells = [read_pattern(path / f"cell{k}.txt") for k in (0, 1)]
        a, b = solve_cells(cells, np.linspace(6e9, 18e9, 241), Stack.load(path / "stack.yaml"))
        assert design["value"] == pytest.approx(-20 * np.log10(abs(a + b).max() / 2), abs=1e-9)
        assert 0 < abs(design["predicted"] - design["value"]) < 2
    runs = [row for row in table(folder / "tables" / "runs.csv") if row["problem"] == "pair"]
    ranking = [row for row in summary["tables"]["ranking"] if row["problem"] == "pair"]
    assert [row["value"] for row in ranking] == sorted(
        (row["value"] for row in ranking), reverse=True
    )
    for row in ranking:  # of two seeds, the interquartile mean is the mean
        own = [run for run in runs if run["optimiser"] == row["optimiser"]]
        value, predicted = (np.mean([float(run[k]) for run in own]) for k in ("value", "predicted"))
        assert (row["value"], row["optimism"]) == pytest.approx((value, predicted - value))


def test_it_writes_what_a_paper_needs(bundled):
    folder, summary = bundled
    assert summary == json.loads((folder / "summary.json").read_text(), parse_constant=pytest.fail)
    assert check_links(folder).count("<img") == 6
    pdfs = [each.read_bytes() for each in (folder / "figures").glob("*.pdf")]
    assert len(pdfs) == 6
    assert not any(b"/Type3" in each for each in pdfs)
    assert "(reduction in dB, by local periodicity), but no lead can be" in summary["outcome"][1]
    assert {(row["low"], row["high"]) for row in summary["tables"]["ranking"]} == {(None, None)}
    assert len(table(folder / "tables" / "pairs.csv")) == 2 * 28
    logs = [each.read_text() for each in (folder / "iohprofiler").glob("*/data_*/*.dat")]
    assert [each.count("raw_y\n1 ") for each in logs] == [2] * 16  # its readers split runs there


def test_tuning_is_equal_apart_from_the_reported_seeds_and_decides_the_settings(toy_run):
    with open_folder(toy_run[1], None) as store:
        tuning, reported = (
            list(map(Result.of, store.batches(kind))) for kind in ("tuning-returned", "returned")
        )
    assert [each.spent[-1] for each in tuning] == [50] * 8
    assert not {each.facts["seed"] for each in tuning} & {each.facts["seed"] for each in reported}
    for k in range(4):
        best = max(tuning[k::4], key=lambda each: each.values[-1, 0])
        assert tuning[k].facts["settings"] != tuning[k + 4].facts["settings"]
        assert all(each.facts["settings"] == best.facts["settings"] for each in reported[k::4])


def test_every_evaluation_is_kept_and_failures_keep_their_reason_as_text(toy_run, tmp_path):
    folder = shutil.copytree(toy_run[1], tmp_path / "copy")
    summary, points, trials = all_but_the_clock(folder)
    reasons = {row["reason"] for row in summary["tables"]["failures"]}
    assert reasons == {"RuntimeError: <b>no mesh</b> & 100%", "the objective is NaN"}
    assert "<b>no mesh" not in check_links(folder)
    for x, values, _, failure, _ in points:
        assert np.array_equal(failure != "", (x[:, :2] > 1.8).any(axis=1))
        assert np.array_equal(failure != "", np.isnan(values[:, 0]))
    returned = [values for _, values, _, attributes in trials if "run" in attributes]
    assert returned == [[np.nanmax(each[1])] for each in points]
    rows = table(export_study(folder, [1])[1] / "evaluations.csv")
    assert [float(row["x2"]) for row in rows] == points[1][0][:, 2].tolist()
    assert len(rows) == 150


def test_fronts_are_scored_by_hypervolume_and_igd_plus_in_equal_time(tmp_path):
    changes = ["seeds=1", "checks=0", "budget={seconds: 0.4}", "optimisers=[nsga3, random]"]
    summary = run_study(Study.find("compare_fronts", changes), tmp_path)
    first, second = summary["tables"]["ranking"][2:]
    assert (first["optimiser"], first["objective"]) == ("nsga3", "hypervolume")
    assert first["igd_plus"] < second["igd_plus"]
    assert all(0 < float(row["seconds"]) <= 0.4 for row in table(tmp_path / "tables" / "runs.csv"))
    assert (tmp_path / summary["designs"][0]["path"] / "point-00" / "cell1.gds").is_file()


OWN = """
import numpy as np
from meta_opt.optimisers.base import Optimiser

class Shrinking(Optimiser):
    def __init__(self, config, factor):
        self.x, self.factor = config.first(), factor

    def ask(self):
        return self.x

    def tell(self, costs, slopes=None):
        self.x = self.factor * self.x
"""


def test_a_users_optimisers_run_from_the_command_line(tmp_path):
    (tmp_path / "mine.py").write_text(OWN)
    (tmp_path / "a.yaml").write_text(
        "problems: [ackley]\nseeds: 1\nbudget: {evaluations: 200}\noptimisers:\n"
        "  - {optimiser: mine.Shrinking, population: 2, options: {factor: 0.5}}\n"
        "  - optuna.samplers.QMCSampler\n"
        "  - pymoo.algorithms.soo.nonconvex.nelder:NelderMead\n"
    )
    result = meta_opt("study", "run", "a.yaml", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    rows = table(tmp_path / "runs" / "a" / "tables" / "runs.csv")
    assert [row["evaluations"] for row in rows] == ["200"] * 3
    assert (rows[0]["optimiser"], float(rows[0]["value"]) < 1e-9) == ("Shrinking", True)


def test_a_run_that_cannot_be_replayed_begins_again_and_its_points_are_kept(tmp_path):
    unseeded = OWN.replace("config.first()", "np.random.default_rng().random((2, 2))")
    (tmp_path / "mine.py").write_text(unseeded)
    mine = {"optimiser": f"{tmp_path}/mine.py:Shrinking", "options": {"factor": 0.5}}
    given = {"problems": ["ackley"], "optimisers": [mine], "seeds": 1}
    run_study(Study.of({**given, "budget": {"evaluations": 4}}), tmp_path)
    with pytest.warns(UserWarning, match="does not repeat its stored points"):
        run_study(Study.of({**given, "budget": {"evaluations": 10}}), tmp_path)
    with open_folder(tmp_path, None) as store:
        (old,), (new,) = store.batches("searched-old"), store.batches("searched")
    assert (len(old["x"]), len(new["x"])) == (4, 10)
    assert np.array_equal(new["x"][2:], 0.5 * new["x"][:-2])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("optimisers=[psoo]", "optimisers.0.optimiser: unknown optimiser; did you mean pso"),
        ("optimisers=[ga, GA]", "optimisers.1: another has its name"),
        (
            "optimisers=[{optimiser: de, options: {crr: 1}}]",
            "options.crr: unknown key; did you mean cr",
        ),
        ("optimisers=[{optimiser: de, population: 2}]", "at least 4"),
        ("optimisers=[{optimiser: de, tune: [{key: g, low: 1, high: 2}]}]", "optimisers.0.tune.*g"),
        ("optimisers=[binary-pso]", "binary-pso on Toy: binary-pso searches bits"),
        ("optimisers=[{optimiser: ga, space: pixels}]", "are for a problem of cells"),
        ("optimisers=[json.JSONDecoder]", "must be a class of pymoo algorithm"),
        (
            "optimisers=[{optimiser: optuna.samplers.TPESampler, options: {sed: 1}}]",
            "no option sed",
        ),
        ("optimisers=[pymoo.algorithms.moo.nsga3.NSGA3]", "NSGA3: .*missing.*ref_dirs"),
        ("optimisers=[no_such.Thing]", "No module named 'no_such'"),
        ("problems=[zdt1]", "adam on zdt1: adam takes one objective, not 2"),
        ("problems=[zdt99]", "zdt99: Problem not found"),
        ("problems=[{problem: pear}]", "needs problem, target"),
        ("problems=[{problem: pair, band: [6, 18]}]", "problems.0.band: unknown key; did you mean"),
        ("budget={evaluations: 151}", "cannot be spent exactly at a gradient_cost of 2"),
        ("budget={evaluations: 10, seconds: 1}", "either evaluations or seconds"),
    ],
)
def test_a_comparison_that_cannot_run_is_refused_before_it_writes(
    toy_run, tmp_path, change, message
):
    with pytest.raises(InputError, match=message):
        run_study(Study.find(toy_run[0], [change]), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_problem_that_always_fails_says_why(tmp_path):
    (tmp_path / "bad.py").write_text(
        "from pymoo.problems.functional import FunctionalProblem\n"
        "def broken(): return FunctionalProblem(2, lambda x: {}['key'], xl=0, xu=1)\n"
    )
    given = {"problems": [f"{tmp_path}/bad.py:broken"], "optimisers": ["cmaes", "adam"], "seeds": 1}
    with pytest.raises(MetaOptError, match="every run on broken failed: KeyError: 'key'"):
        run_study(Study.of({**given, "budget": {"evaluations": 60}}), tmp_path / "out")
