"""Cells together with what the solver says of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
import torch

from meta_opt.errors import ConvergenceError
from meta_opt.geometry.stack import Stack
from meta_opt.problems import chessboard
from meta_opt.problems.base import as_columns, as_rows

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


_FIELDS = [each.name for each in fields(VerifiedPair)]


def pack_pairs(pairs: Sequence[VerifiedPair]) -> dict[str, np.ndarray]:
    return as_columns(pairs, _FIELDS)


def unpack_pairs(arrays: Mapping[str, np.ndarray]) -> list[VerifiedPair]:
    return [VerifiedPair(*row) for row in as_rows(arrays, _FIELDS)]


def verify_codes(codes: np.ndarray, freq_hz: np.ndarray, stack: Stack) -> tuple[np.ndarray, str]:
    """Γ of quarters at standard accuracy; or NaN and the reason, if any of them falls short."""
    from meta_opt.solvers.periodic.cell import solve_quarter

    try:
        solutions = [solve_quarter(code, freq_hz, stack, "standard") for code in codes]
    except ConvergenceError as error:
        failure = str(error)
    else:
        if all(solution.is_resolved("standard") for solution in solutions):
            return np.array([solution.gamma for solution in solutions]), ""
        failure = "a resonance is too sharp to resolve at standard accuracy"
    return np.full((len(codes), len(freq_hz)), np.nan, complex), failure


def verify_pair(
    codes: np.ndarray, stack: Stack, band_ghz: tuple[float, float], origin: str, goal: int
) -> VerifiedPair:
    gamma, failure = verify_codes(codes, band_hz(band_ghz), stack)
    return VerifiedPair(codes, stack.sheet_ohms, gamma, origin, goal, failure)
