"""What a sampler reads from an Optuna study: its finished trials, and the space that they show."""

from dataclasses import dataclass

import optuna
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState

_LASTING = 5  # trials, after which a change of range is the user's and not the objective's


def all_trials(study: optuna.Study) -> list[FrozenTrial]:
    """By number. `HyperbandPruner` hands samplers a subclass that would show one bracket's."""
    return optuna.Study.get_trials(study, deepcopy=False)


@dataclass
class _Parameter:
    distribution: BaseDistribution | None
    """In the latest complete trial; None if that trial did not have it."""
    streak: int
    """How many complete trials in a row have had that distribution."""
    quick_changes: int = 0

    def see(self, distribution: BaseDistribution | None) -> None:
        if distribution != self.distribution:
            self.quick_changes += 0 < self.streak < _LASTING
            self.distribution, self.streak = distribution, 0
        self.streak += 1

    @property
    def is_steady(self) -> bool:
        """One that is conditional, or whose range follows another's value, waits ever longer."""
        return not self.quick_changes or self.streak >= _LASTING * 2 ** (self.quick_changes - 1)


class History:
    """Follows one study, reading each of its trials once."""

    def __init__(self) -> None:
        self.finished: list[FrozenTrial] = []
        """In the order in which they were seen to finish."""
        self.count = 0
        """Of all trials, finished or not."""
        self.space: dict[str, BaseDistribution] = {}
        """The parameters that the objective now asks for every time, with their present ranges."""
        self.space_since = 0
        """The number of the first trial that showed this space."""
        self._parameters: dict[str, _Parameter] = {}
        self._unfinished: list[int] = []
        self._complete = 0

    def update(self, trials: list[FrozenTrial]) -> None:
        unread, self.count = [*self._unfinished, *range(self.count, len(trials))], len(trials)
        self._unfinished = []
        for trial in (trials[number] for number in unread):
            if not trial.state.is_finished():
                self._unfinished.append(trial.number)
                continue
            self.finished.append(trial)
            if trial.state == TrialState.COMPLETE:
                self._see(trial)

    def _see(self, trial: FrozenTrial) -> None:
        for name in trial.distributions.keys() - self._parameters.keys():
            self._parameters[name] = _Parameter(None, self._complete)
        space = {}
        for name, each in self._parameters.items():
            each.see(trial.distributions.get(name))
            if each.distribution and each.is_steady and not each.distribution.single():
                space[name] = each.distribution
        if space != self.space:
            self.space, self.space_since = space, trial.number if self._complete else 0
        self._complete += 1
