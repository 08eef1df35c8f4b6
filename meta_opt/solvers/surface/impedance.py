"""A thin material as the two numbers that the solver needs."""

from typing import NamedTuple

import numpy as np

from meta_opt.errors import InputError
from meta_opt.geometry.materials import Material
from meta_opt.solvers.vacuum import ETA0_OHM

K = 2 * np.pi
UNIT_OHM = 1j * K * ETA0_OHM / (4 * np.pi)
"""Of the matrix."""
MAX_THICKNESS = 0.1
"""In wavelengths inside the material. Past it the field across a layer is far from uniform."""


class Sheet(NamedTuple):
    ohms: complex
    """Tangential field over surface current."""
    normal: complex
    """The normal current's moment for an area and a field E outside is j w eps0 `normal` E."""
    thickness: float
    wall: float
    """The thickness again, unless a film forces the current to zero at a rim."""


def sheet_of(material: Material, wavelength_m: float) -> Sheet:
    """Y = j w eps0 (eps - 1) d along each layer, and d (1 - 1 / eps) across it."""
    admittance, normal, thickness, depth = 0j, 0j, 0.0, 0.0
    for layer in material.layers:
        d = layer.thickness_mm * 1e-3 / wavelength_m
        conduction = layer.conductivity_s_per_m * ETA0_OHM * wavelength_m / K
        eps = layer.eps_r * (1 - 1j * layer.tan_delta) - 1j * conduction
        admittance += 1j * K / ETA0_OHM * (eps - 1) * d
        normal += d * (1 - 1 / eps)
        thickness, depth = thickness + d, depth + d * abs(eps) ** 0.5
    if depth > MAX_THICKNESS:
        raise InputError(
            f"the layers are {depth:.2g} of a wavelength thick, measured inside them, and a thin "
            f"sheet is {MAX_THICKNESS:g} at most; give a good conductor by its sheet_ohms"
        )
    film = material.sheet_ohms
    if (admittance if film is None else 1 + film * admittance) == 0:
        raise InputError("the material's admittance is zero, so it carries no current")
    ohms = 1 / admittance if film is None else film / (1 + film * admittance)
    return Sheet(ohms, normal, thickness, thickness * (film is None))
