"""From a comparison's problem of cells to a `SearchProblem` that any optimiser can search."""

from pathlib import Path
from typing import Any

import numpy as np

from meta_opt.datasets.samples import TEST, VALIDATION, solve_samples
from meta_opt.errors import ConvergenceError, InputError
from meta_opt.formats.traces import Spectrum
from meta_opt.geometry.generators import random_codes
from meta_opt.networks.model import Surrogate, load_model
from meta_opt.networks.recipe import AUTO
from meta_opt.networks.weights import model_hash
from meta_opt.problems.auto_model import auto_model, auto_recipe, span_ghz
from meta_opt.problems.cell_search import CellSearch
from meta_opt.problems.external.evaluators import with_evaluator
from meta_opt.problems.external.simulator import Simulator
from meta_opt.problems.objectives.for_search import (
    CellObjectives,
    CriteriaObjectives,
    TargetObjectives,
)
from meta_opt.problems.objectives.response import Sampling
from meta_opt.problems.objectives.target_constraints import Constraints
from meta_opt.problems.objectives.targets import Target, pack_targets, read_targets
from meta_opt.problems.specs import Approach, CriteriaSpec, InverseSpec, ObjectiveSpec, ProblemSpec
from meta_opt.progress import Progress, quietly
from meta_opt.settings import validated
from meta_opt.solvers.periodic.layers import checked_frequencies

_DRAWS = 8


