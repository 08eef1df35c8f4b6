"""What a study can maximise, minimise or limit. Each is a torch function of a `Response`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from meta_opt.errors import InputError
from meta_opt.formats.spectra import read_entry, resampled
from meta_opt.formats.spectrum_settings import SpectrumFile
from meta_opt.formats.traces import Spectrum
from meta_opt.problems import chessboard
from meta_opt.problems.objectives.response import Response, squared
from meta_opt.problems.objectives.targets import Target, expected_error, mean_squared_error
from meta_opt.settings import validated

Scale = Callable[[torch.Tensor], torch.Tensor]


def _any_size(value: torch.Tensor) -> torch.Tensor:
    """Like 20 log10, for either sign."""
    return 8.7 * torch.asinh(1e3 * value)


@dataclass(frozen=True)
class Quantity:
    """A figure of some cells. Make one with the decorator `quantity`."""

    function: Callable[..., torch.Tensor]
    """A `Response` and any options, to real numbers whose leading axes are those of the batch.

    The worst of each design's numbers counts, so give one for each cell, wave and frequency.
    """
    in_db: Scale = _any_size
    """A rising function of its values, in which a step of one matters about as much as 1 dB.

    It weighs objectives and constraints against each other, and against grey pixels.
    """
    margin_db: float = 0.1
    """A polish aims so far inside a limit, for what happens between its frequencies."""
    is_share: bool = False
    """Whether it runs from 0 to 1, so that a limit in per cent is refused."""
    needs_transmission: bool = False
    needs_cross: bool = False
    """Whether it is the same for all cells that keep the polarisation."""
    needs_one_order: bool = False
    """Whether it is wrong once a grating lobe travels."""
    cells: int | None = None
    """How many cells it is about, unless it takes any number."""
    is_pointwise: bool = True
    """Whether it has a value for each frequency, on its last axis."""
    read: Callable[..., dict[str, Any]] = dict
    """Makes the function's keyword arguments from a study's `options`, once."""
    guard: Callable[..., torch.Tensor] | None = None
    """Takes what `function` does. Where it is above zero, in dB, the value is `meaningless`."""
    meaningless: float = float("nan")


def quantity(**keys: Any) -> Callable[[Callable[..., torch.Tensor]], Quantity]:
    """A decorator that makes a torch function of a `Response` an objective or a constraint.

    Args:
        keys: Any fields of `Quantity`, such as `needs_transmission`, `cells` or `in_db`.

    Returns:
        The decorator. A study file names the decorated function as ``FILE.py:NAME``.
    """
    return partial(Quantity, **keys)


def _as_it_is(value: torch.Tensor) -> torch.Tensor:
    return value


def _share_in_db(share: torch.Tensor) -> torch.Tensor:
    """The share over the rest, which tells 0.99 from 0.999 as well as 0.01 from 0.001."""
    return 10 * ((share.clamp(min=0) + 1e-4) / ((1 - share).clamp(min=0) + 1e-4)).log10()


@quantity(in_db=_as_it_is)
def rcs_reduction_db(response: Response) -> torch.Tensor:
    """The specular RCS of a panel with equal shares of the cells, under a metal plate's."""
    panel = chessboard.specular(response.values).unsqueeze(-2)
    power = response.power(False, panel if response.coupling is None else panel + response.coupling)
    if not response.caution and response.uncertainty is None:
        return chessboard.power_in_db(power)
    contrast = (response.values[..., :1, :] - response.values[..., -1:, :]) * 0.5
    amplitude = power.sqrt() + response.caution * response.power(False, contrast)
    if response.uncertainty is not None:
        amplitude = amplitude + response.uncertainty.mean(dim=-1)[..., None, None, None]
    return 2 * chessboard.power_in_db(amplitude)


def _below_floor(response: Response, gamma_floor: float = 0.0, deg: float = 180.0) -> torch.Tensor:
    return 60 * (gamma_floor - chessboard.smaller_gamma(response.co.transpose(-3, -2)))


