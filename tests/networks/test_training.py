import shlex

import pytest
import torch
from support import TINY_MODEL, as_options, in_process, meta_opt

from meta_opt.errors import InputError
from meta_opt.networks.evaluation import evaluate_model
from meta_opt.networks.model import Surrogate, load_model
from meta_opt.networks.recipe import Recipe
from meta_opt.networks.training import train_model

RECIPE = Recipe.find("default", TINY_MODEL)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    return folder, train_model(RECIPE, folder)


@pytest.mark.slow
def test_training_learns_and_writes_a_whole_model(trained):
    folder, model = trained
    torch.manual_seed(0)
    assert (
        evaluate_model(model, 64)["mse"] < evaluate_model(Surrogate(RECIPE).eval(), 64)["mse"] / 2
    )
    assert Recipe.find(folder) == RECIPE
    assert f"| {evaluate_model(model, 32)['mse']:.1e} |" in (folder / "card.md").read_text("utf-8")


@pytest.mark.slow
def test_an_interrupted_run_resumes_to_the_same_weights(trained, tmp_path):
    def stop(stage, done, total):
        if stage.startswith("Training") and done > total / 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_model(RECIPE, tmp_path, progress=stop)
    steps = []
    resumed = train_model(RECIPE, tmp_path, progress=lambda *report: steps.append(report))
    assert next(done for stage, done, _ in steps if stage.startswith("Training")) > 1
    torch.testing.assert_close(resumed.state_dict(), trained[1].state_dict(), rtol=0, atol=0)


def test_another_model_is_never_overwritten(trained, tmp_path):
    other = Recipe.find("default", [*TINY_MODEL, "training.seed=1"])
    with pytest.raises(InputError, match=r"training\.seed was 0, is now 1"):
        train_model(other, trained[0])
    (tmp_path / "recipe.yaml").write_text(other.to_yaml())
    with pytest.raises(InputError, match=r"training\.seed was 1, is now 0"):
        train_model(RECIPE, tmp_path)


def test_a_dataset_of_another_recipe_is_refused(trained, tmp_path):
    other = Recipe.find("default", [*TINY_MODEL, "dataset.stack.period_mm=9"])
    with pytest.raises(InputError, match=r"period_mm was 8\.0, is now 9\.0"):
        train_model(other, tmp_path, trained[0] / "dataset.h5")


def test_a_truncated_model_is_refused(trained, tmp_path):
    for name in ("recipe.yaml", "weights.safetensors"):
        (tmp_path / name).write_bytes((trained[0] / name).read_bytes()[:5000])
    with pytest.raises(InputError, match="damaged"):
        load_model(tmp_path)


@pytest.mark.slow
def test_a_refused_study_names_the_command_that_makes_it_run(tmp_path):
    changes = ["stack.period_mm=7", "band_ghz=[8, 22]", "search={population: 8, generations: 2}"]
    changes += ["polish={starts: 1, rounds: 0}", "full_wave.rounds=0"]
    study = ("study", "run", "rcs_pair.yaml", *as_options(changes))
    refusal = meta_opt(*study, cwd=tmp_path)
    assert refusal.returncode == 1
    assert "another stack and covers 0 to 20 GHz" in refusal.stderr
    assert not list(tmp_path.iterdir())
    (command,) = (line for line in refusal.stderr.splitlines() if line.startswith("  meta-opt "))
    assert (
        meta_opt(*shlex.split(command)[1:], *as_options(TINY_MODEL), cwd=tmp_path).returncode == 0
    )
    assert meta_opt(*study, "--set", "model=my-model", cwd=tmp_path).returncode == 0


TRAIN = ("surrogate", "train", "default", *as_options([*TINY_MODEL, "network.guide=null"]))
TRAIN += ("--set", "training.samples=32", "--set", "training.epochs=1", "--out")


@pytest.mark.parametrize("name", ["curve.csv", "card.md", "familiar.json"])
def test_training_refuses_a_users_file_before_it_solves_anything(tmp_path, name):
    (tmp_path / name).write_text("mine")
    result = in_process(*TRAIN, tmp_path)
    assert result.returncode == 1 and f"{name}: exists" in result.stderr
    assert {each.name: each.read_text() for each in tmp_path.glob("[!.]*")} == {name: "mine"}


@pytest.mark.slow
def test_new_weights_get_a_new_card_and_an_edited_card_stays(tmp_path):
    assert in_process(*TRAIN, tmp_path).returncode == 0
    for name in ("weights.safetensors", "recipe.yaml"):
        (tmp_path / name).unlink()
    limits, again = (tmp_path / "familiar.json").read_text(), ("--set", "training.epochs=2")
    assert in_process(*TRAIN, tmp_path, *again).returncode == 0
    assert "for 2 epochs" in (tmp_path / "card.md").read_text("utf-8")
    assert (tmp_path / "familiar.json").read_text() != limits
    (tmp_path / "card.md").write_text("my notes")
    assert in_process(*TRAIN, tmp_path, *again).returncode == 0
    assert (tmp_path / "card.md").read_text() == "my notes"
