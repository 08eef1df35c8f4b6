"""All that one cell does to a plane wave: both polarisations, both sides, and diffraction."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from meta_opt.errors import InputError
from meta_opt.geometry.patterns import as_films
from meta_opt.geometry.stack import DEFAULT_STACK, Stack
from meta_opt.progress import Progress, quietly
from meta_opt.solvers.periodic.cell import check_corners, domain_of, solve_cell
from meta_opt.solvers.periodic.grid_refinement import Solution, level_of, refine_cell, warn_if_short
from meta_opt.solvers.periodic.layers import NORMAL, Wave, checked_frequencies
from meta_opt.solvers.periodic.orders import solve_orders
from meta_opt.solvers.periodic.settings import Accuracy
from meta_opt.solvers.periodic.sweep import Model
from meta_opt.solvers.polarisation import passive, polarised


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
    pattern: np.ndarray,
    freq_hz: np.ndarray,
    stack: Stack,
    wave: Wave,
    accuracy: Accuracy,
    progress: Progress = quietly,
) -> np.ndarray:
    """An open stack's S matrix in the wave's own polarisation: ``(n_freq, 2, 2)``."""
    if stack.backing != "open":
        raise InputError("a stack with a metal backing has one port; write an .s1p")
    turned = stack.model_copy(update={"layers": stack.layers[::-1]})
    behind = pattern[::-1] if len(stack.films_ohms) > 1 else pattern
    front, back = (
        scatter_wave(cell, freq_hz, layers, wave, accuracy, progress)
        for cell, layers in ((pattern, stack), (behind, turned))
    )
    rows = [[front.reflection, back.transmission], [front.transmission, back.reflection]]
    return np.array(rows)[..., int(not wave.is_te)].transpose(2, 0, 1)


def scatter_wave(
    pattern: np.ndarray,
    freq_hz: np.ndarray,
    stack: Stack,
    wave: Wave,
    accuracy: Accuracy,
    progress: Progress = quietly,
) -> Scattering:
    """As `scatter` for one incident polarisation, and so without its last axis."""
    freq_hz = checked_frequencies(freq_hz, stack, wave)
    cell = _checked_cell(pattern, freq_hz, stack, wave)
    solution = solve_waves(cell, freq_hz, stack, accuracy, wave, progress)
    warn_if_short([solution], accuracy)
    values = solution.gamma
    return Scattering(values[:, :2], values[:, 2:4], values[:, 4].real)


def reflect_cells(
    patterns: Sequence[np.ndarray] | np.ndarray,
    freq_hz: np.ndarray,
    stack: Stack = DEFAULT_STACK,
    accuracy: Accuracy = "standard",
    wave: Wave = NORMAL,
    progress: Progress = quietly,
) -> np.ndarray:
    """The specular reflection of a few cells in both polarisations, as a panel's RCS needs it.

    The cells may differ in their pixels. Otherwise the arguments and errors are those of
    `solve_cells`. Returns ``(cells, co or cross, n_freq)``.
    """
    freq_hz = checked_frequencies(freq_hz, stack, wave)
    cells = [_checked_cell(each, freq_hz, stack, wave) for each in patterns]
    solutions = [reflect_cell(each, freq_hz, stack, accuracy, wave, progress) for each in cells]
    warn_if_short(solutions, accuracy)
    return np.array([each.gamma.T for each in solutions])


def reflect_cell(
    cell: np.ndarray,
    freq_hz: np.ndarray,
    stack: Stack,
    accuracy: Accuracy,
    wave: Wave,
    progress: Progress = quietly,
) -> Solution:
    """`solve_cell` in both polarisations: ``(n_freq, co or cross)``."""
    if cell.all() or domain_of(cell, stack, wave).is_mirrored:
        gamma, change = solve_cell(cell, freq_hz, stack, accuracy, wave, progress)
        return Solution(polarised(gamma).T, change)
    values, change = solve_waves(cell, freq_hz, stack, accuracy, wave, progress)
    return Solution(values[:, [0, 1] if wave.is_te else [1, 0]], change)


def _checked_cell(pattern: np.ndarray, freq_hz: np.ndarray, stack: Stack, wave: Wave) -> np.ndarray:
    cell = as_films(pattern, len(stack.films_ohms))
    if cell.ndim != 3:
        raise InputError(f"give one cell, not patterns of the shape {np.shape(pattern)}")
    check_corners(cell, freq_hz, stack, wave)
    return cell


def solve_waves(
    cell: np.ndarray,
    freq_hz: np.ndarray,
    stack: Stack,
    accuracy: Accuracy,
    wave: Wave,
    progress: Progress = quietly,
) -> Solution:
    """Five columns: reflected TE and TM, transmitted TE and TM, and the diffracted power."""
    domain, tolerance = domain_of(cell, stack, wave), level_of(accuracy).tolerance ** 2

    def solve(
        factor: int, coarse: Model | None, wanted: np.ndarray, advance: Callable[[int], None]
    ) -> tuple[np.ndarray, Model]:
        on_grid = domain.refined(stack, freq_hz, factor)
        orders, model = solve_orders(*on_grid, stack.films_ohms, tolerance, coarse, wanted, advance)
        return np.c_[orders.specular.reshape(-1, 4), orders.diffracted], model

    values, change = refine_cell(solve, domain, freq_hz, accuracy, progress)
    excess = float(np.linalg.norm(values[:, :2], axis=1).max()) - 1
    values[:, :2] = passive(values[:, :2].T).T
    return Solution(values, max(change, excess))
