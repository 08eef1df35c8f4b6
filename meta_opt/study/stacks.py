"""Setting up a study of stacks: a search for each number of films, and then the solver's rounds."""

from collections.abc import Callable

from meta_opt.problems.base import NO_SEARCH
from meta_opt.problems.stacks import StackProblem
from meta_opt.problems.verified import band_hz
from meta_opt.progress import Progress
from meta_opt.study.rounds import run_rounds
from meta_opt.study.searching import best_points, check_plain_search
from meta_opt.study.settings import PREDICTED, VERIFIED, StackStudy
from meta_opt.study.store import Setup, Store
from meta_opt.study.trials import of_kind
from meta_opt.study.verifier import with_verifier


def prepare_stack(study: StackStudy, progress: Progress) -> Callable[[], Setup]:
    """Refuses a study that cannot run, and writes nothing."""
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

    return with_verifier(
        study, band_hz(study.band_ghz), lambda: Setup("", {}, objectives, work), progress
    )
