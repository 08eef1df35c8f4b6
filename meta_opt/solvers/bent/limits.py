"""Where physical optics holds for a bent panel. Importing this loads no solver."""

import math

import numpy as np

from meta_opt.errors import InputError
from meta_opt.geometry.bends import Severity
from meta_opt.solvers.vacuum import C0_M_PER_S

MODEL = "physical optics, with each cell's reflection at its own angle"
LEAST_WAVELENGTHS = 3
"""In a radius of curvature."""
MAX_SAMPLES = 2000
"""Kinds of cell times frequencies."""
_ROUNDING = 1e-3  # so that a radius typed for c = 3e8 m/s, or one that a message gives, passes


def checked_lit_side(directions_deg: np.ndarray) -> np.ndarray:
    """Pairs of theta and phi as floats. Raises `InputError` for any behind the flat panel."""
    directions = np.asarray(directions_deg, float)
    if directions.shape[-1:] != (2,) or not directions.size or not np.isfinite(directions).all():
        raise InputError("a direction is a pair of finite angles, (theta, phi) in degrees")
    if abs(directions[..., 0]).max() > 90:
        raise InputError("theta must be from -90 to 90 degrees: the lit side")
    return directions


def check_severity(severity: Severity, lowest_hz: float, theta_deg: float, transmits: bool) -> None:
    """Raises `InputError` for a shape that the model cannot take at this frequency and incidence.

    A shape with slopes up to s sends rays up to theta + 2 s from z. Those clear every part of it
    if they are within 90 degrees - s.
    """
    radius_mm, slope_deg, is_convex, _ = severity
    least_mm = LEAST_WAVELENGTHS * C0_M_PER_S / lowest_hz * 1e3
    if radius_mm < least_mm * (1 - _ROUNDING):
        raise InputError(
            f"the bend's tightest radius is {radius_mm:.4g} mm, and physical optics needs "
            f"{LEAST_WAVELENGTHS} wavelengths: {least_mm:.4g} mm at {lowest_hz / 1e9:g} GHz. Bend "
            f"it less, or start at {math.ceil(lowest_hz / 1e7 * least_mm / radius_mm) / 100:g} GHz"
        )
    if not is_convex and theta_deg + 3 * slope_deg > 90:
        raise InputError(
            f"the shape slopes by up to {slope_deg:.3g} degrees, so it may reflect onto itself, "
            f"which physical optics leaves out; the limit is {(90 - theta_deg) / 3:.3g} degrees "
            f"for a wave at theta {theta_deg:g}"
        )
    if transmits and theta_deg + slope_deg > 90:
        raise InputError(
            "part of the panel lies in its own shadow, which needs a backing that passes nothing"
        )
