"""The pair problem: two cells and a film, searched on the surrogate, finished on the solver."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch

from meta_opt.geometry import rules
from meta_opt.networks.model import Surrogate
from meta_opt.problems import chessboard
from meta_opt.problems.base import Objective, Search
from meta_opt.problems.cell_search import CellSearch
from meta_opt.problems.design_settings import Goal
from meta_opt.problems.objectives.aims import PAIR_CELLS, PAIR_FREQUENCIES, PairAim
from meta_opt.problems.refinement.jobs import Start
from meta_opt.problems.refinement.rounds import Refinement
from meta_opt.problems.refinement.verified import VerifiedDesign, band_hz, unpack_designs
from meta_opt.problems.specs import Approach
from meta_opt.study.cells.problem import LatentProblem
from meta_opt.study.design.settings import PairSettings

_POOL = 20  # points looked at for each start that is wanted
_DISTINCT = 0.12  # the share of pixels in which two starts differ


@contextmanager
def _one_thread() -> Iterator[None]:
    """While workers hold every core, torch's threads would spin in wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class PairProblem(LatentProblem, Refinement):
    """A point is both cells' latents and then the film's index."""

    objectives: tuple[Objective, ...] = chessboard.OBJECTIVES

    def __init__(self, settings: PairSettings, model: Surrogate, seed: int = 0) -> None:
        LatentProblem.__init__(self, settings, model, PAIR_CELLS, {})
        Refinement.__init__(self, settings, seed)
        self.settings, self.unpack = settings, partial(unpack_designs, stack=settings.stack)
        self.use(model)

    def use(self, model: Surrogate) -> None:
        settings, goal = self.settings, self.settings.polish.goals[0]
        aim = PairAim(settings.band_ghz, settings.gamma_floor, goal.phase_error_deg)
        self.model = model
        self._guided = CellSearch(aim, settings, model, Approach(evaluator="guide"))

    def cost(self, values: np.ndarray, goal: Goal | None = None) -> np.ndarray:
        """Against `goal`, or the first."""
        limit_deg = (goal or self.settings.polish.goals[0]).phase_error_deg
        return -chessboard.score_db(torch.tensor(values), limit_deg).numpy()

    def guided(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        score, slope = self._guided.gradient(x)
        return -score[:, 0], -slope

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        gamma, uncertainty = self._estimate(*self.decode(x))
        uncertainty = self.settings.caution * uncertainty
        return chessboard.objectives(gamma, self.settings.gamma_floor, uncertainty).numpy()

    def _estimate(self, codes: np.ndarray, films: np.ndarray) -> list[torch.Tensor]:
        """Γ ``(batch, 2, n_freq)`` and its uncertainty ``(batch, 2)``."""
        freq_hz = band_hz(self.settings.band_ghz, PAIR_FREQUENCIES)
        estimate = self.model.estimate_codes(
            codes.reshape(-1, *codes.shape[2:]), films.repeat(2), freq_hz
        )
        return [torch.tensor(each).unflatten(0, (-1, 2)) for each in estimate]

    def predicted_gamma(self, designs: Sequence[VerifiedDesign]) -> np.ndarray:
        gamma = super().predicted_gamma(designs)
        pairs = [[self.model.as_code(code) for (code,) in each.codes] for each in designs]
        known = [k for k, pair in enumerate(pairs) if all(code is not None for code in pair)]
        if known and not self.model.is_costly:
            codes = np.array([code for k in known for code in pairs[k]])
            films = np.repeat([designs[k].stack.sheet_ohms for k in known], 2)
            with _one_thread():
                found = self.model.predict_codes(codes, films, band_hz(self.settings.band_ghz))
            gamma[known] = found.reshape(len(known), 2, -1)
        return gamma

    def _ranked(self, gamma: torch.Tensor, goal: Goal) -> list[int]:
        loss = chessboard.shortfall_db(gamma, goal.phase_error_deg, self.settings.gamma_floor)
        return loss.argsort(stable=True).tolist()

    def _leading(self, search: Search, goal: Goal) -> list[Start]:
        """The search's own best pairs, for an evaluator that is too costly to ask again."""
        x = search.x[self.cost(search.values, goal).argsort(kind="stable")]
        x = x[np.isin(self.films(x), self.settings.films_for(goal))][
            : _POOL * self.settings.polish.starts
        ]
        pairs = zip(*self.decode(x), strict=True) if len(x) else ()
        unlike = {(codes.tobytes(), film): (codes, film) for codes, film in pairs}
        return [
            (
                rules.repair_together(codes[:, None], self._width),
                self.settings.stack.with_film(film),
            )
            for codes, film in list(unlike.values())[: self.settings.polish.starts]
        ]

    def candidates(self, search: Search) -> list[list[Start]]:
        """For each goal, the best unlike pairs that the search saw, shared among the films.

        The film that is best before polishing is often not the best after it.
        """
        settings, wanted = self.settings, self.settings.polish.starts
        (x, values), size = search, _POOL * wanted
        if self.model.is_costly:
            return [self._leading(search, goal) for goal in settings.polish.goals]
        best = [
            self.cost(values, goal).argsort(kind="stable")[:size] for goal in settings.polish.goals
        ]
        spread = np.linspace(0, len(x) - 1, 2 * size).astype(int)
        codes = self.decode(x[np.unique(np.concatenate([*best, spread]))])[0]
        predicted = {
            film: self._estimate(codes, np.full(len(codes), film))[0] for film in settings.films
        }
        taken: dict[float, list[int]] = {film: [] for film in settings.films}
        chosen = []
        for goal in settings.polish.goals:
            films = settings.films_for(goal)
            order = {film: self._ranked(predicted[film], goal) for film in films}
            starts, is_new = [], {film: np.ones(len(codes), bool) for film in films}
            for film in itertools.islice(itertools.cycle(films), wanted):
                unused = [k for k in order[film] if k not in taken[film]] or order[film]
                pick = next((k for k in unused if is_new[film][k]), unused[0])
                is_new[film] &= (codes != codes[pick]).mean(axis=(1, 2, 3)) > _DISTINCT
                taken[film].append(pick)
                pair = rules.repair_together(codes[pick][:, None], self._width)
                starts.append((pair, settings.stack.with_film(film)))
            chosen.append(starts)
        return chosen
