"""An inverse design's target: limits on Γ at some frequencies, and how far a cell misses them.

A spectrum is limits of no width. The error is the published MSE between a cell's Γ and the nearest
Γ within the limits, so for a spectrum it is the published MSE itself.
"""

import math
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from meta_opt.errors import InputError, InputWarning
from meta_opt.files import bundled
from meta_opt.formats.spectra import is_spectrum_name, read_entry, spectrum_files
from meta_opt.formats.traces import Spectrum
from meta_opt.geometry.stack import Stack
from meta_opt.problems.objectives.target_settings import (
    MAX_TARGETS,
    Band,
    Entry,
    TargetFile,
    bands_of,
)
from meta_opt.solvers.periodic.layers import checked_frequencies

POINTS_A_BAND = 121
"""Frequencies at which each band's limits are checked."""
_SEARCH_POINTS, _SEARCH_POINTS_A_BAND = 21, 9
# A search draws a band's limits in by this much, so that it ends inside them.
_MARGIN, _MARGIN_RAD = 0.003, math.radians(1)


def excess(gamma: torch.Tensor, limits: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """|Γ| and the phase, in radians, less the nearest that `limits` ``(..., 4, n_freq)`` allow."""
    low, high, centre, half_width = limits.unbind(dim=-2)
    size, phase = gamma.abs(), gamma.angle()
    with torch.no_grad():  # the slope of a squared miss is the same, and costs half as much
        turn = (phase - centre + math.pi) % math.tau - math.pi
        nearest = size.clamp(low, high), phase - (turn - turn.clamp(-half_width, half_width))
    return size - nearest[0], phase - nearest[1]


def mean_squared_error(gamma: torch.Tensor, limits: torch.Tensor) -> torch.Tensor:
    """The mean squared `excess` over |Γ|, (1 + cos φ)/2, (1 + sin φ)/2 and the frequencies."""
    size, phase = excess(gamma, limits)
    # The two phase outputs together miss by a chord, whose square is (1 - cos) / 2.
    terms = torch.add(0.5, phase.cos(), alpha=-0.5).addcmul(size, size)
    return terms.sum(dim=-1) * (1 / 3 / terms.shape[-1])


def expected_error(
    gamma: torch.Tensor, limits: torch.Tensor, uncertainty: torch.Tensor
) -> torch.Tensor:
    """The error of a predicted Γ, plus that of the prediction itself."""
    return mean_squared_error(gamma, limits).addcmul(uncertainty, uncertainty)


class Target(NamedTuple):
    """Limits on the co-polarised Γ at normal incidence, with the field along x."""

    name: str
    freq_hz: np.ndarray
    limits: np.ndarray
    """``(4, n_freq)``: the least and the most |Γ|, and the phase's centre and half-width."""

    @classmethod
    def of_spectrum(cls, name: str, spectrum: Spectrum, match: str | None = None) -> Target:
        size = abs(spectrum.gamma)
        # Where nothing is reflected, there is no phase to match.
        half_width = np.where(
            (spectrum.has_phase and match != "amplitude") & (size > 0), 0, math.pi
        )
        low, high = (0 * size, size + math.inf) if match == "phase" else (size, size)
        limits = np.stack([low, high, np.angle(spectrum.gamma), half_width])
        return cls(name, spectrum.freq_hz, limits)

    @classmethod
    def of_bands(cls, bands: Sequence[Band]) -> Target:
        limits = []
        for band in bands:
            low = 0 if band.min_db is None else 10 ** (band.min_db / 20)
            high = math.inf if band.max_db is None else 10 ** (band.max_db / 20)
            first, last = np.deg2rad(band.phase_deg or (-180, 180))
            limits.append([low, high, (first + last) / 2, min(math.pi, (last - first) / 2)])
        freq_hz = np.concatenate([np.linspace(*each.band_ghz, POINTS_A_BAND) for each in bands])
        return cls("limits", freq_hz * 1e9, np.repeat(limits, POINTS_A_BAND, axis=0).T)

    @property
    def is_spectrum(self) -> bool:
        return bool((self.limits[0] == self.limits[1]).all() or not self.limits[3].all())

    @property
    def has_phase(self) -> bool:
        return bool((self.limits[3] < math.pi).any())

    def bands(self) -> list[slice]:
        """Where each band lies in its arrays. A spectrum is one band."""
        size = len(self.freq_hz) if self.is_spectrum else POINTS_A_BAND
        return [slice(first, first + size) for first in range(0, len(self.freq_hz), size)]

    def mse(self, gamma: np.ndarray) -> np.ndarray:
        """The error ``(...)`` of Γ ``(..., n_freq)``, against the nearest Γ within the limits."""
        return mean_squared_error(torch.tensor(gamma), torch.tensor(self.limits)).numpy()

    def is_reached(self, gamma: np.ndarray, tolerance_mse: float) -> bool:
        """Whether Γ is within the tolerance of a spectrum, or keeps every limit of bands."""
        return bool(self.mse(gamma) <= (tolerance_mse if self.is_spectrum else 0))

    def worst_misses(self, gamma: np.ndarray) -> dict[str, float]:
        """The largest misses in |Γ| and in phase, and where they are."""
        size, phase = (
            each.abs().numpy() for each in excess(torch.tensor(gamma), torch.tensor(self.limits))
        )
        return {
            "amplitude_miss": float(size.max()),
            "amplitude_miss_ghz": float(self.freq_hz[size.argmax()] / 1e9),
            "phase_miss_deg": math.degrees(phase.max()),
            "phase_miss_ghz": float(self.freq_hz[phase.argmax()] / 1e9),
        }

    def sample(self, count: int) -> np.ndarray:
        """The indices of `count` of its frequencies, spread evenly; repeated if it has fewer."""
        return np.linspace(0, len(self.freq_hz) - 1, count).round().astype(int)

    def tightened(self, points: np.ndarray) -> Target:
        """The target at the frequencies with these indices, with its limits drawn in a little."""
        low, high, centre, half_width = self.limits[:, points]
        margin = np.minimum(_MARGIN, (high - low) / 4)
        turn = np.minimum(_MARGIN_RAD, half_width / 4) * (half_width < math.pi)
        limits = np.stack([low + margin * (low > 0), high - margin, centre, half_width - turn])
        return Target(self.name, self.freq_hz[points], limits)

    def for_search(self) -> Target:
        """The `tightened` target at the few frequencies that a search on the surrogate uses."""
        count = max(_SEARCH_POINTS, _SEARCH_POINTS_A_BAND * len(self.bands()))
        return self.tightened(self.sample(count))


def read_targets(entries: Sequence[Entry], stack: Stack) -> list[Target]:
    """The targets that a study's key `target` lists.

    Raises:
        InputError: A file cannot be read, or the solver cannot take its frequencies on `stack`.
    """
    targets = _targets(entries)
    for target in targets:
        try:
            checked_frequencies(target.freq_hz, stack)
        except InputError as error:
            raise InputError(f"target: {target.name}: {error}") from None
    return targets


def _targets(entries: Sequence[Entry]) -> list[Target]:
    if bands := bands_of(entries):
        return [Target.of_bands(bands)]
    given = [
        each if isinstance(each, TargetFile) else TargetFile(file=str(each)) for each in entries
    ]
    files = [(path, entry) for entry in given for path in _files(entry.file)]
    if len(files) > MAX_TARGETS:
        raise InputError(f"target: {len(files):,} files; a study takes up to {MAX_TARGETS:,}")
    names, targets = [(path.name, entry.trace) for path, entry in files], []
    for path, entry in files:
        spectrum = read_entry(entry.model_copy(update={"file": str(path)}))
        if entry.match in ("phase", "both") and not spectrum.has_phase:
            raise InputError(f"target: {path} has no phase, so it can match the amplitude alone")
        name = path.name if names.count((path.name, entry.trace)) == 1 else path.as_posix()
        name += "" if entry.trace is None else f" ({entry.trace})"
        targets.append(Target.of_spectrum(name, spectrum, entry.match))
    return targets


def _files(entry: str) -> list[Path]:
    """A folder stands for its CSV files, or if it has none, for its other spectrum files."""
    path, example = Path(entry), bundled("studies") / entry
    if not path.is_dir():
        return [example if not path.exists() and path.name == entry and example.exists() else path]
    files = sorted(filter(is_spectrum_name, path.iterdir()))
    if not files:
        raise InputError(f"{path}: the folder holds no .csv, .txt, Touchstone or workbook file")
    tables = [each for each in files if each.suffix.lower() == ".csv"] or spectrum_files(files)
    if len(tables) < len(files):
        kinds = " and ".join(sorted({each.suffix.lower() for each in tables}))
        others = len(files) - len(tables)
        message = f"{path}: its {kinds} files are the targets, and {others} others are not"
        warnings.warn(message, InputWarning, stacklevel=1)
    return tables


def pack_targets(targets: Sequence[Target]) -> dict[str, np.ndarray]:
    return {
        "name": np.array([each.name for each in targets]),
        "count": np.array([len(each.freq_hz) for each in targets]),
        "freq_hz": np.concatenate([each.freq_hz for each in targets]),
        "limits": np.concatenate([each.limits for each in targets], axis=1),
    }


def unpack_targets(arrays: Mapping[str, np.ndarray]) -> list[Target]:
    ends = np.cumsum(arrays["count"])[:-1]
    columns = (np.split(arrays[key], ends, axis=-1) for key in ("freq_hz", "limits"))
    return [Target(*row) for row in zip(arrays["name"].tolist(), *columns, strict=True)]
