"""Designs together with what the solver says of them."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from meta_opt.errors import ConvergenceError
from meta_opt.geometry.stack import Stack
from meta_opt.geometry.symmetry import Symmetry
from meta_opt.problems import chessboard
from meta_opt.problems.bandwidth import in_db
from meta_opt.problems.base import as_columns, as_rows
from meta_opt.problems.objectives import bands
from meta_opt.problems.objectives.response import Channel, Sampling
from meta_opt.problems.objectives.settings import CriteriaSettings
from meta_opt.problems.worst_in_band import Effort, search_band
from meta_opt.solvers.periodic.layers import Wave
from meta_opt.solvers.periodic.settings import Accuracy

BAND_POINTS = 241
"""Frequencies at which a reported design is solved: 0.05 GHz apart over 6 to 18 GHz."""
BOARD_STEP = 2
"""Every so many of them, it is solved as a chessboard."""
_SETTLED = 0.01  # a change in a chessboard's Γ
_BOARD_POINTS = len(range(0, BAND_POINTS, BOARD_STEP))


def band_hz(band_ghz: tuple[float, float], count: int = BAND_POINTS) -> np.ndarray:
    return np.linspace(*band_ghz, count) * 1e9


@dataclass(frozen=True, eq=False)
class VerifiedDesign:
    """One cell, or a chessboard's two."""

    codes: np.ndarray
    """The quarters ``(cells, films, n, n)``, exactly as they are exported."""
    stack: Stack
    gamma: np.ndarray
    """``(cells, BAND_POINTS)`` at standard accuracy; NaN if the solve failed."""
    strained: np.ndarray
    """Γ under each further condition of the objective in turn: ``(cells, ...)``."""
    origin: str
    """The round that made it."""
    goal: int
    """The goal that it was made for."""
    failure: str = ""
    predicted: np.ndarray | None = None
    """The surrogate's Γ of the same codes; NaN where it cannot take them."""
    full_wave: np.ndarray = field(default_factory=lambda: np.full(_BOARD_POINTS, np.nan, complex))
    """The endless chessboard's Γ, once it has been solved."""
    assessment: Mapping[str, Any] = field(default_factory=dict)
    between: Mapping[str, Any] = field(default_factory=dict)
    """By model, ``local`` or ``full_wave``: what `between_samples` found. The latter also has the
    board's largest `grid_change`."""
    keeps_number: bool = False
    """Whether it was stored before format 6, when a repeated design got another trial number."""

    @property
    def key(self) -> tuple[Any, ...]:
        """The same for equal designs."""
        return self.stack, self.codes.shape, self.codes.tobytes()

    @property
    def is_checked(self) -> bool:
        return bool(np.isfinite(self.full_wave).all())

    @property
    def nominal_db(self) -> float:
        """The worst reduction at normal incidence, by the best model that has solved it."""
        return self.figures["full_wave_reduction_db" if self.is_checked else "rcs_reduction_db"]

    @property
    def specular(self) -> np.ndarray:
        """The whole surface's Γ at every `BOARD_STEP`, by the best model that has solved it."""
        return self.full_wave if self.is_checked else self.gamma[:, ::BOARD_STEP].mean(axis=0)

    @property
    def coupling(self) -> np.ndarray:
        """What the full-wave chessboard adds to local periodicity's Γ: ``(BAND_POINTS,)``."""
        added = self.specular - self.gamma[:, ::BOARD_STEP].mean(axis=0)
        return np.interp(np.arange(BAND_POINTS), np.arange(0, BAND_POINTS, BOARD_STEP), added)

    @property
    def best_between(self) -> Mapping[str, Any]:
        """`between`, of the best model that has solved it."""
        return self.between.get("full_wave" if self.is_checked else "local", {})

    @property
    def caveat(self) -> str:
        """Why `nominal_db` may be too high; empty if nothing suggests that."""
        found, reasons = self.best_between, []
        if (change := found.get("grid_change", 0)) > _SETTLED:
            reasons.append(f"the chessboard's reflection moved by {change:.2f} on its finest grid")
        if not found.get("is_resolved", True):
            reasons.append("a sharp resonance may hide a worse value")
        return ", and ".join(reasons)

    def _worst_db(self, model: str, sampled_db: float) -> float:
        return min([sampled_db, *self.between.get(model, {}).get("reduction_db", ())])

    @cached_property
    def figures(self) -> dict[str, float]:
        """Worst cases over the band. Absorption and cancellation add up to the worst reduction."""
        gamma = torch.tensor(self.gamma)
        reduction, worst = chessboard.reduction_db(gamma).min(dim=-1)
        absorption = chessboard.absorption_db(gamma)[worst]
        reduction_db = self._worst_db("local", float(reduction))
        figures = {"rcs_reduction_db": reduction_db}
        if len(gamma) > 1:
            figures |= {
                "phase_error_deg": float(chessboard.phase_offset_deg(gamma).abs().max()),
                "min_gamma": float(chessboard.smaller_gamma(gamma).min()),
                "absorption_db": float(absorption),
                "cancellation_db": reduction_db - float(absorption),
            }
        if self.is_checked:
            figures["full_wave_reduction_db"] = self._worst_db(
                "full_wave", float(in_db(self.full_wave).min())
            )
        if spread := self.assessment.get("tolerance"):
            figures |= {key: spread[key] for key in ("worst_case_db", "kept_by_90_percent_db")}
        return figures


