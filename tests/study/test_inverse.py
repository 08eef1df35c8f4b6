import json
import shutil

import numpy as np
import optuna
import pytest
from support import (
    as_options,
    check_links,
    kill_when,
    meta_opt,
    published_mse,
    random_cell,
    rasterised,
    read_spectrum,
    stored_batches,
)

from meta_opt.errors import InputError
from meta_opt.formats.patterns import read_pattern
from meta_opt.formats.spectra import spectrum_csv
from meta_opt.geometry import rules
from meta_opt.geometry.patterns import quarter_of
from meta_opt.geometry.stack import Stack
from meta_opt.geometry.symmetry import SYMMETRIES
from meta_opt.networks.model import load_model
from meta_opt.networks.weights import model_hash
from meta_opt.solvers.periodic.cell import solve_cells
from meta_opt.solvers.periodic.scattering import scatter
from meta_opt.study.bundled import bundled_study
from meta_opt.study.folder import open_folder
from meta_opt.study.results import export_study, outcome_of, report_study
from meta_opt.study.run import run_study
from meta_opt.study.settings import Study
from meta_opt.study.storage.database import storage_url

NAMES = ["<b>$a_^.csv", "=b.csv", "c.csv", "d.csv", "e.csv"]
QUICK = ("search={starts: 4, iterations: 100}", "polish={candidates: 2, flips: 80, steps: 20}")


def solved_again(folder, design, freq_hz, accuracy="standard"):
    path = folder / design["path"]
    cell, stack = read_pattern(path / "cell.txt"), Stack.load(path / "stack.yaml")
    return solve_cells(cell, freq_hz, stack, accuracy)


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """The folder, targets and summary of five targets, each on its own frequencies."""
    targets = tmp_path_factory.mktemp("targets")
    for k, name in enumerate(NAMES):
        freq_hz = np.linspace(k * 1e9, 20e9, 81 - 10 * k)
        (targets / name).write_text(spectrum_csv(freq_hz, solve_cells(random_cell(k), freq_hz)))
    folder = tmp_path_factory.mktemp("inverse")
    return folder, targets, run_study(Study.find("inverse_design", [f"target={targets}"]), folder)


@pytest.mark.slow
def test_unseen_spectra_are_reached_by_the_exported_patterns(many):
    folder, targets, summary = many
    assert sorted(design["target"] for design in summary["designs"]) == NAMES
    errors = []
    for design in summary["designs"]:
        freq_hz, wanted = read_spectrum(targets / design["target"])
        solved = solved_again(folder, design, freq_hz)
        assert design["mse"] == pytest.approx(published_mse(solved, wanted), rel=1e-3)
        assert design["reached"] == (design["mse"] <= 1e-5)
        path = folder / design["path"]
        np.testing.assert_allclose(read_spectrum(path / "cell.csv")[1], solved, atol=1e-6)
        cell = read_pattern(path / "cell.txt")
        assert np.array_equal(rasterised(path / "cell.gds", 80, 8)[0], cell)
        assert not rules.violations(quarter_of(cell), 2).any()
        errors.append(published_mse(solved_again(folder, design, freq_hz, "fine"), wanted))
    assert np.median(errors) <= 1e-5 < summary["median"]["decoded_mse"] < 1e-3


@pytest.mark.slow
def test_the_decoded_error_is_that_of_a_verified_trial(many):
    folder, _, summary = many
    trials = optuna.load_study(
        study_name="inverse_design-verified", storage=storage_url(folder, None)
    ).trials
    for design in summary["designs"]:
        assert trials[design["trial"]].value == design["mse"]
        origin = {"target": NAMES.index(design["target"]), "sheet_ohms": 100, "round": "decoded"}
        assert design["decoded_mse"] in [each.value for each in trials if each.params == origin]


@pytest.mark.slow
def test_results_need_only_the_database_and_names_stay_text(many, tmp_path):
    for name in ("study.db", "study.resolved.yaml"):
        shutil.copy(many[0] / name, tmp_path)
    assert report_study(tmp_path) == many[2]
    assert "<b>" not in check_links(tmp_path)
    assert ",'=b.csv," in export_study(tmp_path)[0].read_text("utf-8")
    best = many[2]["designs"][0]
    with open_folder(tmp_path, None) as store:
        table = outcome_of(store).table(best["trial"])
    assert table == (tmp_path / best["path"] / "cell.csv").read_text()


