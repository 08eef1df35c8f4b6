import csv
import json
import shutil

import numpy as np
import optuna
import pytest
from support import (
    SMALL_STUDY,
    as_options,
    check_links,
    kill_when,
    meta_opt,
    rasterised,
    read_spectrum,
    stored_batches,
)

from meta_opt import load_result
from meta_opt.errors import InputError, MetaOptError
from meta_opt.files import sole_writer
from meta_opt.formats.patterns import read_pattern
from meta_opt.geometry import rules
from meta_opt.geometry.patterns import quarter_of
from meta_opt.geometry.stack import Stack
from meta_opt.solvers.periodic.cell import solve_cells
from meta_opt.study.cells import run as setup
from meta_opt.study.results import export_study, report_study
from meta_opt.study.run import run_study
from meta_opt.study.settings import Study
from meta_opt.study.storage.database import storage_url

pytestmark = pytest.mark.slow
SMALL = Study.find("rcs_pair.yaml", SMALL_STUDY)


def trials(folder, kind):
    return optuna.load_study(study_name=f"rcs_pair-{kind}", storage=storage_url(folder, None))


def solved_again(folder, design, accuracy):
    """Reduction, phase error and least |Γ| of a design's exported files."""
    path = folder / design["path"]
    cells = [read_pattern(path / f"cell{k}.txt") for k in (0, 1)]
    a, b = solve_cells(
        cells, np.linspace(6, 18, 241) * 1e9, Stack.load(path / "stack.yaml"), accuracy
    )
    return (
        -20 * np.log10(abs(a + b).max() / 2),
        abs(np.angle(-a / b, deg=True)).max(),
        abs(np.r_[a, b]).min(),
    )


@pytest.fixture
def copied(small_run, tmp_path):
    return shutil.copytree(small_run[0], tmp_path / "copy")


def test_the_bundled_study_meets_its_goals_from_an_empty_folder(tmp_path):
    result = meta_opt("study", "run", "rcs_pair.yaml", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "study dashboard runs/rcs_pair" in result.stdout
    folder = tmp_path / "runs" / "rcs_pair"
    designs = json.loads((folder / "summary.json").read_text())["designs"]
    figures = [solved_again(folder, design, "fine") for design in designs]
    stored = load_result(folder)  # the summary lists the full-wave front, not the local one
    stored.design(stored.table["rcs_reduction_db"].idxmax()).export(folder / "local")
    assert solved_again(folder, {"path": "local"}, "fine")[0] >= 17
    assert designs[0]["full_wave_reduction_db"] >= 17
    assert any(
        design["full_wave_reduction_db"] >= 15 and degrees <= 37 and least >= 0.15
        for design, (_, degrees, least) in zip(designs, figures, strict=True)
    )
    assert any(
        design["sheet_ohms"] == 100 and design["rcs_reduction_db"] > 14 for design in designs
    )


def test_every_reported_figure_is_the_solver_on_the_exported_pattern(small_run):
    folder, summary = small_run
    assert summary == json.loads((folder / "summary.json").read_text())
    for design in summary["designs"]:
        stated = [design[key] for key in ("rcs_reduction_db", "phase_error_deg", "min_gamma")]
        assert stated == pytest.approx(solved_again(folder, design, "standard"), abs=1e-9)
        assert design["absorption_db"] + design["cancellation_db"] == pytest.approx(stated[0])
        path = folder / design["path"]
        spectra = [read_spectrum(path / f"cell{k}.csv")[1] for k in (0, 1)]
        assert -20 * np.log10(abs(sum(spectra)).max() / 2) == pytest.approx(stated[0], abs=1e-5)
        for k in (0, 1):
            cell = read_pattern(path / f"cell{k}.txt")
            assert np.array_equal(rasterised(path / f"cell{k}.gds", 80, 8)[0], cell)
            assert not rules.violations(quarter_of(cell), 2).any()


def test_plain_optuna_reads_both_studies_and_finds_the_same_front(small_run):
    folder, summary = small_run
    verified, predicted = trials(folder, "verified"), trials(folder, "predicted")
    front = [design for design in summary["designs"] if design["on_front"]]
    assert {round(trial.values[0], 9) for trial in verified.best_trials} == {
        round(each["rcs_reduction_db"], 9) for each in front
    }
    for design in summary["designs"]:
        assert (
            verified.trials[design["trial"]].user_attrs["phase_error_deg"]
            == design["phase_error_deg"]
        )
    assert {trial.user_attrs["source"] for trial in verified.trials} == {"solver"}
    assert {trial.user_attrs["source"] for trial in predicted.trials} == {"surrogate prediction"}
    assert len(predicted.trials) == summary["evaluations"]["predicted"] == 64
    assert len(predicted.trials[0].params) == 65
    reductions = [design["rcs_reduction_db"] for design in summary["designs"]]
    assert reductions == sorted(reductions, reverse=True)


def test_the_report_is_self_contained(small_run):
    folder, summary = small_run
    page = check_links(folder)
    assert page.count("<img") == 2 + len(summary["designs"])
    assert all(f"{design['rcs_reduction_db']:.2f}" in page for design in summary["designs"])


def test_a_killed_study_resumes_to_the_same_result(small_run, tmp_path):
    words = ("study", "run", "rcs_pair.yaml", "--out", tmp_path, *as_options(SMALL_STUDY))
    kill_when(lambda: stored_batches(tmp_path, "predicted") >= 1, *words)
    kill_when(lambda: stored_batches(tmp_path, "verified") >= 3, *words)
    assert meta_opt(*words).returncode == 0
    assert json.loads((tmp_path / "summary.json").read_text()) == small_run[1]
    for kind in ("predicted", "verified"):
        resumed, whole = (trials(folder, kind).trials for folder in (tmp_path, small_run[0]))
        assert [(each.params, each.values) for each in resumed] == [
            (each.params, each.values) for each in whole
        ]


def test_studies_are_never_mixed_or_overwritten(copied, tmp_path, monkeypatch):
    other = SMALL.model_copy(update={"seed": 1})
    with pytest.raises(InputError, match="seed was 0, is now 1"):
        run_study(other, copied)
    with pytest.raises(InputError, match="seed was 0, is now 1"):
        run_study(other, tmp_path / "new", storage_url(copied, None))
    with sole_writer(copied), pytest.raises(InputError, match="another meta-opt run"):
        run_study(SMALL, copied)
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="would be overwritten"):
        run_study(SMALL, tmp_path)
    monkeypatch.setattr(setup, "model_hash", lambda name: "retrained")
    with pytest.raises(InputError, match="has changed"):
        run_study(SMALL, copied)


def test_report_and_export_need_only_the_database(small_run, copied, tmp_path):
    shutil.rmtree(copied / "designs")
    storage = f"sqlite:///{(copied / 'study.db').rename(tmp_path / 'elsewhere.db')}"
    with pytest.raises(InputError, match="--storage"):
        report_study(copied)
    assert report_study(copied, storage) == small_run[1]
    table, design = export_study(copied, [0], storage)
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert len(rows) == small_run[1]["evaluations"]["verified"]
    assert (design / "cell1.gds").is_file()
    with pytest.raises(InputError, match="no verified trial 999"):
        export_study(copied, [999], storage)


def test_a_damaged_database_gets_a_plain_message(copied):
    (copied / "study.db").write_bytes(b"not a database" * 100)
    with pytest.raises(MetaOptError, match="cut short or damaged"):
        report_study(copied)
