"""A user's optimiser: a pymoo algorithm, an Optuna sampler or an `Optimiser`, by its class."""

import inspect
from collections.abc import Mapping
from typing import Any

from meta_opt.errors import InputError
from meta_opt.optimisers.base import Optimiser, OptimiserConfig


def takes_fronts(kind: Any) -> bool:
    """pymoo tells only by its package. Any other class is given every objective."""
    parents = getattr(kind, "__mro__", ())
    return not any(each.__module__.startswith("pymoo.algorithms.soo") for each in parents)


def own_optimiser(kind: Any, config: OptimiserConfig, options: Mapping[str, Any]) -> Optimiser:
    from optuna.samplers import BaseSampler
    from pymoo.core.algorithm import Algorithm

    from meta_opt.optimisers.from_optuna import FromOptuna
    from meta_opt.optimisers.from_pymoo import FromPymoo

    if not (isinstance(kind, type) and issubclass(kind, Optimiser | BaseSampler | Algorithm)):
        raise InputError("must be a class of pymoo algorithm, Optuna sampler or meta-opt Optimiser")
    # pymoo would take a misspelt option in silence.
    known = {key for each in kind.__mro__ for key in inspect.signature(each.__init__).parameters}  # type: ignore[misc]
    if unknown := sorted(set(options) - known):
        raise InputError(f"{kind.__name__} has no option {unknown[0]}")
    try:
        if issubclass(kind, Optimiser):
            return kind(config, **options)  # type: ignore[call-arg]
        if issubclass(kind, BaseSampler):
            seed = {"seed": config.seed} if "seed" in known else {}
            return FromOptuna(config, kind(**{**options, **seed}))
        size = {"pop_size": config.population} if "pop_size" in known else {}
        return FromPymoo(config, kind(**{**size, **options}))
    except (TypeError, ValueError) as error:  # an option that is missing, or wrong
        raise InputError(f"{kind.__name__}: {error}") from None
