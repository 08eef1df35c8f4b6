"""Datasets and models of cells that are not p4m."""

import itertools
import json

import h5py
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from safetensors import safe_open
from support import DATA, TINY_MODEL, as_options, cst_export, in_process, read_spectrum

from meta_opt.datasets.exporting import export_batch
from meta_opt.datasets.generate import generate_dataset
from meta_opt.datasets.hdf5 import describe_dataset, read_dataset
from meta_opt.datasets.importing import import_dataset
from meta_opt.datasets.samples import TEST, TRAINING, draw_chunk, solve_chunk, solve_samples
from meta_opt.errors import InputError
from meta_opt.formats.patterns import read_cell, read_pattern
from meta_opt.geometry import rules
from meta_opt.geometry.symmetry import SYMMETRIES
from meta_opt.networks.familiarity import Familiar, traits_of
from meta_opt.networks.model import Surrogate, load_model
from meta_opt.networks.recipe import Recipe
from meta_opt.networks.tasks import half_shifted
from meta_opt.networks.weights import write_tensors
from meta_opt.solvers.periodic.cell import solve_cells
from meta_opt.solvers.periodic.layers import NORMAL, Wave

OTHERS = [name for name in SYMMETRIES if name != "p4m"]
SMALL = (*TINY_MODEL, "dataset.sweep={start_ghz: 6, stop_ghz: 18, count: 5}")
FREQ_HZ = np.linspace(6e9, 18e9, 5)
STORED = DATA / "symmetry1"


def recipe_of(name):
    return Recipe.find("default", [*SMALL, f"dataset.patterns.symmetry={name}"])


