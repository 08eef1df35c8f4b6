"""The adapters against pymoo run directly, on BBOB and ZDT problems."""

import ioh
import numpy as np
import optuna
import pytest
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.moo.nsga3 import NSGA3
from pymoo.algorithms.soo.nonconvex.cmaes import CMAES
from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.core.problem import Problem
from pymoo.optimize import minimize
from pymoo.problems import get_problem
from pymoo.util.ref_dirs import get_reference_directions

from meta_opt.optimisers.base import OptimiserConfig
from meta_opt.optimisers.from_pymoo import FromPymoo
from meta_opt.optimisers.samplers import PymooSampler
from meta_opt.optimisers.settings import Choice
from meta_opt.problems.base import Space

SIZE, GENERATIONS, VARIABLES = 12, 12, 11
STOCK = {
    "pso": lambda: PSO(SIZE),
    "ga": lambda: GA(SIZE),
    "de": lambda: DE(SIZE),
    "cmaes": lambda: CMAES(pop_size=SIZE),
    "nsga2": lambda: NSGA2(SIZE),
    "nsga3": lambda: NSGA3(get_reference_directions("das-dennis", 2, n_partitions=SIZE - 1)),
}
CASES = [
    *((name, bbob) for name in ("pso", "ga", "de", "cmaes") for bbob in (8, 15)),
    *((name, zdt) for name in ("nsga2", "nsga3") for zdt in ("zdt1", "zdt3")),
]


class Logged(Problem):
    def __init__(self, which):
        if isinstance(which, int):
            bbob = ioh.get_problem(which, 1, VARIABLES)
            self.function = lambda x: np.array(bbob(x.tolist()))[:, None]
            super().__init__(VARIABLES, 1, xl=-5, xu=5)
        else:
            self.function = get_problem(which, n_var=VARIABLES).evaluate
            super().__init__(VARIABLES, 2, xl=0, xu=1)
        self.seen = []

    def _evaluate(self, x, out):
        out["F"] = self.function(x)
        self.seen.append(out["F"])


def direct(name, which, seed):
    problem = Logged(which)
    minimize(problem, STOCK[name](), ("n_gen", GENERATIONS), seed=seed)
    return problem, np.concatenate(problem.seen)[: SIZE * GENERATIONS]


@pytest.mark.parametrize(("name", "which"), CASES)
def test_a_study_files_optimiser_evaluates_what_pymoo_does(name, which):
    problem, wanted = direct(name, which, seed=7)
    config = OptimiserConfig(Space.box(*problem.bounds()), problem.n_obj, SIZE, 7)
    optimiser, found = Choice(optimiser=name, population=SIZE).make(config), []
    for _ in range(GENERATIONS):
        found.append(problem.function(optimiser.ask()))
        np.random.random()  # noqa: NPY002 (whatever else the process draws must not matter)
        optimiser.tell(found[-1])
    assert len(wanted) == SIZE * GENERATIONS
    assert np.array_equal(np.concatenate(found)[: len(wanted)], wanted)


@pytest.mark.parametrize(("name", "which"), CASES[::2])
@pytest.mark.parametrize("by_name", [True, False])
def test_a_sampler_evaluates_what_pymoo_does(name, which, by_name):
    problem, wanted = direct(name, which, seed=3)
    space = Space.box(*problem.bounds()).distributions()
    sampler = PymooSampler(name, population=SIZE, seed=3, search_space=space)
    if not by_name:
        sampler = PymooSampler(STOCK[name](), seed=3, search_space=space)
    study = optuna.create_study(sampler=sampler, directions=["maximize"] * problem.n_obj)

    def objective(trial):
        x = [trial.suggest_float(key, each.low, each.high) for key, each in space.items()]
        return (-problem.function(np.array([x]))[0]).tolist()

    study.optimize(objective, len(wanted))
    assert np.array_equal([trial.values for trial in study.trials], -wanted)


def cma(seed=0, **options):
    return FromPymoo(
        OptimiserConfig(Space.box([-1] * 3, [1] * 3), 1, 8, seed), CMAES(pop_size=8, **options)
    )


def test_cmaes_keeps_to_a_seed_of_zero_and_restarts_when_it_has_converged():
    def distances():
        optimiser, found = cma(tolfun=1e-3), []
        for _ in range(80):
            found.append((optimiser.ask() ** 2).sum(axis=1, keepdims=True))
            optimiser.tell(found[-1])
        return np.concatenate(found)[:, 0]

    found = distances()
    assert np.array_equal(found, distances())
    assert found[np.flatnonzero(found < 1e-4)[0] :].max() > 0.5


def test_cmaes_does_not_swallow_ctrl_c(monkeypatch):
    optimiser = cma()
    optimiser.tell(optimiser.ask()[:, :1])

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("cma.CMAEvolutionStrategy.tell", interrupt)
    with pytest.raises(KeyboardInterrupt):
        optimiser.tell(optimiser.ask()[:, :1])
