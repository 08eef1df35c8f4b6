"""What an earlier release stored must still open. Never regenerate these samples: add new ones."""

import json
import shutil
import sqlite3
from contextlib import closing

import h5py
import numpy as np
import pytest
from support import DATA, read_spectrum

from meta_opt.datasets.hdf5 import describe_dataset, read_dataset
from meta_opt.datasets.shapes import solve_shapes
from meta_opt.errors import InputError
from meta_opt.formats.targets import read_shape
from meta_opt.geometry.patterns import whole_cell
from meta_opt.networks.model import load_model
from meta_opt.networks.sheets.model import load_sheet_model
from meta_opt.networks.training import train_model
from meta_opt.networks.weights import read_tensors
from meta_opt.solvers.periodic.cell import solve_cells
from meta_opt.study.folder import open_folder
from meta_opt.study.results import report_study
from meta_opt.study.run import run_study
from meta_opt.study.settings import Study

FORMAT_1, FORMAT_2, FORMAT_3, FORMAT_4, FORMAT_5 = (DATA / f"format{k}" for k in range(1, 6))
SHEETS_1 = DATA / "sheets1"
pytestmark = pytest.mark.filterwarnings("ignore::meta_opt.errors.InputWarning")
PATCH = np.pad(np.ones((2, 2)), 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "sample",
    [
        FORMAT_1 / "study",
        FORMAT_2 / "inverse",
        FORMAT_2 / "tuning",
        FORMAT_3 / "pair",
        FORMAT_3 / "comparison",
        *(FORMAT_4 / name for name in ("pair", "stack", "coding")),
        FORMAT_5 / "inverse",
        DATA / "format6" / "pair",
        SHEETS_1 / "worst_case",
        SHEETS_1 / "uncertainty",
    ],
)
def test_a_stored_study_gives_its_summary_again(tmp_path, sample):
    folder = shutil.copytree(sample, tmp_path / "study")
    stored = json.loads((folder / "summary.json").read_text())
    summary = report_study(folder)
    assert summary["evaluations"] == stored["evaluations"]
    # A sheet's RCS is in single precision, whose logarithm rounds differently on each processor.
    least = 1e-6 if sample.parent == SHEETS_1 else 1e-12
    assert summary["finished"]
    for design, before in zip(summary["designs"], stored["designs"], strict=True):
        if stored["format_version"] == 1 and {"full_wave_reduction_db", "objective_db"} & {*before}:
            # Its bandwidths were by another model than its rank.
            before = {key: each for key, each in before.items() if "bandwidth" not in key}
        assert {key: design[key] for key in before} == {
            k: pytest.approx(v, 1e-6, least) if isinstance(v, float) else v
            for k, v in before.items()
        }


@pytest.mark.slow
def test_a_study_of_format_2_goes_on_with_a_raised_budget(tmp_path, monkeypatch, unreported):
    folder = shutil.copytree(FORMAT_2 / "pair", tmp_path / "study")
    study = Study.load(folder / "study.resolved.yaml", ["search.generations=3"])
    with open_folder(folder, None) as store:
        before = [
            dict(batch) for kind in ("predicted", "verified") for batch in store.batches(kind)
        ]
    with closing(sqlite3.connect(folder / "study.db")) as database:
        (digest,) = database.execute("select model_sha256 from meta_opt_studies").fetchone()
    monkeypatch.setattr("meta_opt.study.cells.run.model_hash", lambda name: digest)
    assert run_study(study, folder)["evaluations"] == {"predicted": 12, "verified": 2, "failed": 0}
    with open_folder(folder, None) as store:
        kept = [*list(store.batches("predicted"))[:2], next(store.batches("verified"))]
    np.testing.assert_equal(kept, before)


@pytest.mark.slow
def test_a_study_of_format_4_resumes_with_its_numbers_and_a_new_assessment(tmp_path, monkeypatch):
    folder = shutil.copytree(FORMAT_4 / "pair", tmp_path / "study")
    (stored,) = json.loads((folder / "summary.json").read_text())["designs"]
    with closing(sqlite3.connect(folder / "study.db")) as database:
        (digest,) = database.execute("select model_sha256 from meta_opt_studies").fetchone()
    monkeypatch.setattr("meta_opt.study.cells.run.model_hash", lambda name: digest)
    summary = run_study(Study.load(folder / "study.resolved.yaml"), folder)
    (design,) = summary["designs"]
    assert summary["finished"] and summary["evaluations"]["verified"] == 2
    assert design["path"] == stored["path"]
    assert design["objective_db"] == pytest.approx(stored["objective_db"])
    assert design["kept_by_90_percent_db"] - 0.1 < design["pass_db"] != stored["pass_db"]


