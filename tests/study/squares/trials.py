from optuna.distributions import IntDistribution

from meta_opt.problems.base import Objective
from meta_opt.study.storage.publishing import Published, Trial

OBJECTIVES = [Objective("square", True)]


def squared_trials(squares):
    trials = [Trial([square], {"n": n}, {}, key=str(n)) for n, square in squares.items()]
    return Published("squared", {"n": IntDistribution(0, 99)}, trials, OBJECTIVES)
