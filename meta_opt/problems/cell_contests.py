"""From the settings of a pair or an inverse design to a problem that any optimiser can search."""

from typing import Any

import numpy as np

from meta_opt.datasets.samples import TEST, VALIDATION, solve_samples
from meta_opt.errors import ConvergenceError
from meta_opt.formats.spectra import Spectrum
from meta_opt.geometry.generators import random_codes
from meta_opt.networks.model import load_model
from meta_opt.networks.weights import model_hash
from meta_opt.problems.aims import Aim, PairAim, TargetAim
from meta_opt.problems.cell_search import CellSearch
from meta_opt.problems.contest_settings import Approach, Contest, InverseContest, PairContest
from meta_opt.problems.targets import Target, pack_targets, read_targets
from meta_opt.settings import validated
from meta_opt.solvers.periodic.layers import checked_frequencies

_DRAWS = 8


class CellInstances:
    """A contest's problem for each seed."""

    def __init__(self, contest: PairContest | InverseContest, seed: int = 0) -> None:
        self._contest, self._seed, self.model = contest, seed, load_model(contest.model)
        self._sha256, self.targets = model_hash(contest.model), list[Target]()
        freq_hz = self.model.recipe.dataset.sweep.freq_hz
        if isinstance(contest, PairContest):
            freq_hz = np.array(contest.band_ghz) * 1e9
        elif contest.target:
            self.targets = read_targets(contest.target, contest.stack)
            freq_hz = np.concatenate([each.freq_hz for each in self.targets])
        self._band_ghz = (freq_hz.min() / 1e9, freq_hz.max() / 1e9)
        checked_frequencies(freq_hz, contest.stack)

    def inputs(self) -> dict[str, np.ndarray]:
        return pack_targets(self.targets) if self.targets else {}

    def facts(self) -> dict[str, Any]:
        return {"model_sha256": self._sha256, "training_cells": self.model.recipe.training.samples}

    def problem(self, approach: Approach, number: int = 0, is_tuning: bool = False) -> CellSearch:
        contest = self._contest
        draws_target = isinstance(contest, InverseContest) and not self.targets
        if draws_target or (approach.space, approach.evaluated_by) != ("pixels", "solver"):
            self.model.recipe.check_covers(
                contest.model, contest.stack, contest.films, self._band_ghz
            )
        if isinstance(contest, PairContest):
            aim: Aim = PairAim(
                contest.band_ghz, contest.gamma_floor, contest.phase_error_deg, contest.front
            )
        elif self.targets:
            aim = TargetAim(self.targets[number % len(self.targets)])
        else:
            aim = TargetAim(self._fresh_target(VALIDATION if is_tuning else TEST, number))
        return CellSearch(aim, contest, self.model, approach)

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
    """``pair`` or ``inverse``, with the keys of a comparison's problem and of its approach."""
    approach = {key: settings.pop(key) for key in Approach.model_fields if key in settings}
    contest = validated(Contest, {"problem": problem, **settings})
    return CellInstances(contest).problem(validated(Approach, approach))
