"""What a search of cells aims at, as torch functions of Γ ``(batch, cells, n_freq)``."""

from abc import ABC, abstractmethod
from functools import partial

import numpy as np
import torch

from meta_opt.errors import InputError, reason_for
from meta_opt.problems import chessboard
from meta_opt.problems.base import Objective
from meta_opt.problems.objectives.targets import Target, expected_error, mean_squared_error
from meta_opt.problems.refinement.verified import band_hz
from meta_opt.problems.specs import ObjectiveSpec
from meta_opt.settings import label_for
from meta_opt.user_code import load_callable

PAIR_CELLS = ("cell0_", "cell1_")
PAIR_FREQUENCIES = 25
"""Of a search. A verified pair has ten times as many."""


class Aim(ABC):
    cells: tuple[str, ...]
    """The prefixes of the cells' variables."""
    objectives: tuple[Objective, ...]
    search_hz: np.ndarray
    verify_hz: np.ndarray

    @abstractmethod
    def searched(self, gamma: torch.Tensor, uncertainty: torch.Tensor) -> torch.Tensor:
        """The objectives at `search_hz`, if each Γ is wrong by `uncertainty` ``(batch, cells)``."""

    @abstractmethod
    def verified(self, gamma: torch.Tensor) -> torch.Tensor:
        """The objectives at `verify_hz`."""


class PairAim(Aim):
    """Both of the chessboard's objectives, or its score against one limit on the phase."""

    cells = PAIR_CELLS

    def __init__(
        self,
        band_ghz: tuple[float, float],
        gamma_floor: float,
        phase_error_deg: float | None = None,
        is_front: bool = False,
    ) -> None:
        self._floor, self._limit, self._is_front = gamma_floor, phase_error_deg, is_front
        self.search_hz, self.verify_hz = band_hz(band_ghz, PAIR_FREQUENCIES), band_hz(band_ghz)
        self.objectives = chessboard.OBJECTIVES[: 1 + is_front]
        if phase_error_deg is not None:
            self.objectives = (Objective("score_db", True),)

    def searched(self, gamma: torch.Tensor, uncertainty: torch.Tensor | None) -> torch.Tensor:
        values = chessboard.objectives(gamma, self._floor, uncertainty)
        return values if self._is_front else chessboard.score_db(values, self._limit)[..., None]

    def verified(self, gamma: torch.Tensor) -> torch.Tensor:
        return self.searched(gamma, None)


class TargetAim(Aim):
    cells = ("",)
    objectives = (Objective("mse", False),)

    def __init__(self, target: Target) -> None:
        aim = target.for_search()
        self.search_hz, self.verify_hz = aim.freq_hz, target.freq_hz
        self._aimed, self._limits = torch.tensor(aim.limits), torch.tensor(target.limits)

    def searched(self, gamma: torch.Tensor, uncertainty: torch.Tensor) -> torch.Tensor:
        return expected_error(gamma, self._aimed.to(uncertainty.dtype), uncertainty)

    def verified(self, gamma: torch.Tensor) -> torch.Tensor:
        return mean_squared_error(gamma, self._limits)


class OwnAim(Aim):
    """A user's function of Γ and the frequencies. It is given no uncertainty."""

    def __init__(self, contest: ObjectiveSpec) -> None:
        self.cells = tuple(f"cell{k}_" * (contest.cells > 1) for k in range(contest.cells))
        self.objectives = (Objective(label_for(contest.objective), contest.maximise),)
        self.search_hz = self.verify_hz = band_hz(contest.band_ghz, contest.frequencies)
        self._function = partial(load_callable(contest.objective), **contest.options)
        try:
            self.verified(torch.full((2, contest.cells, contest.frequencies), 0.3 + 0.4j))
        except Exception as error:
            raise InputError(f"{contest.objective}: {reason_for(error)}") from None

    def searched(self, gamma: torch.Tensor, uncertainty: torch.Tensor) -> torch.Tensor:
        return self.verified(gamma)

    def verified(self, gamma: torch.Tensor) -> torch.Tensor:
        values = torch.as_tensor(self._function(gamma, torch.tensor(self.search_hz)))
        if values.numel() != len(gamma) or values.is_complex():
            raise InputError(
                f"must give one real number for each design, not {tuple(values.shape)}"
            )
        return values.reshape(-1, 1) * 1.0
