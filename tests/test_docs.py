import re

import numpy as np
import pytest
from support import DATA, ROOT, blocks

from meta_opt.formats.patterns import read_cell
from meta_opt.geometry.materials import MaterialsFile
from meta_opt.geometry.metals import CONDUCTIVITIES_S_PER_M
from meta_opt.geometry.patterns import is_centred
from meta_opt.geometry.stack import DEFAULT_STACK, Stack
from meta_opt.optimisers.catalogue import METHODS
from meta_opt.solvers.periodic.cell import solve_cells
from meta_opt.solvers.periodic.layers import grating_onset_hz
from meta_opt.study.run import run_study
from meta_opt.study.settings import Study
from meta_opt.study.tuning.problem import TuningProblem


def run_python_examples(texts):
    """The names that the examples leave, after the checks that hold for every release's."""
    names = {}
    exec("\n".join(texts), names)
    assert abs(names["gamma"] - names["predicted"]).mean() < 0.01
    assert names["slope"].abs().max() > 0
    found = solve_cells(names["found"], names["freq_hz"], names["stack"])
    assert abs(found - names["gamma"][0]).max() < 0.02
    assert names["imported"].cells == 10 and names["imported"].difference < 0.005
    assert names["least"] == names["ranking"][0]["value"]
    np.testing.assert_allclose(names["rcs"][0, 0], names["back"][0, 0], atol=1e-3)
    assert names["spread_db"][0, 0, 0] < 0.1 < 1 < names["spread_db"].max()
    return names


def test_the_first_python_example_is_short_and_needs_one_import():
    lines = blocks("python.md", "python")[0].splitlines()
    assert len(lines) < 10 and [each for each in lines if "import" in each] == ["import meta_opt"]


@pytest.mark.slow
def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_python_examples(blocks("python.md", "python"))
    best = names["best"]
    assert names["trials"].trials[best.trial].values[0] == best.figures["rcs_reduction_db"]
    solved = solve_cells(best.patterns, best.freq_hz, best.stack)
    np.testing.assert_allclose(solved, best.gamma, atol=1e-3)
    assert (tmp_path / "best.png").is_file() and (tmp_path / "to-make" / "cell0.gds").is_file()


@pytest.mark.slow
def test_the_python_examples_of_an_earlier_release_still_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_python_examples(blocks(DATA / "manual-0.6.0" / "python.md", "python"))
    best = names["best"]
    assert names["trials"].trials[best["trial"]].values[0] == best["rcs_reduction_db"]


def plugin_example(number):
    text, names = blocks("optimisers.md", "python")[number], {}
    assert len([line for line in text.splitlines() if line]) <= 10
    exec(text, names)
    return names


def test_the_gradient_sampler_example():
    assert plugin_example(0)["study"].best_params == pytest.approx({"a": 1, "b": -2}, abs=0.02)


def test_the_pymoo_sampler_example():
    assert plugin_example(1)["study"].best_params == {"x": pytest.approx(2, abs=0.05), "n": 3}


@pytest.mark.slow
def test_the_example_of_our_problem_in_optuna():
    names = plugin_example(2)
    assert names["verified"].values[0, 0] == pytest.approx(names["study"].best_value, abs=1)
    assert names["study"].best_value > np.median(
        [each.value for each in names["study"].trials[:10]]
    )


@pytest.mark.slow
def test_the_example_of_our_problem_in_pymoo():
    names = plugin_example(3)
    found = names["verified"].values[:, 0]
    assert np.median(abs(found + names["result"].F[:, 0])) < 0.5
    assert found.max() > 12


@pytest.mark.slow
def test_the_documented_own_problem_runs_in_the_documented_comparison(tmp_path):
    (tmp_path / "mine.py").write_text(*blocks("comparing.md", "python"))
    (tmp_path / "a.yaml").write_text(blocks("comparing.md", "yaml")[-1])
    summary = run_study(Study.find(tmp_path / "a.yaml", ["seeds=1"]), tmp_path / "out")
    assert [row["value"] < 0.01 for row in summary["tables"]["ranking"]] == [True, True]


def test_the_manual_lists_every_optimiser_with_its_options():
    table = (ROOT / "docs" / "optimisers.md").read_text("utf-8").partition("\n### ")[0]
    assert re.findall(r"^\| `([\w-]+)` \|.*", table, re.M) == list(METHODS)
    for line in table.splitlines():
        if method := METHODS.get(line.partition("` |")[0].removeprefix("| `")):
            for name, value in method().model_dump().items():
                assert f"`{name}` {value}".lower().removesuffix(".0") in line.lower()


def test_the_documented_study_files_are_valid(tmp_path):
    def study(text):
        (tmp_path / "study.yaml").write_text(text)
        return Study.find(tmp_path / "study.yaml")

    limits, constrained = map(study, blocks("inverse-design.md", "yaml"))
    assert len(limits.bands) == 2 and len(constrained.constraints) == 1
    assert TuningProblem(study(*blocks("tuning.md", "yaml"))).base.training.epochs == 6


def test_the_documented_materials_are_valid(tmp_path):
    (tmp_path / "materials.yaml").write_text(*blocks("surface-solver.md", "yaml"))
    assert MaterialsFile.load(tmp_path / "materials.yaml").materials["graphene"].sheet_ohms.imag


def test_the_documented_hexagonal_lattice_is_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(*blocks("lattices.md", "python"))
    (tmp_path / "hex.yaml").write_text(*blocks("lattices.md", "yaml"))
    stack = Stack.load("hex.yaml")
    assert is_centred(read_cell("hex.txt", stack))
    assert grating_onset_hz(stack, is_centred=True) == pytest.approx(43.3e9, abs=0.05e9)


def test_the_documented_metals_are_the_known_ones():
    text = (ROOT / "docs" / "study-files.md").read_text("utf-8").partition("### Named metals")[2]
    listed = re.findall(r"\| `(\w+)`[^|]* \| ([\d.]+) (?=\|)", text.partition("\n## ")[0])
    assert {name: float(sigma) * 1e6 for name, sigma in listed} == CONDUCTIVITIES_S_PER_M


def test_the_documented_default_stack_is_the_default(tmp_path):
    (text,) = (each for each in blocks("study-files.md", "yaml") if "layers:" in each)
    (tmp_path / "stack.yaml").write_text(text)
    assert Stack.load(tmp_path / "stack.yaml") == DEFAULT_STACK


@pytest.mark.slow
def test_the_example_of_a_finite_panel():
    exec(*blocks("finite-panel.md", "python"), names := {})
    assert (abs(names["co"]) < 1).all() and np.linalg.norm(names["lobe"][1]) > 0.05
