import h5py
import numpy as np
import pytest
from support import as_options, kill_when, meta_opt

from meta_opt.datasets.generate import generate_dataset
from meta_opt.datasets.hdf5 import describe_dataset, read_dataset
from meta_opt.datasets.samples import TEST, TRAINING, solve_chunk
from meta_opt.errors import InputError
from meta_opt.files import sole_writer
from meta_opt.geometry.patterns import whole_cell
from meta_opt.networks.recipe import Recipe
from meta_opt.solvers.periodic.cell import solve_cells
from meta_opt.solvers.periodic.iteration import krylov

DRAFT = ["dataset.accuracy=draft"]
RECIPE = Recipe.find("default", DRAFT).dataset


def test_samples_are_the_solver_on_81_frequencies_with_the_recipe_inside(tmp_path):
    recipe = Recipe.find("default").dataset
    generate_dataset(recipe, 5, tmp_path / "data.h5")
    assert describe_dataset(tmp_path / "data.h5") == (recipe, 5, 0)
    with h5py.File(tmp_path / "data.h5") as file:
        freq_hz = file["freq_hz"][:]
        np.testing.assert_allclose(freq_hz, np.arange(81) * 0.25e9)
        assert file.attrs["format_version"] == 2
        for code, ohms, gamma in zip(file["code"], file["sheet_ohms"], file["gamma"], strict=True):
            assert 25 <= ohms <= 100
            solved = solve_cells(whole_cell(code), freq_hz, recipe.stack.with_film(ohms))
            np.testing.assert_allclose(gamma, solved, atol=1e-6)


@pytest.mark.slow
def test_killed_and_restarted_it_writes_the_same_bytes(tmp_path):
    generate_dataset(RECIPE, 1500, tmp_path / "whole.h5")
    out, parts = tmp_path / "broken.h5", tmp_path / "broken.h5.parts"
    words = ("dataset", "generate", "default", "--count", 1500, "--out", out, *as_options(DRAFT))
    for chunks in (2, 6):
        kill_when(lambda chunks=chunks: len(list(parts.glob("*.h5"))) >= chunks, *words)
        assert not out.exists()
    result = meta_opt(*words)
    assert "Solving cells: 0/" not in result.stderr  # it resumed
    assert out.read_bytes() == (tmp_path / "whole.h5").read_bytes()
    assert not parts.exists()


def test_a_dataset_grows_into_the_one_made_at_once(tmp_path):
    for count in (150, 150, 300):
        generate_dataset(RECIPE, count, tmp_path / "grown.h5")
    generate_dataset(RECIPE, 300, tmp_path / "once.h5")
    assert (tmp_path / "grown.h5").read_bytes() == (tmp_path / "once.h5").read_bytes()


def test_nothing_is_overwritten(tmp_path):
    out, notes = tmp_path / "data.h5", tmp_path / "notes.h5"
    generate_dataset(RECIPE, 4, out)
    notes.write_text("mine")
    before = out.read_bytes()
    with pytest.raises(InputError, match="seed was 0, is now 1"):
        generate_dataset(RECIPE.model_copy(update={"seed": 1}), 8, out)
    with pytest.raises(InputError, match="already holds 4"):
        generate_dataset(RECIPE, 2, out)
    with pytest.raises(InputError, match="not an HDF5 dataset"):
        generate_dataset(RECIPE, 2, notes)
    with (
        sole_writer(tmp_path / "data.h5.parts"),
        pytest.raises(InputError, match="another meta-opt run"),
    ):
        generate_dataset(RECIPE, 8, out)
    assert (out.read_bytes(), notes.read_text()) == (before, "mine")


def test_a_failed_solve_is_counted_and_left_out(tmp_path, monkeypatch):
    monkeypatch.setattr(krylov, "RESTARTS", (5,))
    generate_dataset(RECIPE, 40, tmp_path / "data.h5")
    unconverged = describe_dataset(tmp_path / "data.h5")[2]
    assert 0 < unconverged < 40
    assert len(read_dataset(tmp_path / "data.h5").converged().code) == 40 - unconverged


def test_the_test_stream_differs_from_training_at_the_same_seed():
    training, test = (solve_chunk(RECIPE, stream, 0, 8) for stream in (TRAINING, TEST))
    assert not set(training.sheet_ohms) & set(test.sheet_ohms)
