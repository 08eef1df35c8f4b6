"""One optimiser behind an Optuna sampler: which of its points are with which trials."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from meta_opt.optimisers.base import Optimiser, OptimiserConfig, penalised
from meta_opt.optimisers.parameter_box import Coding
from meta_opt.optimisers.study_history import History
from meta_opt.problems.base import best_first

GRADIENT = "gradient"
"""The user attribute in which a trial reports its objective's slope by parameter."""
_PATIENCE = 200  # later trials, after which one that is still running counts as failed


def fixed_params(trial: FrozenTrial) -> Mapping[str, Any]:
    """What `study.enqueue_trial` gave it."""
    return trial.system_attrs.get("fixed_params", {})


def _agrees(params: Mapping[str, Any], trial: FrozenTrial) -> bool:
    """Whether the trial took these values, for those of the parameters that it asked for."""
    taken = trial.params
    return all(taken.get(name, value) in (value,) for name, value in params.items())


class _Evaluated(NamedTuple):
    trial: FrozenTrial
    cost: np.ndarray


class TrialSearch:
    """Hands out an optimiser's batch point by point, and tells it when all have been evaluated.

    It first reads the study's earlier trials. Those that the optimiser asks for again are told to
    it, so the same seed goes on where it stopped. An optimiser cannot be told a point that it did
    not ask for, so when another trial ranks among the best `population`, it restarts from those.
    """

    def __init__(
        self,
        make: Callable[[OptimiserConfig], Optimiser],
        config: OptimiserConfig,
        coding: Coding,
        signs: np.ndarray,
        history: History,
        since: int,
        first_draw: Mapping[str, Any],
        is_seeded: bool,
    ) -> None:
        """`signs` turn values into costs. Trials before number `since` were of another space.

        `first_draw` is the sampler's own random trial 0, which serves only to show the space.
        Unless it `is_seeded`, no earlier trial can be the optimiser's, and none is looked for.
        """
        self.coding, self._make, self._config, self._signs = coding, make, config, signs
        self._history, self._since, self._read = history, since, 0
        self._first_draw, self._is_seeded = first_draw, is_seeded
        self._began, self._count_at_start = datetime.now(), history.count
        self._optimiser: Optimiser | None = None
        self._rows: dict[int, int] = {}  # of the batch, by the number of the trial that has it
        self._best: list[_Evaluated] = []
        self._outdated: list[_Evaluated] = []
        self._restart_key: int | None = None
        self._new_seed: int | None = None
        self._completions: set[tuple[Any, ...]] = set()
        self._catch_up(is_replay=True)

    def take(self, number: int) -> dict[str, Any] | None:
        """Parameters for that trial; None while the batch waits for trials that are running."""
        self._catch_up()
        if number in self._rows:  # a second `Trial` object for the same trial
            return self._params[self._rows[number]]
        if not self._free() and self._history.count > max(self._rows) + _PATIENCE:
            while self._rows:
                self._answer(self._rows.popitem()[1], None)
        if not (free := self._free()):
            return None
        self._rows[number] = row = next(iter(free))
        return free.pop(row)

    def complete(self, fixed: Mapping[str, Any]) -> dict[str, Any] | None:
        """The rest of a partly enqueued trial, from a point that stays in the batch."""
        self._catch_up()
        for params in self._free().values():
            if (key := self.coding.key({**params, **fixed})) not in self._completions:
                self._completions.add(key)
                return params
        return None

    def reseed(self, seed: int) -> None:
        """Draw later batches from another seed, and keep what has been learnt."""
        self._config, self._new_seed = self._config._replace(seed=seed), seed

    def _catch_up(self, is_replay: bool = False) -> None:
        for trial in self._history.finished[self._read :]:
            self._read += 1
            if trial.number in self._rows:
                row = self._rows.pop(trial.number)
                self._told(row, trial if _agrees(self._params[row], trial) else None)
            elif trial.number < self._since or not self._is_of_these_ranges(trial):
                if is_replay and not self._replayed(trial):
                    self._outdated += self._evaluated(trial)
            elif self._is_users(trial):
                self._consider(trial)
            elif trial.number == 0 and _agrees(self._first_draw, trial):
                self._replayed(trial)  # where there are few points, it may be asked for too
            elif is_replay and not self._replayed(trial):
                self._consider(trial)

    def _is_of_these_ranges(self, trial: FrozenTrial) -> bool:
        given = self.coding.given
        return all(given.get(name, kind) == kind for name, kind in trial.distributions.items())

    def _is_users(self, trial: FrozenTrial) -> bool:
        """Enqueued or added, and not the work of another thread or process."""
        start, end = trial.datetime_start, trial.datetime_complete
        is_copied = trial.number >= self._count_at_start and end is not None and end < self._began
        is_enqueued = not fixed_params(trial).keys().isdisjoint(self.coding.given)
        return is_enqueued or is_copied or start == end

    def _replayed(self, trial: FrozenTrial) -> bool:
        """Tell the optimiser of an earlier trial, if it is one that it now asks for."""
        has_ours = not trial.params.keys().isdisjoint(self.coding.given)
        if not (self._is_seeded and has_ours and trial.number >= self._since):
            return False
        free = self._free()
        row = next((row for row, params in free.items() if _agrees(params, trial)), None)
        if row is not None:
            del free[row]
            self._told(row, trial)
        return row is not None

    def _evaluated(self, trial: FrozenTrial) -> list[_Evaluated]:
        """The trial with its cost, or nothing if it failed or was pruned."""
        if trial.state != TrialState.COMPLETE:
            return []
        cost = penalised(self._signs * trial.values, np.array([*trial.constraints.values()]))
        return [_Evaluated(trial, cost)] if np.isfinite(cost).all() else []

    def _consider(self, trial: FrozenTrial) -> None:
        """Begin again with a trial that the optimiser did not ask for, if it is among the best."""
        if self.coding.holds(trial) and (new := self._evaluated(trial)):
            self._best = self._ranked([*new, *self._best])
            if any(each.trial is trial for each in self._best):
                self._optimiser, self._restart_key, self._rows = None, trial.number, {}

    def _ranked(self, found: list[_Evaluated]) -> list[_Evaluated]:
        """The best `population` of different points. Of equals, the earlier in `found` leads."""
        if not found:
            return []
        different = {self.coding.key(each.trial.params): each for each in reversed(found)}
        found = list(reversed(different.values()))
        order = best_first(np.array([each.cost for each in found]))
        return [found[k] for k in order[: self._config.population]]

    def _free(self) -> dict[int, dict[str, Any]]:
        """The batch's points that no trial has taken, by row."""
        if self._optimiser is None:
            self._begin()
        return self._untaken

    def _begin(self) -> None:
        config, known = self._config, dict[bytes, FrozenTrial]()
        self._outdated = self._ranked(self._outdated)[:1]
        if self._restart_key is not None or self._outdated:
            rng = np.random.default_rng([config.seed, self._restart_key or 0])
            starts = config.space.uniform(config.population, rng).astype(float)
            for row, (trial, _) in enumerate(best := self._ranked(self._best)):
                starts[row] = self.coding.point(trial.params)
                known[starts[row].tobytes()] = trial
            # The best of an earlier space is tried again. More would crowd out the new ranges.
            if self._outdated and len(best) < len(starts):
                params = self.coding.params(starts[-1]) | self._outdated[0].trial.params
                starts[-1] = self.coding.point(params).clip(config.space.lower, config.space.upper)
            config = config._replace(starts=starts, seed=int(rng.integers(2**32)))
        self._optimiser, self._new_seed = self._make(config), None
        self._ask()
        for row, point in enumerate(self._x):
            if start := known.get(np.asarray(point, float).tobytes()):
                del self._untaken[row]
                self._answer(row, start)

    def _ask(self) -> None:
        assert self._optimiser is not None
        self._x = x = self._optimiser.ask()
        self._params = [self.coding.params(point) for point in x]
        self._untaken, self._open, self._has_slopes = dict(enumerate(self._params)), len(x), False
        self._costs, self._slopes = np.full((len(x), len(self._signs)), np.nan), np.zeros(x.shape)

    def _told(self, row: int, trial: FrozenTrial | None) -> None:
        if trial and self.coding.holds(trial):
            self._best += self._evaluated(trial)
        self._answer(row, trial)

    def _answer(self, row: int, trial: FrozenTrial | None) -> None:
        """With no trial, the point was not evaluated, and counts as a failure."""
        optimiser = self._optimiser
        assert optimiser is not None
        if trial and (evaluated := self._evaluated(trial)):
            self._costs[row] = evaluated[0].cost
            if optimiser.uses_slopes and (slopes := trial.user_attrs.get(GRADIENT)):
                self._slopes[row] = self._signs * self.coding.slopes(slopes, trial.params)
                self._has_slopes = True
        self._open -= 1
        if not self._open:
            if self._new_seed is not None:
                optimiser.reseed(self._new_seed)
                self._new_seed = None
            has_slopes = self._has_slopes or np.isnan(self._costs).all()
            optimiser.tell(self._costs, self._slopes if has_slopes else None)
            self._ask()