@pytest.mark.slow
def test_limits_are_kept_and_an_impossible_target_says_so(tmp_path):
    limits = "target=[{band_ghz: [8, 12], max_db: -12}, {band_ghz: [2, 3], phase_deg: [60, 170]}]"
    (design,) = run_study(Study.find("inverse_design", [limits]), tmp_path / "a")["designs"]
    assert (design["reached"], design["mse"]) == (True, 0)
    assert abs(solved_again(tmp_path / "a", design, np.linspace(8e9, 12e9, 77))).max() <= 10**-0.6
    low = np.angle(solved_again(tmp_path / "a", design, np.linspace(2e9, 3e9, 7)), deg=True)
    assert 60 <= low.min() <= low.max() <= 170

    # A stack a fiftieth of a wavelength thick cannot absorb.
    options = as_options(["target={band_ghz: [0.4, 0.5], max_db: -20}", *QUICK])
    result = meta_opt("study", "run", "inverse_design", "--out", tmp_path / "b", *options)
    (design,) = json.loads((tmp_path / "b" / "summary.json").read_text())["designs"]
    miss = abs(solved_again(tmp_path / "b", design, 0.4e9))[0] - 0.1
    assert (result.returncode, design["reached"]) == (0, False)
    assert f"Not reached: the nearest design found misses |Γ| by up to {miss:.2g}" in result.stdout
    assert "Not reached" in check_links(tmp_path / "b")


@pytest.mark.slow
def test_a_constraint_comes_before_the_target_and_reaches_optuna(tmp_path):
    """Two mirrors let a cell absorb along x, and keep reflecting along y."""
    along_y = "{quantity: reflection_db, band_ghz: [10, 11], polarisation: te, min: -4}"
    changes = ["target={band_ghz: [10, 11], max_db: -12}", f"constraints={along_y}", *QUICK]
    changes += ["polish.steps=60"]
    found = {}
    for symmetry in ("p4m", "two_mirrors"):
        folder = tmp_path / symmetry
        study = Study.find("inverse_design", [*changes, f"symmetry={symmetry}"])
        (design,) = run_study(study, folder)["designs"]
        cell = read_pattern(folder / design["path"] / "cell.txt")
        assert SYMMETRIES[symmetry].holds_for(cell)
        matrix = scatter(cell, np.linspace(10e9, 11e9, 11), study.stack).reflection
        y_db, x_db = 20 * np.log10(abs(matrix.diagonal(0, 1, 2).T))
        assert design["constraint_reflection_db"] == pytest.approx(y_db.min(), abs=0.01)
        assert design["feasible"] and y_db.min() >= -4
        found[symmetry] = design["reached"], x_db.max() <= -12
    assert found == {"p4m": (False, False), "two_mirrors": (True, True)}
    assert "Worst reflection_db" in check_links(folder)
    verified = optuna.load_study(
        study_name="inverse_design-verified", storage=storage_url(folder, None)
    )
    assert not verified.trials[0].user_attrs["feasible"]
    assert verified.best_trial.user_attrs["feasible"]


@pytest.mark.slow
def test_a_whole_cell_leaves_its_mirrors_for_a_constraint_and_a_broken_one_is_named(tmp_path):
    turns = "{quantity: conversion_ratio, band_ghz: [10, 10.5], min: 0.5}"
    never = "{quantity: absorption, band_ghz: [0.4, 0.5], min: 0.9}"
    changes = ["target={band_ghz: [10, 10.5], max_db: -6}", QUICK[0]]
    changes += ["polish={candidates: 1, flips: 4, steps: 30}"]
    study = Study.find("inverse_design", [*changes, f"constraints={turns}", "symmetry=half_turn"])
    (design,) = run_study(study, tmp_path / "a")["designs"]
    cell = read_pattern(tmp_path / "a" / design["path"] / "cell.txt")
    assert design["reached"] and SYMMETRIES["half_turn"].holds_for(cell)
    power = abs(scatter(cell, np.linspace(10e9, 10.5e9, 3), study.stack).reflection) ** 2
    ratio = 1 - power.diagonal(0, 1, 2) / power.sum(axis=1)
    assert design["constraint_conversion_ratio"] == pytest.approx(ratio.min(), abs=0.005)

    study = Study.find("inverse_design", [*changes, f"constraints={never}"])
    (design,) = run_study(study, tmp_path / "b")["designs"]
    assert (design["reached"], design["feasible"]) == (False, False)
    worst = design["constraint_absorption"]
    assert f"Not reached: absorption is {worst:.4g}, against a limit of 0.9" in design["statement"]


