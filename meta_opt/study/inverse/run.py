"""Setting up an inverse design."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from meta_opt.problems.objectives.target_constraints import Constraints
from meta_opt.problems.objectives.targets import pack_targets, read_targets
from meta_opt.progress import Progress
from meta_opt.study.cells.run import model_of, setup_of
from meta_opt.study.cells.verifier import with_verifier
from meta_opt.study.inverse.problem import InverseProblem
from meta_opt.study.inverse.settings import InverseStudy
from meta_opt.study.storage.store import Setup


def prepare(study: InverseStudy, out: Path, progress: Progress) -> Callable[[], Setup]:
    """Refuses a study that cannot run, and writes nothing."""
    targets = read_targets(study.target, study.stack)
    constraints = Constraints(study)
    constraints.check(study.stack)
    inputs = pack_targets(targets) | constraints.criteria.digests()
    freq_hz = np.concatenate([each.freq_hz for each in targets])
    model = model_of(study, freq_hz, out, progress)

    def build() -> Setup:
        problem = InverseProblem(study, model(), targets, study.seed)
        return setup_of(study, problem, inputs, out, progress)

    return with_verifier(study, freq_hz, build, out, progress)
