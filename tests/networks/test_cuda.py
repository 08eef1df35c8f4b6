"""A GPU against the CPU. All but the first two tests need one."""

import numpy as np
import pytest
import torch
from support import TINY_MODEL, TINY_SHEET

from meta_opt.datasets.generate import generate_dataset
from meta_opt.datasets.hdf5 import read_dataset
from meta_opt.errors import InputError
from meta_opt.files import bundled
from meta_opt.networks.evaluation import sample_errors
from meta_opt.networks.fine_tuning import fine_tuned
from meta_opt.networks.loop import Schedule
from meta_opt.networks.model import load_model
from meta_opt.networks.recipe import Recipe
from meta_opt.networks.sheets.recipe import SheetRecipe
from meta_opt.networks.training import build_model
from meta_opt.problems.cell_contests import CellInstances
from meta_opt.problems.objectives.targets import read_targets
from meta_opt.problems.sector import sector_problem
from meta_opt.problems.specs import Approach, PairSpec
from meta_opt.study.inverse.problem import InverseProblem
from meta_opt.study.inverse.settings import InverseSettings

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU with CUDA")
DEVICES = ("cpu", "cuda")
TINY = (*TINY_MODEL, "dataset.sweep.count=12", "training.epochs=4", "network.layers=1")
TRANSFORMER = ("network.predictor=transformer", "training.frequency_stride=5")
RECIPES = {
    "circuit": Recipe.find("default", [*TINY, "network.guide={width: 16, layers: 1, epochs: 4}"]),
    "transformer": Recipe.find("default", [*TINY, *TRANSFORMER, "network.guide=null"]),
    "connectivity": Recipe.find(
        "default", [*TINY, "network.connectivity=true", "network.guide=null"]
    ),
    "field": SheetRecipe.find("flexible-crosses", [*TINY_SHEET, "training.epochs=8"]),
    "lstm": SheetRecipe.find("flexible-crosses-published", [*TINY_SHEET, "training.epochs=8"]),
}


@pytest.fixture
def on(monkeypatch):
    """Calls a function with the networks on a device."""

    def call(device, function, *arguments):
        monkeypatch.setenv("META_OPT_DEVICE", device)
        return function(*arguments)

    return call


@pytest.fixture
def dataset(made_once):
    def of(recipe):
        def make(folder):
            generate_dataset(recipe.dataset, recipe.training.samples, folder / "data.h5")

        return made_once(f"{recipe.subject} for devices", make) / "data.h5"

    return of


def assert_near(found, wanted, share):
    assert np.linalg.norm(found - wanted) <= share * np.linalg.norm(wanted)


def test_an_unknown_device_is_refused(on):
    with pytest.raises(InputError, match="must be cpu or cuda, not 'tpu'"):
        on("tpu", load_model)


def test_a_missing_gpu_is_refused_before_any_cell_is_solved(on, monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="finds no GPU"):
        on("cuda", build_model, RECIPES["circuit"], tmp_path, None)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@needs_gpu
@pytest.mark.parametrize("name", RECIPES)
def test_training_learns_as_much_and_its_model_opens_on_the_cpu(
    on, dataset, tmp_path_factory, name
):
    recipe, errors = RECIPES[name], {}
    for device in DEVICES:
        folder, curve = tmp_path_factory.mktemp(device), []
        model = on(device, build_model, recipe, folder, dataset(recipe), lambda *_: 0, curve.append)
        assert model.device.type == device
        errors[device] = curve[-1].validation_error
    assert errors["cuda"] == pytest.approx(errors["cpu"], rel=0.25)
    opened = on("cpu", type(model).load, folder).state_dict()
    torch.testing.assert_close(opened, model.cpu().state_dict(), rtol=0, atol=0)


def interrupted(recipe, folder, dataset):
    def stop(stage, done, total):
        if stage.startswith("Training (") and done > total / 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        build_model(recipe, folder, dataset, stop)


