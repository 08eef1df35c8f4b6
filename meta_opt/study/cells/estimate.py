"""Time estimates for the stages that all studies of cells share."""

from collections.abc import Iterator
from typing import Any

from meta_opt.networks.recipe import AUTO, Recipe
from meta_opt.problems.objectives.settings import CriteriaSettings
from meta_opt.study.estimates import (
    SAMPLE_EPOCH_SOLVES,
    Stage,
    external_calls,
    on_all_cores,
    solve_seconds,
    training_stages,
)

_PREDICTION = 0.06  # the time of one prediction, in solves of a cell


def search_stages(study: Any, cells: int, targets: int = 1) -> Iterator[Stage]:
    """Training any `model: auto`, searching for designs of so many `cells`, and active learning."""
    search, stack = study.search, study.stack.with_film(min(study.films))
    if study.model == AUTO:
        bands = study.bands if isinstance(study, CriteriaSettings) else ((1, 2),)
        band_ghz = (bands[0][0], bands[-1][1])
        yield from training_stages(
            Recipe.quick(study.stack, study.films, band_ghz, 0.2, False, study.changes)
        )
    count = cells * targets * search.population * getattr(search, "generations", 1)
    if study.is_simulated:
        yield external_calls(study.evaluator, count)
    else:
        yield Stage(
            "Searching", count * (1 + study.learning.rounds / 4) * _PREDICTION * solve_seconds()
        )
    if learnt := study.learning.rounds * study.learning.cells:
        yield on_all_cores(
            "Active learning", learnt, 1 + study.learning.epochs * SAMPLE_EPOCH_SOLVES, stack
        )


def verifier_stages(study: Any, designs: int, cells: int) -> Iterator[Stage]:
    """The calls of a user's simulator, if one checks the reported `designs`."""
    if verifier := study.verifier or (getattr(study, "is_simulated", False) and study.evaluator):
        yield external_calls(
            verifier, cells * min(designs, getattr(verifier, "designs", None) or designs)
        )