# A degree is dearer than what it can buy in reduction along a front, so limits are kept.
@quantity(in_db=lambda deg: 0.3 * deg, margin_db=0.15, cells=2, guard=_below_floor, meaningless=180)
def phase_error_deg(
    response: Response, gamma_floor: float = 0.0, deg: float = 180.0
) -> torch.Tensor:
    """How far the phase of the second cell's Γ, less the first's, is from `deg`."""
    gamma = response.co.transpose(-3, -2)
    error = chessboard.phase_offset_deg(gamma, deg).abs()
    if response.uncertainty is None:
        return error
    turn = (response.uncertainty[..., None, :, None] / squared(gamma).sqrt()).sum(dim=-2)
    return (error + torch.rad2deg(turn)).clamp(max=180)


@quantity(in_db=_as_it_is)
def reflection_db(response: Response) -> torch.Tensor:
    """Each cell's specular reflection, in both polarisations together."""
    return -chessboard.power_in_db(response.power(False))


@quantity(in_db=_as_it_is, needs_transmission=True)
def transmission_db(response: Response) -> torch.Tensor:
    """Each cell's specular transmission, in both polarisations together."""
    return -chessboard.power_in_db(response.power(True))


@quantity(in_db=_share_in_db, is_share=True, needs_one_order=True)
def absorption(response: Response) -> torch.Tensor:
    """The share of the power that each cell neither reflects nor transmits, from 0 to 1."""
    return 1 - response.power(False) - response.power(True)


@quantity(in_db=_share_in_db, is_share=True, needs_cross=True)
def conversion_ratio(response: Response) -> torch.Tensor:
    """The share of each cell's reflected power that is in the other polarisation."""
    return squared(response.cross) / (squared(response.co) + squared(response.cross))


@quantity(in_db=_as_it_is, needs_cross=True)
def axial_ratio_db(response: Response) -> torch.Tensor:
    """Of the ellipse that each cell reflects: 0 dB is circular, and linear reads as 60 dB."""
    left, right = (squared(response.co + turn * response.cross).sqrt() for turn in (1j, -1j))
    return -20 * ((left - right).abs() / (left + right)).clamp(min=1e-3).log10()


def _read_target(match: str | None = None, **file: Any) -> dict[str, Any]:
    spectrum = read_entry(validated(SpectrumFile, file, "options"))
    if match not in (None, "amplitude", "phase", "both"):
        raise InputError(f"options: match must be amplitude, phase or both, got {match!r}")
    if match in ("phase", "both") and not spectrum.has_phase:
        raise InputError(f"{file['file']} has no phase, so it can match the amplitude alone")

    return {"spectrum": spectrum, "match": match, "known": {}}


@quantity(in_db=lambda mse: 5 * (mse + 1e-5).log10(), is_pointwise=False, read=_read_target)
def target_mse(
    response: Response, spectrum: Spectrum, match: str | None, known: dict[bytes, torch.Tensor]
) -> torch.Tensor:
    """The error of each cell's Γ against a spectrum, as an inverse design measures it.

    `known` keeps the spectrum's limits at each set of frequencies.
    """
    freq_hz = response.freq_hz.numpy()
    if (key := freq_hz.tobytes()) not in known:
        there = Spectrum(freq_hz, resampled(spectrum, freq_hz), spectrum.has_phase)
        known[key] = torch.tensor(Target.of_spectrum("", there, match).limits)
    limits = known[key].to(response.co.real.dtype)
    if response.uncertainty is None:
        return mean_squared_error(response.co, limits)
    return expected_error(response.co, limits, response.uncertainty[..., None])


def of_gamma(function: Callable[..., Any]) -> Quantity:
    """A user's ``function(gamma, freq_hz)``, which gives one number for each design.

    It is called for each wave, with Γ ``(batch, cells, n_freq)``. It sees no uncertainty.
    """

    def values(response: Response, **options: Any) -> torch.Tensor:
        gamma = response.co.transpose(-3, -2)
        designs = gamma.flatten(0, -3)
        found = torch.as_tensor(function(designs, response.freq_hz, **options))
        if found.numel() != len(designs) or found.is_complex():
            raise InputError(f"must give one real number for each design, not {tuple(found.shape)}")
        return found.reshape(gamma.shape[:-2]) * 1.0

    return Quantity(values, is_pointwise=False)
