"""The pair problem: two cells and a film, searched on the surrogate, finished on the solver."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from optuna.distributions import CategoricalDistribution

from meta_opt.networks.model import Surrogate
from meta_opt.problems import chessboard, pair_jobs
from meta_opt.problems.aims import PAIR_CELLS, PAIR_FREQUENCIES, PairAim
from meta_opt.problems.base import Objective, Search, Verdict
from meta_opt.problems.cell_search import CellSearch
from meta_opt.problems.contest_settings import Approach
from meta_opt.problems.latent import LatentProblem
from meta_opt.problems.pair_settings import Goal, PairSettings
from meta_opt.problems.verified import VerifiedPair, band_hz, pack_pairs, unpack_pairs

_POOL = 20  # points looked at for each start that is wanted
_DISTINCT = 0.12  # the share of pixels in which two starts differ
_PAIRS_A_JOB = 9
_FINISHED_A_GOAL = 3

Job = Callable[[], list[VerifiedPair]]


class PairProblem(LatentProblem):
    """A point is both cells' latents and then the film's index."""

    objectives: tuple[Objective, ...] = chessboard.OBJECTIVES
    unpack = staticmethod(unpack_pairs)

    def __init__(self, settings: PairSettings, model: Surrogate, seed: int = 0) -> None:
        super().__init__(settings, model, PAIR_CELLS, {})
        self.settings, self._seed = settings, seed
        polishing = [f"polish {k + 1}" for k in range(settings.polish.rounds)]
        self.rounds: tuple[str, ...] = ("candidate", *polishing, *(["finish"] if polishing else []))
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
        doubt = self.settings.caution * uncertainty
        return chessboard.objectives(gamma, self.settings.gamma_floor, doubt).numpy()

    def _estimate(self, codes: np.ndarray, films: np.ndarray) -> list[torch.Tensor]:
        """Γ ``(batch, 2, n_freq)`` and its uncertainty ``(batch, 2)``."""
        freq_hz = band_hz(self.settings.band_ghz, PAIR_FREQUENCIES)
        estimate = self.model.estimate_codes(
            codes.reshape(-1, *codes.shape[2:]), films.repeat(2), freq_hz
        )
        return [torch.tensor(each).unflatten(0, (-1, 2)) for each in estimate]

    def plan(self, round_number: int, search: Search, earlier: Sequence[VerifiedPair]) -> list[Job]:
        name, settings = self.rounds[round_number], self.settings
        sound = [pair for pair in earlier if not pair.failure]
        jobs: list[Job] = []
        if name == "candidate":
            for number, starts in enumerate(self._candidates(*search)):
                jobs.append(partial(pair_jobs.verify, settings, starts, name, number))
            return jobs
        for number, goal in enumerate(settings.polish.goals):
            if name == "finish":
                polished = [pair for pair in sound if pair.origin != "candidate"]
                for pair in self._best(polished, goal, _FINISHED_A_GOAL):
                    jobs.append(partial(pair_jobs.finish, settings, pair, name, number))
                continue
            if round_number == 1:
                parents = [pair for pair in sound if pair.goal == number]
            else:
                best = self._best(sound, goal, -(-settings.polish.starts // 3))
                parents = list(itertools.islice(itertools.cycle(best), settings.polish.starts))
            for first in range(0, len(parents), _PAIRS_A_JOB):
                # The first round starts from the candidates as they are; later ones shake the best.
                seed = None if round_number == 1 else [self._seed, round_number, number, first]
                group = parents[first : first + _PAIRS_A_JOB]
                jobs.append(partial(pair_jobs.polish, settings, group, seed, name, number))
        return jobs

    def pack(self, designs: Sequence[VerifiedPair]) -> dict[str, np.ndarray]:
        return pack_pairs([replace(pair, predicted=self._prediction(pair)) for pair in designs])

    def _prediction(self, pair: VerifiedPair) -> np.ndarray:
        codes = [self.model.as_code(code) for code in pair.codes]
        if any(code is None for code in codes):
            return pair.gamma * np.nan
        return self.model.predict_codes(
            np.array(codes), np.full(2, pair.sheet_ohms), band_hz(self.settings.band_ghz)
        )

    def verdict(self, design: VerifiedPair) -> Verdict:
        values = chessboard.objectives(torch.tensor(design.gamma), self.settings.gamma_floor)
        goals = [f"{k + 1}: {goal}" for k, goal in enumerate(self.settings.polish.goals)]
        params = {
            "sheet_ohms": (design.sheet_ohms, CategoricalDistribution(self.settings.films)),
            "round": (design.origin, CategoricalDistribution(self.rounds)),
            "goal": (goals[design.goal], CategoricalDistribution(goals)),
        }
        return Verdict(
            values.tolist(), params, {} if design.failure else design.figures, design.failure
        )

    def _ranked(self, gamma: torch.Tensor, goal: Goal) -> list[int]:
        loss = chessboard.shortfall_db(gamma, goal.phase_error_deg, self.settings.gamma_floor)
        return loss.argsort(stable=True).tolist()

    def _best(self, pairs: list[VerifiedPair], goal: Goal, count: int) -> list[VerifiedPair]:
        pairs = [pair for pair in pairs if pair.sheet_ohms in self.settings.films_for(goal)]
        if not pairs:
            return []
        order = self._ranked(torch.tensor(np.array([pair.gamma for pair in pairs])), goal)
        return [pairs[k] for k in order[:count]]

    def _candidates(
        self, x: np.ndarray, values: np.ndarray
    ) -> list[list[tuple[np.ndarray, float]]]:
        """For each goal, the best unlike pairs that the search saw, shared among the films.

        The film that is best before polishing is often not the best after it.
        """
        settings, wanted = self.settings, self.settings.polish.starts
        size = _POOL * wanted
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
                starts.append((codes[pick], film))
            chosen.append(starts)
        return chosen
