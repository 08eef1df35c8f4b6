"""What a model returns for some cells, and how an objective reads it.

Every model gives each cell one flat vector of complex amplitudes, laid out as a `Sampling` says.
The vector is linear in the cell's currents, so a cheap model's can be corrected by adding a dearer
one's difference. A `Response` presents the part of it that one objective or constraint asks for.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from meta_opt.errors import InputError
from meta_opt.geometry.deviation import Deviation
from meta_opt.geometry.symmetry import LEFT_RIGHT, TOP_BOTTOM, Symmetry
from meta_opt.solvers.periodic.layers import ALONG_Y, NORMAL, Wave

_Mix = Mapping[int, float]
"""An amplitude, as weights on some of a sampling's rows. Empty where it is zero."""


class Condition(NamedTuple):
    """One solve of a cell: an incident wave, on the nominal cell or at a corner of tolerance."""

    wave: Wave = NORMAL
    deviation: Deviation = Deviation()

    @property
    def is_plain(self) -> bool:
        """Whether it is the nominal cell at normal incidence."""
        return not self.wave.theta_deg and self.deviation == Deviation()


class Channel(NamedTuple):
    """One of the four specular waves that leave a cell."""

    is_transmitted: bool = False
    is_cross: bool = False


@dataclass(frozen=True, eq=False)
class Sampling:
    """A cell's vector has a row for each channel and condition, and a value for each frequency.

    Channels vary slowest and frequencies fastest. The first row is Γ at normal incidence along x.
    """

    freq_hz: np.ndarray
    conditions: tuple[Condition, ...] = (Condition(),)
    channels: tuple[Channel, ...] = (Channel(),)

    @property
    def rows(self) -> list[tuple[Channel, Condition]]:
        return [(channel, each) for channel in self.channels for each in self.conditions]

    def at(self, freq_hz: np.ndarray) -> Sampling:
        return replace(self, freq_hz=freq_hz)


def as_solved(wave: Wave, symmetry: Symmetry) -> tuple[Wave, ...]:
    """The waves that must be solved for this one, on a cell of that symmetry."""
    if not wave.theta_deg:
        return (NORMAL,) if symmetry.is_isotropic else (NORMAL, ALONG_Y)
    if symmetry.is_isotropic and symmetry.is_quarter and wave.phi_deg % 90 == 0:
        return (wave._replace(phi_deg=90 * wave.is_te),)  # which has its field along x
    return (wave,)


def may_turn(wave: Wave, symmetry: Symmetry) -> bool:
    """Whether a solved wave can leave such a cell in the other polarisation."""
    if not wave.theta_deg:
        return not (symmetry.is_isotropic or {LEFT_RIGHT, TOP_BOTTOM} & {*symmetry.operations})
    mirror = {0: TOP_BOTTOM, 90: LEFT_RIGHT}.get(wave.phi_deg % 180)  # type: ignore[call-overload]
    return mirror not in symmetry.operations


class Selection:
    """Where one objective's waves and frequencies lie in a sampling.

    Waves that the symmetry makes alike are kept once.
    """

    def __init__(
        self,
        sampling: Sampling,
        symmetry: Symmetry,
        conditions: Sequence[Condition],
        is_in_band: np.ndarray,
    ) -> None:
        self._symmetry, self._asked = symmetry, conditions
        self._row = {each: k for k, each in enumerate(sampling.rows)}
        self.row_count, self.freq_hz = len(self._row), torch.tensor(sampling.freq_hz[is_in_band])
        self.points = None if is_in_band.all() else torch.tensor(np.flatnonzero(is_in_band))
        unlike = {
            repr([self._mix(each, channel) for channel in _CHANNELS]): each
            for each in conditions[::-1]
        }
        self.conditions = sorted(unlike.values(), key=conditions.index)
        self.mixes = {
            channel: [self._mix(each, channel) for each in self.conditions] for channel in _CHANNELS
        }

    def _mix(self, condition: Condition, channel: Channel) -> _Mix:
        wave, deviation = condition
        solved = as_solved(wave, self._symmetry)

        def row(leaving: Channel, incident: Wave) -> int | None:
            return self._row.get((leaving, Condition(incident, deviation)))

        if len(solved) == 1:
            return {} if (found := row(channel, solved[0])) is None else {found: 1.0}
        # At normal incidence, any polarisation is a sum of those along x and along y.
        incident, leaving = wave.field, wave._replace(is_te=wave.is_te ^ channel.is_cross).field
        weights = {
            row(Channel(channel.is_transmitted, i != j), solved[j]): leaving[i] * incident[j]
            for i, j in np.ndindex(2, 2)
        }
        return {k: float(each) for k, each in weights.items() if k is not None and each}

    def matrix_mixes(self, is_transmitted: bool) -> list[_Mix]:
        """For each direction of incidence: TE from TE, TE from TM, TM from TE and TM from TM."""
        directions = dict.fromkeys(
            (each.wave._replace(is_te=False), each.deviation) for each in self._asked
        )
        mixes = [
            self._mix(
                Condition(wave._replace(is_te=incident), deviation),
                Channel(is_transmitted, leaving != incident),
            )
            for wave, deviation in directions
            for leaving in (True, False)
            for incident in (True, False)
        ]
        if not all(mixes[::4] + mixes[3::4]):
            raise InputError("a 2 x 2 matrix needs polarisation: both, and an open stack for t")
        return mixes


