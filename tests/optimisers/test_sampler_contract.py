"""The samplers, in the ways that Optuna lets a study be driven."""

import copy
import pickle
from functools import partial

import numpy as np
import optuna
import pytest
from optuna.distributions import FloatDistribution
from optuna.trial import TrialState, create_trial
from pymoo.algorithms.soo.nonconvex.ga import GA

from meta_opt.optimisers.samplers import LatentGradientSampler, PymooSampler

SAMPLERS = {
    "adam": partial(LatentGradientSampler, iterations=300),
    **{name: partial(PymooSampler, name, population=10) for name in ("pso", "ga", "de", "cmaes")},
}
every_sampler = pytest.mark.parametrize("make", SAMPLERS.values(), ids=SAMPLERS)
SPACE = dict.fromkeys("uv", FloatDistribution(-5, 5))
WELL = dict.fromkeys("abcdefghijkl", 4.5)


def bowl(trial, names="uv", low=-5, high=5):
    """Least where every parameter is 1. The median of random trials is about 16."""
    offsets = {name: trial.suggest_float(name, low, high) - 1 for name in names}
    trial.set_user_attr("gradient", {name: 2 * each for name, each in offsets.items()})
    return sum(each**2 for each in offsets.values())


def needle(trial):
    """Negative only in a small well, where every parameter is near 4. Slopes outside lead away."""
    x = np.array([trial.suggest_float(name, -5, 5) for name in WELL])
    return min(np.square(x + 2).sum() / 100, np.square(x - 4).sum() / 4 - 10)


def resumed(make, *legs):
    """A new sampler for each leg, which is an objective and a count of trials."""
    storage = optuna.storages.InMemoryStorage()
    for objective, count in legs:
        study = optuna.create_study(
            storage=storage, study_name="a", sampler=make(), load_if_exists=True
        )
        study.optimize(objective, count)
    return study


def late(study, count=40):
    return np.median(
        [each.value for each in study.get_trials(states=[TrialState.COMPLETE])[-count:]]
    )


def params(study):
    return [each.params for each in study.trials]


def test_a_swarm_converges_after_its_ranges_were_widened():
    swarm = partial(PymooSampler, "pso", population=8, seed=1)
    assert late(resumed(swarm, (partial(bowl, low=-3, high=3), 20), (bowl, 300)), 50) < 0.1


@every_sampler
@pytest.mark.parametrize(
    ("before", "count"),
    [
        (partial(bowl, low=-5, high=-2), 150),  # it has converged, far from the new least
        (partial(bowl, low=-50, high=50), 3),
        (lambda trial: bowl(trial, "u") - 100, 60),
        (lambda trial: bowl(trial, "uvw") - 100, 60),
    ],
    ids=["widened", "narrowed", "one added", "one removed"],
)
def test_it_searches_the_space_that_a_resumed_study_has_now(make, before, count):
    assert late(resumed(partial(make, seed=1), (before, count), (bowl, 300))) < 0.5


@every_sampler
def test_a_given_space_may_change_too(make):
    narrow = dict.fromkeys("uv", FloatDistribution(-5, -2))
    study = optuna.create_study(sampler=make(seed=1, search_space=narrow))
    study.optimize(partial(bowl, low=-5, high=-2), 150)
    study.sampler = make(seed=1, search_space=SPACE)
    study.optimize(bowl, 300)
    assert late(study) < 0.5


@every_sampler
def test_a_resume_is_exact_after_a_changed_range_and_an_enqueued_trial(make):
    def objective(trial):
        if trial.number in (45, 60):
            trial.study.enqueue_trial({"u": 1.0, "v": 1.1} if trial.number == 45 else {"u": 1.0})
        return bowl(trial, high=3 if trial.number < 20 else 5)

    seeded = partial(make, seed=2)
    legs = [(objective, count) for count in (20, 1, 15, 11, 23, 20)]
    assert params(resumed(seeded, *legs)) == params(resumed(seeded, (objective, 90)))


@every_sampler
def test_conditional_and_dependent_parameters_do_not_stop_the_search(make):
    def objective(trial):
        value = bowl(trial)
        trial.suggest_float("near u", trial.params["u"], trial.params["u"] + 0.1)
        trial.suggest_float("odd" if trial.number % 2 else "even", 0, 1)
        return value

    assert late(resumed(partial(make, seed=1), (objective, 300))) < 0.5


@pytest.mark.slow
@every_sampler
@pytest.mark.parametrize("earlier", [0, 55])
@pytest.mark.parametrize("way", ["enqueued", "added", "copied"])
def test_a_good_trial_from_the_user_is_built_on(make, earlier, way):
    other = optuna.create_study()
    other.enqueue_trial(WELL)
    other.optimize(needle, 1)
    (known,) = other.trials
    study = optuna.create_study(sampler=make(seed=1))
    study.optimize(needle, earlier)
    if way == "enqueued":
        study.enqueue_trial(WELL)
    elif way == "added":
        study.add_trial(create_trial(params=WELL, distributions=known.distributions, value=-9.25))
    else:
        known.system_attrs = {}
        study.add_trial(known)
    study.optimize(needle, 300)
    assert sum(each.value < 0 for each in study.trials) > 20


