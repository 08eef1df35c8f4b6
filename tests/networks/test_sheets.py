import numpy as np
import pytest
import torch
from support import TINY_SHEET

from meta_opt.datasets.generate import generate_dataset
from meta_opt.datasets.hdf5 import read_dataset
from meta_opt.datasets.samples import TEST
from meta_opt.datasets.shapes import solve_chunk, solve_shapes
from meta_opt.errors import InputError
from meta_opt.networks.model import load_model
from meta_opt.networks.recipe import Recipe
from meta_opt.networks.sheets.evaluation import evaluate_sheet_model, scores
from meta_opt.networks.sheets.model import SheetModel, load_sheet_model
from meta_opt.networks.sheets.recipe import SheetRecipe
from meta_opt.networks.sheets.symmetry import with_mirror_images
from meta_opt.networks.sheets.tasks import dataset_task
from meta_opt.networks.training import train_model


def tiny(*changes):
    return SheetRecipe.find("flexible-crosses", [*TINY_SHEET, *changes])


@pytest.mark.parametrize(
    ("changes", "images"),
    [
        (["dataset.phi_deg=[30, 90]"], 3),
        (["dataset.incidence_deg=[0, 90]"], 3),
        (["dataset.incidence_deg=[40, 0]"], 1),
        (["dataset.incidence_deg=[0, 45]"], 1),
        (["dataset.incidence_deg=[40, 30]"], 0),
        (["dataset.sheet.patches.1.centre_m=[0.03, 0]"], 1),
        (["dataset.sheet.surface.weights=[[1, 2, 1, 1], [1, 2, 1, 1], [1, 2, 1, 1]]"], 1),
    ],
)
def test_each_mirror_image_is_what_the_solver_gives(changes, images):
    data = tiny(*changes).dataset
    mirrored = with_mirror_images(data, solve_chunk(data, 0, 0, 1))
    assert len(np.unique(mirrored.heights_m, axis=0)) == 1 + images
    solved = solve_shapes(data, mirrored.heights_m).field_m
    np.testing.assert_allclose(mirrored.field_m, solved, atol=2e-4 * abs(solved).max())


@pytest.mark.slow
def test_a_dataset_extends_with_the_same_shapes(tiny_sheet, tmp_path):
    for count in (7, 13):
        generate_dataset(tiny().dataset, count, tmp_path / "a.h5")
    longer, shorter = (
        read_dataset(tiny_sheet / "dataset.h5", slice(13)),
        read_dataset(tmp_path / "a.h5"),
    )
    np.testing.assert_array_equal(shorter.heights_m, longer.heights_m)
    np.testing.assert_allclose(shorter.field_m, longer.field_m, atol=1e-5)
    assert not np.isin(solve_chunk(tiny().dataset, TEST, 0, 1).heights_m, longer.heights_m).any()


def test_a_range_that_could_stretch_the_mesh_too_far_is_refused_before_any_work(tmp_path):
    """Hardly any random shape would, but a worst case could."""
    with pytest.raises(InputError, match=r"steepest shape .* too coarse"):
        generate_dataset(tiny("dataset.sheet.heights_m=[0, 0.7]").dataset, 1, tmp_path / "a.h5")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_scores_follow_their_definitions(tiny_sheet):
    model = load_sheet_model(tiny_sheet)
    found, shapes = evaluate_sheet_model(model, 10), solve_chunk(tiny().dataset, TEST, 0, 10)
    solved = 10 * np.log10((abs(shapes.field_m[:, :2].astype(complex)) ** 2).sum(axis=-1))
    squares = (model.predict(shapes.heights_m) - solved) ** 2
    expected = {
        "mse": squares.mean(),
        "rmse": squares.mean() ** 0.5,
        "relative_error": (squares.sum() / (solved**2).sum()) ** 0.5,
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected, rel=0.02)
    for key, mean in (("skill", solved.mean(axis=0)), ("r2", solved.mean())):
        assert 1 - found[key] == pytest.approx(
            squares.sum() / ((solved - mean) ** 2).sum(), rel=0.02
        )
    assert found["skill"] > 0.99
    assert f"{found['mse']:.2g}" in (tiny_sheet / "card.md").read_text("utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("predictor", ["field", "published"])
def test_nothing_of_the_held_out_shapes_reaches_a_network(tiny_sheet, predictor):
    shapes, states = read_dataset(tiny_sheet / "dataset.h5"), []
    for factor in (1, 5):
        shapes.field_m[:4] *= factor
        torch.manual_seed(0)
        model = SheetModel(tiny(f"network.predictor={predictor}"))
        task = dataset_task(model, shapes)
        states.append([*model.state_dict().values(), task.loss(torch.arange(task.samples), 0)])
    assert task.samples == 4 * 36
    assert all(map(torch.equal, *states, strict=True))


@pytest.mark.slow
def test_the_published_network_learns_in_every_part(tiny_sheet, tmp_path):
    recipe = tiny("network.predictor=published", "network.hidden=48", "training.epochs=30")
    torch.manual_seed(recipe.training.seed)
    before = SheetModel(recipe)
    model = train_model(recipe, tmp_path, tiny_sheet / "dataset.h5")
    assert not any(map(torch.equal, before.parameters(), model.parameters(), strict=True))
    assert scores(model, read_dataset(tiny_sheet / "dataset.h5"))["skill"] > 0.5


@pytest.mark.slow
def test_a_model_keeps_to_its_range_and_its_kind(tiny_sheet, tmp_path):
    model = load_sheet_model(tiny_sheet)
    assert model.predict(np.zeros((0, 12))).shape == (0, 2, 37, 2)
    for call, message in [
        (lambda: model.predict(np.full(12, 25.0)), "covers heights from 0 to 0.05 m"),
        (lambda: model.predict(np.zeros(11)), "12 finite heights"),
        (lambda: load_model(tiny_sheet), "flexible sheets, not of cells"),
        (lambda: load_sheet_model("default"), "cells, not of flexible sheets"),
        (lambda: train_model(Recipe(), tmp_path, tiny_sheet / "dataset.h5"), "another kind"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