_CHANNELS = [Channel(False, False), Channel(False, True), Channel(True, False), Channel(True, True)]


@dataclass(frozen=True, eq=False)
class Response:
    """What some cells do to one objective's waves, at its frequencies.

    Amplitudes are complex torch tensors ``(..., cells, waves, n_freq)``, and their squares are
    shares of the incident power. A wave is one direction of incidence in one polarisation.
    """

    values: torch.Tensor
    """Each cell's vector: ``(..., cells, rows * n_freq)``."""
    selection: Selection
    uncertainty: torch.Tensor | None = None
    """How far a surrogate may be off in each cell's Γ: ``(..., cells)``."""
    coupling: torch.Tensor | None = None
    """What unlike neighbours add to a panel's vector, where that is known: ``(..., 1, values)``."""
    caution: float = 0.0
    """Until then, the coupling is taken as this times |Γ0 - Γ1|^2 / 4, in the worst direction."""

    @property
    def freq_hz(self) -> torch.Tensor:
        return self.selection.freq_hz

    @cached_property
    def co(self) -> torch.Tensor:
        """Γ: the reflection in the incident polarisation."""
        return self.amplitudes(Channel())

    @cached_property
    def cross(self) -> torch.Tensor:
        """The reflection in the other polarisation."""
        return self.amplitudes(Channel(is_cross=True))

    @property
    def reflection(self) -> torch.Tensor:
        """``(..., cells, directions, n_freq, leaving, incident)``, where 0 is TE and 1 is TM."""
        return self._matrix(False)

    @property
    def transmission(self) -> torch.Tensor:
        """Likewise, referred to the bottom of an open stack."""
        return self._matrix(True)

    def amplitudes(self, channel: Channel, values: torch.Tensor | None = None) -> torch.Tensor:
        """One channel of the cells' vectors, or of other `values` that are laid out alike."""
        return self._mixed(self.values if values is None else values, self.selection.mixes[channel])

    def power(self, is_transmitted: bool, values: torch.Tensor | None = None) -> torch.Tensor:
        """The reflected or the transmitted power, in both polarisations together."""
        co, cross = (Channel(is_transmitted, is_cross) for is_cross in (False, True))
        power = squared(self.amplitudes(co, values))
        is_turned = any(self.selection.mixes[cross])
        return power + squared(self.amplitudes(cross, values)) if is_turned else power

    def _matrix(self, is_transmitted: bool) -> torch.Tensor:
        mixed = self._mixed(self.values, self.selection.matrix_mixes(is_transmitted))
        return mixed.unflatten(-2, (-1, 2, 2)).movedim(-1, -3)

    def _mixed(self, values: torch.Tensor, mixes: Sequence[_Mix]) -> torch.Tensor:
        rows, points = values.unflatten(-1, (self.selection.row_count, -1)), self.selection.points
        rows = rows if points is None else rows.index_select(-1, points)
        if list(mixes) == [{k: 1.0} for k in range(len(mixes))]:
            return rows[..., : len(mixes), :]
        zero = torch.zeros_like(rows[..., 0, :])
        sums = [sum((w * rows[..., k, :] for k, w in each.items()), zero) for each in mixes]
        return torch.stack(sums, dim=-2)


def squared(amplitude: torch.Tensor) -> torch.Tensor:
    """|amplitude|^2, kept off zero so that its logarithm and its root have slopes."""
    return amplitude.real**2 + amplitude.imag**2 + 1e-20
