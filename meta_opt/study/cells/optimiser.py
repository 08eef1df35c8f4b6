"""The search of a pair or an inverse design, by whichever optimiser its study names."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from meta_opt.optimisers.base import Optimiser, OptimiserConfig
from meta_opt.optimisers.gradient import WholeDescents
from meta_opt.optimisers.loop import Loop
from meta_opt.optimisers.settings import Budget, GradientSettings, SearchSettings
from meta_opt.optimisers.simple import SideBySide
from meta_opt.problems.base import Space
from meta_opt.problems.spaces.cells import LATENT_BOUND
from meta_opt.study.cells.problem import LatentProblem


def latent_loop(
    problem: LatentProblem,
    settings: SearchSettings | GradientSettings,
    starts: np.ndarray,
    seed: int,
    evaluations: int,
    legs: Sequence[int],
) -> Loop:
    """The search loop of a study of cells.

    Args:
        problem: The study's problem.
        settings: Its key `search`.
        starts: The first population.
        seed: The optimiser's.
        evaluations: The budget.
        legs: For `adam`, how many iterations it descends on the guide before each batch.

    Raises:
        InputError: If the optimiser cannot search this problem.
    """
    takes_fronts = isinstance(settings, SearchSettings) and settings.takes_fronts()
    has_targets = "target" in problem.space.choices
    config = OptimiserConfig.of(problem, settings.population, seed)._replace(
        objectives=len(problem.objectives) if takes_fronts else 1,
        sample=problem.sample,
        starts=starts,
    )
    optimiser: Optimiser
    if isinstance(settings, GradientSettings):
        step = settings.learning_rate / (2 * LATENT_BOUND)
        threshold = settings.threshold if has_targets else -np.inf
        optimiser = WholeDescents(config, problem.guided, legs, step, threshold)
    elif has_targets:
        groups = problem.groups(starts)
        configs = (_of_one_target(config, starts[groups == k], k) for k in np.unique(groups))
        optimiser = SideBySide(list(map(settings.make, configs)))
    else:
        optimiser = settings.make(config)
    to_costs = None if takes_fronts else lambda values: problem.cost(values)[:, None]
    return Loop(problem, optimiser, Budget(evaluations=evaluations), to_costs=to_costs)


def _of_one_target(config: OptimiserConfig, starts: np.ndarray, target: int) -> OptimiserConfig:
    """Without the last variable, which names the target."""
    names, lower, upper, choices = config.space
    return config._replace(
        space=Space(names[:-1], lower[:-1], upper[:-1], choices),
        seed=int(config.rng(target).integers(2**32)),
        sample=partial(_without_target, config),
        starts=starts[:, :-1],
    )


def _without_target(config: OptimiserConfig, count: int, rng: np.random.Generator) -> np.ndarray:
    return config.draw(count, rng)[:, :-1]
