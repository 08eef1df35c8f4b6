"""Studies with their own objectives, constraints, bands and symmetry, checked by the solver."""

import json

import numpy as np
import optuna
import pytest
from support import blocks, check_links, in_process

from meta_opt.errors import InputError
from meta_opt.formats.patterns import read_pattern
from meta_opt.geometry.stack import Stack
from meta_opt.geometry.symmetry import SYMMETRIES
from meta_opt.solvers.periodic.board import solve_board
from meta_opt.solvers.periodic.cell import solve_cells
from meta_opt.solvers.periodic.layers import Wave
from meta_opt.solvers.periodic.scattering import scatter
from meta_opt.study.results import report_study
from meta_opt.study.run import run_study
from meta_opt.study.settings import Study
from meta_opt.study.storage.database import storage_url

pytestmark = pytest.mark.slow
QUICK = [
    "search={population: 16, generations: 3}",
    "polish={starts: 2, rounds: 1, steps: 60, flips: 2}",
]


def first_design(folder, summary, *names):
    path = folder / summary["designs"][0]["path"]
    return [read_pattern(path / f"{name}.txt") for name in names], Stack.load(path / "stack.yaml")


def ghz(*bands, count=41):
    return np.concatenate([np.linspace(*each, count) for each in bands]) * 1e9


def verified(folder, name="study"):
    return optuna.load_study(study_name=f"{name}-verified", storage=storage_url(folder, None))


def run_documented(number, folder):
    (folder / "mine.py").write_text("\n".join(blocks("objectives.md", "python")))
    (folder / "study.yaml").write_text(blocks("objectives.md", "yaml")[number])
    return run_study(Study.find(folder / "study.yaml", QUICK), folder / "out")


def test_the_documented_absorber_keeps_its_window_and_optuna_knows_the_constraint(tmp_path):
    summary = run_documented(0, tmp_path)
    best, ((cell,), stack) = summary["designs"][0], first_design(tmp_path / "out", summary, "cell")
    waves = [Wave(), Wave(30, 0, True), Wave(30)]
    gamma = [solve_cells(cell, ghz((7, 9), (15, 17)), stack, wave=each) for each in waves]
    assert best["objective_absorption"] == pytest.approx(1 - np.max(np.abs(gamma)) ** 2, abs=3e-3)
    window_db = 20 * np.log10(abs(solve_cells(cell, ghz((11.5, 12.5)), stack)).min())
    assert best["feasible"] and best["constraint_reflection_db"] == pytest.approx(
        window_db, abs=0.01
    )
    trials = verified(tmp_path / "out")
    assert [each.number for each in trials.best_trials] == [best["trial"]]
    assert trials.best_trial.constraints["reflection_db"] <= 0
    assert "reflection_db" in check_links(tmp_path / "out")
    assert "keeps limits" in in_process("study", "report", tmp_path / "out").stdout


def test_a_converter_of_two_mirrors_is_polished_from_cells_that_convert_nothing(tmp_path):
    summary = run_documented(1, tmp_path)
    (cell,), stack = first_design(tmp_path / "out", summary, "cell")
    power = abs(scatter(cell, ghz((9, 11)), stack, 0, 45).reflection[..., 0]) ** 2
    ratio = (power[:, 1] / power.sum(axis=1)).min()
    assert summary["designs"][0]["objective_conversion_ratio"] == pytest.approx(ratio, abs=3e-3)
    assert ratio > 0.9


@pytest.mark.parametrize("number", [2, 3])
def test_an_objective_from_outside_the_package_gives_a_polished_verified_design(number, tmp_path):
    summary, out = run_documented(number, tmp_path), tmp_path / "out"
    best, key = summary["designs"][0], summary["ranked_by"]["key"]
    (cell,), stack = first_design(out, summary, "cell")
    if number == 2:
        exact = abs(solve_cells(cell, [12e9], stack)[0])
    else:
        exact = abs(np.angle(solve_cells(cell, ghz((15, 17)), stack), deg=True)).max()
    candidates = [
        each.value for each in verified(out).trials if each.params["round"] == "candidate"
    ]
    assert best[key] == pytest.approx(exact, rel=0.01, abs=1e-3)
    assert best["round"] != "candidate" and best[key] < min(candidates)

    (tmp_path / "mine.py").write_text((tmp_path / "mine.py").read_text() + "\n# changed")
    with pytest.raises(InputError, match="has changed since"):
        run_study(Study.find(tmp_path / "study.yaml", QUICK), out)
    (tmp_path / "mine.py").unlink()
    assert report_study(out)["designs"] == json.loads(json.dumps(summary["designs"]))


def test_the_pair_study_takes_two_bands_and_two_mirrors(tmp_path):
    keys = ["band_ghz=[[6, 9], [14, 18]]", "symmetry=two_mirrors", "full_wave.rounds=2"]
    keys += ["full_wave.endless=true"]
    study = Study.find("rcs_pair.yaml", [*QUICK, *keys, "panel.supercell=2", "films_ohms=50"])
    summary = run_study(study, tmp_path)
    cells, stack = first_design(tmp_path, summary, "cell0", "cell1")
    freq_hz, best = ghz((6, 9), (14, 18)), summary["designs"][0]
    boards = [solve_board(*cells, freq_hz, stack, 2, wave=Wave(0, 0, te)) for te in (False, True)]
    worst_db = -20 * np.log10(max(abs(each.gamma).max() for each in boards))
    assert best["full_wave_reduction_db"] == pytest.approx(worst_db, abs=0.1) and worst_db > 10
    assert best["worst_case_db"] < worst_db and summary["band_ghz"] == [[6, 9], [14, 18]]
    assert best["bandwidth_10_db"] == pytest.approx(0.4)
    assert "panel_y.csv" in check_links(tmp_path)


@pytest.mark.parametrize("symmetry", ["diagonal_mirrors", "half_turn", "none"])
def test_a_cell_of_any_symmetry_is_polished_and_judged_in_both_polarisations(symmetry, tmp_path):
    study = Study(
        cells=1,
        symmetry=symmetry,
        min_feature_mm=0.5,
        band_ghz=(9, 12),
        objectives={"maximise": "absorption"},
        search={"population": 8, "generations": 1},
        polish={"starts": 1, "rounds": 2, "steps": 20, "flips": 1},
    )
    summary = run_study(study, tmp_path)
    (cell,), stack = first_design(tmp_path, summary, "cell")
    absorbed = scatter(cell, ghz((9, 12), count=13), stack).absorbed.min()
    assert SYMMETRIES[symmetry].holds_for(cell) and summary["designs"][0]["round"] != "candidate"
    assert summary["designs"][0]["objective_absorption"] == pytest.approx(absorbed, abs=3e-3)


def test_two_objectives_of_a_stack_study_give_a_front(tmp_path):
    study = Study(
        max_thickness_mm=4,
        cells=1,
        films=1,
        min_feature_mm=0.4,
        objectives=[
            {"maximise": "absorption", "band_ghz": (14, 16)},
            {"maximise": "reflection_db", "band_ghz": (9, 10)},
        ],
        search={"population": 8, "evaluations": 16},
        polish={"starts": 1, "rounds": 1, "steps": 40, "flips": 1},
    )
    first, *_, last = run_study(study, tmp_path)["designs"]
    assert first["objective_absorption"] > last["objective_absorption"]
    assert first["objective_reflection_db"] < last["objective_reflection_db"]
    assert verified(tmp_path).metric_names == ["verified_absorption", "verified_reflection_db"]
