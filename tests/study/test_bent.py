"""Studies of bent panels, and of codings that are bent or have many cells."""

import itertools

import numpy as np
import pytest
from support import blocks, check_links, in_process

from meta_opt import DEFAULT_STACK, InputError, Study, Wave, load_result, run_study
from meta_opt.formats.patterns import read_coding, write_pattern
from meta_opt.formats.targets import read_shape
from meta_opt.geometry.bends import Cylinder, NurbsShape
from meta_opt.geometry.panel import Panel, alternating
from meta_opt.progress import quietly
from meta_opt.solvers import panel as far
from meta_opt.solvers.bent.model import BentPanel
from meta_opt.solvers.finite.panel import solve_panel
from meta_opt.solvers.periodic.scattering import reflect_cells
from meta_opt.solvers.surface.directions import dbsm, on_cuts
from meta_opt.study.bent.problem import ExtremeSearch, Observer
from meta_opt.study.coding.bent_lobes import BentLobes
from meta_opt.study.results import report_study
from meta_opt.study.run import prepare_study

STACK, FREQ_HZ = DEFAULT_STACK.with_film(20), np.array([9e9, 10e9])
CELLS = [np.pad(np.ones((side, side), bool), 5 - side // 2) for side in (2, 4, 6, 8)]
SMALL = {"band_ghz": [9, 10], "panel": {"rows": 2, "columns": 3}}
SHAPES = {"surface": {"control_points": [4, 4]}, "heights_m": [-5e-4, 5e-4], "theta_deg": 12}


def folder_of(tmp_path, cells):
    (folder := tmp_path / "cells").mkdir()
    (folder / "stack.yaml").write_text(STACK.to_yaml())
    for k, cell in enumerate(cells):
        write_pattern(folder / f"cell{k}.txt", cell)
    return str(folder)


@pytest.fixture
def keys(tmp_path):
    return {
        "cells": folder_of(tmp_path, CELLS[::3]),
        "frequencies": 2,
        "accuracy": "draft",
        **SMALL,
    }


def model_of(study):
    panel, wave = Panel.of(alternating(2, 3)), Wave(study.theta_deg)
    return BentPanel(CELLS[::3], STACK, panel, FREQ_HZ, wave, "draft")


def table(path):
    return np.genfromtxt(path, delimiter=",", names=True)


@pytest.mark.slow
def test_a_bend_study_gives_the_rcs_against_radius(tmp_path, keys):
    study = Study(radii_mm=[120, "flat", -400], **keys)
    result, rows = run_study(study, tmp_path / "out"), table(tmp_path / "out" / "radii.csv")
    assert rows["radius_mm"][::2].tolist() == [-400, np.inf, 120]
    field = model_of(study).solve(Cylinder(120))
    assert rows["rcs_dbsm"][4:] == pytest.approx(dbsm(field.rcs_m2.max(axis=0)), abs=0.02)
    best = result.optuna_study().best_value
    assert best == pytest.approx(rows["reduction_db"].reshape(3, 2).min(axis=1).max())
    assert best == result["designs"][0]["reduction_db"]
    check_links(tmp_path / "out")
    assert "radius 120 mm" in in_process("study", "report", tmp_path / "out").stdout


@pytest.mark.slow
def test_the_search_passes_the_extremes_of_a_random_sample(tmp_path, keys):
    random = Study(problem="bent_uncertainty", shapes=30, **keys, **SHAPES)
    first = run_study(random, tmp_path / "random")
    raised = run_study(random.replace(shapes=60), tmp_path / "random")
    assert (first["shapes"], raised["shapes"]) == (30, 60)
    assert report_study(tmp_path / "random") == raised
    spread = table(tmp_path / "random" / "spread.csv")
    assert (np.diff([spread[f"rcs_q{q}_dbsm"] for q in (5, 25, 50, 75, 95)], axis=0) > 0).all()

    search = {"population": 2, "evaluations": 80}
    study = Study(problem="bent_worst_case", search=search, **keys, **SHAPES)
    found = run_study(study, tmp_path / "worst")
    (high, low, flat), (sample_high, sample_low, _) = (
        [each["plate_reduction_db"] for each in result["designs"]] for result in (found, raised)
    )
    assert high < sample_high < raised["kept_db"]["95"] < flat < sample_low < low
    design, model = tmp_path / "worst" / found["designs"][0]["path"], model_of(study)
    field = model.solve(NurbsShape(study.surface, read_shape(design / "shape.csv", study.surface)))
    again = dbsm(far.plate_m2(model.panel, FREQ_HZ) / field.rcs_m2).min()
    assert again == pytest.approx(high, abs=0.05)
    assert len(load_result(tmp_path / "worst").evaluations()) == 160
    for out in ("random", "worst"):
        check_links(tmp_path / out)


@pytest.mark.parametrize("sector", [None, {"theta_deg": [5, 20], "polarisation": "V"}])
def test_the_gradient_is_the_slope_of_the_objective(keys, sector):
    study = Study(problem="bent_worst_case", sector=sector, **keys, **SHAPES)
    model = model_of(study)
    model.admit(study.shape_at(study.flat).severity(model.panel.size_mm, 1e-3 / 3))
    search = ExtremeSearch(study, Observer(study, model), "highest")
    x, step = study.space.uniform(2, np.random.default_rng(0)) * [[0.5], [0.05]]
    change = search.evaluate(np.array([x + step, x - step]))[:, 0] @ [0.5, -0.5]
    assert search.gradient(x[None])[1][0] @ step == pytest.approx(change, rel=0.02)


def test_the_lobes_of_rows_are_those_of_the_whole_bent_panel():
    panel, shapes = Panel.of([[0, 1, 2], [2, 2, 1], [1, 0, 0]], 4), [Cylinder(110), Cylinder(-300)]
    turned = np.pad(np.ones((8, 2), bool), ((1, 1), (4, 4)))
    model = BentPanel([CELLS[0], CELLS[3], turned], STACK, panel, FREQ_HZ, accuracy="draft")
    for each in shapes:
        model.admit(each.severity(panel.size_mm))
    lobes, sky = BentLobes(model, shapes), on_cuts(np.arange(0, 360, 5), np.arange(0, 70, 1.5))
    lobe_db, specular_db = lobes.measure(panel.coding)
    for k, each in enumerate(shapes):
        field = model.solve(each, sky)
        metal = field.metal_m2.max(axis=(0, 1))
        assert lobe_db[k] == pytest.approx(dbsm(metal / field.rcs_m2).min(axis=(0, 1, 2)), abs=0.3)
        assert specular_db[k] == pytest.approx(dbsm(metal / field.rcs_m2[0, 0]).min(0), abs=0.1)
    assert -20 * np.log10(lobes.peaks(panel.coding[None])) == pytest.approx(lobe_db.min(), abs=1)


@pytest.mark.slow
@pytest.mark.parametrize("radii_mm", [None, ["flat", 110]])
def test_a_coding_study_finds_the_best_arrangement_of_four_cells(tmp_path, radii_mm):
    panel = {"rows": 2, "columns": 2, "supercell": 4}
    study = Study(
        problem="coding",
        cells=folder_of(tmp_path, CELLS),
        radii_mm=radii_mm,
        band_ghz=[9, 10],
        panel=panel,
        search={"population": 8, "evaluations": 16},
        candidates=1,
        full_wave={"finalists": 0},
    )
    best, board = run_study(study, tmp_path / "out")["designs"]
    found = read_coding(tmp_path / "out" / best["path"] / "coding.txt")
    every = np.reshape([*itertools.product(range(4), repeat=4)], (-1, 2, 2))
    if radii_mm:
        model = BentPanel(CELLS, STACK, Panel.of(found, 4), FREQ_HZ, accuracy="draft")
        model.admit(Cylinder(110).severity(model.panel.size_mm))
        levels = -20 * np.log10(BentLobes(model, study.cylinders).peaks(every))
        bends = table(tmp_path / "out" / best["path"] / "bends.csv")
        assert bends["lobe_reduction_db"].min() == pytest.approx(best["lobe_reduction_db"])
    else:
        gamma, plate = (
            reflect_cells(CELLS, FREQ_HZ, STACK),
            far.plate_m2(Panel.of(found, 4), FREQ_HZ),
        )
        lobes = [far.largest_lobes(Panel.of(each, 4), gamma, FREQ_HZ).rcs_m2 for each in every]
        levels = dbsm(plate / lobes).min(axis=1)
    assert levels[(every == found).all(axis=(1, 2))] > levels.max() - 0.1
    assert best["lobe_reduction_db"] == pytest.approx(levels.max(), abs=0.5)
    assert best["lobe_reduction_db"] > board["lobe_reduction_db"] + 1
    assert (tmp_path / "out" / best["path"] / "layout" / "supercell3.gds").is_file()
    check_links(tmp_path / "out")


@pytest.mark.slow
def test_a_flat_coding_study_ranks_by_the_finite_panel(tmp_path):
    keys = {"pair": folder_of(tmp_path, CELLS[::3]), "candidates": 1, "band_ghz": [9, 10]}
    keys["search"], panel = {"population": 8, "evaluations": 16}, {"rows": 2, "columns": 3}
    result = run_study(Study(panel={**panel, "supercell": 3}, **keys), tmp_path / "out")
    best, trials = result["designs"][0], result.optuna_study()
    assert "finite panel" in result["figures_from"]
    assert trials.best_value == best["full_wave_lobe_reduction_db"] != best["lobe_reduction_db"]
    assert trials.best_trial.number == best["trial"] and len(trials.trials) == 2
    found = Panel.of(read_coding(tmp_path / "out" / best["path"] / "coding.txt"), 3)
    specular = solve_panel(CELLS[::3], found, FREQ_HZ, STACK, "draft").specular[0]
    curve = table(tmp_path / "out" / best["path"] / "full_wave.csv")[[0, -1]]
    assert 10 ** (-curve["reduction_db"] / 20) == pytest.approx(np.hypot(*abs(specular)), abs=0.02)
    assert (curve["lobe_reduction_db"] <= curve["reduction_db"] + 0.01).all()
    check_links(tmp_path / "out")

    tiny = Study(panel={**panel, "supercell": 1}, **keys).replace(band_ghz=[1, 2])
    refused = run_study(tiny, tmp_path / "tiny")
    assert "wavelengths long" in refused["designs"][-1]["full_wave_failure"]
    assert "finite panel" not in refused["figures_from"]
    assert "was not solved" in check_links(tmp_path / "tiny")


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("bend_radius", "radii_mm=[300, 100]", "needs 3 wavelengths"),
        ("bend_radius", "radii_mm=[0]", "must be a radius in mm"),
        ("bend_radius", "sector={theta_deg: [80, 100]}", "the lit side"),
        ("bend_radius", "cells=nowhere", "cells: nowhere is no folder"),
        ("bent_uncertainty", "heights_m=[0, 0.05]", "in the worst shape that heights_m allows"),
        (
            "bent_worst_case",
            "sector={theta_deg: [0, 90], phi_deg: [0, 9, 18, 27, 36, 45, 54]}",
            "large",
        ),
        ("bent_worst_case", "theta_deg=70", "may reflect onto itself"),
        ("bent_coding", "radii_mm=[100]", "radii_mm: the bend's tightest radius"),
        ("bent_coding", "panel={rows: 32, columns: 16}", "times too large"),
        ("bent_coding", "cells=record", "either pair or cells"),
    ],
)
def test_a_study_outside_the_model_is_refused(tmp_path, file, change, message):
    with pytest.raises(InputError, match=message):
        prepare_study(Study.find(file, [change]), tmp_path, quietly)


@pytest.mark.slow
def test_the_documented_example_keeps_its_reduction_when_bent():
    exec(*blocks("bent-panels.md", "python"), names := {})
    flat = names["model"].solve(names["Cylinder"](radius_mm=np.inf))
    flat_db = 10 * np.log10(flat.metal_m2 / flat.rcs_m2).min()
    assert flat_db > 10 and names["reduction_db"].min() == pytest.approx(flat_db, abs=0.5)
    assert names["cut_m2"].shape == (61, 2, 7)


def test_a_gap_in_the_cells_numbers_is_refused(tmp_path, keys):
    write_pattern(tmp_path / "cells" / "cell3.txt", CELLS[1])
    with pytest.raises(InputError, match=r"has cell3\.txt.*with no gap"):
        prepare_study(Study(radii_mm="flat", **keys), tmp_path, quietly)
