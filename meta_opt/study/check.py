"""Checking a study without running it, and a rough estimate of its time."""

from meta_opt.networks.recipe import AUTO
from meta_opt.progress import quietly
from meta_opt.study.estimates import Stage, solve_seconds
from meta_opt.study.kinds import part_of
from meta_opt.study.run import prepare_study
from meta_opt.study.settings import Study

_START_SOLVES = 500


def check_study(study: Study) -> list[Stage]:
    """Check a study and all that it names, and estimate its time. It writes no results.

    Args:
        study: The study. Its own code is loaded, but nothing is simulated with it.

    Returns:
        Its stages, each with a `name` and its `seconds` on this machine.

    Raises:
        InputError: For whatever `run_study` would refuse before its first long step.
    """
    build = prepare_study(study, study.default_folder, quietly)
    if getattr(study, "model", None) != AUTO:
        build()
    stages = part_of(study.problem, "estimate").stages(study)
    return [Stage("Starting", _START_SOLVES * solve_seconds()), *stages]