@pytest.mark.slow
def test_a_target_beside_its_study_file_is_found_and_may_not_change(tmp_path):
    shutil.copy(bundled_study("inverse_design"), tmp_path / "mine.yaml")
    (tmp_path / "example_spectrum.csv").write_text("f_ghz,db\n10,-8")
    study = Study.find(tmp_path / "mine.yaml", ["model=published", *QUICK])
    (design,) = run_study(study, tmp_path / "out")["designs"]
    assert abs(solved_again(tmp_path / "out", design, 10e9)) == pytest.approx(10**-0.4, abs=5e-3)
    (tmp_path / "example_spectrum.csv").write_text("f_ghz,db\n10,-9")
    with pytest.raises(InputError, match="target, recipe or code file has changed"):
        run_study(study, tmp_path / "out")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("target={band_ghz: [18, 24], max_db: -10}", "covers 0 to 20 GHz"),
        ("target={band_ghz: [8, 9], max_db: 10}", "max_db: must be from -100 to 0 dB"),
        ("target={band_ghz: [8, 9], phase_deg: [170, -170]}", r"write \[170, 190\]"),
        ("target={band_ghz: [8, 9]}", "needs max_db, min_db or phase_deg"),
        ("target=[a.csv, {band_ghz: [8, 9], max_db: -3}]", "files or bands, not both"),
        ("constraints={quantity: absorption, min: 0.5}", "give each its own band_ghz"),
        (
            "constraints={quantity: transmission_db, band_ghz: [8, 9], max: -9}",
            "constraints: transmission_db: needs a stack with backing: open",
        ),
        (
            "constraints={quantity: phase_error_deg, band_ghz: [8, 9], max: 9}",
            "is about 2 cells, not 1",
        ),
        ("objectives={maximise: absorption}", "objectives"),
        ("search.iterations=501", "iterations: must be less than or equal to 500"),
        ("changes={training.epochs: 1}", "applies to 'model: auto' alone"),
        (
            "problem=invers",
            "must be 'pair', 'inverse', 'stack', 'coding', 'tune', 'compare', .*'uncertainty'",
        ),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        run_study(Study.find("inverse_design", [change]), tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_active_learning_improves_a_copy_and_resumes_exactly(tmp_path):
    shipped = model_hash("default")
    changes = [
        QUICK[0],
        "polish={flips: 0, steps: 0}",
        "learning={rounds: 2, cells: 64, epochs: 16}",
    ]
    summary = run_study(Study.find("inverse_design", changes), tmp_path / "whole")
    with open_folder(tmp_path / "whole", None) as store:
        rounds = [dict(batch) for batch in store.batches("learnt")]
    codes, ohms, gamma = (
        np.concatenate([each[key] for each in rounds]) for key in ("code", "sheet_ohms", "gamma")
    )
    assert (
        len(np.unique(codes, axis=0)) == 128 == sum(each["cells"] for each in summary["learning"])
    )
    before, after = (
        published_mse(load_model(name).predict_codes(codes, ohms, np.linspace(0, 20e9, 81)), gamma)
        for name in ("default", tmp_path / "whole" / "learnt-model")
    )
    assert summary["learning"][0]["mse_before"] == pytest.approx(before[:64].mean(), rel=1e-3)
    assert after.mean() < before.mean() / 2
    assert model_hash("default") == shipped

    words = ("study", "run", "inverse_design", "--out", tmp_path / "killed", *as_options(changes))
    kill_when(lambda: stored_batches(tmp_path / "killed", "learnt") >= 2, *words)
    assert run_study(Study.find("inverse_design", changes), tmp_path / "killed") == summary
