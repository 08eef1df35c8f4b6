"""The stack problem: layers are searched by a circuit, and their patterns found by the solver."""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from meta_opt.geometry import generators, rules
from meta_opt.geometry.stack import Film, Stack
from meta_opt.problems import chessboard
from meta_opt.problems.base import Objective, Search
from meta_opt.problems.refinement.coupling import Coupling
from meta_opt.problems.refinement.descent import rule_pixels
from meta_opt.problems.refinement.jobs import Start
from meta_opt.problems.refinement.rounds import Refinement
from meta_opt.problems.refinement.verified import band_hz, unpack_designs
from meta_opt.problems.searchable import SearchProblem
from meta_opt.problems.spaces.stack_settings import StackSettings
from meta_opt.problems.spaces.stacks import StackSpace, neighbour
from meta_opt.solvers.periodic.layers import checked_frequencies
from meta_opt.study.design.circuit import best_reductions_db

_CIRCUIT_FREQUENCIES = 15
_STARTS_A_STACK = 3
_VARIED = 0.6  # the share of shaken designs whose stack changes too
_LOOKED_AT = 3000


class StackSearch(SearchProblem):
    """Stacks of so many films, each scored by the best circuit that it could carry."""

    source = "equivalent circuit"
    objectives = (Objective("circuit_reduction_db", True),)

    def __init__(self, settings: StackSettings, films: int) -> None:
        self._settings, self.films, self.stacks = settings, films, StackSpace(settings, films)
        self.space = self.stacks.space

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        settings, stacks = self._settings, list(map(self.stacks.stack, x))
        freq_hz = band_hz(settings.band_ghz, _CIRCUIT_FREQUENCIES)
        rule, coupling = settings.min_feature_mm, Coupling(caution=settings.full_wave.caution)
        return best_reductions_db(
            stacks, freq_hz, 1 if settings.is_one_pattern else 2, rule, coupling
        )[:, None]


class StackProblem(Refinement):
    def __init__(self, settings: StackSettings, seed: int) -> None:
        super().__init__(settings, seed)
        self.settings, self.objectives = settings, chessboard.OBJECTIVES[: settings.cell_count]
        densest = max(settings.materials.values(), key=lambda each: each.eps_r).layer(1)
        extreme = Stack(period_mm=settings.period_mm, layers=(Film(sheet_ohms=0), densest))
        checked_frequencies(band_hz(settings.band_ghz), extreme)
        self.searches = [StackSearch(settings, films) for films in sorted(set(settings.films))]
        self.found: Sequence[Search] = ()
        """Each search's best points, best first."""
        self.unpack = partial(unpack_designs, stack=None)

    def candidates(self, search: Search) -> list[list[Start]]:
        """The best stacks that differ in a foil or a kind of material, with random patterns."""
        settings, unlike = self.settings, []
        for problem, found in zip(self.searches, self.found, strict=True):
            kinds: dict[Any, Stack] = {}
            for stack in map(problem.stacks.stack, found.x[:_LOOKED_AT]):
                kinds.setdefault(_kind(stack), stack)
            unlike.append(list(kinds.values()))
        n, chosen = rule_pixels(settings.period_mm, settings.min_feature_mm), []
        for number, goal in enumerate(settings.polish.goals):
            rng = np.random.default_rng([self._seed, number])
            admitted = [each for each in unlike if goal.admits(each[0])]
            in_turn = [each for row in itertools.zip_longest(*admitted) for each in row if each]
            stacks = (each for each in itertools.cycle(in_turn) for _ in range(_STARTS_A_STACK))
            chosen.append(
                [
                    (_random_codes(settings, len(stack.films_ohms), n, rng), stack)
                    for stack in itertools.islice(stacks, settings.polish.starts)
                ]
            )
        return chosen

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


def _random_codes(
    settings: StackSettings, films: int, n: int, rng: np.random.Generator
) -> np.ndarray:
    """A pair's cells are alike half the time, which starts it as an absorber."""
    unlike = 1 if settings.is_one_pattern else rng.integers(2) + 1
    codes = [
        generators.field_code(rng, n, rng.uniform(0.25, 0.7), rng.uniform(0.1, 0.25) * n)
        for _ in range(unlike * films)
    ]
    return rules.repair_together(np.resize(codes, (settings.cells, films, n, n)))
