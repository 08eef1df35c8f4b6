"""Any pymoo algorithm as ask and tell on arrays."""

import copy
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from pymoo.core.algorithm import Algorithm
from pymoo.core.individual import Individual
from pymoo.core.problem import Problem
from pymoo.core.termination import NoTermination

from meta_opt.optimisers.base import Optimiser, OptimiserConfig, screened

_IGNORE_CONSTRAINTS = {"CMAES", "MOEAD", "DNSGA2", "KGB"}
"""By class. CMA-ES takes all infeasible points for equally bad, and the others refuse them."""


class FromPymoo(Optimiser):
    """It asks what ``minimize(problem, algorithm, seed=config.seed)`` would evaluate.

    An algorithm that stops by itself is begun again with another seed, so any budget can be spent.
    """

    def __init__(
        self, config: OptimiserConfig, algorithm: Algorithm, is_binary: bool = False
    ) -> None:
        space = config.space
        self._config, self._template, self._is_binary = config, algorithm, is_binary
        classes = (each.__name__ for each in type(algorithm).__mro__)
        self.takes_constraints = _IGNORE_CONSTRAINTS.isdisjoint(classes)
        constraints = config.constraints if self.takes_constraints else 0
        self._box = Problem(
            len(space.names), config.objectives, constraints, xl=space.lower, xu=space.upper
        )
        self._restarts = itertools.count(1)
        self._begin(config)

    def _begin(self, config: OptimiserConfig) -> None:
        self._algorithm = algorithm = copy.deepcopy(self._template)
        if (config.has_starts or self._is_binary) and hasattr(algorithm, "initialization"):
            first = config.first(getattr(algorithm, "pop_size", None) or config.population)
            algorithm.initialization.sampling = self._coded(first)
        algorithm.setup(self._box, termination=NoTermination(), seed=config.seed)
        self._legacy_state: Any = np.random.RandomState(config.seed).get_state()
        if config.seed == 0 and "seed" in getattr(algorithm, "options", {}):
            algorithm.options["seed"] = 2**32 - 1  # CMA-ES takes 0 to mean the time

    def reseed(self, seed: int) -> None:
        self._config = self._config._replace(seed=seed)
        self._legacy_state = np.random.RandomState(seed).get_state()
        # In place, since the algorithm has handed its generator on to its parts.
        self._algorithm.random_state.bit_generator.state = np.random.PCG64(seed).state

    @contextmanager
    def _own_global_generator(self) -> Iterator[None]:
        """CMA-ES seeds NumPy's global generator and draws from it, as the user's code may too."""
        theirs = np.random.get_state()  # noqa: NPY002
        np.random.set_state(self._legacy_state)  # noqa: NPY002
        try:
            yield
        finally:
            self._legacy_state = np.random.get_state()  # noqa: NPY002
            np.random.set_state(theirs)  # noqa: NPY002

    def _coded(self, x: np.ndarray) -> np.ndarray:
        """Bits for an algorithm that takes them; else the middle of their intervals."""
        return x >= 1 if self._is_binary else x + 0.5 if x.dtype == bool else x

    def ask(self) -> np.ndarray:
        is_over = getattr(self._algorithm, "next_X", ()) is None
        with self._own_global_generator():
            self._asked: Any = None if is_over else self._algorithm.ask()
        if self._asked is None:
            seed = int(self._config.rng(next(self._restarts)).integers(2**32))
            self._begin(self._config._replace(seed=seed, starts=None))
            return self.ask()
        return np.atleast_2d(self._asked.get("X"))  # a local search asks for a lone individual

    def tell(self, costs: np.ndarray, slopes: np.ndarray | None = None) -> None:
        algorithm = self._algorithm
        told = screened(costs)[0 if isinstance(self._asked, Individual) else ...]
        self._asked.set("F", told[..., : self._box.n_obj])
        if self._box.has_constraints():
            self._asked.set("G", told[..., self._box.n_obj :])
        if hasattr(getattr(algorithm, "es", None), "gi_frame"):
            algorithm.es = _Watched(algorithm.es)
        with self._own_global_generator():
            algorithm.tell(infills=self._asked)
        if error := getattr(getattr(algorithm, "es", None), "error", None):
            raise error


class _Watched:
    """pymoo's CMA-ES takes any exception for the end of its run, even Ctrl-C. This keeps it."""

    def __init__(self, generator: Any) -> None:
        self._generator, self.error = generator, None

    def send(self, costs: Any) -> Any:
        try:
            return self._generator.send(costs)
        except (KeyboardInterrupt, MemoryError) as error:
            self.error = error  # type: ignore[assignment]
            raise
