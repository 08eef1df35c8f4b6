"""Our optimisers, and pymoo's, as samplers for any Optuna study."""

import threading
import zlib
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState

from meta_opt.errors import InputError
from meta_opt.optimisers import own
from meta_opt.optimisers.base import Brief, Optimiser
from meta_opt.optimisers.catalogue import METHODS, PymooMethod, spelt
from meta_opt.optimisers.coding import Coding
from meta_opt.optimisers.settings import Choice
from meta_opt.problems.base import best_first
from meta_opt.settings import validated

GRADIENT = "gradient"
"""The user attribute in which a trial reports its objective's slope by parameter."""
_PATIENCE = 200  # later trials, after which one that is still running counts as failed
_INFEASIBLE = 1e15  # worse than any feasible cost, and better than a failure

Distributions = Mapping[str, BaseDistribution]


class _Run:
    """One optimiser on one search space: which of its points are with which trials."""

    def __init__(
        self, study: optuna.Study, coding: Coding, make: Callable[[Brief], Optimiser], brief: Brief
    ) -> None:
        self.study_name, self.coding = study.study_name, coding
        self._signs = _signs(study)
        self._optimiser, self._owners = make(brief), dict[int, int]()
        self._earlier: dict[tuple[Any, ...], list[FrozenTrial]] = {}
        for trial in reversed(study.get_trials(deepcopy=False)):
            if trial.state.is_finished():
                self._earlier.setdefault(coding.key(trial.params), []).append(trial)
        self._ask()

    def _ask(self) -> None:
        self._x = x = self._optimiser.ask()
        self._free, self._open, self._has_slopes = deque(range(len(x))), len(x), False
        self._costs, self._slopes = np.full((len(x), len(self._signs)), np.nan), np.zeros(x.shape)

    def take(self, number: int) -> dict[str, Any] | None:
        """Parameters for that trial; None while the batch waits for trials that are running."""
        while self._free:
            row = self._free.popleft()
            params = self.coding.params(self._x[row])
            if not (twins := self._earlier.get(self.coding.key(params))):
                self._owners[number] = row
                return params
            twin = twins.pop()  # a resumed study repeats no trial
            self._answer(row, twin, twin.values if twin.state == TrialState.COMPLETE else None)
        return None

    def finish(self, trial: FrozenTrial, values: Sequence[float] | None) -> None:
        if (row := self._owners.pop(trial.number, None)) is not None:
            self._answer(row, trial, values)

    def collect(self, study: optuna.Study) -> None:
        """Take in trials that ended in another process, and give up those that never will."""
        trials, awaited = study.get_trials(deepcopy=False), list(self._owners)
        is_abandoned = len(trials) > max(awaited, default=0) + _PATIENCE
        for trial in (trials[number] for number in awaited):
            if trial.state.is_finished() or is_abandoned:
                self.finish(trial, trial.values if trial.state == TrialState.COMPLETE else None)

    def _answer(self, row: int, trial: FrozenTrial, values: Sequence[float] | None) -> None:
        if values is not None:
            self._costs[row] = self._signs * values
            if violation := sum(max(each, 0) for each in trial.constraints.values()):
                self._costs[row] = _INFEASIBLE * (1 + violation)
            if self._optimiser.uses_slopes and (slopes := trial.user_attrs.get(GRADIENT)):
                self._slopes[row] = self._signs * self.coding.slopes(slopes, trial.params)
                self._has_slopes = True
        self._open -= 1
        if not self._open:
            has_slopes = self._has_slopes or np.isnan(self._costs).all()
            self._optimiser.tell(self._costs, self._slopes if has_slopes else None)
            self._ask()


def _signs(study: optuna.Study) -> np.ndarray:
    maximise = optuna.study.StudyDirection.MAXIMIZE
    return np.array([-1 if each == maximise else 1 for each in study.directions])


class _Sampler(optuna.samplers.BaseSampler):
    """Hands out an optimiser's batch trial by trial, and tells it when all have ended.

    It searches `search_space`, or else the parameters that all complete trials share. Any others
    are drawn at random, as are trials that begin while a whole batch is still running. Safe across
    threads; give each process its own seed.
    """

    def __init__(
        self,
        make: Callable[[Brief], Optimiser],
        population: int,
        takes_fronts: bool,
        seed: int | None,
        search_space: Distributions | None,
    ) -> None:
        self._make, self._population, self._takes_fronts = make, population, takes_fronts
        self._is_seeded, self._given = seed is not None, search_space
        self._seed = int(np.random.default_rng().integers(2**32)) if seed is None else seed
        self._shared: dict[str, optuna.search_space.IntersectionSearchSpace] = {}
        self._run: _Run | None = None
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        """A copy picks up from the study's trials, as a resumed one does."""
        return {**vars(self), "_run": None, "_lock": None, "_shared": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def _check(self, study: optuna.Study) -> None:
        if not self._takes_fronts:
            self._raise_error_if_multi_objective(study)

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        self._check(study)
        with self._lock:
            if study.study_name not in self._shared:
                self._shared = {study.study_name: optuna.search_space.IntersectionSearchSpace()}
            found = self._given or self._shared[study.study_name].calculate(study)
        return {name: each for name, each in found.items() if not each.single()}

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        self._check(study)
        if not search_space:
            return {}
        with self._lock:
            run = self._run
            if not run or (run.study_name, run.coding.given) != (study.study_name, search_space):
                self._run = run = self._begin(study, Coding(search_space))
            if (params := run.take(trial.number)) is None:
                run.collect(study)
                params = run.take(trial.number)
        return params or self._random(run.coding, trial, "")

    def _random(self, coding: Coding, trial: FrozenTrial, stream: str) -> dict[str, Any]:
        """By the trial's number, so that a resumed study repeats no draw."""
        rng = np.random.default_rng([self._seed, trial.number, zlib.crc32(stream.encode())])
        return coding.params(rng.uniform(coding.space.lower, coding.space.upper))

    def _begin(self, study: optuna.Study, coding: Coding) -> _Run:
        brief = Brief(coding.space, len(study.directions), self._population, self._seed)
        complete = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        usable = [each for each in complete if coding.holds(each)]
        if not self._is_seeded and len(usable) >= max(2, self._population):
            order = best_first(_signs(study) * [each.values for each in usable])
            starts = [coding.point(usable[k].params) for k in order[: self._population]]
            brief = brief._replace(starts=np.array(starts))
        return _Run(study, coding, self._make, brief)

    def sample_independent(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        self._check(study)
        return self._random(Coding({param_name: param_distribution}), trial, param_name)[param_name]

    def after_trial(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        state: TrialState,
        values: Sequence[float] | None,
    ) -> None:
        with self._lock:
            if self._run and self._run.study_name == study.study_name:
                self._run.finish(trial, values if state == TrialState.COMPLETE else None)


class LatentGradientSampler(_Sampler):
    """Adam from `starts` points, each restarted after `iterations`, or where it fails.

    The objective reports its slopes with ``trial.set_user_attr("gradient", {name: slope})``.
    Without them, each step costs one more trial for each real parameter. `step` is the first
    learning rate, as a share of each range. Discrete parameters change at restarts alone.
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
    """A pymoo algorithm: one that you made, or a study file's name for one, with its options."""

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
