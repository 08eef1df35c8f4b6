import copy
import math
from functools import partial

import numpy as np
import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st
from optuna.distributions import FloatDistribution, IntDistribution
from optuna.testing import pytest_samplers as suites

from meta_opt.errors import InputError
from meta_opt.optimisers.parameter_box import Coding
from meta_opt.optimisers.samplers import LatentGradientSampler, PymooSampler

SINGLE = {
    "adam": LatentGradientSampler,
    **{name: partial(PymooSampler, name, population=6) for name in ("pso", "ga", "de", "cmaes")},
}
MULTI = {name: partial(PymooSampler, name, population=6) for name in ("nsga2", "nsga3")}
ALL = SINGLE | MULTI


class TestEverySampler(suites.BasicSamplerTestCase, suites.RelativeSamplerTestCase):
    @pytest.fixture(params=ALL)
    def sampler(self, request):
        return partial(ALL[request.param], seed=1)


class TestOneObjective(suites.SingleOnlySamplerTestCase):
    @pytest.fixture(params=SINGLE)
    def sampler(self, request):
        return SINGLE[request.param]


class TestManyObjectives(suites.MultiObjectiveSamplerTestCase):
    @pytest.fixture(params=MULTI)
    def sampler(self, request):
        return MULTI[request.param]


def mixed(trial):
    """Least at x = 1, rate = 0.01, n = 3 and kind b."""
    x, rate = trial.suggest_float("x", -5, 5), trial.suggest_float("rate", 1e-5, 1, log=True)
    n, kind = trial.suggest_int("n", 1, 5), trial.suggest_categorical("kind", ["a", "b"])
    return (x - 1) ** 2 + (math.log10(rate) + 2) ** 2 + 0.01 * abs(n - 3) + 0.01 * (kind == "a")


def with_slopes(trial):
    value, (x, rate, *_) = mixed(trial), trial.params.values()
    slope = 2 * (math.log10(rate) + 2) / (rate * math.log(10))
    trial.set_user_attr("gradient", {"x": -2 * (x - 1), "rate": -slope})
    return -value


@pytest.mark.parametrize("name", ALL)
def test_it_finds_a_minimum_despite_failed_and_pruned_trials(name):
    def objective(trial):
        value = mixed(trial)
        if trial.params["x"] < -3:
            raise optuna.TrialPruned
        return math.nan if trial.params["x"] > 3 else value

    study = optuna.create_study(sampler=ALL[name](seed=0))
    study.optimize(objective, 500)
    assert study.best_value < 0.05


def test_reported_slopes_spare_the_differences():
    sampler = LatentGradientSampler(seed=0, iterations=60, step=0.05)
    study = optuna.create_study(sampler=sampler, direction="maximize")
    study.optimize(with_slopes, 61)
    assert study.best_params["x"] == pytest.approx(1, abs=0.1)
    assert study.best_params["rate"] == pytest.approx(0.01, rel=0.2)


@pytest.mark.parametrize("name", ["adam", "pso", "cmaes"])
def test_a_resumed_study_goes_on_as_if_it_had_never_stopped(name):
    def params(*legs):
        storage = optuna.storages.InMemoryStorage()
        for count in legs:
            study = optuna.create_study(
                storage=storage, study_name="a", sampler=ALL[name](seed=5), load_if_exists=True
            )
            study.optimize(with_slopes, count)
        return [trial.params for trial in study.trials]

    assert params(9, 14, 17) == params(40)


def test_with_no_seed_it_starts_from_the_studys_best_trials():
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.optimize(mixed, 50)
    best = study.best_params
    study.sampler = LatentGradientSampler()
    study.optimize(mixed, 1)
    assert study.trials[-1].params["x"] == pytest.approx(best["x"], abs=0.01)


def test_a_trial_that_never_ends_or_a_copy_does_not_stop_it():
    study = optuna.create_study(sampler=PymooSampler("cmaes", seed=0))
    study.optimize(mixed, 1)
    mixed(study.ask())
    study.optimize(mixed, 600)
    assert np.median([trial.value for trial in study.trials[-50:]]) < 0.05
    assert (
        copy.deepcopy(study.sampler).sample_independent(
            study, study.trials[0], "x", FloatDistribution(-5, 5)
        )
        == study.trials[0].params["x"]
    )


def test_it_keeps_to_a_constraint_with_threads():
    def objective(trial):
        x = trial.suggest_float("x", -5, 5)
        trial.set_constraint("x at least 2", 2 - x)
        return x * x

    study = optuna.create_study(sampler=PymooSampler("de", population=10, seed=0))
    study.optimize(objective, 400, n_jobs=3)
    assert np.median([trial.params["x"] for trial in study.trials[-100:]]) == pytest.approx(
        2, abs=0.1
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: PymooSampler("tpe"), "use pso, ga"),
        (lambda: PymooSampler("PSO", max_velocity=0.1), "did you mean max_velocity_rate"),
        (lambda: LatentGradientSampler(step=5), "step: must be less"),
    ],
)
def test_a_wrong_option_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()


@given(st.integers(1, 50), st.integers(1, 40), st.integers(1, 5), st.floats(-0.5, 1.5))
def test_any_position_gives_a_value_that_codes_back_to_itself(low, count, step, share):
    high = low + count * step
    kinds = {
        "int": IntDistribution(low, high, step=step),
        "log int": IntDistribution(low, high, log=True),
        "stepped": FloatDistribution(low / 4, high / 4, step=step / 4),
        "log": FloatDistribution(low, high, log=True),
    }
    coding = Coding(kinds)
    params = coding.params(coding.space.lower + share * (coding.space.upper - coding.space.lower))
    assert all(kinds[name]._contains(value) for name, value in params.items())
    assert coding.params(coding.point(params)) == pytest.approx(params)
