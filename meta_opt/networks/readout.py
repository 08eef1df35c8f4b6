"""From what a network answers to Γ: through an equivalent circuit, or from a table of outputs."""

from abc import ABC, abstractmethod
from dataclasses import astuple
from functools import cached_property

import numpy as np
import torch

from meta_opt.datasets.recipe import DatasetRecipe
from meta_opt.solvers.periodic.layers import Specular, wavenumber


def published_outputs(gamma: torch.Tensor) -> torch.Tensor:
    """|Γ|, (1 + cos φ) / 2 and (1 + sin φ) / 2 along a new last axis: what "MSE" is taken over."""
    size = (gamma.real.square() + gamma.imag.square() + 1e-20).sqrt()
    return torch.stack([size, (1 + gamma.real / size) / 2, (1 + gamma.imag / size) / 2], dim=-1)


def published_mse(gamma: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    """Each spectrum's MSE: ``(..., n_freq)`` twice to ``(...)``."""
    return (published_outputs(gamma) - published_outputs(truth)).square().mean(dim=(-2, -1))


class Readout(ABC):
    """Differentiable maps from a network's answer to its spectrum at `freq_hz`."""

    def __init__(self, data: DatasetRecipe, freq_hz: np.ndarray, device: torch.device) -> None:
        self._data, self._freq_hz, self._device = data, freq_hz, device

    @abstractmethod
    def reflection(self, answer: torch.Tensor) -> torch.Tensor:
        """Γ ``(batch, n_freq)``."""

    def outputs(self, answer: torch.Tensor) -> torch.Tensor:
        """The published outputs ``(batch, n_freq, 3)``, at the dataset's own frequencies."""
        return published_outputs(self.reflection(answer))


class CircuitReadout(Readout):
    """Parallel series-RLC branches as a shunt in the stack: passive, on any frequency grid.

    An answer is ``(batch, branches, 3)``: R, L and 1 / C, in units of eta0 and the period.
    """

    def __init__(self, data: DatasetRecipe, freq_hz: np.ndarray, device: torch.device) -> None:
        super().__init__(data, freq_hz, device)
        k0 = wavenumber(data.stack, freq_hz)
        terms = np.array([k0**0, 1j * k0, -1j / k0], np.complex64)  # Z = R + j (k0 L - 1 / (k0 C))
        self._terms = torch.tensor(terms.view(np.float32), device=device)
        parts = np.array(astuple(Specular.of(data.stack, freq_hz)), np.complex64)
        self._specular = Specular(*torch.tensor(parts, device=device))

    def reflection(self, answer: torch.Tensor) -> torch.Tensor:
        impedance = torch.view_as_complex((answer @ self._terms).unflatten(-1, (-1, 2)))
        admittance = impedance.reciprocal().sum(dim=1)
        return self._specular.from_admittance(admittance)


class TableReadout(Readout):
    """The published outputs ``(batch, n_freq, 3)`` at the dataset's frequencies; cubic between."""

    @cached_property
    @torch.inference_mode(False)  # a later call may want a gradient
    def _weights(self) -> torch.Tensor:
        from scipy.interpolate import make_interp_spline

        known = self._data.sweep.freq_hz
        spline = make_interp_spline(known, np.eye(len(known)), min(3, len(known) - 1))
        return torch.tensor(spline(self._freq_hz).T, dtype=torch.complex64, device=self._device)

    def reflection(self, answer: torch.Tensor) -> torch.Tensor:
        size, cosine, sine = answer.unbind(dim=-1)
        gamma = torch.polar(size, torch.atan2(sine - 0.5, cosine - 0.5))
        is_tabled = np.array_equal(self._freq_hz, self._data.sweep.freq_hz)
        return gamma if is_tabled else gamma @ self._weights

    def outputs(self, answer: torch.Tensor) -> torch.Tensor:
        return answer
