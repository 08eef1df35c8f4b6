"""Inverse design: one cell for each target, found on the surrogate and finished on the solver."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import torch

from meta_opt.networks.model import Surrogate
from meta_opt.problems.base import Objective, Search, as_columns, as_rows
from meta_opt.problems.objectives.targets import Target, expected_error
from meta_opt.study.cells.problem import LatentProblem
from meta_opt.study.inverse import jobs as inverse_jobs
from meta_opt.study.inverse.jobs import VerifiedCell
from meta_opt.study.inverse.settings import InverseSettings

_POOL, _MOST_DECODED = 4096, 1000
_ROWS, _GUIDED_ROWS = 64, 1024  # of one pass through the model, which bounds its memory


def unpack_cells(arrays: Mapping[str, np.ndarray]) -> list[VerifiedCell]:
    return [VerifiedCell(*row) for row in as_rows(arrays, VerifiedCell._fields)]


class InverseProblem(LatentProblem):
    """A point is a latent, then the film's index and the target's."""

    objectives: tuple[Objective, ...] = (Objective("mse", False),)
    rounds: tuple[str, ...] = ("decoded", "polished", "redrawn")
    unpack = staticmethod(unpack_cells)

    def __init__(
        self, settings: InverseSettings, model: Surrogate, targets: Sequence[Target], seed: int = 0
    ) -> None:
        super().__init__(settings, model, [""], {"target": range(len(targets))})
        self.settings, self.targets, self._seed = settings, targets, seed
        aims = [target.for_search() for target in targets]
        # Targets with the same frequencies go through the model together.
        self._grids, self._grid_of = np.unique(
            [aim.freq_hz for aim in aims], return_inverse=True, axis=0
        )
        self._limits = np.array([aim.limits for aim in aims], np.float32)
        self._rows = model.rows_a_pass(_GUIDED_ROWS if model.guide else _ROWS)
        self.use(model)

    def use(self, model: Surrogate) -> None:
        self.model, self._reflect = model, [model.latent_map(grid) for grid in self._grids]

    def starts(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """For each target, the `count` points that are nearest to it among many from the prior."""
        if self.model.is_costly:
            x = np.tile(self.sample(count, rng), (len(self.targets), 1))
            x[:, -1] = np.arange(len(x)) // count
            return x
        pool = self.sample(max(count, _POOL), rng)
        x = np.empty((len(self.targets), count, pool.shape[1]))
        for grid, reflect in enumerate(self._reflect):
            pieces = np.array_split(pool, -(-len(pool) // self._rows))
            answers = zip(*(reflect(*self._inputs(each)) for each in pieces), strict=True)
            gamma, uncertainty = (torch.cat(each) for each in answers)
            for target in np.flatnonzero(self._grid_of == grid):
                pool[:, -1] = target
                x[target] = pool[
                    self._cost(pool[:1], gamma, uncertainty).argsort(stable=True)[:count]
                ]
        return x.reshape(-1, pool.shape[1])

    def groups(self, x: np.ndarray) -> np.ndarray:
        return x[:, -1].astype(int).clip(max=len(self.targets) - 1)

    def _batches(self, x: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Each grid's number, with the rows of `x` that are on it."""
        grids = self._grid_of[self.groups(x)]
        for grid in np.unique(grids):
            rows = np.flatnonzero(grids == grid)
            for first in range(0, len(rows), self._rows):
                yield grid, rows[first : first + self._rows]

    def _cost(self, x: np.ndarray, gamma: torch.Tensor, uncertainty: torch.Tensor) -> torch.Tensor:
        limits = torch.from_numpy(self._limits[self.groups(x)])
        return expected_error(gamma, limits, self.settings.caution * uncertainty)

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        """The cost ``(batch, 1)`` that the model gives the decoded and repaired patterns."""
        costs = np.empty((len(x), 1))
        for grid, rows in self._batches(x):
            codes, films = self.decode(x[rows])
            estimate = self.model.estimate_codes(codes[:, 0], films, self._grids[grid])
            costs[rows, 0] = self._cost(x[rows], *map(torch.from_numpy, estimate)).numpy()
        return costs

    def cost(self, values: np.ndarray) -> np.ndarray:
        return values[:, 0]

    def guided(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        costs, slopes = np.empty(len(x)), np.zeros_like(x)
        for grid, rows in self._batches(x):
            latent, ohms = self._inputs(x[rows])
            cost = self._cost(x[rows], *self._reflect[grid](latent.requires_grad_(), ohms))
            slopes[rows, self.latent_columns] = torch.autograd.grad(cost.sum(), latent)[0].numpy()
            costs[rows] = cost.detach().numpy()
        return costs, slopes

    def _inputs(self, x: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        latent, ohms = (each.astype(np.float32) for each in (self.latents(x), self.films(x)))
        return torch.from_numpy(latent), torch.from_numpy(ohms)

    def plan(
        self, round_number: int, search: Search, earlier: Sequence[VerifiedCell]
    ) -> list[Callable[[], list[VerifiedCell]]]:
        name, settings = self.rounds[round_number], self.settings
        solved: list[list[VerifiedCell]] = [[] for _ in self.targets]
        for cell in earlier:
            if not cell.failure:
                solved[cell.target].append(cell)
        jobs: list[Callable[[], list[VerifiedCell]]] = []
        for number, (target, cells) in enumerate(zip(self.targets, solved, strict=True)):
            if name == "decoded":
                if candidates := self._candidates(number, search):
                    jobs.append(partial(inverse_jobs.verify, settings, target, candidates))
                continue
            cells.sort(key=lambda cell: float(target.mse(cell.gamma)))
            decoded = [cell for cell in cells if cell.origin == "decoded"]
            job, effort, tolerance = {
                "polished": (inverse_jobs.polish, settings.polish.flips, inverse_jobs.ENOUGH),
                "redrawn": (inverse_jobs.redraw, settings.polish.steps, 1),
            }[name]
            if (
                effort
                and cells
                and not target.is_reached(cells[0].gamma, tolerance * settings.tolerance_mse)
            ):
                jobs.append(partial(job, settings, target, decoded, [self._seed, number]))
        return jobs

    def _candidates(self, number: int, search: Search) -> list[VerifiedCell]:
        """One target's best unlike patterns, not yet solved."""
        rows = np.flatnonzero(self.groups(search.x) == number)
        if not len(rows):
            return []
        x = search.x[rows[search.values[rows, 0].argsort(kind="stable")[:_MOST_DECODED]]]
        codes, films = self.decode(x)
        first = np.sort(np.unique(np.c_[codes.reshape(len(x), -1), films], True, axis=0)[1])
        chosen = first[: self.settings.polish.candidates]
        freq_hz = self.targets[number].freq_hz
        if self.model.is_costly:  # it has been asked about the repaired patterns alone
            predicted = self.model.predict_codes(codes[chosen, 0], films[chosen], freq_hz)
        else:
            predicted = self.model.latent_map(freq_hz)(*self._inputs(x[chosen]))[0].numpy()
        return [
            VerifiedCell(codes[k, 0], films[k], number, "decoded", "", gamma, *[gamma * np.nan] * 2)
            for k, gamma in zip(chosen, predicted, strict=True)
        ]

    def pack(self, designs: Sequence[VerifiedCell]) -> dict[str, np.ndarray]:
        return as_columns(designs, VerifiedCell._fields)