@pytest.mark.slow
def test_a_study_from_before_the_finite_panel_goes_on_with_endless_boards(tmp_path, monkeypatch):
    folder = shutil.copytree(DATA / "format6" / "pair", tmp_path / "study")
    stored = json.loads((folder / "summary.json").read_text())["designs"]
    with closing(sqlite3.connect(folder / "study.db")) as database:
        (digest,) = database.execute("select model_sha256 from meta_opt_studies").fetchone()
    monkeypatch.setattr("meta_opt.study.cells.run.model_hash", lambda name: digest)
    study = Study.load(folder / "study.resolved.yaml")
    assert study.is_finite
    for given in (study, study.replace(full_wave={"rounds": 2})):
        summary = run_study(given, folder)
        assert "endless chessboard" in summary["figures_from"] and summary["finished"]
        assert [each["full_wave_reduction_db"] for each in summary["designs"]] == pytest.approx(
            [each["full_wave_reduction_db"] for each in stored]
        )
    with pytest.raises(InputError, match="endless was True"):
        run_study(given.replace(full_wave={"endless": False}), folder)


@pytest.mark.parametrize(("sample", "cells"), [(FORMAT_1, 3), (FORMAT_5, 20)])
def test_a_stored_dataset_opens(sample, cells):
    recipe, count, _ = describe_dataset(sample / "cells.h5")
    samples = read_dataset(sample / "cells.h5")
    assert len(samples.code) == count == cells
    assert bool(recipe.imported) == (sample == FORMAT_5)
    stack = recipe.stack.with_film(samples.sheet_ohms[0])
    solved = solve_cells(whole_cell(samples.code[0]), recipe.sweep.freq_hz, stack)
    np.testing.assert_allclose(samples.gamma[0], solved, rtol=0, atol=2e-3)


@pytest.mark.parametrize("sample", [FORMAT_1 / "model", FORMAT_2 / "model", FORMAT_5 / "model"])
def test_a_stored_model_predicts_what_it_did(sample):
    freq_hz, gamma = read_spectrum(sample / "prediction.csv")
    predicted = load_model(sample).predict(PATCH, freq_hz)
    np.testing.assert_allclose(predicted, gamma, rtol=0, atol=1e-5)


def test_a_stored_dataset_of_shapes_opens():
    data, count, _ = describe_dataset(SHEETS_1 / "shapes.h5")
    shapes = read_dataset(SHEETS_1 / "shapes.h5")
    assert len(shapes.heights_m) == count == 2
    solved = solve_shapes(data, shapes.heights_m).field_m
    np.testing.assert_allclose(shapes.field_m, solved, atol=1e-3 * abs(solved).max())


@pytest.mark.parametrize("name", ["field", "published"])
def test_a_stored_model_of_a_sheet_predicts_what_it_did(name):
    model = load_sheet_model(SHEETS_1 / name)
    shape = read_shape(SHEETS_1 / "shape.csv", model.recipe.dataset.sheet.surface)
    stored = np.loadtxt(SHEETS_1 / name / "prediction.csv", delimiter=",", skiprows=1)
    np.testing.assert_allclose(model.predict(shape).reshape(-1, 2), stored[:, 2:], atol=1e-3)


def test_a_later_format_is_refused_not_misread(tmp_path):
    folder = shutil.copytree(FORMAT_1, tmp_path / "later")
    with h5py.File(folder / "cells.h5", "r+") as file:
        file.attrs["format_version"] = 99
    with closing(sqlite3.connect(folder / "study" / "study.db")) as database, database:
        database.execute("update meta_opt_studies set format_version = 99")
    with pytest.raises(InputError, match="format version 99"):
        read_dataset(folder / "cells.h5")
    with pytest.raises(InputError, match="format version 99"):
        report_study(folder / "study")


def test_a_training_that_format_1_left_unfinished_ends_as_it_would_have(tmp_path):
    folder = shutil.copytree(FORMAT_1 / "unfinished-model", tmp_path / "model")
    model = train_model(read_tensors(folder / "checkpoint.safetensors")[0], folder)
    freq_hz, gamma = read_spectrum(folder / "prediction.csv")
    np.testing.assert_allclose(model.predict(PATCH, freq_hz), gamma, rtol=0, atol=1e-4)
    assert (folder / "curve.csv").read_text().splitlines()[2:3] == ["2,nan,nan"]
