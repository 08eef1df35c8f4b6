"""The unpatterned layers as transmission lines, and the conventions of every periodic solver.

Time dependence is e^{+jwt}: a lossy dielectric has eps = eps_r (1 - j tan_delta), and bare metal
reflects -1. A mode decays as e^{-gamma z}, where gamma = sqrt(k^2 - k0^2 eps) has no negative
real or imaginary part. Reflection is referred to the top surface of the stack. Impedances are in
units of eta0 and lengths in units of the period along x. A wavenumber k0 may be complex, with a
negative imaginary part.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from meta_opt.errors import InputError
from meta_opt.geometry.stack import Dielectric, Stack
from meta_opt.solvers.periodic.settings import MAX_FREQUENCIES, MAX_THETA_DEG
from meta_opt.solvers.vacuum import C0_M_PER_S, per_eta0

MAX_WAVELENGTHS = 4
# Metal backing hides the film as the frequency falls. Without it, single precision sets a limit.
_OPEN_SMALLEST_K0 = 0.01
# Zero frequency is taken as this limit, where the stack is 1e-9 of a radian thick.
_SMALLEST_K0 = 1e-9
# Keeps gamma off zero at the exact onset of a grating lobe.
_TRACE_OF_LOSS = 1e-14


class Wave(NamedTuple):
    """An incident plane wave. Seen from the lit side, it travels toward the azimuth phi.

    Along the stack, a TM field points to (cos phi, sin phi) and a TE field to (-sin phi, cos phi),
    for the incident wave and for all that leave.
    """

    theta_deg: float = 0.0
    phi_deg: float = 0.0
    is_te: bool = False

    @classmethod
    def coming_from(cls, theta_deg: float, phi_deg: float, is_te: bool = False) -> Wave:
        """The wave of a radar in this direction. A negative theta lies on the other side."""
        return cls(float(abs(theta_deg)), float(phi_deg + 180 * (theta_deg > 0)) % 360, is_te)

    @property
    def heading(self) -> np.ndarray:
        """(cos phi, sin phi), with exact zeros along the axes."""
        phi = np.radians(self.phi_deg)
        return np.round([np.cos(phi), np.sin(phi)], 15)

    @property
    def field(self) -> np.ndarray:
        x, y = self.heading
        return np.array([-y, x] if self.is_te else [x, y])

    @property
    def slant(self) -> np.ndarray:
        """(kx, ky) over k0."""
        return np.sin(np.radians(self.theta_deg)) * self.heading

    @property
    def mirrors(self) -> tuple[bool, bool]:
        """Whether the solver can put mirrors across y and across x, if the pattern has them."""
        along_x, along_y = (self.slant == 0) & (self.field[1] == 0)
        return bool(along_y), bool(along_x)


NORMAL = Wave()
"""From straight above, with the field along x."""
ALONG_Y = Wave(is_te=True)


def wavenumber(stack: Stack, freq_hz: np.ndarray) -> np.ndarray:
    """Free-space wavenumber k0 times the period along x."""
    return np.maximum(2 * np.pi * freq_hz / C0_M_PER_S * stack.lattice.unit_mm * 1e-3, _SMALLEST_K0)


def grating_onset_hz(stack: Stack, theta_deg: float = 0.0, is_centred: bool = False) -> float:
    """The lowest frequency with a grating lobe in air; see `Lattice.onset_wavelength_mm`."""
    return C0_M_PER_S / (stack.lattice.onset_wavelength_mm(theta_deg, is_centred) * 1e-3)


def passed_share(stack: Stack) -> float:
    """The share of the power that the backing passes, of what it takes at normal incidence."""
    if not stack.transmits or isinstance(stack.backing, str):
        return float(stack.transmits)
    return 1 / (1 + (1 / per_eta0(stack.backing.sheet_ohms)).real)


def permittivity(layer: Dielectric) -> complex:
    return layer.eps_r * (1 - 1j * layer.tan_delta)


def period_in_wavelengths(stack: Stack, freq_hz: np.ndarray) -> float:
    """The longer period, at the highest frequency and in the densest layer."""
    index = max((abs(permittivity(layer)) for layer in stack.dielectrics), default=1) ** 0.5
    longer = max(stack.lattice) / stack.lattice.unit_mm
    return float(wavenumber(stack, freq_hz).real.max() * longer * index / (2 * np.pi))


def checked_frequencies(freq_hz: np.ndarray, stack: Stack, wave: Wave = NORMAL) -> np.ndarray:
    """`freq_hz` as a float vector, if the solver can take it on this stack and at this angle."""
    if not 0 <= wave.theta_deg <= MAX_THETA_DEG:
        raise InputError(f"theta must be from 0 to {MAX_THETA_DEG} degrees, got {wave.theta_deg:g}")
    if not abs(wave.phi_deg) <= 360:
        raise InputError(f"phi must be from -360 to 360 degrees, got {wave.phi_deg:g}")
    freq_hz = np.atleast_1d(np.asarray(freq_hz, float))
    if freq_hz.ndim != 1 or not 0 < len(freq_hz) <= MAX_FREQUENCIES:
        raise InputError(f"give a list of 1 to {MAX_FREQUENCIES:,} frequencies")
    if not (np.isfinite(freq_hz) & (freq_hz >= 0)).all():
        raise InputError("frequencies must be finite and not negative")
    if 0 < freq_hz.max() < 1e4:
        raise InputError(f"freq_hz is in Hz, but the highest given is {freq_hz.max():g}")
    if period_in_wavelengths(stack, freq_hz) > MAX_WAVELENGTHS:
        raise InputError(
            f"at {freq_hz.max() / 1e9:g} GHz the period of {max(stack.lattice):g} mm is more "
            f"than {MAX_WAVELENGTHS} wavelengths in the densest layer, which is the solver's limit"
        )
    smallest_k0 = _OPEN_SMALLEST_K0 * stack.lattice.unit_mm / min(stack.lattice)
    if stack.transmits and wavenumber(stack, freq_hz).min() < smallest_k0:
        lowest_ghz = smallest_k0 / wavenumber(stack, np.array(1e9))
        backing = "an open backing" if stack.backing == "open" else "a backing that transmits"
        raise InputError(f"with {backing} and this period, start above {lowest_ghz:.3g} GHz")
    return freq_hz


def check_two_ports(stack: Stack) -> None:
    """Raises `InputError` unless a wave can pass the stack."""
    if not stack.transmits:
        raise InputError("a stack with a metal backing has one port; write an .s1p")


def _line(eps: complex, k: np.ndarray, k0: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Propagation constant ``(...)`` and the TE and TM admittances ``(2, ...)`` of one medium."""
    gamma = np.sqrt(k**2 - k0**2 * (eps - 1j * _TRACE_OF_LOSS))
    return gamma, np.stack([gamma / (1j * k0), 1j * k0 * eps / gamma])


