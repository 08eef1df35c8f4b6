"""Setting up a tuning study or an ablation."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from meta_opt.problems.base import NO_SEARCH
from meta_opt.progress import Progress
from meta_opt.study.rounds import run_rounds
from meta_opt.study.storage.store import Setup
from meta_opt.study.trials import of_kind
from meta_opt.study.tuning.problem import TuningProblem
from meta_opt.study.tuning.settings import TuningStudy


def prepare(study: TuningStudy, out: Path, progress: Progress) -> Callable[[], Setup]:
    """Refuses a study that cannot run, and writes nothing."""
    problem, (kind,) = TuningProblem(study, study.seed, progress), study.trial_kinds
    inputs = {"recipe": np.array(problem.base.model_dump_json())}
    work = partial(run_rounds, problem, NO_SEARCH, study, progress=progress, is_training=True)
    return lambda: Setup("", inputs, {kind: of_kind(kind, problem.objectives)}, work)