def test_an_optimiser_is_told_only_what_was_evaluated_where_it_asked():
    told = []

    class Watched(GA):
        def tell(self, infills):
            told.extend(zip(infills.get("X"), infills.get("F")[:, 0], strict=True))
            super().tell(infills)

    study = optuna.create_study(sampler=PymooSampler(Watched(6), seed=1, search_space=SPACE))
    for k in range(12):
        study.enqueue_trial({"u": 0.4 * k})
        study.optimize(bowl, 5)
    study.optimize(partial(bowl, low=0, high=0.5), 20)  # where Optuna overrules the sampler
    evaluated = [(x, cost) for x, cost in told if cost < 1e20]
    assert len(evaluated) > 30 and len(evaluated) < len(told)
    assert all(cost == pytest.approx(np.square(x - 1).sum()) for x, cost in evaluated)


@every_sampler
def test_trials_that_are_partly_enqueued_alike_still_differ(make):
    study = optuna.create_study(sampler=make(seed=1))
    for _ in range(15):
        study.enqueue_trial({"u": 2.0})
    study.optimize(bowl, 15)
    assert len({each["v"] for each in params(study)}) == 15


@every_sampler
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_hyperband_hides_no_trials_from_it(make, n_jobs):
    def objective(trial):
        value = bowl(trial)
        trial.report(value, 1)
        if trial.number > 5 and trial.should_prune() and value > 30:
            raise optuna.TrialPruned
        return value

    pruner = optuna.pruners.HyperbandPruner(1, 9)
    study = optuna.create_study(sampler=make(seed=1), pruner=pruner, study_name="a")
    study.optimize(objective, 200, n_jobs=n_jobs)
    assert len(study.get_trials(states=[TrialState.COMPLETE, TrialState.PRUNED])) == 200
    assert n_jobs == 2 or late(study) < 0.5  # threads draw from a new seed


@every_sampler
@pytest.mark.parametrize("seed", [None, 1])
def test_it_starts_from_another_samplers_best_feasible_trials(make, seed):
    def objective(trial):
        u = trial.suggest_float("u", -5, 5)
        trial.set_constraint("u at least 3", 3 - u)
        return u

    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.optimize(objective, 200)
    study.sampler = make(seed=seed)
    study.optimize(objective, 5)
    assert late(study, count=5) > 0  # the lowest values are near -5


@every_sampler
@pytest.mark.parametrize("earlier", [0, 25])
def test_copies_part_ways_once_they_are_reseeded(make, earlier):
    def run(is_reseeded):
        study = optuna.create_study(sampler=pickle.loads(pickle.dumps(make(seed=1))))
        study.optimize(bowl, earlier)
        if is_reseeded:
            study.sampler.reseed_rng()
        study.optimize(bowl, count)
        return params(study)

    count = 310 if make is SAMPLERS["adam"] else 30  # a descent draws only when it restarts
    assert run(False) == run(False) != run(True)


@every_sampler
def test_trials_may_be_told_in_any_order(make):
    study = optuna.create_study(sampler=make(seed=1, search_space=SPACE))
    in_order = copy.deepcopy(study)
    size = 1 if make is SAMPLERS["adam"] else 10
    for _ in range(8):
        trials = [study.ask() for _ in range(size)]
        for trial, value in reversed([(each, bowl(each)) for each in trials]):
            study.tell(trial, value)
    in_order.optimize(bowl, 8 * size)
    assert params(study) == params(in_order)


@every_sampler
def test_a_trial_that_is_sampled_twice_takes_one_point(make):
    study = optuna.create_study(sampler=make(seed=1, search_space=SPACE))
    study.ask()
    first, second = (study.sampler.sample_relative(study, study.trials[0], SPACE) for _ in range(2))
    assert first == second


@every_sampler
def test_one_sampler_serves_two_studies_of_one_name(make):
    sampler = make(seed=1)
    first, second = (optuna.create_study(sampler=sampler, study_name="a") for _ in range(2))
    first.optimize(bowl, 30)
    second.optimize(bowl, 30)
    assert params(first) == params(second)


@every_sampler
def test_it_searches_under_partial_fixed_sampler(make):
    with pytest.warns(optuna.exceptions.ExperimentalWarning):
        sampler = optuna.samplers.PartialFixedSampler({"w": 1.0}, make(seed=1))
    study = optuna.create_study(sampler=sampler)
    study.optimize(partial(bowl, names="uvw"), 300)
    assert late(study) < 0.5
