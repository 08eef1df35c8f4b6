"""From the settings of a pair or an inverse design to a problem that any optimiser can search."""

from typing import Any

import numpy as np

from meta_opt.datasets.samples import TEST, VALIDATION, solve_samples
from meta_opt.errors import ConvergenceError
from meta_opt.formats.traces import Spectrum
from meta_opt.geometry.generators import random_codes
from meta_opt.networks.model import load_model
from meta_opt.networks.weights import model_hash
from meta_opt.problems.cell_search import CellSearch
from meta_opt.problems.external.evaluators import with_evaluator
from meta_opt.problems.external.simulator import Simulator
from meta_opt.problems.objectives.aims import Aim, OwnAim, PairAim, TargetAim
from meta_opt.problems.objectives.targets import Target, pack_targets, read_targets
from meta_opt.problems.specs import (
    Approach,
    InverseSpec,
    ObjectiveSpec,
    PairSpec,
    ProblemSpec,
)
from meta_opt.settings import validated
from meta_opt.solvers.periodic.layers import checked_frequencies
from meta_opt.user_code import code_hash

_DRAWS = 8


class CellInstances:
    """A contest's problem for each seed."""

    def __init__(self, contest: PairSpec | InverseSpec | ObjectiveSpec, seed: int = 0) -> None:
        self._contest, self._seed, self.model = contest, seed, load_model(contest.model)
        self._sha256, self.targets = model_hash(contest.model), list[Target]()
        freq_hz, self._digests = self.model.recipe.dataset.sweep.freq_hz, dict[str, str]()
        self._aim: Aim | None = None
        if isinstance(contest, PairSpec):
            self._aim = PairAim(
                contest.band_ghz, contest.gamma_floor, contest.phase_error_deg, contest.front
            )
        elif isinstance(contest, ObjectiveSpec):
            self._aim, self._digests = OwnAim(contest), {"objective": code_hash(contest.objective)}
        elif contest.target:
            self.targets = read_targets(contest.target, contest.stack)
            freq_hz = np.concatenate([each.freq_hz for each in self.targets])
        freq_hz = checked_frequencies(self._aim.verify_hz if self._aim else freq_hz, contest.stack)
        self._band_ghz = (freq_hz.min() / 1e9, freq_hz.max() / 1e9)
        self._evaluated = contest.evaluator and with_evaluator(self.model, contest, freq_hz)
        judge = contest.verifier or (contest.evaluator if contest.is_simulated else None)
        self._verifier = Simulator(judge, "verifier", freq_hz) if judge else None
        for key, each in (("evaluator", self._evaluated), ("verifier", self._verifier)):
            self._digests |= {key: each.digest} if each else {}

    def inputs(self) -> dict[str, np.ndarray]:
        digests = {key: np.array(each) for key, each in self._digests.items()}
        return digests | (pack_targets(self.targets) if self.targets else {})

    def facts(self) -> dict[str, Any]:
        return {"model_sha256": self._sha256, "training_cells": self.model.recipe.training.samples}

    def problem(self, approach: Approach, number: int = 0, is_tuning: bool = False) -> CellSearch:
        """The contest's own evaluator answers any approach that names no other."""
        contest, model = self._contest, self.model
        if self._evaluated and not approach.evaluator:
            model, approach = (
                self._evaluated,
                approach.model_copy(update={"evaluator": "surrogate"}),
            )
        is_asked = model is self.model and (approach.space, approach.evaluated_by) != (
            "pixels",
            "solver",
        )
        if is_asked or not (self._aim or self.targets):
            model.recipe.check_covers(contest.model, contest.stack, contest.films, self._band_ghz)
        if not (aim := self._aim):
            aim = TargetAim(
                self.targets[number % len(self.targets)]
                if self.targets
                else self._fresh_target(VALIDATION if is_tuning else TEST, number)
            )
        return CellSearch(aim, contest, model, approach, self._verifier)

    def _fresh_target(self, stream: int, number: int) -> Target:
        """The spectrum of a cell like those that the model learnt from, but not one of them."""
        data, rng = self.model.recipe.dataset, np.random.default_rng([stream, self._seed, number])
        for _ in range(_DRAWS):
            codes = random_codes(data.patterns, data.stack.period_mm, 1, rng)[0]
            sample = solve_samples(data, codes, rng.choice(self._contest.films, 1))
            if sample.is_converged().all():
                spectrum = Spectrum(data.sweep.freq_hz, sample.gamma[0].astype(complex), True)
                return Target.of_spectrum(f"random cell {number}", spectrum)
        raise ConvergenceError("no random cell converged to serve as a target; give a target")


def cell_problem(problem: str, **settings: Any) -> CellSearch:
    """``pair``, ``inverse`` or ``objective``, with the keys of such a problem and of an entrant."""
    keys = [key for key in Approach.model_fields if not isinstance(settings.get(key, {}), dict)]
    approach = {key: settings.pop(key) for key in keys}
    contest = validated(ProblemSpec, {"problem": problem, **settings})
    return CellInstances(contest).problem(validated(Approach, approach))
