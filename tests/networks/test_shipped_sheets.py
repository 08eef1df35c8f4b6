"""The shipped models of flexible sheets, against the solver on shapes that they never saw."""

import pytest

from meta_opt.datasets.samples import TEST
from meta_opt.datasets.shapes import solve_chunk
from meta_opt.networks.sheets.evaluation import sample_errors
from meta_opt.networks.sheets.model import load_sheet_model
from meta_opt.networks.sheets.recipe import SheetRecipe


@pytest.mark.slow
@pytest.mark.parametrize("name", ["flexible-crosses", "flexible-loops"])
def test_both_models_of_an_example_predict_the_solver(name):
    names = {name: 1e-3, f"{name}-published": 0.05}
    data = SheetRecipe.find(name).dataset.model_copy(update={"seed": 77})
    shapes = solve_chunk(data, TEST, 0, 2)
    for each, most_mse in names.items():
        model = load_sheet_model(each)
        assert model.recipe == SheetRecipe.find(each)
        assert sample_errors(model, shapes).mean() < most_mse
