"""What the studies on a surrogate share: a cheap search of latents before their rounds."""

from abc import abstractmethod

import numpy as np

from meta_opt.networks.model import Surrogate
from meta_opt.problems.base import Search, best_first, costs
from meta_opt.problems.searchable import SearchProblem
from meta_opt.problems.spaces.cells import Latents


class LatentProblem(Latents, SearchProblem):
    @property
    def source(self) -> str:  # type: ignore[override]
        return "evaluator" if self.model.is_costly else "surrogate"

    def use(self, model: Surrogate) -> None:
        """Change to another model with the same decoder, as active learning does."""
        self.model = model

    @abstractmethod
    def cost(self, values: np.ndarray) -> np.ndarray:
        """One figure ``(batch,)`` to minimise, for an optimiser that takes no more."""

    @abstractmethod
    def guided(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """That cost by the model's quickest map of the latents themselves, and its slope."""

    def starts(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Where a search begins: `count` points for each group."""
        return self.sample(count, rng)

    def leaders(self, search: Search) -> np.ndarray:
        """The search's rows, best first and from every group in turn."""
        cost, groups = costs(self.objectives, search.values), self.groups(search.x)
        place = np.empty(len(cost), int)
        for group in np.unique(groups):
            rows = np.flatnonzero(groups == group)
            place[rows[best_first(cost[rows])]] = np.arange(len(rows))
        return place.argsort(kind="stable")

    def groups(self, x: np.ndarray) -> np.ndarray:
        """A label for each point. Points compete only with those of the same label."""
        return np.zeros(len(x), int)
