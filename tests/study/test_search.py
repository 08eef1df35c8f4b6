"""A plain search of named variables."""

import json
import sys
import threading
from urllib.request import urlopen

import numpy as np
import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import check_links, in_process

from meta_opt import InputError, MetaOptError, Study, load_result, run_study
from meta_opt.study.dashboard import dashboard_server
from meta_opt.study.search import trials
from meta_opt.study.search.variables import Variable
from meta_opt.study.storage.database import storage_url

CODE = """
def bowl(x, y):
    return (x - 1) ** 2 + (y - 2) ** 2, x + y

def rivals(x):
    return x**2, -((x - 2) ** 2)

def mixed(turns, ohms, laminate):
    if laminate == "<b>":
        raise ValueError("no such <b>laminate")
    assert type(turns) is int
    return abs(turns - 3) + abs(ohms - 10) + (laminate != 2.2)
"""
BOWL = {
    "variables": {"x": [-3, 3], "y": [-3, 3]},
    "objectives": {"minimize": "distance"},
    "constraints": {"quantity": "total", "min": -4, "max": 1},
    "evaluator": {"function": "mine.py:bowl"},
}


@pytest.fixture(autouse=True)
def own_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(CODE)


@pytest.mark.slow
def test_it_finds_the_constrained_minimum_and_prints_it(tmp_path):
    study = Study(**BOWL, search={"optimiser": "cma-es", "evaluations": 480})
    (tmp_path / "bowl.yaml").write_text(study.to_yaml())
    done = in_process("study", "run", "bowl.yaml", "--out", "out")
    result = load_result("out")
    best = result.best.figures  # the foot of the perpendicular from (1, 2) to x + y = 1
    assert [best[key] for key in ("x", "y", "distance")] == pytest.approx([0, 1, 2], abs=0.1)
    assert best["feasible"] and best["total"] == pytest.approx(best["x"] + best["y"])
    assert ["x", f"{best['x']:.6g}"] in map(str.split, done.stdout.splitlines())

    stored = optuna.load_study(study_name=None, storage=storage_url(tmp_path / "out", None))
    evaluations = result.evaluations()
    assert [each.params for each in stored.trials] == evaluations[["x", "y"]].to_dict("records")
    assert evaluations["distance"].min() < best["distance"] == stored.best_value
    assert stored.best_trial.number == best["trial"]

    with dashboard_server("out", port=0) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with urlopen(f"http://127.0.0.1:{server.server_port}/api/studies/1") as answer:
            assert [each["number"] for each in json.load(answer)["best_trials"]] == [best["trial"]]


@pytest.mark.slow
def test_a_stopped_search_and_a_raised_budget_end_as_one_run_does():
    def stop(stage, done, total):
        if done:
            raise KeyboardInterrupt

    study = Study(**BOWL, search={"evaluations": 30})
    with pytest.raises(KeyboardInterrupt):
        run_study(study.replace(search={"evaluations": 13}), "raised", progress=stop)
    assert not load_result("raised")["finished"]
    raised, whole = run_study(study, "raised"), run_study(study, "whole")
    assert raised == whole and raised.evaluations().equals(whole.evaluations())
    with pytest.raises(InputError, match="variables were in another order"):
        run_study(Study(**{**dict(study), "variables": {"y": [-3, 3], "x": [-3, 3]}}), "raised")


@pytest.mark.slow
def test_two_objectives_give_a_front():
    result = run_study(
        Study(
            variables={"x": [-5, 5]},
            objectives=[{"minimise": "near"}, {"maximise": "far"}],
            evaluator={"function": "mine.py:rivals"},
            search={"optimiser": "nsga2", "population": 12, "evaluations": 96},
        )
    )
    front = [each.figures["x"] for each in result.designs]
    assert front[0] == pytest.approx(0, abs=0.2) and front[-1] == pytest.approx(2, abs=0.2)
    assert len(front) == 10 and front == sorted(front)
    assert {each.number for each in result.optuna_study().best_trials} >= set(result["front"])


@pytest.mark.slow
def test_integers_logs_choices_and_failures_in_a_long_search(monkeypatch):
    monkeypatch.setattr(trials, "MOST_TRIALS", 20)
    variables = {
        "turns": {"range": [1, 5], "integer": True},
        "ohms": {"range": [1, 1e4], "log": True},
        "laminate": {"choices": ["FR4", 2.2, "<b>"]},
    }
    keys = {"evaluator": {"function": "mine.py:mixed"}, "search": {"optimiser": "random"}}
    result = run_study(Study(variables=variables, **keys))
    evaluations, shown = result.evaluations(), result.optuna_study()
    assert set(evaluations["turns"]) == {1, 2, 3, 4, 5} and evaluations["ohms"].median() < 1000
    assert list(evaluations["failure"] != "") == list(evaluations["laminate"] == "<b>")
    assert (len(evaluations), len(shown.trials)) == (100, 20)
    assert shown.best_params == {name: result.best.figures[name] for name in variables}
    assert "no such &lt;b&gt;laminate" in check_links(result.folder)


@pytest.mark.slow
def test_a_command_is_given_the_values_and_an_unmet_constraint_is_told(tmp_path):
    command = [sys.executable, "-S", "-c", "import sys; print(sys.argv[1])", "{n}"]
    study = Study(
        variables={"n": {"range": [2, 3], "integer": True}},
        objectives={"maximise": "echoed"},
        constraints={"quantity": "echoed", "max": 1},
        evaluator={"command": command},
        search={"optimiser": "random", "evaluations": 20},
    )
    (tmp_path / "a.yaml").write_text(study.to_yaml())
    assert "None of 20 evaluations meets" in in_process("study", "run", "a.yaml").stdout
    best = load_result(study.default_folder).best.figures
    assert (best["n"], best["echoed"], best["feasible"]) == (2, 2, False)
    with pytest.raises(MetaOptError, match=r"failed: .* other than 2 real numbers"):
        run_study(study.replace(constraints=[{"quantity": "other", "max": 1}]), "short")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"variables": {"x": [3, 1]}}, r"^variables.x: must be \[low, high\]"),
        ({"variables": {"x": {"log": True}}}, "^variables.x.range: must be above 0"),
        ({"variables": {"z": {"range": [0, 1.5], "integer": True}}}, "must be whole numbers"),
        ({"variables": {"z": {"choices": [1, 1.0]}}}, "lists a value twice"),
        ({"variables": {"z": {"choices": [[1], 2]}}}, "each must be a number"),
        ({"variables": {"path": [0, 1]}}, "^variables: the name 'path' is already in use"),
        ({"objectives": [{"minimise": "x"}]}, "^objectives: the name 'x' is already in use"),
        ({"evaluator": {"options": {"x": 1}}}, "'x' is a variable too"),
        ({"search": {"evaluations": 10**6}}, "^search.evaluations: must be less than"),
        ({"evaluator": {"function": "mine.py:bowls"}}, "^evaluator: mine.py defines no bowls"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        run_study(Study(**BOWL).replace(**changes), "out")
    assert not (tmp_path / "out").exists()


@given(st.integers(1, 999), st.integers(1, 10**6), st.booleans(), st.booleans())
def test_the_box_of_a_variable_spans_its_range_exactly(low, span, log, integer):
    variable = Variable(range=(low, low + span), log=log, integer=integer)
    values = list(map(variable.value, np.linspace(*variable.bounds, 9)))
    assert values == sorted(values) and low <= values[0] and values[-1] <= low + span
    assert (values[0], values[-1]) == pytest.approx((low, low + span))
