"""All that one cell does to a plane wave: both polarisations, both sides, and diffraction."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import NamedTuple

import numpy as np

from meta_opt.errors import InputError
from meta_opt.geometry.patterns import as_films
from meta_opt.geometry.stack import DEFAULT_STACK, Stack
from meta_opt.progress import Progress, quietly
from meta_opt.solvers.periodic.band import Band, Port
from meta_opt.solvers.periodic.cell import (
    check_corners,
    domain_of,
    is_sum_of_mirrored,
    solve_cell,
    solve_domain,
)
from meta_opt.solvers.periodic.domain import Domain
from meta_opt.solvers.periodic.grid_refinement import Solution, warn_if_short
from meta_opt.solvers.periodic.layers import (
    ALONG_Y,
    NORMAL,
    Wave,
    check_two_ports,
    checked_frequencies,
)
from meta_opt.solvers.periodic.orders import has_lobes, orders_of
from meta_opt.solvers.periodic.settings import Accuracy
from meta_opt.solvers.periodic.sweep import Swept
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
    freq_hz = checked_frequencies(freq_hz, stack, waves[0])
    cell = _checked_cell(pattern, freq_hz, stack, *waves)
    solutions = solve_waves(cell, freq_hz, stack, accuracy, waves, threads=2)
    warn_if_short([max(solutions, key=lambda each: each.grid_change)], accuracy)
    return _scattering(np.stack([each.gamma for each in solutions], axis=-1))


def _scattering(values: np.ndarray) -> Scattering:
    return Scattering(values[:, :2], values[:, 2:4], values[:, 4].real)


def two_port(
    pattern: np.ndarray,
    freq_hz: np.ndarray,
    stack: Stack,
    wave: Wave,
    accuracy: Accuracy,
    progress: Progress = quietly,
) -> np.ndarray:
    """The S matrix of a stack that transmits, for its own polarisation: ``(n_freq, 2, 2)``."""
    check_two_ports(stack)
    opened, cell = stack.with_backing_as_film(), as_films(pattern, len(stack.films))
    turned = opened.model_copy(update={"layers": opened.layers[::-1]})
    whole = [np.ones_like(cell[0])] * (len(opened.films) - len(stack.films))
    behind = np.array([*whole, *cell[::-1]]) if len(opened.films) > 1 else pattern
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
    (solution,) = solve_waves(cell, freq_hz, stack, accuracy, [wave], progress)
    warn_if_short([solution], accuracy)
    return _scattering(solution.gamma)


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
    ((values, change),) = solve_waves(cell, freq_hz, stack, accuracy, [wave], progress)
    return Solution(values[:, [0, 1] if wave.is_te else [1, 0]], change)


def _checked_cell(
    pattern: np.ndarray, freq_hz: np.ndarray, stack: Stack, *waves: Wave
) -> np.ndarray:
    cell = as_films(pattern, len(stack.films_ohms))
    if cell.ndim != 3:
        raise InputError(f"give one cell, not patterns of the shape {np.shape(pattern)}")
    for wave in waves:
        check_corners(cell, freq_hz, stack, wave)
    return cell


def solve_waves(
    cell: np.ndarray,
    freq_hz: np.ndarray,
    stack: Stack,
    accuracy: Accuracy,
    waves: Sequence[Wave],
    progress: Progress = quietly,
    threads: int = 1,
) -> list[Solution]:
    """Each wave's five columns: reflected TE and TM, transmitted TE and TM, and diffracted power.

    Where the cell can turn a wave's polarisation, one solve serves both polarisations.
    """
    is_summed = {wave: is_sum_of_mirrored(cell, stack, wave) for wave in waves}
    domains = {}
    for wave in (w for each in waves for w in ((NORMAL, ALONG_Y) if is_summed[each] else [each])):
        domain = domain_of(cell, stack, wave)
        kinds = (wave.is_te,) if domain.is_mirrored else (True, False)
        domains[tuple(wave._replace(is_te=each) for each in kinds)] = domain

    def solve(group: tuple[Wave, ...]) -> list[Solution]:
        return _solve_together(domains[group], freq_hz, accuracy, group, progress)

    with ThreadPoolExecutor(threads) as pool:
        results = list((pool.map if threads > 1 else map)(solve, domains))
    solved = dict(zip(chain(*domains), chain(*results), strict=True))
    return [
        _summed(solved[NORMAL], solved[ALONG_Y], wave) if is_summed[wave] else solved[wave]
        for wave in waves
    ]


def _solve_together(
    domain: Domain,
    freq_hz: np.ndarray,
    accuracy: Accuracy,
    waves: Sequence[Wave],
    progress: Progress,
) -> list[Solution]:
    sides = (False, True) if domain.stack.transmits else (False,)
    ports = [Port(wave.is_te, is_behind) for is_behind in sides for wave in waves]
    columns = [2 * port.is_behind + (not port.is_te) for port in ports]

    def measure(swept: Swept, band: Band | None) -> np.ndarray:
        amplitudes = swept.amplitudes(band)
        values = np.zeros((len(amplitudes), 5, len(waves)), complex)
        values[:, columns] = amplitudes
        for incident in range(len(waves) * has_lobes(swept.tables)):
            values[:, 4, incident] = orders_of(swept, incident, band).diffracted
        return values

    both, change = solve_domain(domain, freq_hz, accuracy, ports, measure, progress, True)
    solutions = []
    for values in np.moveaxis(both, -1, 0):
        excess = float(np.linalg.norm(values[:, :2], axis=1).max()) - 1
        values[:, :2] = passive(values[:, :2].T).T
        solutions.append(Solution(values, max(change, excess)))
    return solutions


def _summed(along_x: Solution, along_y: Solution, wave: Wave) -> Solution:
    """A wave at normal incidence, from its two parts. A mirror keeps those apart, in power too."""
    x, y = along_x.gamma[:, [1, 3, 4]], along_y.gamma[:, [0, 2, 4]]
    parts, leaving = np.stack([x, y], axis=-1) * wave.field, wave._replace
    te, tm = (parts @ leaving(is_te=each).field for each in (True, False))
    values = np.c_[te[:, 0], tm[:, 0], te[:, 1], tm[:, 1], parts[:, 2] @ wave.field]
    return Solution(values, max(along_x.grid_change, along_y.grid_change))
