"""Physical optics on flat facets, as torch functions that are differentiable in their corners.

Each lit facet reflects the plane wave as an endless array of its cell would. The incident and
reflected fields together are the currents J = n x H and M = E x n, and toward r those radiate

    q . F = -jk / sqrt(4 pi)  integral of (q . eta J + (r x q) . M) e^{jk r.r'} dS

in the polarisation q. The RCS is |F|^2. The phase is linear over a facet, so its integral is a
product of two sincs. The incident part makes the shadow, and sends nothing back to the source.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.linalg import cross
from torch.nn.functional import embedding_bag, normalize

from meta_opt.solvers.bent.table import SIDE, ReflectionTable
from meta_opt.solvers.periodic.layers import Wave

_VALUES = 2**20  # phases that are held at once
_CORNERS = torch.tensor([0, 1, SIDE, SIDE + 1])


class Facets(NamedTuple):
    centres_m: Tensor
    """``(facets, xyz)``."""
    sides_m: Tensor
    """``(facets, 2, xyz)``: along the panel's x, and along its y."""

    @classmethod
    def of(cls, corners_m: Tensor | np.ndarray) -> Facets:
        """From a grid ``(rising y, rising x, xyz)``, row by row."""
        grid = torch.as_tensor(corners_m)
        a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, :-1], grid[1:, 1:]
        sides = torch.stack([b - a + d - c, c - a + d - b], dim=-2) / 2
        return cls(((a + b + c + d) / 4).reshape(-1, 3).float(), sides.reshape(-1, 2, 3).float())


def source_of(wave: Wave) -> Tensor:
    """The unit vector toward where the wave comes from."""
    return torch.tensor([*-wave.slant, np.cos(np.radians(wave.theta_deg))]).float()


def _tilted(axes: Tensor, normal: Tensor, toward: Tensor) -> Tensor:
    """Two axes ``(..., 2, xyz)``, after the least turn that takes their `normal` to `toward`."""
    normal, toward = normal[..., None, :], toward[..., None, :]
    cosine = (toward * normal).sum(-1, keepdim=True).clamp(min=0)
    return axes - (axes * toward).sum(-1, keepdim=True) * (toward + normal) / (1 + cosine)


def _polarisations(wave: Wave, toward: Tensor) -> Tensor:
    """TE and TM ``(..., 2, xyz)`` in any direction, by Ludwig's third definition."""
    x, y = wave.heading
    level = torch.tensor([[-y, x, 0], [x, y, 0]]).float()
    return _tilted(level, torch.tensor([0.0, 0, 1]), toward)


def _looked_up(table: ReflectionTable, codes: Tensor, places: Tensor) -> Tensor:
    """The reflection ``(facets, n_freq, 4)``, bilinear between the table's points."""
    places = ((places / table.reach + 1) * (SIDE - 1) / 2).clamp(0, SIDE - 1)
    first = places.detach().long().clamp(max=SIDE - 2)
    x, y = (places - first).unbind(-1)
    weights = torch.stack([(1 - x) * (1 - y), (1 - x) * y, x * (1 - y), x * y], dim=-1)
    rows = ((codes * SIDE + first[:, 0]) * SIDE + first[:, 1])[:, None] + _CORNERS
    values = torch.view_as_real(torch.from_numpy(table.values)).flatten(3).flatten(0, 2)
    found = embedding_bag(rows, values, per_sample_weights=weights, mode="sum")
    return torch.view_as_complex(found.reshape(len(rows), -1, 4, 2))


def currents(facets: Facets, codes: Tensor, table: ReflectionTable, wave: Wave) -> list[Tensor]:
    """eta J and M times each facet's area, for the panel and for metal in its place.

    Both are ``(facets, n_freq, TE or TM, 6)``. `codes` has each facet's kind of cell.
    """
    source, area = source_of(wave), cross(*facets.sides_m.unbind(1))
    normal, x = normalize(area, dim=-1), normalize(facets.sides_m[:, 0], dim=-1)
    axes, cosine = torch.stack([x, cross(normal, x)], dim=1), (normal @ source)[:, None]
    leaving = 2 * cosine * normal - source
    incident, lit = _polarisations(wave, source), (area * (cosine > 0))[:, None]

    def of_waves(field: Tensor, heading: Tensor) -> Tensor:
        return torch.cat([cross(lit, cross(heading[:, None], field)), cross(field, lit)], dim=-1)

    shadow = of_waves(incident[None], -source[None]).reshape(-1, 1, 12)
    arriving = _tilted(axes, normal, source) @ incident.T
    reflected = of_waves(_tilted(axes, normal, leaving), leaving)
    by_entry = torch.einsum("nic,njp->nijpc", reflected, arriving).reshape(-1, 4, 12) + 0j
    reflection = _looked_up(table, codes, -(axes @ source) / (1 + cosine.clamp(min=0)))
    metal = (shadow - by_entry[:, :1] - by_entry[:, 3:]).expand(-1, reflection.shape[1], -1)
    return [each.unflatten(-1, (2, 6)) for each in (shadow + reflection @ by_entry, metal)]


def radiated(
    facets: Facets, sheets: list[Tensor], wave: Wave, k_per_m: Tensor, toward: Tensor
) -> Tensor:
    """The far field in metres, ``(sheets, n_freq, directions, incident, received)``, TE then TM.

    `sheets` are `currents`, and `toward` is unit vectors ``(1 or n_freq, directions, xyz)``.
    """
    k, source, fields = k_per_m[:, None, None], source_of(wave), []
    for some in toward.split(max(1, _VALUES // (len(k) * len(facets.centres_m))), dim=1):
        change = some + source
        # The floor keeps sin(x) / x and its slope finite.
        x, y = (
            k * ((change @ side.T / 2).square() + (1e-3 / k.max()) ** 2).sqrt()
            for side in facets.sides_m.unbind(1)
        )
        size, phase = x.sin() * y.sin() / (x * y), k * (change @ facets.centres_m.T)
        weights = torch.complex(size * phase.cos(), size * phase.sin())
        sums = torch.stack([weights @ each.flatten(2).transpose(0, 1) for each in sheets])
        received = _polarisations(wave, some)
        received = torch.cat([received, cross(some[..., None, :], received)], dim=-1)
        fields.append((sums.unflatten(-1, (2, 1, 6)) * received[..., None, :, :]).sum(-1))
    return torch.cat(fields, dim=2) * (-1j / np.sqrt(4 * np.pi) * k[..., None])
