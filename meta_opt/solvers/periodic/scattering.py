"""All that one cell does to a plane wave: both polarisations, both sides, and diffraction."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from meta_opt.errors import InputError
from meta_opt.geometry.patterns import as_films
from meta_opt.geometry.stack import DEFAULT_STACK, Stack
from meta_opt.solvers.periodic.domain import Domain
from meta_opt.solvers.periodic.ladder import Solution, climb, level_of, warn_if_short
from meta_opt.solvers.periodic.layers import Wave, checked_frequencies
from meta_opt.solvers.periodic.orders import solve_orders
from meta_opt.solvers.periodic.settings import Accuracy
from meta_opt.solvers.periodic.sweep import Model


class Scattering(NamedTuple):
    """Amplitudes are specular, and their squares are shares of the incident power.

    Index 0 is TE and 1 is TM. Transmission is referred to the bottom of the stack.
    """

    reflection: np.ndarray
    """``(n_freq, leaving, incident)``."""
    transmission: np.ndarray
    diffracted: np.ndarray
    """The power in all other orders: ``(n_freq, incident)``."""

    @property
    def absorbed(self) -> np.ndarray:
        specular = abs(self.reflection) ** 2 + abs(self.transmission) ** 2
        return 1 - specular.sum(axis=1) - self.diffracted


def scatter(
    pattern: np.ndarray,
    freq_hz: np.ndarray,
    stack: Stack = DEFAULT_STACK,
    theta_deg: float = 0.0,
    phi_deg: float = 0.0,
    accuracy: Accuracy = "standard",
) -> Scattering:
    """Of one whole cell, ``(N, N)`` or ``(films, N, N)``, of any symmetry."""
    waves = [Wave(theta_deg, phi_deg, is_te) for is_te in (True, False)]
    with ThreadPoolExecutor() as pool:
        both = pool.map(lambda wave: scatter_wave(pattern, freq_hz, stack, wave, accuracy), waves)
        return Scattering(*(np.stack(each, axis=-1) for each in zip(*both, strict=True)))


def two_port(
    pattern: np.ndarray, freq_hz: np.ndarray, stack: Stack, wave: Wave, accuracy: Accuracy
) -> np.ndarray:
    """An open stack's S matrix in the wave's own polarisation: ``(n_freq, 2, 2)``."""
    if stack.backing != "open":
        raise InputError("a stack with a metal backing has one port; write an .s1p")
    turned = stack.model_copy(update={"layers": stack.layers[::-1]})
    behind = pattern[::-1] if len(stack.films_ohms) > 1 else pattern
    front, back = (
        scatter_wave(cell, freq_hz, layers, wave, accuracy)
        for cell, layers in ((pattern, stack), (behind, turned))
    )
    rows = [[front.reflection, back.transmission], [front.transmission, back.reflection]]
    return np.array(rows)[..., int(not wave.is_te)].transpose(2, 0, 1)


def scatter_wave(
    pattern: np.ndarray, freq_hz: np.ndarray, stack: Stack, wave: Wave, accuracy: Accuracy
) -> Scattering:
    """As `scatter` for one incident polarisation, and so without its last axis."""
    cell = as_films(pattern, len(stack.films_ohms))
    if cell.ndim != 3:
        raise InputError(f"give one cell, not patterns of the shape {np.shape(pattern)}")
    freq_hz = checked_frequencies(freq_hz, stack, wave)
    domain, tolerance = Domain.of(cell, wave), level_of(accuracy).tolerance ** 2

    def solve(factor: int, coarse: Model | None, wanted: np.ndarray) -> tuple[np.ndarray, Model]:
        on_grid = domain.refined(stack, freq_hz, factor)
        orders, model = solve_orders(*on_grid, stack.films_ohms, tolerance, coarse, wanted)
        return np.c_[orders.specular.reshape(-1, 4), orders.diffracted], model

    solution: Solution = climb(
        solve, domain.period, max(domain.pattern.shape[1:]), freq_hz, accuracy
    )
    warn_if_short([solution], accuracy)
    values = solution.gamma
    return Scattering(values[:, :2], values[:, 2:4], values[:, 4].real)
