"""pymoo's NSGA-II, with its default operators, as ask and tell on arrays."""

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.population import Population
from pymoo.core.problem import Problem

from meta_opt.problems.base import Space

_FAILED = 1e30


class Nsga2:
    """Each generation is rebuilt from arrays and seeded by its number, so nothing is pickled."""

    def __init__(self, space: Space, first_population: np.ndarray, seed: int) -> None:
        self._box = Problem(n_var=len(space.names), xl=space.lower, xu=space.upper)
        self._first, self._seed = first_population, seed
        self._algorithm = NSGA2(pop_size=len(first_population))
        self.state: dict[str, np.ndarray] = {}

    def ask(self) -> np.ndarray:
        if not self.state:
            return self._first
        rng = np.random.default_rng([self._seed, int(self.state["generation"][0]), 0])
        parents = self._survivors(self.state["x"], self.state["costs"], rng)
        algorithm = self._algorithm
        algorithm.random_state = rng  # the tournament breaks its ties with this one
        children = algorithm.mating.do(
            self._box, parents, len(self._first), algorithm=algorithm, random_state=rng
        )
        return children.get("X")

    def tell(self, x: np.ndarray, costs: np.ndarray) -> None:
        costs = np.where(np.isfinite(costs).all(axis=1, keepdims=True), costs, _FAILED)
        generation = self.state.get("generation", np.zeros(1, int)) + 1
        if self.state:
            x, costs = np.vstack([self.state["x"], x]), np.vstack([self.state["costs"], costs])
        kept = self._survivors(x, costs, np.random.default_rng([self._seed, int(generation[0]), 1]))
        self.state = {"x": kept.get("X"), "costs": kept.get("F"), "generation": generation}

    def _survivors(self, x: np.ndarray, costs: np.ndarray, rng: np.random.Generator) -> Population:
        everyone = Population.new(X=x, F=costs)
        return self._algorithm.survival.do(
            self._box, everyone, n_survive=len(self._first), random_state=rng
        )
