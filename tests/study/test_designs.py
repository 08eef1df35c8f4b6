"""The kept designs, and the studies that go beyond one pair on one stack."""

import itertools
import shutil

import numpy as np
import optuna
import pytest
from layouts import drawn, keeps_rule, pixels_of, read_film
from support import ROOT, check_links

from meta_opt.errors import InputError
from meta_opt.formats.patterns import read_coding, read_pattern
from meta_opt.geometry.catalogue import name_of
from meta_opt.geometry.panel import Panel, alternating
from meta_opt.geometry.stack import DEFAULT_STACK, Stack
from meta_opt.problems.bandwidth import in_db
from meta_opt.solvers import panel as far
from meta_opt.solvers.finite.panel import solve_panel
from meta_opt.solvers.periodic.board import solve_board
from meta_opt.solvers.periodic.cell import solve_cells
from meta_opt.study.coding import read_pair
from meta_opt.study.results import report_study
from meta_opt.study.run import run_study
from meta_opt.study.settings import Study
from meta_opt.study.storage.database import storage_url

KEPT = ROOT / "studies" / "designs"
FREQ_HZ = np.linspace(6e9, 18e9, 121)


def full_wave_db(folder, supercell=6):
    cells, stack = read_pair(str(folder))
    return -20 * np.log10(abs(solve_board(*cells, FREQ_HZ, stack, supercell).gamma))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "goal_db"), [("published_stack", 15), ("record", 20)])
def test_a_kept_design_keeps_its_reduction_full_wave(name, goal_db):
    """Its finite panel, at the band's ends and its middle."""
    (cells, stack), some = read_pair(name), slice(None, None, 60)
    solved = solve_panel(cells, Panel.of(alternating()), FREQ_HZ[some], stack).specular[0, 0]
    stated = np.genfromtxt(KEPT / name / "panel.csv", delimiter=",", names=True)["reduction_db"]
    assert min(stated.min(), in_db(abs(solved).max())) >= goal_db
    np.testing.assert_allclose(10 ** (-stated[some] / 20), abs(solved), atol=1e-3)
    assert stack.thickness_mm <= 7 and stack.backing == "metal"
    assert stack == DEFAULT_STACK if goal_db == 15 else all(map(name_of, stack.dielectrics))


@pytest.mark.parametrize("name", ["published_stack", "record"])
@pytest.mark.parametrize("suffix", [".gds", ".dxf", ".gbr"])
def test_a_kept_designs_layouts_are_its_cells_and_keep_the_rule(name, suffix):
    """`benchmarks/panel.py` does the same for the whole panel, which takes too long here."""
    cells, _ = read_pair(name)
    cells = cells.reshape(2, -1, *cells.shape[-2:])
    for kind, film in np.ndindex(cells.shape[:2]):
        for part, count in (("cell", 1), ("supercell", 6)):
            region = read_film(KEPT / name / "layout" / f"{part}{kind}{suffix}", film + 1)
            expected = drawn(cells[:, film], [[kind]], count)
            assert np.array_equal(pixels_of(region, expected.shape, 8 / cells.shape[-1]), expected)
            assert keeps_rule(region, 0.2)


@pytest.mark.slow
def test_a_pair_study_ranks_by_the_chessboard_and_feeding_back_helps(tmp_path):
    small = ["search={population: 8, generations: 1}", "films_ohms=[25]", "panel.supercell=2"]
    small += ["polish={starts: 1, rounds: 1, steps: 60}", "full_wave.endless=true"]
    small += ["panel.rows=2", "panel.columns=2"]
    checked, fed_back = (
        run_study(Study.find("rcs_pair", [*small, f"full_wave.rounds={rounds}"]), tmp_path)[
            "designs"
        ]
        for rounds in (1, 2)
    )
    ranked = [each["full_wave_reduction_db"] for each in fed_back]
    assert ranked == sorted(ranked, reverse=True)
    assert ranked[0] > checked[0]["full_wave_reduction_db"] + 0.3
    folder = tmp_path / fed_back[0]["path"]
    assert ranked[0] == pytest.approx(full_wave_db(folder, 2).min(), abs=0.03)
    assert fed_back[0]["worst_case_db"] < ranked[0]
    assert keeps_rule(read_film(folder / "layout" / "panel.gds"), 0.2)
    assert "as a full-wave chessboard: the endless one" in check_links(tmp_path)


