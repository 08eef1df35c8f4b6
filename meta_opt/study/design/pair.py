"""One cell or a pair on a fixed stack: searched on the surrogate, and finished on the solver."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch

from meta_opt.geometry import rules
from meta_opt.networks.model import Surrogate
from meta_opt.problems.base import Search
from meta_opt.problems.cell_scoring import SurrogateScorer
from meta_opt.problems.design_settings import Goal
from meta_opt.problems.objectives.bands import band_hz
from meta_opt.problems.objectives.for_search import SEARCH_FREQUENCIES
from meta_opt.problems.refinement.descent import drawn_like
from meta_opt.problems.refinement.rounds import Refinement
from meta_opt.problems.refinement.solving import design_hz
from meta_opt.problems.refinement.verified import VerifiedDesign
from meta_opt.problems.refinement.verifying import Start
from meta_opt.problems.spaces.cells import Latents, latent_space, recoded
from meta_opt.study.cells.problem import LatentProblem
from meta_opt.study.design.settings import PairSettings
from meta_opt.study.design.starts import random_start, search_criteria
from meta_opt.study.trials import Searched

_POOL = 20  # points looked at for each start that is wanted
_DISTINCT = 0.12  # the share of pixels in which two starts differ
_SAME_VALUE = 1e-6


@contextmanager
def _one_thread() -> Iterator[None]:
    """While workers hold every core, torch's threads would spin in wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def searched_latents(settings: PairSettings, width: int) -> Searched:
    """What Optuna's trials need of a `PairProblem` of `width` variables. It loads no model."""
    criteria, cells = settings.criteria, settings.cell_count
    space = latent_space(cells, (width - 1) // cells, {"sheet_ohms": settings.films})
    source = "evaluator" if settings.is_simulated else "surrogate"
    constraints = [each.name for each in criteria.constraints]
    return Searched(space, criteria.directions, source, constraints)


class PairProblem(LatentProblem):
    """The search on the surrogate. A point is each cell's latent, and then the film's index.

    The surrogate knows only Γ at normal incidence along x, which stands in for every other wave.
    """

    def __init__(self, settings: PairSettings, model: Surrogate, seed: int = 0) -> None:
        self.settings, self._criteria = settings, search_criteria(settings)
        self.objectives = self._criteria.directions
        self.constraints = tuple(each.name for each in self._criteria.constraints)
        self._freq_hz = band_hz(settings.band_pieces, SEARCH_FREQUENCIES)
        self._preference = settings.goals[0].preference
        super().__init__(Latents(settings, model, settings.cell_count, {}), model)
        self.solver_rounds = PairRefinement(self, seed)

    def use(self, model: Surrogate) -> None:
        scorer = partial(
            SurrogateScorer, self.variables, model, self._freq_hz, self.settings.caution
        )
        self.model, self._accurate, self._guide = model, scorer(), scorer(is_guided=True)

    def cost(self, values: np.ndarray, goal: Goal | None = None) -> np.ndarray:
        """One figure ``(batch,)`` to minimise, for `goal` or else for the study's first."""
        preference = goal.preference if goal else self._preference
        return self._criteria.cost(torch.tensor(values), preference).numpy()

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        return self._accurate.values(x, self._values)

    def guided(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        costs, slopes = self._guide.gradient(x, self._costs)
        return costs[:, 0], slopes

    def _values(
        self, x: np.ndarray, gamma: torch.Tensor, uncertainty: torch.Tensor
    ) -> torch.Tensor:
        vectors = self._criteria.from_normal(gamma)
        return self._criteria.values(vectors, self._freq_hz, uncertainty=uncertainty)

    def _costs(self, x: np.ndarray, gamma: torch.Tensor, uncertainty: torch.Tensor) -> torch.Tensor:
        return self._criteria.cost(self._values(x, gamma, uncertainty), self._preference)[:, None]

    def ranked(self, codes: np.ndarray, film: float, goals: Sequence[Goal]) -> list[list[int]]:
        """For each goal, the rows of `codes` ``(batch, cells, n, n)`` on one film, best first."""
        cells = codes.reshape(-1, *codes.shape[2:])
        gamma = self.model.predict_codes(cells, np.full(len(cells), film), self._freq_hz)
        vectors = self._criteria.from_normal(torch.tensor(gamma).unflatten(0, codes.shape[:2]))
        losses = (self._criteria.loss(vectors, self._freq_hz, goal.preference) for goal in goals)
        return [each.argsort(stable=True).tolist() for each in losses]


class PairRefinement(Refinement):
    """The solver's rounds, which start from what the search of a `PairProblem` found."""

    def __init__(self, problem: PairProblem, seed: int) -> None:
        super().__init__(problem.settings, seed)
        self._problem, self.settings = problem, problem.settings
        self.objectives = problem.objectives

    def predicted_gamma(self, designs: Sequence[VerifiedDesign]) -> np.ndarray:
        gamma, model = super().predicted_gamma(designs), self._problem.model
        codes = [[self._model_code(code) for (code,) in each.codes] for each in designs]
        known = [k for k, cells in enumerate(codes) if all(code is not None for code in cells)]
        if known and not model.is_costly:
            cells = np.array([code for k in known for code in codes[k]])
            films = np.repeat([designs[k].stack.sheet_ohms for k in known], self.settings.cells)
            with _one_thread():
                found = model.predict_codes(cells, films, design_hz(self.settings.band_pieces))
            gamma[known] = found.reshape(len(known), self.settings.cells, -1)
        return gamma

    def _model_code(self, code: np.ndarray) -> np.ndarray | None:
        """A design's code as the model reads it, unless the model cannot take that cell."""
        model, cell = self._problem.model, self.settings.cell_symmetry.cell_of(code)
        is_readable = model.symmetry.holds_for(cell)
        return model.as_code(model.symmetry.code_of(cell)) if is_readable else None

    def candidates(self, search: Search) -> list[list[Start]]:
        """For each goal, the best unlike designs that the search saw, or else random ones."""
        goals = self.settings.goals
        if self._problem.model.is_costly:
            found = [self._leading(search, goal) for goal in goals]
        else:
            found = self._best_on_each_film(search)
        for number, (goal, starts) in enumerate(zip(goals, found, strict=True)):
            if goal.random_starts and starts:  # on the model's pixels, so that they can be crossed
                drawn = self._random(goal, number)
                found[number] = [(drawn_like(starts[0][0], codes), each) for codes, each in drawn]
            elif goal.random_starts or self._needs_asymmetry(goal, search):
                found[number] = self._random(goal, number)
        return found

    def _needs_asymmetry(self, goal: Goal, search: Search) -> bool:
        """Whether the model rates all cells alike in something that the goal wants.

        Conversion is one: p4m cells have none, and a gradient would keep a start's symmetry.
        """
        is_flat = np.ptp(search.values, axis=0) < _SAME_VALUE
        weighted, count = np.flatnonzero(goal.preference.weights), len(self.objectives)
        is_unmet = is_flat[count:] & (search.values[0, count:] > 0)
        return not self.settings.cell_symmetry.is_isotropic and bool(
            is_flat[weighted].any() or is_unmet.any()
        )

    def _random(self, goal: Goal, number: int) -> list[Start]:
        settings, rng = self.settings, np.random.default_rng([self._seed, number])
        count = goal.random_starts or settings.starts_for(goal)
        films = itertools.islice(itertools.cycle(settings.films_for(goal)), count)
        return [
            (random_start(settings, stack.side_mm, 1, rng), stack)
            for stack in map(settings.stack.with_film, films)
        ]

    def _start(self, codes: np.ndarray, film: float) -> Start:
        """The model's codes ``(cells, n, n)`` as codes of the study's symmetry, on their stack."""
        symmetry, variables = self.settings.cell_symmetry, self._problem.variables
        codes = recoded(codes, variables.symmetry, symmetry)[:, None]
        repaired = rules.repair_together(codes, variables.width, symmetry)
        return repaired, self.settings.stack.with_film(film)

    def _leading(self, search: Search, goal: Goal) -> list[Start]:
        """The search's own best designs, for an evaluator that is too costly to ask again."""
        variables, wanted = self._problem.variables, self.settings.starts_for(goal)
        x = search.x[self._problem.cost(search.values, goal).argsort(kind="stable")]
        x = x[np.isin(variables.films(x), self.settings.films_for(goal))][: _POOL * wanted]
        designs = zip(*variables.decode(x), strict=True) if len(x) else ()
        unlike = {(codes.tobytes(), film): (codes, film) for codes, film in designs}
        return [self._start(*each) for each in list(unlike.values())[:wanted]]

    def _best_on_each_film(self, search: Search) -> list[list[Start]]:
        """Each goal's starts are shared among the films, and the model is asked about each film.

        The film that is best before polishing is often not the best after it.
        """
        problem, settings, goals = self._problem, self.settings, self.settings.goals
        (x, values), size = search, _POOL * max(map(settings.starts_for, goals))
        best = [problem.cost(values, goal).argsort(kind="stable")[:size] for goal in goals]
        spread = np.linspace(0, len(x) - 1, 2 * size).astype(int)
        codes = problem.variables.decode(x[np.unique(np.concatenate([*best, spread]))])[0]
        ranked = {film: problem.ranked(codes, film, goals) for film in settings.films}
        taken: dict[float, list[int]] = {film: [] for film in settings.films}
        chosen = []
        for number, goal in enumerate(goals):
            films = settings.films_for(goal)
            starts, is_new = [], {film: np.ones(len(codes), bool) for film in films}
            for film in itertools.islice(itertools.cycle(films), settings.starts_for(goal)):
                order = ranked[film][number]
                unused = [k for k in order if k not in taken[film]] or order
                pick = next((k for k in unused if is_new[film][k]), unused[0])
                is_new[film] &= (codes != codes[pick]).mean(axis=(1, 2, 3)) > _DISTINCT
                taken[film].append(pick)
                starts.append(self._start(codes[pick], film))
            chosen.append(starts)
        return chosen
