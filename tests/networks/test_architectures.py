import numpy as np
import pytest
import torch
from support import TINY_MODEL, random_cell

from meta_opt.datasets.generate import generate_dataset
from meta_opt.networks.model import Surrogate
from meta_opt.networks.muon import _orthogonal
from meta_opt.networks.readout import TableReadout, published_outputs
from meta_opt.networks.recipe import Recipe
from meta_opt.networks.training import build_model
from meta_opt.networks.vae import Attention
from meta_opt.solvers.periodic.cell import solve_cells

TINY = (*TINY_MODEL, "dataset.sweep.count=12", "training.epochs=4", "network.layers=1")
TRANSFORMER = ("network.predictor=transformer", "training.frequency_stride=3")


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "cells.h5"
    generate_dataset(Recipe.find("default", TINY).dataset, 256, path)
    return path


@pytest.mark.parametrize(
    "changes",
    [
        ("network.predictor=cnn", "network.connectivity=true", "training.spectrum_loss=mse"),
        ("network.predictor=latent_cnn", "network.attention=false", "network.variational=false"),
        ("network.members=2",),
        (*TRANSFORMER, "training.spectrum_loss=mse", "training.epochs=12"),
    ],
)
@pytest.mark.slow
def test_every_variant_learns_and_has_a_latent_gradient(dataset, tmp_path, changes):
    curve, recipe = [], Recipe.find("default", [*TINY, *changes])
    model = build_model(recipe, tmp_path, dataset, watch=curve.append)
    assert curve[-1].validation_error < 0.8 * curve[0].validation_error
    has_attention = any(isinstance(each, Attention) for each in model.modules())
    assert has_attention == recipe.network.attention
    latent = torch.randn(3, 4, requires_grad=True)
    gamma, uncertainty = model.latent_map(np.array([7e9, 9.1e9]))(latent, torch.full((3,), 50.0))
    assert torch.autograd.grad(gamma.abs().sum(), latent)[0].abs().sum(dim=1).min() > 0
    assert bool(uncertainty.all()) == (recipe.network.members > 1)


@pytest.mark.parametrize("stage", ["Training (", "Training the guide ("])
@pytest.mark.slow
def test_the_transformer_and_the_guide_resume_exactly(dataset, tmp_path_factory, stage):
    guide = "network.guide={width: 16, layers: 1, epochs: 4}"
    recipe = Recipe.find("default", [*TINY, *TRANSFORMER, guide])
    whole, broken = (tmp_path_factory.mktemp("model") for _ in range(2))

    def stop(name, done, total):
        if name.startswith(stage) and done > total / 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        build_model(recipe, broken, dataset, stop)
    weights = [build_model(recipe, folder, dataset).state_dict() for folder in (whole, broken)]
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_a_plain_autoencoder_adds_no_noise():
    code = torch.ones(2, 16, 16)
    for is_variational in (True, False):
        vae = Surrogate(
            Recipe.find("default", [*TINY, f"network.variational={is_variational}"])
        ).vae
        latent, divergence = vae.draw(code)
        assert (not torch.equal(latent, vae.encode(code)[0])) == bool(divergence) == is_variational


def test_a_table_is_read_between_its_frequencies():
    data, between = Recipe.find("published").dataset, np.linspace(0.1e9, 19.9e9, 57)
    tabled, solved = (solve_cells(random_cell(0), each) for each in (data.sweep.freq_hz, between))
    outputs = published_outputs(torch.tensor(tabled[None], dtype=torch.complex64))
    read = TableReadout(data, between, torch.device("cpu")).reflection(outputs)
    np.testing.assert_allclose(read[0], solved, atol=3e-4)


@pytest.mark.parametrize(("shape", "rank"), [((40, 300), 40), ((300, 40), 40), ((64, 576), 3)])
def test_muons_step_is_nearly_orthogonal_even_at_low_rank(shape, rank):
    torch.manual_seed(0)
    left, right = (torch.linalg.qr(torch.randn(side, rank)).Q for side in shape)
    step = _orthogonal(left * torch.linspace(1, 10, rank) @ right.T)
    kept = left.T @ step @ right
    assert 0.65 < kept.diagonal().min() <= kept.diagonal().max() < 1.25
    torch.testing.assert_close(step, left * kept.diagonal() @ right.T, atol=1e-3, rtol=0)