@pytest.mark.slow
def test_a_new_study_ranks_by_the_finite_panel_on_the_supercell_that_it_chose(tmp_path):
    small = ["search={population: 8, generations: 1}", "films_ohms=[100]", "min_feature_mm=0.4"]
    small += ["polish={starts: 2, rounds: 1, steps: 30, flips: 2}", "band_ghz=[8, 12]"]
    small += ["panel={supercell: 1, rows: 6, columns: 6}", "supercells=[2, 3]"]
    summary = run_study(Study.find("rcs_pair", small), tmp_path)
    (design,), freq_hz = summary["designs"], np.linspace(8e9, 12e9, 121)
    (cells, stack), size = read_pair(str(tmp_path / design["path"])), design["supercell"]
    panel = Panel.of(alternating(6 // size, 6 // size), size)
    finite = solve_panel(cells, panel, freq_hz, stack).specular[0, 0]
    endless = solve_board(*cells, freq_hz, stack, size).gamma
    assert size in (2, 3) and abs(finite - endless).max() > 0.03
    assert design["full_wave_reduction_db"] == pytest.approx(in_db(abs(finite).max()), abs=0.05)
    assert "finite panel" in summary["figures_from"]
    assert "the finite panel of 6 by 6 cells" in check_links(tmp_path)
    trials = optuna.load_study(study_name="rcs_pair-verified", storage=storage_url(tmp_path, None))
    assert trials.trials[design["trial"]].params["supercell"] == size


@pytest.mark.slow
def test_an_absorber_study_searches_real_stacks_of_one_and_two_films(tmp_path):
    small = ["search={population: 16, evaluations: 48}", "films=[1, 2]", "min_feature_mm=0.4"]
    small += ["polish={starts: 1, rounds: 2, steps: 30, flips: 1, goals: [{films: 1}, {films: 2}]}"]
    summary = run_study(Study.find("absorber", [*small, "angles_deg=[]"]), tmp_path)
    assert sorted(each["films"] for each in summary["designs"]) == [1, 2]
    for design in summary["designs"]:
        stack = Stack.load(tmp_path / design["path"] / "stack.yaml")
        cell = read_pattern(tmp_path / design["path"] / "cell.txt", design["films"])
        gamma = solve_cells(cell, np.linspace(8e9, 18e9, 241), stack)
        assert design["rcs_reduction_db"] == pytest.approx(-20 * np.log10(abs(gamma).max()))
        assert design["rcs_reduction_db"] > 8 and stack.thickness_mm <= 5
    check_links(tmp_path)
    trials = optuna.load_study(
        study_name="absorber-predicted-films-2", storage=storage_url(tmp_path, None)
    )
    assert trials.best_trial.user_attrs["source"] == "equivalent circuit prediction"


@pytest.mark.slow
def test_a_coding_study_finds_the_best_of_all_arrangements(tmp_path):
    pair = shutil.copytree(KEPT / "opposite_phase", tmp_path / "pair")
    small = ["panel={rows: 2, columns: 4, supercell: 3}", "search={population: 8, evaluations: 16}"]
    study = Study.find("coding_sequence", [*small, "candidates=1", f"pair={pair}"])
    summary = run_study(study, tmp_path / "out")
    (cells, stack), best = read_pair(str(pair)), summary["designs"][0]
    gamma = solve_cells(cells, FREQ_HZ, stack)

    def lobe_db(coding, step):
        panel, some = Panel.of(coding, 3), FREQ_HZ[::step]
        lobes = far.largest_lobes(panel, gamma[:, ::step], some)
        return 10 * np.log10(far.plate_m2(panel, some) / lobes.rcs_m2).min()

    found = read_coding(tmp_path / "out" / best["path"] / "coding.txt")
    assert best["lobe_reduction_db"] == pytest.approx(lobe_db(found, 1), abs=1e-3)
    halves = (each for each in itertools.product((0, 1), repeat=8) if 3 <= sum(each) <= 5)
    every = [lobe_db(np.reshape(each, (2, 4)), 20) for each in halves]
    assert lobe_db(found, 20) > max(every) - 0.1 > np.median(every) + 0.5
    check_links(tmp_path / "out")
    (pair / "cell1.txt").write_text("1")
    with pytest.raises(InputError, match="a pair, target, recipe or code file has changed"):
        run_study(study, tmp_path / "out")
    assert report_study(tmp_path / "out") == summary
