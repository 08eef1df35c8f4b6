"""The unpatterned layers as transmission lines, and the conventions of every periodic solver.

Time dependence is e^{+jwt}: a lossy dielectric has eps = eps_r (1 - j tan_delta), and bare metal
reflects -1. A mode decays as e^{-gamma z}, where gamma = sqrt(k^2 - k0^2 eps) has no negative
real or imaginary part. Reflection is referred to the top surface of the stack. Impedances are in
units of eta0 and lengths in units of the period.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from meta_opt.errors import InputError
from meta_opt.geometry.stack import Dielectric, Stack
from meta_opt.solvers.periodic.settings import MAX_FREQUENCIES
from meta_opt.solvers.vacuum import C0_M_PER_S

MAX_WAVELENGTHS = 4
# Metal backing hides the film as the frequency falls. Without it, single precision sets a limit.
_OPEN_SMALLEST_K0 = 0.01
# Zero frequency is taken as this limit, where the stack is 1e-9 of a radian thick.
_SMALLEST_K0 = 1e-9
# Keeps gamma off zero at the exact onset of a grating lobe.
_TRACE_OF_LOSS = 1e-14


def wavenumber(stack: Stack, freq_hz: np.ndarray) -> np.ndarray:
    """Free-space wavenumber k0 times the period."""
    return np.maximum(2 * np.pi * freq_hz / C0_M_PER_S * stack.period_mm * 1e-3, _SMALLEST_K0)


def permittivity(layer: Dielectric) -> complex:
    return layer.eps_r * (1 - 1j * layer.tan_delta)


def period_in_wavelengths(stack: Stack, freq_hz: np.ndarray) -> float:
    """At the highest frequency, in the densest layer."""
    index = max((abs(permittivity(layer)) for layer in stack.dielectrics), default=1) ** 0.5
    return float(wavenumber(stack, freq_hz).max() * index / (2 * np.pi))


def checked_frequencies(freq_hz: np.ndarray, stack: Stack) -> np.ndarray:
    """`freq_hz` as a float vector, if the solver can take it on this stack."""
    freq_hz = np.atleast_1d(np.asarray(freq_hz, float))
    if freq_hz.ndim != 1 or not 0 < len(freq_hz) <= MAX_FREQUENCIES:
        raise InputError(f"give a list of 1 to {MAX_FREQUENCIES:,} frequencies")
    if not (np.isfinite(freq_hz) & (freq_hz >= 0)).all():
        raise InputError("frequencies must be finite and not negative")
    if 0 < freq_hz.max() < 1e4:
        raise InputError(f"freq_hz is in Hz, but the highest given is {freq_hz.max():g}")
    if period_in_wavelengths(stack, freq_hz) > MAX_WAVELENGTHS:
        raise InputError(
            f"at {freq_hz.max() / 1e9:g} GHz the period of {stack.period_mm:g} mm is more than "
            f"{MAX_WAVELENGTHS} wavelengths in the densest layer, which is the solver's limit"
        )
    if stack.backing == "open" and wavenumber(stack, freq_hz).min() < _OPEN_SMALLEST_K0:
        lowest_ghz = _OPEN_SMALLEST_K0 / wavenumber(stack, np.array(1e9))
        raise InputError(f"with an open backing and this period, start above {lowest_ghz:.3g} GHz")
    return freq_hz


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
        depth = gamma * layer.thickness_mm / stack.period_mm
        sinh = -np.expm1(-2 * depth) / 2
        cosh = 1 - sinh
        volts, amps = (
            cosh * volts + sinh / admittance * amps,
            sinh * admittance * volts + cosh * amps,
        )
        scale = scale * np.exp(-depth)
    return np.stack([volts, amps]), scale


def _seen_from_film(stack: Stack, k: np.ndarray, k0: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    admittance = _line(1, k, k0)[1]
    air = np.stack([np.ones_like(admittance), admittance])
    backing = np.stack([0 * air[0], air[0]]) if stack.backing == "metal" else air
    up = _through(stack, stack.above, k, k0, air)[0]
    down = _through(stack, reversed(stack.below), k, k0, backing)[0]
    return up, down


def mode_impedances(stack: Stack, k: np.ndarray, k0: np.ndarray) -> np.ndarray:
    """Z = 1 / (Y_up + Y_down) for a sheet current of wavenumber `k`: TE and TM, ``(2, ...)``."""
    (volts_up, amps_up), (volts_down, amps_down) = _seen_from_film(stack, k, k0)
    return volts_up * volts_down / (amps_up * volts_down + amps_down * volts_up)


@dataclass(frozen=True)
class Specular:
    """How a mean current on the film reaches the reflected wave; arrays are ``(n_freq,)``.

    The methods are plain arithmetic, so the fields may be NumPy arrays or torch tensors.
    """

    bare: Any
    """Reflection with no film."""
    coupling: Any
    """t^2 / 2, where t is the field in the film's plane, with no film, per incident field."""
    impedance: Any
    """The impedance that the mean current sees."""

    @classmethod
    def of(cls, stack: Stack, freq_hz: np.ndarray) -> "Specular":
        k0 = wavenumber(stack, freq_hz)
        k = np.zeros_like(k0)
        down = _seen_from_film(stack, k, k0)[1]
        (volts, amps), scale = _through(stack, reversed(stack.above), k, k0, down)
        incident = (volts[0] + amps[0]) / 2
        field = down[0, 0] * scale / incident
        return cls(volts[0] / incident - 1, field**2 / 2, mode_impedances(stack, k, k0)[0])

    def from_current(self, mean_current: Any) -> Any:
        """Reflection, given the mean current that a unit bare field drives (by reciprocity)."""
        return self.bare - self.coupling * mean_current

    def from_admittance(self, admittance: Any) -> Any:
        """Reflection, given the film as a shunt admittance."""
        return self.from_current(admittance / (1 + self.impedance * admittance))
