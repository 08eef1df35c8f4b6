"""What a stack could do at best, by an equivalent circuit: a cheap guide to which to polish.

Each film of each cell is two series RLC branches in shunt. They are held to what a pattern can
draw: together they conduct no more than the whole film, a branch that uses a share g of it has at
least the inductance of strips that wide, and its capacitance is bounded by the narrowest gap.
Impedances are in units of eta0, and lengths in units of the period.
"""

from collections.abc import Sequence

import numpy as np
import torch

from meta_opt.geometry.stack import Dielectric, Stack
from meta_opt.problems.design_settings import DesignSettings
from meta_opt.problems.objectives.bands import band_hz
from meta_opt.problems.objectives.criteria import Preference
from meta_opt.solvers.periodic.layers import permittivity, wavenumber
from meta_opt.solvers.vacuum import per_eta0
from meta_opt.study.design.starts import search_criteria

_BRANCHES, _STARTS, _STEPS, _FREQUENCIES = 2, 2, 70, 15
_HARD = 1e7  # a sharpness at which a soft maximum is the maximum
_MOST_INDUCTANCE = 2.5  # over that of straight strips
_FRINGE = 0.06  # how far a gap's field reaches into the layers, in periods


def _chain(layers: Sequence[Dielectric], stack: Stack, k0: np.ndarray) -> np.ndarray:
    """The ABCD matrix of some layers: ``(n_freq, 2, 2)``."""
    matrix = np.tile(np.eye(2, dtype=complex), (len(k0), 1, 1))
    for layer in layers:
        index = np.sqrt(permittivity(layer))
        phase = k0 * index * layer.thickness_mm / stack.lattice.unit_mm
        cos, sin = np.cos(phase), 1j * np.sin(phase)
        matrix = matrix @ np.array([[cos, sin / index], [sin * index, cos]]).transpose(2, 0, 1)
    return matrix


def _effective_eps_r(layers: Sequence[Dielectric], stack: Stack) -> float:
    """The permittivity that a gap's field meets on one side. `layers` begin at the film."""
    effective = 1.0
    for layer in reversed(layers):
        effective += (layer.eps_r - effective) * -np.expm1(
            -layer.thickness_mm / stack.lattice.unit_mm / _FRINGE
        )
    return effective


def _mean_preference(settings: DesignSettings) -> Preference:
    """One search of stacks serves all goals, so it takes the mean of their weights."""
    weights = np.zeros(len(settings.listed_objectives))
    for goal in settings.goals:
        weights[: len(goal.preference.weights)] += goal.preference.weights
    return Preference((weights / len(settings.goals)).tolist())


def best_scores_db(stacks: Sequence[Stack], settings: DesignSettings) -> np.ndarray:
    """How well each stack's best circuit meets a study's objectives and constraints.

    Args:
        stacks: They have one period, and equally many films.
        settings: The study's criteria, feature rule and caution about coupling.

    Returns:
        One score for each stack, the higher the better. With the default objectives and no
        constraints, it is the worst reduction in the band.
    """
    criteria, preference = search_criteria(settings), _mean_preference(settings)
    freq_hz, cells = band_hz(settings.band_pieces, _FREQUENCIES), settings.cell_count
    # Cells of one pattern share one circuit, and do not couple.
    circuits, caution = (1, 0.0) if settings.is_one_pattern else (cells, settings.full_wave.caution)
    first, k0 = stacks[0], wavenumber(stacks[0], freq_hz)
    films = len(first.films_ohms)
    spacers = [each.spacers for each in stacks]
    chains = torch.tensor(np.array([[_chain(g, first, k0) for g in each] for each in spacers]))
    chains = chains.to(torch.complex64).permute(1, 3, 4, 0, 2)[..., None, None, :]
    effective = [
        [
            (_effective_eps_r(each[k][::-1], first) + _effective_eps_r(each[k + 1], first)) / 2
            for k in range(films)
        ]
        for each in spacers
    ]
    ohms, eps = (
        torch.tensor(np.real(each), dtype=torch.float32)[:, None, None, :, None]
        for each in (per_eta0(np.array([each.films_ohms for each in stacks])), np.array(effective))
    )
    patch = 2 / np.pi * -np.log(np.sin(np.pi / 2 * settings.min_feature_mm / first.side_mm))
    omega = torch.tensor(k0, dtype=torch.float32)

    def response(x: torch.Tensor) -> torch.Tensor:
        """The cells' vectors ``(stacks, starts, cells, values)``."""
        share = torch.nn.functional.pad(x[0], (0, 1)).softmax(dim=-1)[..., :-1].clamp(min=0.01)
        strips = -torch.sin(np.pi / 2 * share).log() / (2 * np.pi) + 0.01
        inductance = strips * (1 + (_MOST_INDUCTANCE - 1) * x[1].sigmoid())
        elastance = (1 + torch.exp(-x[2])) / (eps * patch * share**0.3)
        reactance = omega * inductance[..., None] - elastance[..., None] / omega
        resistance = (ohms / share)[..., None]
        size = resistance**2 + reactance**2
        admittance = torch.complex((resistance / size).sum(dim=-2), (-reactance / size).sum(dim=-2))
        volts, amps = chains[-1, 0, 1], chains[-1, 1, 1]
        for film in reversed(range(films)):
            amps, (top, bottom) = amps + admittance[..., film, :] * volts, chains[film]
            volts, amps = top[0] * volts + top[1] * amps, bottom[0] * volts + bottom[1] * amps
        gamma = (volts - amps) / (volts + amps)
        return criteria.from_normal(gamma.expand(-1, -1, cells, -1))

    # Every stack has the same starts, so that its figure does not depend on its batch.
    start = np.random.default_rng(0).normal(-0.5, 1, (3, 1, _STARTS, circuits, films, _BRANCHES))
    start[:, :, 0] = 0.9 * start[:, :, 0, :1] + 0.1 * start[:, :, 0]  # begins as an absorber
    x = torch.tensor(start.repeat(len(stacks), axis=1), dtype=torch.float32, requires_grad=True)
    optimiser = torch.optim.Adam([x], lr=0.3, betas=(0.8, 0.95))
    visited = []
    for elapsed in np.linspace(0, 1, _STEPS):
        optimiser.param_groups[0]["lr"] = 0.4 * (1.05 - elapsed)
        vectors, sharpness = response(x), 0.3 + 2.7 * elapsed
        visited.append(vectors.detach())
        optimiser.zero_grad()
        criteria.loss(vectors, freq_hz, preference, sharpness, caution=caution).sum().backward()
        optimiser.step()
    losses = criteria.loss(torch.cat(visited, dim=1), freq_hz, preference, _HARD, caution=caution)
    return -losses.amin(dim=1).double().numpy()