@pytest.mark.slow
@needs_gpu
@pytest.mark.parametrize("name", RECIPES)
def test_a_gpu_resumes_to_the_same_weights(on, dataset, tmp_path_factory, name):
    recipe, folders = RECIPES[name], [tmp_path_factory.mktemp("model") for _ in range(2)]
    on("cuda", interrupted, recipe, folders[0], dataset(recipe))
    models = [on("cuda", build_model, recipe, each, dataset(recipe)) for each in folders]
    torch.testing.assert_close(*(each.state_dict() for each in models), rtol=0, atol=0)


@pytest.mark.slow
@needs_gpu
@pytest.mark.parametrize("name", ["circuit", "lstm"])
@pytest.mark.parametrize(("first", "second"), [DEVICES, DEVICES[::-1]])
def test_one_device_resumes_the_others_checkpoint(
    on, dataset, tmp_path_factory, name, first, second
):
    recipe, (whole, broken) = RECIPES[name], (tmp_path_factory.mktemp("model") for _ in range(2))
    on(first, build_model, recipe, whole, dataset(recipe))
    on(first, interrupted, recipe, broken, dataset(recipe))
    on(second, build_model, recipe, broken, dataset(recipe))
    wanted, found = (
        np.loadtxt(each / "curve.csv", delimiter=",", skiprows=1)[:, 1] for each in (whole, broken)
    )
    half = len(wanted) // 2
    assert found[:half].tolist() == wanted[:half].tolist()
    assert found[-1] == pytest.approx(wanted[-1], rel=0.15)


@pytest.mark.slow
@needs_gpu
def test_fine_tuning_takes_the_same_steps(on, dataset, tmp_path):
    """It draws no noise, so only rounding parts the devices."""
    recipe = RECIPES["circuit"]
    first = on("cpu", build_model, recipe, tmp_path, dataset(recipe))
    samples = read_dataset(dataset(recipe))
    latents, schedule = first.encode(samples.code), Schedule(0, 3, 32, 1e-3, 0.05)
    cpu, cuda = (
        sample_errors(
            fine_tuned(on(each, load_model, tmp_path), samples, latents, schedule), samples
        )
        for each in DEVICES
    )
    before = sample_errors(first, samples)
    assert_near(cuda - before, cpu - before, 0.01)


def sector(model):
    return sector_problem(model=model, sector={"theta_deg": [25, 35]})


def pair(model, evaluator):
    return CellInstances(PairSpec(model=model)).problem(Approach(evaluator=evaluator))


@needs_gpu
@pytest.mark.parametrize(
    "make",
    [
        lambda: pair("default", "surrogate"),
        lambda: pair("default", "guide"),
        lambda: pair("published", "surrogate"),
        lambda: sector("flexible-crosses"),
        lambda: sector("flexible-loops-published"),
    ],
    ids=["default", "guide", "published", "field", "lstm"],
)
def test_a_search_finds_the_same_values_and_slopes(on, make):
    cpu, cuda = (on(each, make) for each in DEVICES)
    x = cpu.sample(200, np.random.default_rng(0))
    assert_near(cuda.evaluate(x), cpu.evaluate(x), 1e-3)
    for found, wanted in zip(cuda.gradient(x), cpu.gradient(x), strict=True):
        assert_near(found, wanted, 1e-2)
    np.testing.assert_array_equal(cuda.gradient(x)[1], cuda.gradient(x)[1])


@needs_gpu
@pytest.mark.parametrize("name", ["default", "published"])
def test_inverse_design_finds_the_same_costs_and_slopes(on, name):
    settings = InverseSettings(target=str(bundled("studies") / "example_spectrum.csv"))
    targets = read_targets(settings.target, settings.stack)
    cpu, cuda = (InverseProblem(settings, on(each, load_model, name), targets) for each in DEVICES)
    x = cuda.starts(50, np.random.default_rng(0))
    assert_near(cuda.evaluate(x), cpu.evaluate(x), 1e-3)
    for found, wanted in zip(cuda.guided(x), cpu.guided(x), strict=True):
        assert_near(found, wanted, 1e-3)
