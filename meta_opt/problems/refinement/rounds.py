"""The solver's rounds in a study of whole designs: verify, polish, finish, check and assess."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from meta_opt.geometry.stack import Stack
from meta_opt.problems.base import ASSESS, Search
from meta_opt.problems.design_settings import (
    CANDIDATE,
    FINISH,
    FULL_WAVE,
    RIM,
    DesignSettings,
    Goal,
)
from meta_opt.problems.refinement import front, jobs
from meta_opt.problems.refinement.estimates import corrected
from meta_opt.problems.refinement.recombining import crossed
from meta_opt.problems.refinement.stored import pack_designs, unpack_designs
from meta_opt.problems.refinement.verified import VerifiedDesign
from meta_opt.problems.refinement.verifying import Start, verify
from meta_opt.problems.refinement.yields import has_any_yield

_DESIGNS_A_JOB = 9
_FINISHED_A_GOAL = 2
_RIVALS = 2  # pairs that go into a later full-wave round beside each one that has been solved

Job = Callable[[], list[VerifiedDesign]]


class Refinement(ABC):
    def __init__(self, settings: DesignSettings, seed: int) -> None:
        self._settings, self._seed = settings, seed
        self.rounds = settings.round_names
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
        if name == CANDIDATE:
            return [
                partial(verify, settings, group, name, number)
                for number, starts in enumerate(self.candidates(search))
                for group in _in_jobs(starts, lambda start: start[0])
            ]
        if name == ASSESS:
            return list(self._assessments(earlier))
        solved = corrected([each for each in earlier if not each.failure])
        if name == RIM:
            return list(self._rims(solved))
        plan = self._checks if name.startswith(FULL_WAVE) else self._polishes
        return list(plan(round_number, solved))

    def _assessments(self, stored: Sequence[VerifiedDesign]) -> Iterator[Job]:
        """Of the reported designs that lack one."""
        ranked = front.ranked_designs(stored)
        for each in front.reported_designs(ranked) if self._settings.is_about_rcs else ():
            if not has_any_yield(each.design):
                yield partial(jobs.assess, each.design, ASSESS)

    def _polishes(self, round_number: int, solved: list[VerifiedDesign]) -> Iterator[Job]:
        name, seed = self.rounds[round_number], [self._seed, round_number]
        polished = [each for each in solved if each.origin != CANDIDATE] or solved
        for number, goal in enumerate(self._settings.goals):
            if name == FINISH:
                for design in front.best_for(goal, polished, _FINISHED_A_GOAL):
                    yield partial(jobs.finish, design, name, number)
            elif round_number == 1:
                candidates = [each for each in solved if each.goal == number]
                for group in _in_jobs(candidates, lambda each: each.codes):
                    yield partial(jobs.polish, group, None, name, number)
            else:
                rng = np.random.default_rng([*seed, number])
                knows_more = round_number == 2 or self.rounds[round_number - 1] == RIM
                starts = list(self._restarts(goal, polished, rng, knows_more))
                for k, some in enumerate(_in_jobs(starts, lambda each: each.choices[0].codes)):
                    yield partial(jobs.polish_again, some, [*seed, number, k], name, number)

    def _restarts(
        self, goal: Goal, designs: list[VerifiedDesign], rng: np.random.Generator, knows_more: bool
    ) -> Iterator[jobs.Restart]:
        """From the goal's best third, each taken three times and mostly shaken.

        A pair's second turn gives it a cell of another. Its first leaves it as it is, if the study
        `knows_more` of its coupling than the last polish did.
        """
        settings, starts = self._settings, self._settings.starts_for(goal)
        best = front.best_for(goal, designs, -(-starts // 3))
        is_pair = settings.cell_count > 1 and not settings.is_one_pattern
        for k, design in enumerate(itertools.islice(itertools.cycle(best), starts)):
            turn = k // len(best) if is_pair else None
            if turn == 0 and knows_more and settings.board_rounds:
                yield jobs.Restart([design], is_shaken=False)
            elif turn == 1 and (pairs := crossed(design, designs, goal)):
                yield jobs.Restart(pairs, is_shaken=False)
            else:
                yield jobs.Restart([replace(design, stack=self.varied(design.stack, rng))])

    def _rims(self, solved: list[VerifiedDesign]) -> Iterator[Job]:
        """Of each goal's best pair so far, to correct the estimates that lead the later rounds."""
        goals = enumerate(self._settings.goals)
        best = {d.key: (d, k) for k, goal in goals for d in front.best_for(goal, solved, 1)}
        for design, goal in best.values():
            if design.stripes is not None:
                yield partial(jobs.measure_rim, design, RIM, goal)

    def _checks(self, round_number: int, solved: list[VerifiedDesign]) -> Iterator[Job]:
        name, settings = self.rounds[round_number], self._settings
        checked, count = [each for each in solved if each.is_checked], settings.full_wave.designs
        is_first, taken = name == f"{FULL_WAVE} 1" or not checked, {each.key for each in checked}
        others = [each for each in solved if each.stripes is not None and each.key not in taken]
        for number, goal in enumerate(settings.goals):
            rivals = front.best_for(goal, others, _RIVALS * count)
            for k, design in enumerate(
                front.best_for(goal, solved if is_first else checked, count)
            ):
                if not is_first:  # the last round only flips pixels, which keeps the coupling
                    is_redrawn = round_number < len(self.rounds) - 2 and (round_number + k) % 2
                    seed = [self._seed, round_number, number, k] if is_redrawn else None
                    yield partial(jobs.recouple, [design, *rivals[k::count]], seed, name, number)
                elif design.key not in taken:
                    taken.add(design.key)
                    yield partial(jobs.solve_full_wave, design, name, number)

    def pack(self, designs: Sequence[VerifiedDesign]) -> dict[str, np.ndarray]:
        predicted = zip(designs, self.predicted_gamma(designs), strict=True)
        return pack_designs([replace(each, predicted=gamma) for each, gamma in predicted])


def _in_jobs[Item](
    items: Sequence[Item], codes_of: Callable[[Item], np.ndarray]
) -> Iterator[list[Item]]:
    """Those of one job have equally many films and pixels, so that they pack into one array."""

    def shape(item: Item) -> tuple[int, ...]:
        return codes_of(item).shape

    for _, alike in itertools.groupby(sorted(items, key=shape), shape):
        yield from map(list, itertools.batched(alike, _DESIGNS_A_JOB, strict=False))
