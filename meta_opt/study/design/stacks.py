"""The stack problem: layers are searched by a circuit, and their patterns found by the solver."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from meta_opt.geometry.stack import Film, Stack
from meta_opt.problems.base import Objective, Search
from meta_opt.problems.refinement.rounds import Refinement
from meta_opt.problems.refinement.solving import design_hz
from meta_opt.problems.refinement.verifying import Start
from meta_opt.problems.searchable import SearchProblem
from meta_opt.problems.spaces.stack_settings import StackSettings
from meta_opt.problems.spaces.stacks import StackSpace, neighbour
from meta_opt.solvers.periodic.layers import checked_frequencies
from meta_opt.study.design.circuit import best_scores_db
from meta_opt.study.design.starts import random_start

_STARTS_A_STACK = 3
_VARIED = 0.6  # the share of shaken designs whose stack changes too
_LOOKED_AT = 3000


class StackSearch(SearchProblem):
    """Stacks of so many films, each scored by the best circuit that it could carry."""

    source = "equivalent circuit"

    def __init__(self, settings: StackSettings, films: int) -> None:
        self._settings, self.films, self.stacks = settings, films, StackSpace(settings, films)
        self.space = self.stacks.space
        is_reduction = not (settings.objectives or settings.constraints)
        name = "circuit_reduction_db" if is_reduction else "circuit_score_db"
        self.objectives = (Objective(name, True),)

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        return best_scores_db(list(map(self.stacks.stack, x)), self._settings)[:, None]


class StackProblem(Refinement):
    """The solver's rounds, which start from the stacks that its `searches` have found."""

    def __init__(self, settings: StackSettings, seed: int) -> None:
        super().__init__(settings, seed)
        self.settings, self.objectives = settings, settings.criteria.directions
        densest = max(settings.materials.values(), key=lambda each: each.eps_r).layer(1)
        extreme = Stack(period_mm=settings.period_mm, layers=(Film(sheet_ohms=0), densest))
        checked_frequencies(design_hz(settings.band_pieces), extreme)
        self.searches = [StackSearch(settings, films) for films in sorted(set(settings.films))]
        self.found: Sequence[Search] = ()
        """Each search's best points, best first."""

    def candidates(self, search: Search) -> list[list[Start]]:
        """The best stacks that differ in a foil or a kind of material, with random patterns."""
        settings, unlike = self.settings, []
        for problem, found in zip(self.searches, self.found, strict=True):
            kinds: dict[Any, Stack] = {}
            for stack in map(problem.stacks.stack, found.x[:_LOOKED_AT]):
                kinds.setdefault(_kind(stack), stack)
            unlike.append(list(kinds.values()))
        chosen = []
        for number, goal in enumerate(settings.goals):
            rng = np.random.default_rng([self._seed, number])
            admitted = [each for each in unlike if goal.admits(each[0])]
            in_turn = [each for row in itertools.zip_longest(*admitted) for each in row if each]
            stacks = (each for each in itertools.cycle(in_turn) for _ in range(_STARTS_A_STACK))
            count = goal.random_starts or settings.starts_for(goal)
            chosen.append(
                [(self._random(stack, rng), stack) for stack in itertools.islice(stacks, count)]
            )
        return chosen

    def _random(self, stack: Stack, rng: np.random.Generator) -> np.ndarray:
        """A pair's cells are alike half the time, which starts it as an absorber."""
        is_alike = self.settings.is_one_pattern or not rng.integers(2)
        return random_start(self.settings, stack.side_mm, len(stack.films_ohms), rng, is_alike)

    def varied(self, stack: Stack, rng: np.random.Generator) -> Stack:
        return neighbour(stack, self.settings, rng) if rng.random() < _VARIED else stack


def _kind(stack: Stack) -> tuple[Any, ...]:
    """Its foils, and roughly how thick and dense each spacer is."""
    spacers = [
        (
            round(2 * sum(each.thickness_mm for each in group) / stack.thickness_mm * 3),
            round(
                sum(each.thickness_mm * (each.eps_r - 1) for each in group) / stack.thickness_mm * 4
            ),
        )
        for group in stack.spacers
    ]
    return stack.films_ohms, *spacers
