"""Our optimisers, and pymoo's, as samplers for any Optuna study."""

import threading
import zlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial

from meta_opt.errors import InputError
from meta_opt.optimisers import own
from meta_opt.optimisers.base import Optimiser, OptimiserConfig
from meta_opt.optimisers.catalogue import METHODS, PymooMethod, spelt
from meta_opt.optimisers.parameter_box import Coding
from meta_opt.optimisers.settings import Choice
from meta_opt.optimisers.study_history import History, all_trials
from meta_opt.optimisers.trial_search import TrialSearch, fixed_params
from meta_opt.settings import validated

Distributions = Mapping[str, BaseDistribution]


def _any_seed() -> int:
    return int(np.random.default_rng().integers(2**32))


class _Sampler(optuna.samplers.BaseSampler):
    """Hands out an optimiser's batch trial by trial, and tells it when all have ended.

    It searches `search_space`, or else the parameters that the objective asks for every time. Any
    others are drawn at random, as are trials that begin while a whole batch is still running. Safe
    across threads; give each process its own seed.
    """

    def __init__(
        self,
        make: Callable[[OptimiserConfig], Optimiser],
        population: int,
        takes_fronts: bool,
        seed: int | None,
        search_space: Distributions | None,
    ) -> None:
        self._make, self._population, self._takes_fronts = make, population, takes_fronts
        self._seed, self._given = _any_seed() if seed is None else seed, search_space
        self._is_seeded = seed is not None
        self._study_key: tuple[Any, ...] = ()
        self._history = History()
        self._search: TrialSearch | None = None
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        """A copy picks up from the study's trials, as a resumed one does."""
        return {**vars(self), "_study_key": (), "_history": None, "_search": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _history=History(), _lock=threading.Lock())

    def reseed_rng(self) -> None:
        """Draw from a new seed from now on, and keep what the optimiser has learnt."""
        with self._lock:
            self._seed, self._is_seeded = _any_seed(), False
            if self._search:
                self._search.reseed(self._seed)

    def _check(self, study: optuna.Study) -> None:
        if not self._takes_fronts:
            self._raise_error_if_multi_objective(study)

    def _follow(self, study: optuna.Study) -> None:
        """Read the study's new trials. A study of the same name in another storage is another."""
        trials = all_trials(study)
        key = (study.study_name, *(each.datetime_start for each in trials[:1]))
        if key != self._study_key or len(trials) < self._history.count:
            self._study_key, self._history, self._search = key, History(), None
        self._history.update(trials)

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        self._check(study)
        with self._lock:
            self._follow(study)
            if not self._given:
                return dict(self._history.space)
        return {name: each for name, each in self._given.items() if not each.single()}

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        self._check(study)
        if not search_space:
            return {}
        with self._lock:
            if self._study_key[:1] != (study.study_name,) or trial.number >= self._history.count:
                self._follow(study)
            if not (search := self._search) or search.coding.given != search_space:
                self._search = search = self._begin(study, Coding(search_space))
            if (fixed := fixed_params(trial)).keys().isdisjoint(search_space):
                params = search.take(trial.number)
            else:
                params = search.complete(fixed)
        return params or self._random(search.coding, trial.number, "")

    def _random(self, coding: Coding, number: int, stream: str) -> dict[str, Any]:
        """By the trial's number, so that a resumed study repeats no draw."""
        rng = np.random.default_rng([self._seed, number, zlib.crc32(stream.encode())])
        return coding.params(rng.uniform(coding.space.lower, coding.space.upper))

    def _draw(self, number: int, name: str, distribution: BaseDistribution) -> Any:
        return self._random(Coding({name: distribution}), number, name)[name]

    def _begin(self, study: optuna.Study, coding: Coding) -> TrialSearch:
        maximise = optuna.study.StudyDirection.MAXIMIZE
        signs = np.array([-1 if each == maximise else 1 for each in study.directions])
        config = OptimiserConfig(coding.space, len(signs), self._population, self._seed)
        since = 0 if self._given else self._history.space_since
        first_draw = {name: self._draw(0, name, kind) for name, kind in coding.given.items()}
        return TrialSearch(
            self._make, config, coding, signs, self._history, since, first_draw, self._is_seeded
        )

    def sample_independent(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        self._check(study)
        return self._draw(trial.number, param_name, param_distribution)


class LatentGradientSampler(_Sampler):
    """Adam from `starts` points, each restarted after `iterations`, or where it fails.

    The objective reports its slopes with ``trial.set_user_attr("gradient", {name: slope})``.
    Without them, each step costs one more trial for each real parameter. Discrete parameters change
    at restarts alone.

    Args:
        starts: How many descents run side by side.
        seed: With the same seed, a resumed study goes on as if it had never stopped.
        search_space: The parameters to search. Without it, the study's trials show them.
        options: `iterations` of a descent, and `step`: the first learning rate, as a share of each
            range.

    Raises:
        InputError: For an option that is unknown or out of range.
    """

    def __init__(
        self,
        *,
        starts: int = 1,
        seed: int | None = None,
        search_space: Distributions | None = None,
        **options: float,
    ) -> None:
        choice = validated(Choice, {"optimiser": "adam", "population": starts, "options": options})
        super().__init__(choice.make, starts, False, seed, search_space)


class PymooSampler(_Sampler):
    """A pymoo algorithm: one that you made, or a study file's name for one, with its options.

    Args:
        algorithm: A pymoo algorithm, or ``pso``, ``ga``, ``de``, ``cmaes``, ``nsga2`` or ``nsga3``.
        population: The size of a generation, for an algorithm that is given by name.
        seed: With the same seed, a resumed study goes on as if it had never stopped.
        search_space: The parameters to search. Without it, the study's trials show them.
        options: The named algorithm's options, as in a study file.

    Raises:
        InputError: For a name or an option that is unknown, or an option that is out of range.
    """

    def __init__(
        self,
        algorithm: Any,
        *,
        population: int | None = None,
        seed: int | None = None,
        search_space: Distributions | None = None,
        **options: Any,
    ) -> None:
        from meta_opt.optimisers.from_pymoo import FromPymoo

        if isinstance(algorithm, str):
            ours = {k: each for k, each in METHODS.items() if issubclass(each, PymooMethod)}
            if not (method := ours.get(spelt(algorithm))):
                raise InputError(f"{algorithm}: use {', '.join(ours)} or a pymoo algorithm itself")
            population = population or method.population
            given = {"optimiser": algorithm, "population": population, "options": options}
            make, takes_fronts = validated(Choice, given).make, method.takes_fronts
        elif population or options:
            raise InputError("give the population and the options to the algorithm itself")
        else:
            population = getattr(algorithm, "pop_size", None) or 1
            takes_fronts = own.takes_fronts(type(algorithm))
            make = partial(FromPymoo, algorithm=algorithm)
        super().__init__(make, population, takes_fronts, seed, search_space)
