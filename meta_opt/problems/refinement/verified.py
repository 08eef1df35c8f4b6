"""Designs together with what the solver says of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch

from meta_opt.geometry.panel import PanelSettings
from meta_opt.geometry.stack import Stack
from meta_opt.problems import chessboard
from meta_opt.problems.bandwidth import in_db
from meta_opt.problems.design_settings import DesignSettings
from meta_opt.problems.objectives.bands import in_bands
from meta_opt.problems.refinement.solving import BAND_POINTS, BOARD_POINTS, BOARD_STEP, design_hz
from meta_opt.solvers.polarisation import polarised, total

_SETTLED = 0.01  # a change in a chessboard's Γ


@dataclass(frozen=True, eq=False)
class VerifiedDesign:
    """One cell, or a chessboard's two."""

    settings: DesignSettings
    """Of its study. They say what its vectors hold, and what its codes stand for."""
    codes: np.ndarray
    """``(cells, films, n, n)``, exactly as they are exported."""
    stack: Stack
    vectors: np.ndarray
    """``(cells, rows * BAND_POINTS)``, as the study's criteria sample them; NaN for a failure."""
    origin: str
    """The round that made it."""
    goal: int
    """The goal that it was made for."""
    failure: str = ""
    predicted: np.ndarray | None = None
    """The surrogate's `gamma` of the same codes; NaN where it cannot take them."""
    full_wave: np.ndarray | None = None
    """The chessboard's `normal_rows` in turn, at every `BOARD_STEP`, once it is solved. Its
    settings say whether that is the finite panel or the endless board."""
    assessment: Mapping[str, Any] = field(default_factory=dict)
    between: Mapping[str, Any] = field(default_factory=dict)
    """By model, ``local`` or ``full_wave``: what `between_samples` found. The latter also has the
    solver's estimate of its own error, as `grid_change`."""
    worst: Sequence[float] = ()
    """The worst value of each objective and constraint that the study lists, by the best model."""
    keeps_number: bool = False
    """Whether it was stored before format 6, when a repeated design got another trial number."""
    supercell: int = 0
    """The cells along a supercell's side, if the study chooses that."""
    stripes: np.ndarray | None = None
    """An estimate of its `coupling`, from stripes of its cells."""
    spread: np.ndarray | None = None
    """How the tolerances move the cells' mean vector, as `spread.spread_of` gives it."""
    rim: np.ndarray | None = None
    """What its finite panel adds to that estimate, from a few frequencies. It is mostly the rim."""
    correction: np.ndarray | float = 0.0
    """What `stripes` missed in the nearest design that was solved full-wave. It is not stored."""

    @property
    def key(self) -> tuple[Any, ...]:
        """The same for equal designs."""
        return self.stack, self.panel.supercell, self.codes.shape, self.codes.tobytes()

    @property
    def panel(self) -> PanelSettings:
        """The chessboard that it is for."""
        return self.settings.panel_with(self.supercell) if self.supercell else self.settings.panel

    @property
    def cells(self) -> np.ndarray:
        """The whole cells: ``(cells, films, N, N)``."""
        return self.settings.cell_symmetry.cell_of(self.codes)

    @property
    def freq_hz(self) -> np.ndarray:
        return design_hz(self.settings.band_pieces)

    @property
    def gamma(self) -> np.ndarray:
        """Γ at normal incidence, with the field along x: ``(cells, BAND_POINTS)``."""
        return self.vectors[:, :BAND_POINTS]

    @cached_property
    def normal_rows(self) -> np.ndarray:
        """The rows of its vectors with the nominal reflection at normal incidence.

        They are ``(waves, parts)``: the field along x and perhaps y; co, and perhaps cross.
        """
        rows = self.settings.criteria.sampling(self.freq_hz).rows
        found = [k for k, (ch, each) in enumerate(rows) if each.is_plain and not ch.is_transmitted]
        return np.reshape(found, (-1, 1 + (not self.settings.cell_symmetry.is_isotropic))).T

    @cached_property
    def normal(self) -> np.ndarray:
        """Those rows: ``(cells, waves, co or cross, BAND_POINTS)``."""
        rows = self.vectors.reshape(len(self.vectors), -1, BAND_POINTS)
        return _with_cross(rows[:, self.normal_rows])

    @property
    def boards(self) -> np.ndarray:
        """`full_wave` as ``(waves, parts, points)``; NaN until it is solved."""
        shape = (*self.normal_rows.shape, BOARD_POINTS)
        if self.full_wave is None:
            return np.full(shape, np.nan, complex)
        return self.full_wave.reshape(shape)

    @cached_property
    def is_checked(self) -> bool:
        """Whether it has been solved as a chessboard."""
        return self.full_wave is not None and bool(np.isfinite(self.full_wave).all())

    @property
    def has_coupling(self) -> bool:
        """Whether its coupling has been solved or estimated."""
        return self.is_checked or self.stripes is not None

    @property
    def specular(self) -> np.ndarray:
        """The whole surface's reflection at every `BOARD_STEP`, by the best model that has it.

        The shape is ``(waves, co or cross, points)``.
        """
        local = self.normal.mean(axis=0)[..., ::BOARD_STEP]
        return _with_cross(self.boards) if self.is_checked else local

    @cached_property
    def coupling(self) -> np.ndarray:
        """What the chessboard adds to the cells' mean vector. Off normal it is unknown, and 0."""
        added = self.specular - self.normal.mean(axis=0)[..., ::BOARD_STEP]
        return self.as_vector(added, self.freq_hz[::BOARD_STEP])

    def as_vector(self, added: np.ndarray, freq_hz: np.ndarray) -> np.ndarray:
        """A change at normal incidence, ``(waves, co or cross, n_freq)``, laid out as a vector."""
        rows = self.settings.criteria.sampling(self.freq_hz).rows
        vector = np.zeros((len(rows), BAND_POINTS), complex)
        for k, (channel, (wave, _)) in enumerate(rows):
            if not (wave.theta_deg or channel.is_transmitted):
                own = added[int(wave.is_te), int(channel.is_cross)]
                vector[k] = np.interp(self.freq_hz, freq_hz, own)
        return vector.ravel()

    @property
    def best_between(self) -> Mapping[str, Any]:
        """`between`, of the best model that has solved it."""
        return self.between.get("full_wave" if self.is_checked else "local", {})

    @property
    def caveat(self) -> str:
        """Why its figure may be too good; empty if nothing suggests that."""
        found, reasons = self.best_between, []
        if (change := found.get("grid_change", 0)) > _SETTLED:
            reasons.append(f"the chessboard's reflection moved by {change:.2f} when last refined")
        if not found.get("is_resolved", True):
            reasons.append("a sharp resonance may hide a worse value")
        return ", and ".join(reasons)

    def normal_curve(self, is_full_wave: bool) -> tuple[np.ndarray, np.ndarray]:
        """Each frequency that a model solved in the main bands, and the least reduction there."""
        freq_hz = self.freq_hz[:: BOARD_STEP if is_full_wave else 1]
        curve = in_db(total(self.specular if is_full_wave else self.normal.mean(axis=0))).min(0)
        more = self.between.get("full_wave" if is_full_wave else "local", {})
        freq_hz = np.r_[freq_hz, more.get("freq_hz", [])]
        order = freq_hz.argsort(kind="stable")
        order = order[in_bands(freq_hz[order], self.settings.main_bands)]
        return freq_hz[order], np.r_[curve, more.get("reduction_db", [])][order]

    @cached_property
    def figures(self) -> dict[str, float]:
        """Worst cases at normal incidence, over the main bands and both polarisations.

        Absorption and cancellation add up to the worst reduction by local periodicity.
        """
        normal = self.normal[..., in_bands(self.freq_hz, self.settings.main_bands)]
        reduction_db = float(self.normal_curve(False)[1].min())
        figures = {"rcs_reduction_db": reduction_db}
        if len(normal) > 1:
            gamma = torch.tensor(normal[:, :, 0].swapaxes(0, 1))
            reflected = (total(normal) ** 2).mean(axis=0).flat[total(normal.mean(axis=0)).argmax()]
            absorption_db = float(in_db(np.sqrt(reflected)))
            figures |= {
                "phase_error_deg": float(chessboard.phase_offset_deg(gamma).abs().max()),
                "min_gamma": float(chessboard.smaller_gamma(gamma).min()),
                "absorption_db": absorption_db,
                "cancellation_db": reduction_db - absorption_db,
            }
        if self.is_checked:
            figures["full_wave_reduction_db"] = float(self.normal_curve(True)[1].min())
        if spread := self.assessment.get("tolerance"):
            figures |= {key: spread[key] for key in ("worst_case_db", "kept_by_90_percent_db")}
        return figures


def _with_cross(parts: np.ndarray) -> np.ndarray:
    return parts if parts.shape[-2] == 2 else polarised(parts[..., 0, :], parts.ndim)