def cells_of(name, count):
    """Smooth random cells of 32 pixels a side, with no higher symmetry."""
    data = recipe_of(name).dataset
    cells = data.symmetry.cell_of(draw_chunk(data, TEST, 0)[0])
    higher = [each for each in SYMMETRIES.values() if not data.symmetry.includes(each)]
    plain = [cell for cell in cells if not any(each.holds_for(cell) for each in higher)]
    return np.kron(plain[:count], np.ones((32 // data.cell_pixels,) * 2, bool))


def save(folder, cells, wave=NORMAL):
    gamma = solve_cells(cells, FREQ_HZ, accuracy="draft", wave=wave)
    for k, cell in enumerate(cells):
        np.save(folder / f"c{k}.npy", cell)
        (folder / f"c{k}.txt").write_text(cst_export(FREQ_HZ, gamma[k]))


def test_p4m_leaves_no_trace_in_what_is_stored(tmp_path):
    recipe = recipe_of("P4M")
    assert recipe == Recipe.find("default", SMALL)
    assert "symmetry" not in recipe.model_dump_json() + recipe.to_yaml()
    generate_dataset(recipe.dataset, 1, tmp_path / "a.h5")
    write_tensors(tmp_path / "weights", recipe, {})
    with h5py.File(tmp_path / "a.h5") as data, safe_open(tmp_path / "weights", "pt") as weights:
        assert (data.attrs["format_version"], weights.metadata()["format_version"]) == (2, "3")


@pytest.mark.parametrize("name", OTHERS)
def test_every_family_and_the_decoder_draw_the_symmetry(name):
    recipe, symmetry = recipe_of(name), SYMMETRIES[name]
    codes, _, family, _ = draw_chunk(recipe.dataset, TRAINING, 0)
    assert not rules.violations(codes, 1, symmetry).any()
    torch.manual_seed(0)
    logits = Surrogate(recipe).eval().logits(torch.randn(8, 4)).detach().numpy()
    for drawn in (logits, *(codes[family == k] for k in set(family))):
        held = [each for each in SYMMETRIES.values() if each.holds_for(symmetry.cell_of(drawn))]
        assert held == [each for each in SYMMETRIES.values() if symmetry.includes(each)]


@pytest.mark.parametrize("name", OTHERS)
def test_the_augmented_cell_keeps_its_symmetry_and_its_reflection(name):
    data = recipe_of(name).dataset
    code = draw_chunk(data, TRAINING, 0)[0][0]
    codes = half_shifted(torch.tensor(np.array([code, code])), data.symmetry).numpy() > 0
    assert (codes[0] != codes[1]).any()
    assert data.symmetry.holds_for(data.symmetry.cell_of(codes))
    np.testing.assert_allclose(*solve_samples(data, codes, np.full(2, 50.0)).gamma, atol=1e-3)


@pytest.mark.parametrize("name", OTHERS)
def test_an_exported_batch_is_imported_with_its_symmetry(name, tmp_path):
    data = recipe_of(name).dataset.model_copy(update={"sheet_ohms": None})
    export_batch(data, 3, tmp_path)
    ours = solve_chunk(data, TRAINING, 0, 3)
    for layout, gamma in zip(sorted(tmp_path.glob("*.gds")), ours.gamma, strict=True):
        solved = solve_cells(read_cell(layout, data.stack), FREQ_HZ, data.stack, "draft")
        np.testing.assert_allclose(gamma, solved, atol=5e-3)
        layout.with_suffix(".txt").write_text(cst_export(FREQ_HZ, solved))
    found = import_dataset(tmp_path, tmp_path / "a.h5")
    assert (found.recipe.symmetry.name, found.skipped) == (name, [])
    np.testing.assert_array_equal(read_dataset(tmp_path / "a.h5").code, ours.code)


def test_an_import_takes_the_symmetry_of_most_cells_unless_it_is_told(tmp_path):
    cells = np.concatenate([cells_of("p4m", 1), cells_of("two_mirrors", 2), cells_of("none", 1)])
    save(tmp_path, cells)
    found = import_dataset(tmp_path, tmp_path / "a.h5")
    assert (found.recipe.symmetry.name, found.cells) == ("two_mirrors", 3)
    assert [(row, why.endswith("--symmetry none")) for row, why in found.skipped] == [("c3", True)]
    told = in_process("dataset", "import", tmp_path, "--out", tmp_path / "b.h5", "--symmetry=None")
    assert "field along x" in told.stderr
    np.testing.assert_array_equal(read_dataset(tmp_path / "b.h5").code, cells)
    with pytest.raises(InputError, match="choose one of p4m, two_mirrors"):
        import_dataset(tmp_path, tmp_path / "c.h5", symmetry="p6")


def test_spectra_for_a_field_along_y_are_refused(tmp_path):
    save(tmp_path, cells_of("two_mirrors", 3), Wave(is_te=True))
    with pytest.raises(InputError, match="field along y"):
        import_dataset(tmp_path, tmp_path / "a.h5", gap_mm=0)


@given(arrays(bool, (6, 6)), st.sampled_from(["two_mirrors", "none"]))
def test_traits_count_the_rows_and_the_columns_of_the_endless_array(code, name):
    symmetry = SYMMETRIES[name]
    traits, side = traits_of(code[None], np.zeros(1), symmetry), symmetry.cell_pixels(6)
    array, codes_a_cell = np.tile(symmetry.cell_of(code), (3, 3)), (side // 6) ** 2
    for suffix, rows in (("", array[:side]), ("_y", array.T[:side])):
        runs = []
        for row in rows:
            groups = [(film, len(list(run))) for film, run in itertools.groupby(row)]
            starts = np.cumsum([0, *(length for _, length in groups)])
            runs += [run for run, start in zip(groups, starts, strict=False) if start // side == 1]
        for width, (film, kind) in itertools.product((1, 2, 4), enumerate(("gaps", "lines"))):
            wanted = sum(run == film and length <= width for run, length in runs)
            assert codes_a_cell * traits[f"{kind}_{width}{suffix}"] == wanted
    blocks = np.lib.stride_tricks.sliding_window_view(array, (2, 2))[:side, :side].reshape(-1, 4)
    contacts = sum(block in ([0, 1, 1, 0], [1, 0, 0, 1]) for block in blocks.tolist())
    assert codes_a_cell * traits["corner_contacts"] == contacts


def test_strips_along_x_make_no_strips_along_y_familiar():
    strips = np.array([np.arange(16)[:, None].repeat(16, 1) < k for k in range(4, 12)])
    along_x, along_y = (
        traits_of(each, np.zeros(8), SYMMETRIES["two_mirrors"]) for each in (strips, strips.mT)
    )
    for own, other in ((along_x, along_y), (along_y, along_x)):
        familiar = Familiar.model_validate_json(Familiar.like(own).model_dump_json())
        assert not any(familiar.faults(own))
        assert all(familiar.faults(other))


@pytest.mark.slow
def test_a_model_of_two_mirrors_learns_which_way_the_field_lies(tmp_path):
    changes = [*SMALL, "dataset.patterns.symmetry=two mirrors", "training.epochs=20"]
    done = in_process("surrogate", "train", "default", "--out", tmp_path, *as_options(changes))
    assert done.returncode == 0, done.stderr
    card = (tmp_path / "card.md").read_text("utf-8")
    assert "`two_mirrors`, of 32 × 32 pixels" in card and "field along x" in card
    model, cells = load_model(tmp_path), cells_of("two_mirrors", 24)
    cells = cells[model.is_familiar(cells)]
    along_x, along_y = (solve_cells(each, FREQ_HZ, accuracy="draft") for each in (cells, cells.mT))
    predicted = model.predict(cells, FREQ_HZ)
    assert abs(predicted - along_x).mean() < abs(predicted - along_y).mean() / 2
    assert (
        json.loads(in_process("surrogate", "evaluate", tmp_path, "--count", 4).stdout)["count"] == 4
    )


def test_a_stored_dataset_and_model_of_half_turn_cells_open():
    recipe, samples = describe_dataset(STORED / "cells.h5")[0], read_dataset(STORED / "cells.h5")
    model = load_model(STORED / "model")
    assert model.symmetry == recipe.symmetry == SYMMETRIES["half_turn"]
    stack = recipe.stack.with_film(samples.sheet_ohms[0])
    solved = solve_cells(samples.code[0], FREQ_HZ, stack, "draft")
    np.testing.assert_allclose(samples.gamma[0], solved, rtol=0, atol=2e-3)
    freq_hz, gamma = read_spectrum(STORED / "model" / "prediction.csv")
    predicted = model.predict(read_pattern(STORED / "cell.txt"), freq_hz)
    np.testing.assert_allclose(predicted, gamma, rtol=0, atol=1e-5)


def test_a_model_refuses_cells_and_datasets_that_lack_its_symmetry(tmp_path):
    with pytest.raises(InputError, match=r"symmetry half_turn, so .* after a half turn"):
        load_model(STORED / "model").predict(cells_of("none", 1), FREQ_HZ)
    data = STORED / "cells.h5"
    for words, message in {
        ("predict", STORED / "cell.txt"): "takes cells of the symmetry p4m",
        ("evaluate", "default", "--dataset", data): "half_turn, but the model's is p4m",
        ("fine-tune", "default", "--dataset", data, "--out", tmp_path): "dataset's is half_turn",
    }.items():
        assert message in in_process("surrogate", *words).stderr
