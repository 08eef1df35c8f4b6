"""The Optuna trials of a study of pairs or stacks: one for each design, by the ranking figure."""

from collections.abc import Sequence
from typing import Any

from optuna.distributions import CategoricalDistribution, FloatDistribution

from meta_opt.geometry.stack import Stack
from meta_opt.problems.refinement import front
from meta_opt.problems.refinement.stored import NumberedDesigns, unpack_designs
from meta_opt.study.design.pair import searched_latents
from meta_opt.study.design.settings import PairStudy, StackStudy
from meta_opt.study.design.stacks import StackSearch
from meta_opt.study.job_trials import JobTrials
from meta_opt.study.storage.publishing import Trial
from meta_opt.study.storage.store import Arrays
from meta_opt.study.trials import Searched

_LOCAL_ONLY = "known by local periodicity alone, where the study ranks by the {}"


class DesignTrials(JobTrials):
    """A design that lacks the ranking figure is pruned, so that it is never a best trial."""

    def __init__(self, study: PairStudy | StackStudy, inputs: Arrays) -> None:
        super().__init__(study, inputs)
        self._numbered, self._is_full_wave = NumberedDesigns(), False
        self._goals = [f"{k + 1}: {goal}" for k, goal in enumerate(study.goals)]
        self._made_in: list[tuple[str, int]] = []
        if isinstance(study, PairStudy):
            self.distributions["sheet_ohms"] = CategoricalDistribution(study.films)
        else:
            self.distributions["films"] = CategoricalDistribution(sorted(set(study.films)))
            self.distributions["thickness_mm"] = FloatDistribution(0, study.max_thickness_mm)
            for k in range(max(study.films)):
                self.distributions[f"film{k + 1}_ohms"] = CategoricalDistribution(study.films_ohms)
        if study.supercells:
            self.distributions["supercell"] = CategoricalDistribution(sorted(set(study.supercells)))
        self.distributions["round"] = CategoricalDistribution(study.round_names)
        self.distributions["goal"] = CategoricalDistribution(self._goals)
        self.constraints = [each.name for each in study.criteria.constraints]
        self._name_objectives()

    def _name_objectives(self) -> None:
        first, *others = self.study.criteria.directions
        name = front.ranking_figure(self.study, self._is_full_wave).key
        name = name.removeprefix("objective_") if self.study.objectives else name
        self.objectives = [first._replace(name=name), *others]

    def add(self, batch: Arrays) -> Sequence[Trial]:
        changed = set[int]()
        for design in unpack_designs(batch, self.study):
            changed.update(self._numbered.add(design))
            if len(self._made_in) < len(self._numbered.designs):
                self._made_in.append((design.origin, design.goal))
            if design.is_checked and not self._is_full_wave:
                self._is_full_wave = True
                self._name_objectives()
                changed.update(range(len(self._made_in)))
        for number in sorted(changed):
            self.trials[number : number + 1] = [self._trial(number)]
        return [self.trials[number] for number in sorted(changed)]

    def _trial(self, number: int) -> Trial:
        design, (origin, goal) = self._numbered.designs[number], self._made_in[number]
        params = {**self._params(design.stack), "round": origin, "goal": self._goals[goal]}
        if design.supercell:
            params["supercell"] = design.supercell
        if design.failure:
            return self.numbered(number, Trial(None, params, {}), design.failure)
        if (standing := self._numbered.number_of(design)) != number:
            return self.repeat(number, params, standing)
        figures = {
            **design.figures,
            **front.listed_figures(design),
            **({"caveat": design.caveat} if design.caveat else {}),
        }
        if self._is_full_wave and not design.is_checked:
            reason = _LOCAL_ONLY.format(self.study.full_wave_model)
            pruned = Trial(None, params, {**figures, "pruned": reason}, is_pruned=True)
            return self.numbered(number, pruned)
        trial = Trial(front.values_of(design), params, figures, constraints=front.excess_of(design))
        return self.numbered(number, trial)

    def _params(self, stack: Stack) -> dict[str, Any]:
        if isinstance(self.study, PairStudy):
            return {"sheet_ohms": stack.sheet_ohms}
        return {
            "films": len(stack.films_ohms),
            "thickness_mm": min(stack.thickness_mm, self.study.max_thickness_mm),  # sums round up
            **{f"film{k + 1}_ohms": ohms for k, ohms in enumerate(stack.films_ohms)},
        }


job_trials = DesignTrials


def searched(
    study: PairStudy | StackStudy, number: int, inputs: Arrays, width: int
) -> tuple[Searched, int]:
    """The study's search `number`, of `width` variables, and the size of its generations."""
    if isinstance(study, StackStudy):
        stacks = StackSearch(study, sorted(set(study.films))[number])
        return Searched(stacks.space, stacks.objectives, stacks.source), study.search.population
    return searched_latents(study, width), study.search.population
