"""What a set of solved shapes of a flexible sheet is drawn from."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from meta_opt.geometry.sheets import Sheet
from meta_opt.settings import Number, Seed, Settings, within
from meta_opt.solvers.surface.directions import (
    Megahertz,
    Phi,
    Theta,
    on_cuts,
    total_dbsm,
)


class SheetData(Settings):
    seed: Seed = 0
    sheet: Sheet
    mhz: Megahertz = 300.0
    incidence_deg: tuple[Theta, Phi] = (0.0, 0.0)
    """The direction that the wave comes from."""
    phi_deg: Annotated[tuple[Phi, ...], Field(min_length=1, max_length=12)] = (0.0, 90.0)
    """The cuts. On each, theta runs from 0 to 180."""
    theta_step_deg: Annotated[Number, within(0.25, 30, "degrees")] = 1.0

    @model_validator(mode="after")
    def _angles_fit(self) -> Self:
        if len(set(self.cuts_deg)) < len(self.phi_deg):
            raise self.fault("phi_deg", "lists a cut twice")
        if not np.isclose(self.theta_deg[-1], 180):
            raise self.fault("theta_step_deg", "must divide 180")
        return self

    @property
    def theta_deg(self) -> np.ndarray:
        step = self.theta_step_deg
        return np.minimum(step * np.arange(int(180 / step + 1e-6) + 1), 180)

    @property
    def cuts_deg(self) -> list[float]:
        return turned(np.array(self.phi_deg))

    @property
    def stored_cuts_deg(self) -> list[float]:
        """The cuts, and then their mirror images, which a mirrored shape sees in their place."""
        phi = np.array(self.phi_deg)
        return list(dict.fromkeys(turned(np.r_[phi, 180 - phi, -phi, 180 + phi])))

    @property
    def directions_deg(self) -> np.ndarray:
        """Those that are stored, ``(cuts, theta, 2)``."""
        return on_cuts(np.array(self.stored_cuts_deg), self.theta_deg)

    @property
    def cut_directions_deg(self) -> np.ndarray:
        """Without the mirror images."""
        return self.directions_deg[: len(self.phi_deg)]

    def rcs_dbsm(self, field_m: np.ndarray) -> np.ndarray:
        """From stored far fields to ``(..., cuts, theta, V or H)``."""
        return total_dbsm(field_m[..., : len(self.phi_deg), :, :, :])


def turned(phi_deg: np.ndarray) -> list[float]:
    """From 0 up to 360, and rounded so that equal angles compare equal."""
    return ((phi_deg % 360).round(6) % 360).tolist()