def between_samples(
    solve: Callable[[np.ndarray], np.ndarray],
    freq_hz: np.ndarray,
    gamma: np.ndarray,
    effort: Effort,
) -> dict[str, Any]:
    """What `search_band` adds to a surface's `gamma` at `freq_hz`, in the types of JSON."""
    band = search_band(solve, freq_hz, gamma, effort)
    is_new = ~np.isin(band.freq_hz, freq_hz)
    return {
        "freq_hz": band.freq_hz[is_new].tolist(),
        "reduction_db": band.reduction_db[is_new].tolist(),
        "is_resolved": bool(band.is_resolved),
    }


class NumberedDesigns:
    """Stored results in their order, as trials. A design that comes again keeps its number."""

    def __init__(self, results: Iterable[VerifiedDesign] = ()) -> None:
        self.designs: list[VerifiedDesign] = []
        """By trial number, each as fully as it is known. A failed attempt is a trial too."""
        self._numbers: dict[tuple[Any, ...], int] = {}
        for each in results:
            self.add(each)

    def add(self, result: VerifiedDesign) -> list[int]:
        """Returns the numbers of the trials that `result` adds or changes."""
        known = None if result.failure else self._numbers.get(result.key)
        if known is not None and not result.keeps_number:
            if _fullness(result) >= _fullness(self.designs[known]) and any(_fullness(result)):
                self.designs[known] = result
            return [known]
        number = len(self.designs)
        self.designs.append(result)
        if result.failure:
            return [number]
        if known is None or _fullness(result) > _fullness(self.designs[known]):
            self._numbers[result.key] = number
        if known is None:
            return [number]
        return [k for k, each in enumerate(self.designs) if each.key == result.key]

    def number_of(self, design: VerifiedDesign) -> int:
        """The trial that stands for a solved design."""
        return self._numbers[design.key]

    @property
    def solved(self) -> dict[int, VerifiedDesign]:
        """Each design whose solve succeeded, once, by its trial's number."""
        return {number: self.designs[number] for number in sorted(self._numbers.values())}


def _fullness(design: VerifiedDesign) -> tuple[bool, bool]:
    return design.is_checked, bool(design.assessment)


_COLUMNS = ("codes", "gamma", "strained", "origin", "goal", "failure", "predicted", "full_wave")


