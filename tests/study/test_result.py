"""A study's results as objects."""

import copy
import json
import shutil

import numpy as np
import pytest
from support import DATA

from meta_opt import InputError, InputWarning, Stack, Study, load_result, run_study
from meta_opt.formats.patterns import read_pattern
from meta_opt.formats.spectra import read_spectrum

SAMPLES = sorted(each.parent.relative_to(DATA).as_posix() for each in DATA.rglob("study.db"))
CELLS = ("pair", "stack", "inverse", "coding")


def contents(folder):
    return {each: each.is_file() and each.read_bytes() for each in folder.rglob("*")}


def evaluated_points(summary):
    counts = summary["evaluations"]
    if summary["problem"] == "compare":  # where a point with its gradient is charged twice
        sources = ("surrogate", "gradient", "solver")
        calls = sum(row[key] or 0 for row in summary["tables"]["calls"] for key in sources)
        return calls * summary["seeds"]
    if summary["problem"] == "tune":
        return sum(counts.values())
    key = {"uncertainty": "verified", "search": "spent"}.get(summary["problem"], "predicted")
    return counts[key]


@pytest.fixture
def pair(tmp_path):
    return load_result(shutil.copytree(DATA / "format6" / "pair", tmp_path / "pair"))


@pytest.mark.slow
@pytest.mark.parametrize("sample", SAMPLES)
def test_every_stored_study_opens_whole_and_stays_as_it_is(sample, tmp_path):
    folder = shutil.copytree(DATA / sample, tmp_path / "study")
    before, stored = contents(folder), json.loads((folder / "summary.json").read_text())
    result = load_result(folder)
    assert result["evaluations"] == stored["evaluations"]
    assert [each.trial for each in result.designs] == [each["trial"] for each in stored["designs"]]
    assert result.best.trial == result.table.index[0] and result.best.plot().axes

    assert len(result.evaluations()) == evaluated_points(result)
    for kind, name in result["optuna_studies"].items():
        assert result.optuna_study(kind).study_name == name
    if result["problem"] in CELLS:
        best = result.best
        assert best.gamma.shape == (len(best.patterns), len(best.freq_hz))
        assert best.spectra["f_ghz"].max() == pytest.approx(best.freq_hz.max() / 1e9)
    assert contents(folder) == before


def test_a_stored_search_gives_the_same_point(tmp_path):
    folder = shutil.copytree(DATA / "format6" / "search", tmp_path / "study")
    (stored,) = json.loads((folder / "summary.json").read_text())["designs"]
    assert load_result(folder)["designs"] == [pytest.approx(stored)]


def test_evaluations_and_optuna_agree_under_the_variables_names(pair):
    evaluations, trials = pair.evaluations(), pair.optuna_study("predicted")
    assert trials.trials
    for trial in trials.trials:
        same = evaluations[(evaluations[list(trial.params)] == trial.params).all(axis=1)]
        assert trial.values in same[trials.metric_names].to_numpy().tolist()
    assert pair.optuna_study().trials[pair.best.trial].values[0] in pair.best.figures.values()


def test_a_design_exports_what_it_holds_and_spares_an_edited_file(pair, tmp_path):
    best = pair.best
    folder = best.export(tmp_path / "new" / "design")
    assert Stack.load(folder / "stack.yaml") == best.stack
    np.testing.assert_array_equal(read_pattern(folder / "cell1.txt"), best.patterns[1])
    np.testing.assert_allclose(read_spectrum(folder / "cell1.csv").gamma, best.gamma[1], atol=1e-5)
    (folder / "stack.yaml").write_text("mine")
    with pytest.warns(InputWarning, match="stack.yaml"):
        best.export(folder)
    assert (folder / "stack.yaml").read_text() == "mine"
    best.plot(tmp_path / "best.PNG")
    assert (tmp_path / "best.PNG").read_bytes().startswith(b"\x89PNG")


def test_a_result_is_still_the_summary(pair, monkeypatch, tmp_path):
    assert json.loads(json.dumps(pair)) == pair == dict(pair)
    monkeypatch.chdir(tmp_path)
    copied = copy.deepcopy(load_result("pair"))
    monkeypatch.chdir(pair.folder)
    assert copied == pair and copied.best.figures == pair.best.figures


def test_a_wrong_request_names_what_there_is(pair, tmp_path):
    for ask, message in (
        (lambda: pair.design(999), "no verified trial 999 has a result; the last is"),
        (lambda: pair.evaluations(run=1), "holds no run 1"),
        (lambda: pair.optuna_study("verify"), "did you mean verified"),
        (lambda: pair.best.plot(tmp_path / "best.doc"), "must end in .png"),
        (lambda: load_result(tmp_path), "not a study's output folder"),
    ):
        with pytest.raises(InputError, match=message):
            ask()


@pytest.mark.slow
def test_a_comparison_gives_each_runs_evaluations(tmp_path):
    study = Study(problems=["sphere"], optimisers=["random"], seeds=2, budget={"evaluations": 40})
    result = run_study(study, tmp_path)
    assert result == load_result(tmp_path) and len(result.evaluations()) == 80
    run = result.evaluations(run=result.best.trial)
    assert len(run) == 40
    assert run[result.best.figures["objective"]].min() == result.best.figures["value"]
    with pytest.raises(InputError, match="not cells"):
        result.best.patterns  # noqa: B018