def _through(
    stack: Stack, layers: Iterable[Dielectric], k: np.ndarray, k0: np.ndarray, load: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Carry a load's (voltage, current) ``(2, 2, ...)`` back through `layers`.

    Each ABCD matrix is scaled by e^{-gamma d}, so nothing overflows; the total scale is returned.
    """
    volts, amps = load
    scale = np.ones_like(volts[0])
    for layer in layers:
        gamma, admittance = _line(permittivity(layer), k, k0)
        depth = gamma * layer.thickness_mm / stack.lattice.unit_mm
        sinh = -np.expm1(-2 * depth) / 2
        cosh = 1 - sinh
        volts, amps = (
            cosh * volts + sinh / admittance * amps,
            sinh * admittance * volts + cosh * amps,
        )
        scale = scale * np.exp(-depth)
    return np.stack([volts, amps]), scale


def _backed(stack: Stack, k0: np.ndarray, air: np.ndarray) -> np.ndarray:
    """The (voltage, current) at the bottom of the stack, given those of the `air` behind it."""
    if isinstance(stack.backing, str):
        return air if stack.backing == "open" else np.stack([0 * air[0], air[0]])
    freq_hz = k0 * C0_M_PER_S / (2 * np.pi * stack.lattice.unit_mm * 1e-3)
    sheet = per_eta0(stack.backing.impedance(freq_hz))
    return np.stack([sheet * air[0], air[0] + sheet * air[1]])


def plane_impedances(stack: Stack, k: np.ndarray, k0: np.ndarray) -> np.ndarray:
    """Minus the field on one plane, for a unit sheet current of wavenumber `k` on another.

    The planes are the top surface, each film, and the bottom: ``(TE or TM, planes, planes, ...)``.
    On its own plane a current sees 1 / (Y_up + Y_down).
    """
    admittance = _line(1, k, k0)[1]
    air = np.stack([np.ones_like(admittance), admittance])
    up, down = [air], [_backed(stack, k0, air)]
    scales = []
    for above, below in zip(stack.spacers, reversed(stack.spacers), strict=True):
        seen, scale = _through(stack, above, k, k0, up[-1])
        up.append(seen)
        scales.append(scale)
        down.insert(0, _through(stack, reversed(below), k, k0, down[0])[0])
    impedances = np.empty((2, len(up), len(up), *admittance.shape[1:]), complex)
    for p, (volts, amps) in enumerate(up):
        share = volts / (amps * down[p][0] + down[p][1] * volts)
        for q, scale in enumerate([np.ones(()), *scales[p:]], start=p):
            share = share * scale
            impedances[:, p, q] = impedances[:, q, p] = share * down[q][0]
    return impedances


def mode_impedances(stack: Stack, k: np.ndarray, k0: np.ndarray) -> np.ndarray:
    """`plane_impedances` among the films alone."""
    return plane_impedances(stack, k, k0)[:, 1:-1, 1:-1]


class Ports(NamedTuple):
    """The plane waves of one wavenumber, on the lit side and behind. Their squares are power.

    If the films carry x where A x = c, with c the incident wave's coupling, then the wave that
    leaves by any port is `bare` - c^T x, with that port's c.
    """

    bare: np.ndarray
    """What leaves the stack with no film: ``(TE or TM, side, ...)``."""
    coupling: np.ndarray
    """c = sqrt(2 Y0) Z(side, film): ``(TE or TM, side, films, ...)``; zero if evanescent."""

    @classmethod
    def of(cls, stack: Stack, k: np.ndarray, k0: np.ndarray) -> Ports:
        outer = plane_impedances(stack, k, k0)[:, [0, -1]]
        air = _line(1, k, k0)[1]
        air = (air if np.iscomplexobj(k0) else air.real) * (np.real(k) < np.real(k0))
        admittance = np.stack([air, air * stack.transmits], axis=1)
        bare = 2 * admittance * outer[:, :, 0]
        bare[:, 0] -= 1
        return cls(bare, np.sqrt(2 * admittance[:, :, None]) * outer[:, :, 1:-1])


@dataclass(frozen=True)
class Specular:
    """How a mean current on a lone film reaches the reflected wave; arrays are ``(n_freq,)``.

    The methods are plain arithmetic, so the fields may be NumPy arrays or torch tensors.
    """

    bare: Any
    """Reflection with no film."""
    coupling: Any
    """t^2 / 2, where t is the field in the film's plane, with no film, per incident field."""
    impedance: Any
    """The impedance that the mean current sees."""

    @classmethod
    def of(cls, stack: Stack, freq_hz: np.ndarray) -> Specular:
        k0 = wavenumber(stack, freq_hz)
        bare, coupling = Ports.of(stack, 0 * k0, k0)
        return cls(bare[0, 0], coupling[0, 0, 0] ** 2, mode_impedances(stack, 0 * k0, k0)[0, 0, 0])

    def from_current(self, mean_current: Any) -> Any:
        """Reflection, given the mean current that a unit bare field drives (by reciprocity)."""
        return self.bare - self.coupling * mean_current

    def from_admittance(self, admittance: Any) -> Any:
        """Reflection, given the film as a shunt admittance."""
        return self.from_current(admittance / (1 + self.impedance * admittance))