def pack_designs(designs: Sequence[VerifiedDesign]) -> dict[str, np.ndarray]:
    """One job's designs, which have equally many films and pixels."""
    return {
        **as_columns(designs, _COLUMNS),
        "stack": np.array([each.stack.model_dump_json() for each in designs]),
        "assessment": np.array([json.dumps(each.assessment) for each in designs]),
        "between": np.array([json.dumps(each.between) for each in designs]),
    }


def unpack_designs(arrays: Mapping[str, np.ndarray], stack: Stack | None) -> list[VerifiedDesign]:
    """`stack` is a pair study's own, which its batches leave out up to format 3."""
    if "sheet_ohms" in arrays:
        assert stack is not None
        names: tuple[str, ...] = (
            "codes",
            "sheet_ohms",
            "gamma",
            "origin",
            "goal",
            "failure",
            "predicted",
        )
        return [
            replace(
                VerifiedDesign(codes[:, None], stack.with_film(ohms), gamma, gamma[:, :0], *rest),
                keeps_number=True,
            )
            for codes, ohms, gamma, *rest in as_rows(arrays, names)
        ]
    filled = {"between": np.full(len(arrays["stack"]), "{}"), **arrays}
    names = ("stack", "assessment", "between", *_COLUMNS)
    return [
        VerifiedDesign(
            stack=Stack.model_validate_json(layers),
            assessment=json.loads(assessed),
            between=json.loads(between),
            keeps_number="between" not in arrays,
            **dict(zip(_COLUMNS, row, strict=True)),
        )
        for layers, assessed, between, *row in as_rows(filled, names)
    ]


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


def design_hz(settings: CriteriaSettings) -> np.ndarray:
    """The `BAND_POINTS` frequencies at which a design is solved.

    Each band's edges are among every `BOARD_STEP` of them, so an edge may come twice.
    """
    pieces = settings.band_pieces
    board_hz = bands.band_hz(pieces, _BOARD_POINTS)
    middle_hz = (board_hz[:-1] + board_hz[1:]) / 2
    middle_hz = np.where(bands.in_bands(middle_hz, pieces), middle_hz, board_hz[:-1])
    return np.insert(board_hz, np.arange(1, _BOARD_POINTS), middle_hz)


def solve_vectors(
    codes: np.ndarray,
    stack: Stack,
    sampling: Sampling,
    symmetry: Symmetry,
    accuracy: Accuracy = "standard",
) -> tuple[np.ndarray, str]:
    """Solve cells under each of a sampling's waves, on the nominal stack.

    Args:
        codes: ``(cells, n, n)``, or ``(cells, films, n, n)``.
        stack: Corner contacts are open, unless it joins them.
        sampling: What to solve.
        symmetry: Of the codes.
        accuracy: A cell that falls short of it is a failure.

    Returns:
        Each cell's vector ``(cells, values)`` and empty text; or NaN and the reason.
    """
    from meta_opt.solvers.periodic.cell import solve_cell
    from meta_opt.solvers.periodic.scattering import solve_waves

    def solve(cell: np.ndarray, wave: Wave) -> np.ndarray:
        """``(channels, n_freq)``."""
        is_plain = sampling.channels == (Channel(),)
        found = (solve_cell if is_plain else solve_waves)(
            cell, sampling.freq_hz, stack, accuracy, wave
        )
        if not found.is_resolved(accuracy):
            raise ConvergenceError(f"a resonance is too sharp to resolve at {accuracy} accuracy")
        columns = [
            2 * each.is_transmitted + (each.is_cross == wave.is_te) for each in sampling.channels
        ]
        return found.gamma[None] if is_plain else found.gamma[:, columns].T

    cells = symmetry.cell_of(codes.reshape(len(codes), -1, *codes.shape[-2:]))
    try:
        solved = [[solve(cell, each.wave) for each in sampling.conditions] for cell in cells]
    except ConvergenceError as error:
        size = len(sampling.rows) * len(sampling.freq_hz)
        return np.full((len(codes), size), np.nan, complex), str(error)
    return np.swapaxes(solved, 1, 2).reshape(len(codes), -1), ""
