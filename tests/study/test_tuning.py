import shutil

import numpy as np
import optuna
import pytest
from support import TINY_CHANGES, check_links, published_mse

from meta_opt.datasets.samples import TEST, VALIDATION, solve_chunk
from meta_opt.errors import InputError
from meta_opt.networks.model import load_model
from meta_opt.networks.recipe import Recipe
from meta_opt.study.bundled import bundled_studies
from meta_opt.study.results import export_study
from meta_opt.study.run import run_study
from meta_opt.study.settings import Study
from meta_opt.study.storage.database import storage_url
from meta_opt.study.tuning.problem import TuningProblem

TINY = (TINY_CHANGES, "changes.network.guide=null", "validation_samples=32")
SPACE = (
    "space=[{key: training.learning_rate, low: 1e-5, high: 3e-2, log: true}, "
    "{key: network.branches, low: 2, high: 6}, "
    "{key: network.predictor_channels, choices: [[8, 8, 8], [8, 12, 12]]}]"
)
STUDY = Study.find("tune_surrogate", [*TINY, SPACE, "trials=12"])


def trials(folder, name="tune_surrogate"):
    return optuna.load_study(study_name=f"{name}-trained", storage=storage_url(folder, None)).trials


def mse_on(model, data, stream, count):
    samples = solve_chunk(data, stream, 0, count)
    predicted = model.predict_codes(samples.code, samples.sheet_ohms, data.sweep.freq_hz)
    return published_mse(predicted, samples.gamma).mean()


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuning")
    return folder, run_study(STUDY, folder)


@pytest.mark.slow
def test_optuna_holds_every_curve_and_pruned_trials_stopped_early(tuned):
    folder, summary = tuned
    states = [trial.state.name for trial in trials(folder)]
    assert len(states) == 12
    assert 0 < states.count("PRUNED") == summary["evaluations"]["pruned"]
    for trial in trials(folder):
        steps = sorted(trial.intermediate_values)
        assert steps == ([1, 2, 3, 4] if trial.state.name == "COMPLETE" else steps[:3])
        assert trial.value == trial.intermediate_values[steps[-1]]
        assert isinstance(trial.params["network.branches"], int)
    assert f"{summary['designs'][0]['test_mse']:.2e}" in check_links(folder)
    assert len(export_study(folder)[0].read_text().splitlines()) == 13


def test_the_best_is_chosen_on_validation_cells_and_tested_on_others(tuned):
    folder, summary = tuned
    (best,) = summary["designs"]
    complete = [trial for trial in trials(folder) if trial.state.name == "COMPLETE"]
    assert best["trial"] == min(complete, key=lambda trial: trial.value).number
    model, recipe = load_model(best["cached_model"]), Recipe.find(folder / "best_recipe.yaml")
    assert model.recipe == recipe
    assert recipe.training.learning_rate == best["training.learning_rate"]
    errors = mse_on(model, recipe.dataset, VALIDATION, 32), mse_on(model, recipe.dataset, TEST, 16)
    assert errors == pytest.approx((best["validation_error"], best["test_mse"]), rel=1e-4)
    assert errors[0] != pytest.approx(errors[1], rel=1e-3)


@pytest.mark.slow
def test_an_interrupted_and_raised_study_draws_and_prunes_the_same_trials(tuned, tmp_path):
    def stop(stage, done, total):
        if stage.startswith("Training: trials 8") and done == 1:
            raise KeyboardInterrupt

    run_study(STUDY.model_copy(update={"trials": 5}), tmp_path)
    with pytest.raises(KeyboardInterrupt):
        run_study(STUDY, tmp_path, progress=stop)
    assert len(trials(tmp_path)) == 9
    shutil.rmtree(tuned[1]["designs"][0]["cached_model"])
    run_study(STUDY, tmp_path)
    resumed, whole = (
        [(each.params, each.state, each.intermediate_values) for each in trials(folder)]
        for folder in (tmp_path, tuned[0])
    )
    assert resumed == whole


@pytest.mark.slow
def test_an_ablation_scores_every_generator_on_the_same_cells(tmp_path):
    changes = [*TINY, "changes.network.layers=1", "space.1.choices=[0, 1]"]
    summary = run_study(Study.find("ablate_patterns", changes), tmp_path)
    base, _, noise = summary["variants"]
    assert (base["seeds"], noise["variant"]) == (2, "families: noise")
    assert base["test_mse"] == base["own_test_mse"]
    rows = [row for row in summary["designs"] if row["dataset.patterns.families"] == "noise"]
    data = TuningProblem(Study.find("ablate_patterns", changes)).base.dataset
    errors = [mse_on(load_model(row["cached_model"]), data, TEST, 16) for row in rows]
    assert noise["test_mse"] == pytest.approx(np.mean(errors), rel=1e-4)
    assert noise["own_test_mse"] != noise["test_mse"]
    assert "families: noise" in check_links(tmp_path)


def test_a_trial_that_cannot_train_fails_alone(tmp_path):
    space = (
        "space=[{key: network.heads, choices: [2, 4]}, {key: network.token_width, choices: [6]}]"
    )
    summary = run_study(Study.find("tune_surrogate", [*TINY, space, "sampler=grid"]), tmp_path)
    assert summary["evaluations"] == {"complete": 1, "pruned": 0, "failed": 1}
    assert "must divide token_width" in trials(tmp_path)[1].user_attrs["failure"]


@pytest.mark.parametrize(
    "name", [name for name in bundled_studies() if name.startswith(("ablate", "tune"))]
)
def test_every_bundled_space_fits_its_recipe(name):
    assert TuningProblem(Study.find(name)).rounds[-1] == "test"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("space.0.key=training.learnrate", "space: training.learnrate: .* mean learning_rate"),
        ("space.0.low=0", "low: must be above 0"),
        ("space.4.high=99", "space: network.branches: must be less than or equal to 64"),
        ("space.0.key=dataset.stack.layers.0.tan_delta", "could not share a validation set"),
        ("sampler=grid", "line 11: space.0: a grid needs choices"),
        ("changes.training.epoch=3", "changes: training.epoch: .* mean epochs"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        run_study(Study.find("tune_surrogate", [change]), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_nested_aliases_in_changes_are_not_expanded(tmp_path):
    levels = ", ".join(f"&a{k + 1} [{', '.join([f'*a{k}'] * 9)}]" for k in range(15))
    (tmp_path / "a.yaml").write_text(f"changes: {{a: [&a0 [1], {levels}]}}")
    with pytest.raises(InputError, match="too many values"):
        Study.find(tmp_path / "a.yaml")
