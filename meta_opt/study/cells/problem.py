"""What the studies on a surrogate share: a cheap search of latents before their rounds."""

from abc import abstractmethod
from typing import Any

import numpy as np

from meta_opt.networks.model import Surrogate
from meta_opt.problems.base import Problem, Search, feasible_first
from meta_opt.problems.searchable import SearchProblem
from meta_opt.problems.spaces.cells import Latents


class LatentProblem(SearchProblem):
    """A search of the latent vectors of a model's decoder."""

    model: Surrogate
    solver_rounds: Problem[Any]
    """What follows the search."""

    def __init__(self, variables: Latents, model: Surrogate) -> None:
        self.variables, self.space, self.cells = variables, variables.space, variables.cells
        self.source = "evaluator" if model.is_costly else "surrogate"
        self.use(model)

    @abstractmethod
    def use(self, model: Surrogate) -> None:
        """Set `model`. Active learning changes it to another that has the same decoder."""

    @abstractmethod
    def cost(self, values: np.ndarray) -> np.ndarray:
        """One figure ``(batch,)`` to minimise, for an optimiser that takes no more."""

    @abstractmethod
    def guided(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """That cost by the model's quickest map of the latents themselves, and its slope."""

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.variables.sample(count, rng)

    def starts(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Where a search begins: `count` points for each group."""
        return self.sample(count, rng)

    def leaders(self, search: Search) -> np.ndarray:
        """The search's rows, best first and from every group in turn."""
        groups, place = self.groups(search.x), np.empty(len(search.x), int)
        for group in np.unique(groups):
            rows = np.flatnonzero(groups == group)
            place[rows[feasible_first(self.objectives, search.values[rows])]] = np.arange(len(rows))
        return place.argsort(kind="stable")

    def groups(self, x: np.ndarray) -> np.ndarray:
        """A label for each point. Points compete only with those of the same label."""
        return np.zeros(len(x), int)