class CellInstances:
    """Makes a comparison's problem of cells for each optimiser and seed.

    Args:
        spec: The problem's keys.
        seed: The study's, from which the random targets of an inverse design are drawn.
        kept_model: Where the study keeps its copy of a `model: auto`, which is used if it is there.
        progress: Told how the training of a `model: auto` goes.
        is_dry_run: Whether a `model: auto` is left untrained, which serves for checks and timings.

    Raises:
        InputError: If the keys name something that cannot be read, or that cannot work together.
    """

    def __init__(
        self,
        spec: CriteriaSpec | InverseSpec,
        seed: int = 0,
        kept_model: Path | None = None,
        progress: Progress = quietly,
        is_dry_run: bool = False,
    ) -> None:
        self._spec, self._seed = spec, seed
        self.targets, self._digests = list[Target](), dict[str, Any]()
        self._wanted: CellObjectives | None = None
        if spec.model != AUTO:
            self.model = load_model(spec.model)
        sampling = (
            self._read_targets(spec) if isinstance(spec, InverseSpec) else self._read_criteria(spec)
        )
        freq_hz = checked_frequencies(sampling.freq_hz, spec.stack)
        self._band_ghz = span_ghz(freq_hz)
        self._verifier = self._own_verifier(sampling)
        if spec.model == AUTO:
            recipe = auto_recipe(spec, self._band_ghz, has_guide=True)
            self.model = (
                Surrogate(recipe).eval() if is_dry_run else auto_model(recipe, kept_model, progress)
            )
        self._sha256 = model_hash(self.model.name) if self.model.name else ""
        self._evaluated = spec.evaluator and with_evaluator(self.model, spec, freq_hz)
        for key, each in (("evaluator", self._evaluated), ("verifier", self._verifier)):
            self._digests |= {key: each.digest} if each else {}

    def _read_criteria(self, spec: CriteriaSpec) -> Sampling:
        """Loads the objectives and constraints. Returns all that verifies a design."""
        self._wanted = wanted = CriteriaObjectives(spec)
        wanted.criteria.check(spec.stack, wanted.verification.freq_hz)
        self._digests |= wanted.criteria.digests()
        if isinstance(spec, ObjectiveSpec):  # stored studies have its digest under this key
            key = f"{wanted.criteria.objectives[0].key}/code"
            self._digests["objective"] = self._digests.pop(key, "")
        return wanted.verification

    def _read_targets(self, spec: InverseSpec) -> Sampling:
        """Loads the targets and constraints. Returns all that verifies a design for any target."""
        self._constraints = constraints = Constraints(spec)
        constraints.check(spec.stack)
        self._digests |= constraints.criteria.digests()
        self.targets = read_targets(spec.target, spec.stack) if spec.target else []
        sweeps = [each.freq_hz for each in self.targets] or [
            self.model.recipe.dataset.sweep.freq_hz
        ]
        return constraints.sampling(np.concatenate([*sweeps, constraints.freq_hz()]))

    def _own_verifier(self, sampling: Sampling) -> Simulator | None:
        """The user's simulator, if one judges designs in the solver's place."""
        spec = self._spec
        if not (judge := spec.verifier or (spec.evaluator if spec.is_simulated else None)):
            return None
        if len(sampling.rows) > 1:
            raise InputError(
                f"{'verifier' if spec.verifier else 'evaluator'}: a simulator gives only Γ at "
                "normal incidence, so it cannot judge other angles, transmission, or cells that "
                "are not p4m"
            )
        return Simulator(judge, "verifier", sampling.freq_hz)

    def inputs(self) -> dict[str, np.ndarray]:
        """What it read from the user's files, which must not change while a study lasts."""
        digests = {key: np.array(each) for key, each in self._digests.items()}
        return digests | (pack_targets(self.targets) if self.targets else {})

    def facts(self) -> dict[str, Any]:
        return {"model_sha256": self._sha256, "training_cells": self.model.recipe.training.samples}

    def problem(self, approach: Approach, number: int = 0, is_tuning: bool = False) -> CellSearch:
        """The problem of seed `number`. Its own `evaluator` answers unless `approach` names one."""
        spec, model = self._spec, self.model
        if self._evaluated and not approach.evaluator:
            model = self._evaluated
            approach = approach.model_copy(update={"evaluator": "surrogate"})
        needs_no_model = (approach.space, approach.evaluated_by) == ("pixels", "solver")
        draws_targets = not (self._wanted or self.targets)
        if draws_targets or (model is self.model and not needs_no_model):
            model.recipe.check_covers(spec.model, spec.stack, spec.films, self._band_ghz)
        wanted = self._wanted or TargetObjectives(
            self._fresh_target(VALIDATION if is_tuning else TEST, number)
            if draws_targets
            else self.targets[number % len(self.targets)],
            self._constraints,
        )
        return CellSearch(wanted, spec, model, approach, self._verifier)

    def _fresh_target(self, stream: int, number: int) -> Target:
        """The spectrum of a cell like those that the model learnt from, but not one of them."""
        data, rng = self.model.recipe.dataset, np.random.default_rng([stream, self._seed, number])
        for _ in range(_DRAWS):
            codes = random_codes(data.patterns, data.stack.period_mm, 1, rng)[0]
            sample = solve_samples(data, codes, rng.choice(self._spec.films, 1))
            if sample.is_converged().all():
                spectrum = Spectrum(data.sweep.freq_hz, sample.gamma[0].astype(complex), True)
                return Target.of_spectrum(f"random cell {number}", spectrum)
        raise ConvergenceError("no random cell converged to serve as a target; give a target")


def cell_problem(problem: str, **settings: Any) -> CellSearch:
    """A problem of cells for any optimiser.

    Args:
        problem: ``pair``, ``inverse`` or ``objective``.
        **settings: The keys of such a problem in a comparison, such as `band_ghz`, `objectives`
            and `constraints`; and an optimiser's `space`, `evaluator` and `pixels`.

    Returns:
        A `SearchProblem`, whose `verify` asks the solver.

    Raises:
        InputError: If a key is unknown or wrong, or the model does not cover the problem.
    """
    keys = [key for key in Approach.model_fields if not isinstance(settings.get(key, {}), dict)]
    approach = validated(Approach, {key: settings.pop(key) for key in keys})
    return CellInstances(validated(ProblemSpec, {"problem": problem, **settings})).problem(approach)
