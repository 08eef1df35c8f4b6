"""One figure ranks a study, wherever its results are shown."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from urllib.parse import unquote

import numpy as np
import optuna
import pytest
from support import DATA, check_links, in_process

from meta_opt.errors import InputWarning
from meta_opt.formats.patterns import read_pattern
from meta_opt.geometry.patterns import on_one_grid, quarter_of
from meta_opt.geometry.stack import DEFAULT_STACK, Stack
from meta_opt.problems.design_settings import DesignSettings
from meta_opt.problems.refinement import front
from meta_opt.problems.refinement.assessment import bandwidths_of
from meta_opt.problems.refinement.stored import NumberedDesigns, pack_designs, unpack_designs
from meta_opt.problems.refinement.verified import VerifiedDesign
from meta_opt.problems.refinement.verifying import verify
from meta_opt.problems.refinement.yields import design_to_build, shared_yields
from meta_opt.solvers.periodic.cell import solve_cells
from meta_opt.study.design.front_plots import front_figure
from meta_opt.study.results import export_study, report_study
from meta_opt.study.run import run_study
from meta_opt.study.settings import Study
from meta_opt.study.storage.database import storage_url

BOARDS = (
    "search={population: 8, generations: 1}",
    "films_ohms=[25]",
    "panel={supercell: 2, rows: 2, columns: 2}",
    "polish={starts: 2, rounds: 1, steps: 40, flips: 1, goals: [{}, {phase_error_deg: 35}]}",
    "full_wave={rounds: 2, endless: true}",
)


@pytest.fixture(scope="module")
def boards(made_once):
    """The folder and summary of a small study with full-wave rounds."""
    folder = made_once("boards", lambda into: run_study(Study.find("rcs_pair", BOARDS), into))
    return folder, json.loads((folder / "summary.json").read_text())


def verified(folder):
    return optuna.load_study(study_name="rcs_pair-verified", storage=storage_url(folder, None))


def columns(path):
    return np.genfromtxt(path, delimiter=",", names=True)


@pytest.mark.slow
def test_optunas_objective_is_the_ranking_figure_and_the_winner_is_a_best_trial(boards):
    folder, summary = boards
    study, designs = verified(folder), summary["designs"]
    assert summary["ranked_by"]["key"] == "full_wave_reduction_db"
    assert study.metric_names[0] == "verified_full_wave_reduction_db"
    best = [each.number for each in study.best_trials]
    assert designs[0]["rank"] == 1 and designs[0]["trial"] in best
    assert sorted(best) == sorted(each["trial"] for each in designs if each["on_front"])
    for design in designs:
        trial = study.trials[design["trial"]]
        assert trial.values[0] == design["full_wave_reduction_db"]
        assert trial.user_attrs["rank"] == design["rank"]
        assert design["path"] == f"designs/trial-{trial.number:04d}"
    ranked = sorted((t for t in study.trials if t.values), key=lambda t: -t.values[0])
    assert [each.user_attrs["rank"] for each in ranked] == list(range(1, len(ranked) + 1))
    local = [each for each in study.trials if "full_wave_reduction_db" not in each.user_attrs]
    assert local and all(each.values is None and "rank" not in each.user_attrs for each in local)


@pytest.mark.slow
def test_a_design_is_one_trial_and_export_gives_that_trials_files(boards, tmp_path):
    folder = shutil.copytree(boards[0], tmp_path / "copy")
    trials = verified(folder).trials
    assert len(trials) == boards[1]["evaluations"]["verified"]
    assert len({each.user_attrs["rcs_reduction_db"] for each in trials}) == len(trials)
    _, path = export_study(folder, [1])
    worst = columns(path / "pair.csv")["local_reduction_db"].min()
    assert worst == pytest.approx(trials[1].user_attrs["rcs_reduction_db"], abs=0.01)


@pytest.mark.slow
def test_a_column_of_one_name_is_by_one_model_and_yields_share_a_threshold(boards):
    folder, summary = boards
    assert len(summary["designs"]) > 1
    assert len({each["pass_db"] for each in summary["designs"]}) == 1
    assert max(each["yield"] for each in summary["designs"]) >= 0.895
    for design in summary["designs"]:
        pair, panel = (columns(folder / design["path"] / f"{k}.csv") for k in ("pair", "panel"))
        for name in ("reduction_db", "local_reduction_db"):
            np.testing.assert_allclose(pair[name][::2], panel[name], atol=1e-4)


@pytest.mark.slow
def test_the_report_begins_with_the_design_to_build_and_links_every_file(boards):
    folder, summary = boards
    page, chosen = check_links(folder), summary["recommended"]["trial"]
    assert re.search("<h2>(.*?)</h2>", page)[1] == f"Build trial-{chosen:04d}"
    links = {unquote(each) for each in re.findall('href="(designs/[^"]*)"', page)}
    files = {each.relative_to(folder).as_posix() for each in folder.glob("designs/**/*.*")}
    assert links == files and any(each.endswith(".gbr") for each in links)
    assert "flatters" not in page and "unfinished" not in page


@pytest.mark.slow
def test_a_study_that_was_cut_short_says_so_and_its_designs_go_when_it_is_resumed(boards, tmp_path):
    whole, folder = boards[0], tmp_path / "cut"
    folder.mkdir()
    for name in ("study.db", "study.resolved.yaml"):
        shutil.copy(whole / name, folder)
    with closing(sqlite3.connect(folder / "study.db")) as database, database:
        later = "kind = 'finished' or (kind = 'verified' and round > 0)"
        database.execute(f"delete from meta_opt_batches where {later}")
    optuna.delete_study(study_name="rcs_pair-verified", storage=storage_url(folder, None))
    assert "unfinished" in in_process("study", "report", folder).stdout
    with pytest.warns(InputWarning, match="unfinished"):
        export_study(folder)
    early = json.loads((folder / "summary.json").read_text())
    assert not early["finished"] and "The study is unfinished" in check_links(folder)
    assert verified(folder).user_attrs["status"] == "unfinished"
    edited = folder / early["designs"][0]["path"] / "stack.yaml"
    edited.write_text("# mine")

    assert run_study(Study.find("rcs_pair", BOARDS), folder) == boards[1]
    assert boards[1]["finished"] and verified(folder).user_attrs["status"] == "finished"
    assert [(t.values, t.user_attrs) for t in verified(folder).trials] == [
        (t.values, t.user_attrs) for t in verified(whole).trials
    ]
    kept, wanted = (
        {each.relative_to(root) for each in root.glob("designs/**/*.*")} for root in (folder, whole)
    )
    assert kept - wanted == {edited.relative_to(folder)} and edited.read_text() == "# mine"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::meta_opt.errors.InputWarning")
@pytest.mark.parametrize(
    "sample",
    ["format2/tuning", "format4/pair", "format4/stack", "format4/coding", "sheets1/uncertainty"],
)
def test_a_study_of_an_earlier_format_that_lacks_its_last_job_is_unfinished(sample, tmp_path):
    folder = shutil.copytree(DATA / sample, tmp_path / "study")
    with closing(sqlite3.connect(folder / "study.db")) as database, database:
        last = "select max(rowid) from meta_opt_batches"
        database.execute(f"delete from meta_opt_batches where rowid = ({last})")
    assert not report_study(folder)["finished"]


def pair(name, local_db, phase_deg, full_wave_db=None, spread_db=None):
    """Cells of equal |Γ|, flat in frequency. Its boards lose up to `spread_db`, evenly."""
    turn = np.exp(1j * np.radians(180 + phase_deg))
    gamma = np.outer([1, turn], np.ones(241)) * 10 ** (-local_db / 20) / abs((1 + turn) / 2)
    design = VerifiedDesign(DesignSettings(), np.array([name]), DEFAULT_STACK, gamma, "finish", 0)
    if full_wave_db is not None:
        design = replace(design, full_wave=np.full(121, 10 ** (-full_wave_db / 20), complex))
    if spread_db is None:
        return design
    worst = np.linspace(full_wave_db - spread_db, full_wave_db, 401)
    spread = {"worst_case_db": worst[0], "kept_by_90_percent_db": worst[40], "yield": 1 / spread_db}
    spread |= {"pass_db": full_wave_db - 1, "worst_quantiles_db": worst.tolist()}
    return replace(design, assessment={"tolerance": spread})


def test_the_plotted_front_runs_through_the_designs_that_the_ranking_figure_puts_on_it():
    settings = DesignSettings()
    results = [pair(0, 25, 20), pair(1, 16, 46, 17.8), pair(2, 16.5, 41, 17.5)]
    results += [pair(3, 15.9, 36, 17.1), pair(4, 17.9, 40, 16.1)]
    ranked = front.ranked_designs(results)
    assert [(each.trial, each.rank, each.on_front) for each in ranked] == [
        *((k, k, k < 4) for k in (1, 2, 3, 4)),
        (0, None, False),
    ]
    figure = front_figure(ranked, front.reported_designs(ranked), settings, "Full-wave")
    (line,) = figure.findobj(lambda each: each.get_gid() == "front")
    np.testing.assert_allclose(line.get_xydata(), [(46, 17.8), (41, 17.5), (36, 17.1)])


def test_a_bandwidth_is_by_the_model_that_ranks_the_design():
    stored = [{"level_db": 10, "fraction": 0.55, "low_ghz": 7.5, "high_ghz": 13.3, "is_cut": False}]
    design = replace(pair(0, 12, 30, 7.99), assessment={"bandwidths": stored})
    assert bandwidths_of(design) == []
    (band,) = bandwidths_of(pair(0, 8, 30, 12))
    assert (band["level_db"], band["low_ghz"], band["high_ghz"], band["is_cut"]) == (
        10,
        6,
        18,
        True,
    )


def test_an_angle_in_the_study_lowers_its_figure_and_its_bandwidth_alike():
    settings, design = DesignSettings(angles_deg=[45]), pair(0, 16, 30, 17)
    design = replace(
        design, settings=settings, vectors=np.c_[design.gamma, np.tile(pair(0, 9, 30).gamma, 2)]
    )
    assert front.values_of(design) == pytest.approx([9, 30])
    assert bandwidths_of(design) == []


def test_the_design_to_build_is_the_one_that_survives_the_tolerances():
    settings = DesignSettings()
    ranked = front.ranked_designs([pair(0, 16, 46, 18, 4), pair(1, 16, 36, 17.05, 1)])
    pass_db, shares = shared_yields(ranked, settings)
    assert pass_db == 16.1 and shares == pytest.approx({0: 1.9 / 4, 1: 0.95})
    chosen, reason = design_to_build(ranked, settings)
    assert chosen.rank == 2 and "95% of its boards keep 16.1 dB" in reason


def test_a_designs_figure_is_the_worst_between_its_frequencies_too():
    """On this stack a guided wave resonates near 15.37 GHz, between two of the 241 frequencies."""
    folder, settings = DATA / "faults" / "physics", DesignSettings()
    stack = Stack.load(folder / "p12.yaml")
    cells = on_one_grid([read_pattern(folder / name) for name in ("patch.txt", "loop.txt")])
    (design,) = verify(settings, [(quarter_of(cells)[:, None], stack)], "candidate", 0)
    dense = solve_cells(cells, np.linspace(15.2e9, 15.5e9, 301), stack).mean(axis=0)
    worst_db = -20 * np.log10(abs(dense).max())
    assert -20 * np.log10(abs(design.gamma.mean(axis=0)).max()) > worst_db + 0.02
    (stored,) = unpack_designs(pack_designs([replace(design, predicted=design.gamma)]), settings)
    assert front.values_of(stored)[0] == pytest.approx(worst_db, abs=0.01)


def test_a_dip_between_frequencies_breaks_a_band_and_an_unsettled_board_has_a_caveat():
    found = {"freq_hz": [9.03e9], "reduction_db": [8.0], "is_resolved": True, "grid_change": 0.04}
    design = replace(pair(0, 16, 30, 12), between={"full_wave": found})
    (band,) = bandwidths_of(design)
    assert front.values_of(design)[0] == 8 and 9.03 < band["low_ghz"] < 9.1
    assert "0.04" in design.caveat and not pair(0, 16, 30, 12).caveat


def test_a_repeated_design_keeps_its_number_and_numbers_from_earlier_formats_stay():
    found, other, checked = pair(0, 16, 30), pair(1, 15, 30), pair(0, 16, 30, 17)
    assert NumberedDesigns([found, other, checked, found]).solved == {0: checked, 1: other}
    stored = [replace(each, keeps_number=True) for each in (found, other, checked)]
    assessed = pair(0, 16, 30, 17, 2)
    assert NumberedDesigns([*stored, assessed]).solved == {1: stored[1], 2: assessed}
