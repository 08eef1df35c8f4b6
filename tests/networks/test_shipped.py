import numpy as np
import pytest
from support import DATA, random_cell, read_spectrum

from meta_opt.errors import InputError
from meta_opt.formats.patterns import read_pattern
from meta_opt.geometry.stack import DEFAULT_STACK
from meta_opt.networks.evaluation import evaluate_model
from meta_opt.networks.model import load_model
from meta_opt.networks.recipe import WEIGHTS_FILE, Recipe, model_folder
from meta_opt.problems.cell_contests import cell_problem


@pytest.fixture(scope="module")
def model():
    return load_model("default")


@pytest.mark.parametrize("name", ["default", "published"])
def test_the_weights_come_from_the_shipped_recipe(name):
    assert load_model(name).recipe == Recipe.find(name)
    assert (model_folder(name) / WEIGHTS_FILE).stat().st_size < 8e6


@pytest.mark.slow
def test_the_published_model_meets_the_published_figures():
    scores = evaluate_model(load_model("published"), count=1500, seed=12345)
    assert scores["mse"] <= 1e-4
    assert scores["pixel_accuracy"] >= 0.98
    assert scores["median_mse"] < scores["mse"] < scores["p99_mse"] < scores["mean_curve_mse"]


@pytest.mark.slow
def test_error_on_fresh_cells(model):
    scores = evaluate_model(model, count=1500, seed=12345)
    assert scores["mse"] <= 1e-4
    assert scores["by_family"][0]["family"].startswith("Fields, σ 3 to 8")
    assert scores["by_family"][0]["mse"] <= 3e-5
    assert scores["uncertainty_rank_correlation"] > 0.5
    assert scores["skill"] > 0.998
    by_scale = scores["pixel_accuracy_by_sigma"]
    assert by_scale["noise"] < by_scale["2"] < 0.98 < by_scale["4"]


@pytest.mark.parametrize("name", ["patch", "loop", "cross"])
def test_predictions_follow_openems(model, name):
    freq_hz, reference = read_spectrum(DATA / "openems" / f"{name}.csv")
    predicted = model.predict(read_pattern(DATA / "openems" / f"{name}.txt"), freq_hz)
    assert abs(predicted - reference).max() < 0.02


def test_any_latent_decodes_to_a_passive_p4m_cell(model):
    codes = model.decode(np.random.default_rng(0).uniform(-3, 3, (200, 32)))
    assert (codes == codes.swapaxes(1, 2)).all()
    gamma = model.predict_codes(codes, np.full(200, 25), np.linspace(0, 20e9, 333))
    assert abs(gamma).max() <= 1 + 1e-6


@pytest.mark.parametrize(
    ("cell", "freq_hz", "ohms", "message"),
    [
        (random_cell(0), 25e9, 100, "covers 0 to 20 GHz"),
        (random_cell(0), 10e9, 10, "covers films of 25 to 100"),
        (random_cell(0, n=33), 10e9, 100, "80 x 80 pixels"),
        (np.tile([0, 1, 1, 0], (4, 1)), 10e9, 100, "symmetry p4m, so .* equal to its transpose"),
    ],
)
def test_what_it_was_not_trained_for_is_refused(model, cell, freq_hz, ohms, message):
    with pytest.raises(InputError, match=message):
        model.predict(cell, freq_hz, DEFAULT_STACK.with_film(ohms))


def test_a_table_has_a_gradient_after_it_was_evaluated():
    problem = cell_problem("pair", model="published")
    x = problem.sample(2, np.random.default_rng(0))
    values = problem.evaluate(x)
    again, slopes = problem.gradient(x)
    np.testing.assert_allclose(again, values, atol=1e-3)
    assert abs(slopes).sum(axis=1).min() > 0
