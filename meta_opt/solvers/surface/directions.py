"""Directions, polarisations and decibels. Importing this loads no solver.

A wave comes *from* its direction. V is polarised along theta-hat and H along phi-hat.
"""

from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike

from meta_opt.errors import InputError
from meta_opt.settings import Number, within

FLOOR_DBSM = -200.0
POLARISATIONS = ("V", "H")
MAX_DIRECTIONS = 300_000
LOWEST_MHZ, HIGHEST_MHZ = 1e-3, 1e7

Megahertz = Annotated[Number, within(LOWEST_MHZ, HIGHEST_MHZ, "MHz")]
Theta = Annotated[Number, within(0, 180, "degrees")]
Phi = Annotated[Number, within(-360, 360, "degrees")]


def checked_directions(directions_deg: ArrayLike) -> np.ndarray:
    directions = np.asarray(directions_deg, float)
    if directions.shape[-1:] != (2,) or not directions.size or not np.isfinite(directions).all():
        raise InputError("a direction is a pair of finite angles, (theta, phi) in degrees")
    if not 0 <= directions[..., 0].min() <= directions[..., 0].max() <= 180:
        raise InputError("theta must be from 0 to 180 degrees; for a negative one, add 180 to phi")
    return directions


def parse_angles(option: str, text: str) -> np.ndarray:
    """From ``START:STOP:COUNT``, or a list such as ``0,90``, in degrees."""
    try:
        if ":" in text:
            start, stop, count = text.split(":")
            is_sound = (
                2 <= int(count) <= MAX_DIRECTIONS and abs(float(start)) + abs(float(stop)) < 1e6
            )
            angles = np.linspace(float(start), float(stop), int(count)) if is_sound else np.zeros(0)
        else:
            angles = np.array(text.replace(",", " ").split(), float)
        if len(angles) and np.isfinite(angles).all():
            return angles
    except ValueError:
        pass
    raise InputError(
        f"{option} {text}: expected degrees, as a list such as 0,90 or as START:STOP:COUNT with a "
        f"count from 2 to {MAX_DIRECTIONS:,}"
    )


def on_cuts(phi_deg: ArrayLike, theta_deg: ArrayLike) -> np.ndarray:
    """Directions ``(phi, theta, 2)``, each (theta, phi)."""
    if np.size(phi_deg) * np.size(theta_deg) > MAX_DIRECTIONS:
        raise InputError(f"more than the limit of {MAX_DIRECTIONS:,} directions")
    return np.stack(np.meshgrid(theta_deg, phi_deg), axis=-1).astype(float)


def unit_vectors(directions_deg: np.ndarray) -> np.ndarray:
    """``(..., 2)`` to ``(..., 3, xyz)``: r-hat, theta-hat and phi-hat."""
    theta, phi = np.moveaxis(np.radians(directions_deg), -1, 0)
    level, up = np.stack([np.cos(phi), np.sin(phi), 0 * phi], axis=-1), np.array([0, 0, 1.0])
    sin, cos = np.sin(theta)[..., None], np.cos(theta)[..., None]
    return np.stack([sin * level + cos * up, cos * level - sin * up, np.cross(up, level)], axis=-2)


def dbsm(area_m2: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.maximum(area_m2, 10 ** (FLOOR_DBSM / 10)))


def total_dbsm(field: np.ndarray) -> np.ndarray:
    """The RCS of a far field ``(..., components)``."""
    return dbsm((field.real**2 + field.imag**2).sum(axis=-1))
