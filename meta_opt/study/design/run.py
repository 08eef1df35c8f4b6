"""Setting up a study of whole designs: its cheap search, and then the solver's rounds."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from meta_opt.geometry.stack import DEFAULT_STACK
from meta_opt.problems.base import NO_SEARCH
from meta_opt.problems.refinement.solving import design_hz
from meta_opt.progress import Progress
from meta_opt.solvers.periodic.layers import checked_frequencies
from meta_opt.study.cells.verifier import with_verifier
from meta_opt.study.design.settings import PairStudy, StackStudy
from meta_opt.study.design.stacks import StackProblem
from meta_opt.study.rounds import run_rounds
from meta_opt.study.searching import best_points, check_plain_search
from meta_opt.study.settings import PREDICTED, VERIFIED
from meta_opt.study.storage.store import Setup, Store
from meta_opt.study.trials import of_kind


def prepare(study: PairStudy | StackStudy, out: Path, progress: Progress) -> Callable[[], Setup]:
    """Refuses a study that cannot run, and writes nothing."""
    freq_hz, criteria = design_hz(study.band_pieces), study.criteria
    if isinstance(study, StackStudy):
        criteria.check(DEFAULT_STACK.model_copy(update={"period_mm": study.period_mm}), freq_hz)
        build = _of_stacks(study, progress)
    else:
        criteria.check(study.stack, freq_hz)
        build = _on_one_stack(study, checked_frequencies(freq_hz, study.stack), out, progress)

    def with_own_files() -> Setup:
        setup = build()
        return setup._replace(inputs={**setup.inputs, **criteria.digests()})

    return with_verifier(study, freq_hz, with_own_files, out, progress)


def _on_one_stack(
    study: PairStudy, freq_hz: np.ndarray, out: Path, progress: Progress
) -> Callable[[], Setup]:
    """The surrogate's search of latents."""
    from meta_opt.study.cells.run import model_of, setup_of
    from meta_opt.study.design.pair import PairProblem

    model = model_of(study, freq_hz, out, progress)
    return lambda: setup_of(study, PairProblem(study, model(), study.seed), {}, out, progress)


def _of_stacks(study: StackStudy, progress: Progress) -> Callable[[], Setup]:
    """The equivalent circuit's search, for each number of films."""
    problem = StackProblem(study, study.seed)
    check_plain_search(study.search, problem.searches[0])
    objectives = dict.fromkeys(
        study.trial_kinds, of_kind(PREDICTED, problem.searches[0].objectives)
    )
    objectives[VERIFIED] = of_kind(VERIFIED, problem.objectives)

    def work(store: Store) -> None:
        problem.found = [
            best_points(
                study, study.search, each, k, f"Stacks, films: {each.films}", store, progress
            )
            for k, each in enumerate(problem.searches)
        ]
        run_rounds(problem, NO_SEARCH, study, store, progress)

    return lambda: Setup("", {}, objectives, work)
