"""A pair of cells together with what the solver says of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
import torch

from meta_opt.errors import ConvergenceError
from meta_opt.geometry.stack import Stack
from meta_opt.problems import chessboard

BAND_POINTS = 241
"""Frequencies at which a reported pair is solved: 0.05 GHz apart over 6 to 18 GHz."""


def band_hz(band_ghz: tuple[float, float], count: int = BAND_POINTS) -> np.ndarray:
    return np.linspace(*band_ghz, count) * 1e9


@dataclass(frozen=True, eq=False)
class VerifiedPair:
    codes: np.ndarray
    """The two quarters ``(2, n, n)``, exactly as they are exported."""
    sheet_ohms: float
    gamma: np.ndarray
    """``(2, BAND_POINTS)`` at standard accuracy; NaN if the solve failed."""
    origin: str
    """The round that made it."""
    goal: int
    """The goal that it was made for."""
    failure: str = ""
    predicted: np.ndarray | None = None
    """The surrogate's Γ of the same codes; NaN where it cannot take them."""

    @cached_property
    def figures(self) -> dict[str, float]:
        """Worst cases over the band. Absorption and cancellation add up to the worst reduction."""
        gamma = torch.tensor(self.gamma)
        reduction, worst = chessboard.reduction_db(gamma).min(dim=-1)
        absorption = chessboard.absorption_db(gamma)[worst]
        return {
            "rcs_reduction_db": float(reduction),
            "phase_error_deg": float(chessboard.phase_offset_deg(gamma).abs().max()),
            "min_gamma": float(chessboard.smaller_gamma(gamma).min()),
            "absorption_db": float(absorption),
            "cancellation_db": float(reduction - absorption),
        }


def pack_pairs(pairs: Sequence[VerifiedPair]) -> dict[str, np.ndarray]:
    return {
        each.name: np.array([getattr(pair, each.name) for pair in pairs])
        for each in fields(VerifiedPair)
    }


def unpack_pairs(arrays: Mapping[str, np.ndarray]) -> list[VerifiedPair]:
    columns = [arrays[each.name] for each in fields(VerifiedPair)]
    rows = zip(*(each.tolist() if each.ndim == 1 else each for each in columns), strict=True)
    return [VerifiedPair(*row) for row in rows]


def verify_pair(
    codes: np.ndarray, stack: Stack, band_ghz: tuple[float, float], origin: str, goal: int
) -> VerifiedPair:
    """Solve both cells at standard accuracy. One that falls short is a failure, with a reason."""
    from meta_opt.solvers.periodic.cell import solve_quarter

    gamma, failure = np.full((2, BAND_POINTS), np.nan, complex), ""
    try:
        solutions = [solve_quarter(code, band_hz(band_ghz), stack, "standard") for code in codes]
    except ConvergenceError as error:
        failure = str(error)
    else:
        if all(solution.is_resolved("standard") for solution in solutions):
            gamma = np.array([solution.gamma for solution in solutions])
        else:
            failure = "a resonance is too sharp to resolve at standard accuracy"
    return VerifiedPair(codes, stack.sheet_ohms, gamma, origin, goal, failure)
