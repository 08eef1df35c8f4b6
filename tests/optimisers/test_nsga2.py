import numpy as np
from pymoo.indicators.igd import IGD
from pymoo.problems import get_problem

from meta_opt.optimisers.nsga2 import Nsga2
from meta_opt.problems.base import Space

ZDT1 = get_problem("zdt1", n_var=6)


def start():
    space = Space(tuple("abcdef"), ZDT1.xl, ZDT1.xu, {})
    return Nsga2(space, np.random.default_rng(0).random((40, 6)), seed=0)


def advance(optimiser, generations):
    for _ in range(generations):
        x = optimiser.ask()
        costs = ZDT1.evaluate(x)
        costs[0] = np.nan
        optimiser.tell(x, costs)
    return optimiser


def test_it_finds_the_known_front_despite_failures():
    costs = advance(start(), 80).state["costs"]
    assert IGD(1 - np.column_stack([1 - np.linspace(0, 1), np.linspace(0, 1) ** 0.5]))(costs) < 0.02


def test_a_saved_state_resumes_exactly():
    resumed = start()
    resumed.state = advance(start(), 3).state
    assert (advance(resumed, 3).ask() == advance(start(), 6).ask()).all()
