"""The solver's rounds in a study of whole designs: verify, polish, finish, check and assess."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from meta_opt.geometry.stack import Stack
from meta_opt.problems.base import ASSESS, Search
from meta_opt.problems.design_settings import DesignSettings
from meta_opt.problems.refinement import front, jobs
from meta_opt.problems.refinement.stored import pack_designs, unpack_designs
from meta_opt.problems.refinement.verified import VerifiedDesign
from meta_opt.problems.refinement.verifying import Start, check, verify
from meta_opt.problems.refinement.yields import has_any_yield

_DESIGNS_A_JOB = 9
_FINISHED_A_GOAL = 3

Job = Callable[[], list[VerifiedDesign]]


def round_names(settings: DesignSettings) -> tuple[str, ...]:
    """The rounds that a study of these settings runs, in order."""
    polishing = [f"polish {k + 1}" for k in range(settings.polish.rounds)]
    return (
        "candidate",
        *polishing,
        *(["finish"] if polishing else []),
        *(f"full wave {k + 1}" for k in range(settings.board_rounds)),
        ASSESS,
    )


class Refinement(ABC):
    def __init__(self, settings: DesignSettings, seed: int) -> None:
        self._settings, self._seed = settings, seed
        self.rounds = round_names(settings)
        self.unpack = partial(unpack_designs, settings=settings)

    @abstractmethod
    def candidates(self, search: Search) -> list[list[Start]]:
        """Where each goal starts from."""

    def varied(self, stack: Stack, rng: np.random.Generator) -> Stack:
        """The stack on which a shaken design is polished again."""
        return stack

    def predicted_gamma(self, designs: Sequence[VerifiedDesign]) -> np.ndarray:
        """One row a design; NaN where there is no prediction."""
        return np.array([each.gamma for each in designs]) * np.nan

    def plan(
        self, round_number: int, search: Search, earlier: Sequence[VerifiedDesign]
    ) -> list[Job]:
        name, settings = self.rounds[round_number], self._settings
        if name == "candidate":
            return [
                partial(verify, settings, group, name, number)
                for number, starts in enumerate(self.candidates(search))
                for group in _in_jobs(starts, lambda start: start[1])
            ]
        if name == ASSESS:
            return list(self._assessments(earlier))
        solved = [each for each in earlier if not each.failure]
        plan = self._checks if name.startswith("full wave") else self._polishes
        return list(plan(round_number, solved))

    def _assessments(self, stored: Sequence[VerifiedDesign]) -> Iterator[Job]:
        """Of the reported designs that lack one."""
        ranked = front.ranked_designs(stored)
        for each in front.reported_designs(ranked) if self._settings.is_about_rcs else ():
            if not has_any_yield(each.design):
                yield partial(jobs.assess, each.design, ASSESS)

    def _polishes(self, round_number: int, solved: list[VerifiedDesign]) -> Iterator[Job]:
        name, settings = self.rounds[round_number], self._settings
        for number, goal in enumerate(settings.goals):
            if name == "finish":
                polished = [each for each in solved if each.origin != "candidate"]
                for design in front.best_for(goal, polished or solved, _FINISHED_A_GOAL):
                    yield partial(jobs.finish, design, name, number)
                continue
            # The first round starts from the candidates as they are; later ones shake the best.
            parents, seed = (
                [each for each in solved if each.goal == number],
                [self._seed, round_number, number],
            )
            if round_number > 1:
                best = front.best_for(goal, solved, -(-settings.polish.starts // 3))
                rng = np.random.default_rng(seed)
                parents = [
                    replace(each, stack=self.varied(each.stack, rng))
                    for each in itertools.islice(itertools.cycle(best), settings.polish.starts)
                ]
            for k, group in enumerate(_in_jobs(parents, lambda each: each.stack)):
                shake = [*seed, k] if round_number > 1 else None
                yield partial(jobs.polish, group, shake, name, number)

    def _checks(self, round_number: int, solved: list[VerifiedDesign]) -> Iterator[Job]:
        name, settings, taken = self.rounds[round_number], self._settings, set()
        checked = [each for each in solved if each.is_checked]
        for number, goal in enumerate(settings.goals):
            best = front.best_for(goal, checked or solved, settings.full_wave.designs)
            for k, design in enumerate(best):
                if checked:  # the last round only flips pixels, which keeps the coupling
                    is_redrawn = round_number < len(self.rounds) - 2 and (round_number + k) % 2
                    seed = [self._seed, round_number, number, k] if is_redrawn else None
                    yield partial(jobs.recouple, design, seed, name, number)
                elif design.key not in taken:
                    taken.add(design.key)
                    yield partial(check, design, name, number)

    def pack(self, designs: Sequence[VerifiedDesign]) -> dict[str, np.ndarray]:
        predicted = zip(designs, self.predicted_gamma(designs), strict=True)
        return pack_designs([replace(each, predicted=gamma) for each, gamma in predicted])


def _in_jobs(items: Sequence[Any], stack_of: Callable[[Any], Stack]) -> Iterator[list[Any]]:
    """Those of one job have equally many films, so that they pack into one array."""

    def films(item: Any) -> int:
        return len(stack_of(item).films_ohms)

    for _, alike in itertools.groupby(sorted(items, key=films), films):
        group = list(alike)
        for first in range(0, len(group), _DESIGNS_A_JOB):
            yield group[first : first + _DESIGNS_A_JOB]
