"""Inverse design: one cell for each target, found on the surrogate and finished on the solver."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from meta_opt.networks.model import Surrogate
from meta_opt.problems.base import Search
from meta_opt.problems.cell_scoring import SurrogateScorer
from meta_opt.problems.objectives.targets import Target, expected_error
from meta_opt.problems.spaces.cells import Latents
from meta_opt.study.cells.problem import LatentProblem
from meta_opt.study.inverse.jobs import VerifiedCell
from meta_opt.study.inverse.rounds import InverseRounds
from meta_opt.study.inverse.settings import InverseSettings

_POOL, _MOST_DECODED = 4096, 1000
_ROWS, _GUIDED_ROWS = 64, 1024  # of one pass through the model, which bounds its memory


class InverseProblem(LatentProblem):
    """A point is a latent, then the film's index and the target's."""

    objectives = InverseRounds.objectives

    def __init__(
        self, settings: InverseSettings, model: Surrogate, targets: Sequence[Target], seed: int = 0
    ) -> None:
        self.settings, self.targets = settings, targets
        coarse = [target.for_search() for target in targets]
        # Targets with the same frequencies go through the model together.
        self._grids, self._grid_of = np.unique(
            [each.freq_hz for each in coarse], return_inverse=True, axis=0
        )
        self._limits = np.array([each.limits for each in coarse], np.float32)
        super().__init__(Latents(settings, model, 1, {"target": range(len(targets))}), model)
        self.solver_rounds = InverseRounds(settings, targets, self._candidates, seed)

    def use(self, model: Surrogate) -> None:
        self.model = model
        self._accurate = [self._scorer(grid, is_guided=False) for grid in self._grids]
        self._guides = [self._scorer(grid, is_guided=True) for grid in self._grids]

    def _scorer(self, freq_hz: np.ndarray, is_guided: bool) -> SurrogateScorer:
        rows = _GUIDED_ROWS if is_guided and self.model.guide else _ROWS
        caution = self.settings.caution
        return SurrogateScorer(self.variables, self.model, freq_hz, caution, is_guided, rows)

    def starts(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """For each target, the `count` points that are nearest to it among many from the prior."""
        if self.model.is_costly:
            x = np.tile(self.sample(count, rng), (len(self.targets), 1))
            x[:, -1] = np.arange(len(x)) // count
            return x
        pool = self.sample(max(count, _POOL), rng)
        x = np.empty((len(self.targets), count, pool.shape[1]))
        for grid, guide in enumerate(self._guides):
            gamma, uncertainty = guide.estimate(pool)
            for target in np.flatnonzero(self._grid_of == grid):
                pool[:, -1] = target
                errors = self._errors(pool[:1], gamma, uncertainty)[:, 0]
                x[target] = pool[errors.argsort(stable=True)[:count]]
        return x.reshape(-1, pool.shape[1])

    def groups(self, x: np.ndarray) -> np.ndarray:
        return x[:, -1].astype(int).clip(max=len(self.targets) - 1)

    def _by_grid(self, x: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """The number of each grid of frequencies, with the rows of `x` whose targets are on it."""
        grids = self._grid_of[self.groups(x)]
        return ((grid, np.flatnonzero(grids == grid)) for grid in np.unique(grids))

    def _errors(
        self, x: np.ndarray, gamma: torch.Tensor, uncertainty: torch.Tensor
    ) -> torch.Tensor:
        limits = torch.from_numpy(self._limits[self.groups(x)])
        return expected_error(gamma[:, 0], limits, uncertainty[:, 0])[:, None]

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        """The cost ``(batch, 1)`` that the model gives the decoded and repaired patterns."""
        costs = np.empty((len(x), 1))
        for grid, rows in self._by_grid(x):
            costs[rows] = self._accurate[grid].values(x[rows], self._errors)
        return costs

    def cost(self, values: np.ndarray) -> np.ndarray:
        return values[:, 0]

    def guided(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        costs, slopes = np.empty((len(x), 1)), np.zeros_like(x)
        for grid, rows in self._by_grid(x):
            costs[rows], slopes[rows] = self._guides[grid].gradient(x[rows], self._errors)
        return costs[:, 0], slopes

    def _candidates(self, number: int, search: Search) -> list[VerifiedCell]:
        """One target's best unlike patterns, not yet solved."""
        rows = np.flatnonzero(self.groups(search.x) == number)
        if not len(rows):
            return []
        x = search.x[rows[search.values[rows, 0].argsort(kind="stable")[:_MOST_DECODED]]]
        codes, films = self.variables.decode_as(x, self.settings.cell_symmetry)
        first = np.sort(np.unique(np.c_[codes.reshape(len(x), -1), films], True, axis=0)[1])
        chosen = first[: self.settings.polish.candidates]
        # A costly evaluator has been asked about the repaired patterns alone.
        scorer = self._scorer(self.targets[number].freq_hz, is_guided=not self.model.is_costly)
        predicted = scorer.estimate(x[chosen])[0][:, 0].numpy()
        return [
            VerifiedCell(codes[k, 0], films[k], number, "decoded", "", gamma, *[gamma * np.nan] * 2)
            for k, gamma in zip(chosen, predicted, strict=True)
        ]
