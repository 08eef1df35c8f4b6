"""A surrogate of the cell solver: its networks, and what they answer."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from meta_opt.errors import InputError
from meta_opt.geometry.patterns import coarsest, quarter_of, subdivide
from meta_opt.geometry.stack import Stack
from meta_opt.networks.base import Model
from meta_opt.networks.predictors import CodePredictor, Guide, LatentPredictor
from meta_opt.networks.readout import CircuitReadout, Readout, TableReadout
from meta_opt.networks.recipe import Recipe
from meta_opt.networks.vae import CodeVAE
from meta_opt.solvers.periodic.layers import checked_frequencies

LatentMap = Callable[[torch.Tensor, torch.Tensor], tuple[torch.Tensor, torch.Tensor]]
"""Latents and their films, to Γ ``(batch, n_freq)`` and its expected RMS error ``(batch,)``."""


class Estimate(NamedTuple):
    gamma: np.ndarray
    """``(..., n_freq)``."""
    uncertainty: np.ndarray
    """``(...)``: the spread of the model's opinions, as an RMS in Γ. Zero if it has only one."""


class Surrogate(Model):
    recipe_kind = Recipe
    recipe: Recipe
    is_costly = False
    """Whether each answer is a simulation, so that a study asks no more than its search does."""

    def __init__(self, recipe: Recipe, name: str = "") -> None:
        super().__init__(recipe, name)
        network, frequencies = recipe.network, recipe.dataset.sweep.count
        self.pixels = recipe.dataset.patterns.code_pixels
        self.vae = CodeVAE(self.pixels, network)
        self.predictors = nn.ModuleList(
            LatentPredictor(frequencies, network)
            if network.reads_latent
            else CodePredictor(self.pixels, frequencies, network)
            for _ in range(network.members)
        )
        self.guide = Guide(network, network.guide) if network.guide else None
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def readout(self, freq_hz: np.ndarray) -> Readout:
        """What turns the predictors' answers into spectra."""
        kind = CircuitReadout if self.recipe.network.gives_circuit else TableReadout
        return kind(self.recipe.dataset, freq_hz, self.device)

    def latent_map(self, freq_hz: np.ndarray) -> LatentMap:
        """The quickest differentiable way from a latent to its cell's spectrum."""
        if guide := self.guide:
            circuit = CircuitReadout(self.recipe.dataset, freq_hz, self.device)

            def guided(latent: torch.Tensor, ohms: torch.Tensor) -> tuple[torch.Tensor, ...]:
                answer, error = guide(latent, ohms)
                return circuit.reflection(answer), error

            return guided  # type: ignore[return-value]
        readout = self.readout(freq_hz)

        def direct(latent: torch.Tensor, ohms: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
            if self.recipe.network.reads_latent:
                return self._consensus(readout, [latent], ohms)
            return self._consensus(readout, [self.binary_codes(latent)], ohms)

        return direct

    def binary_codes(self, latent: torch.Tensor) -> torch.Tensor:
        """Decoded, with the gradient of the grey codes."""
        grey = self.vae.decode(latent).sigmoid()
        return grey + (grey.round() - grey).detach()

    def code_map(self, freq_hz: np.ndarray) -> LatentMap:
        """As `latent_map`, but from codes, and with the model's full accuracy."""
        readout, network = self.readout(freq_hz), self.recipe.network

        def answer(code: torch.Tensor, ohms: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
            views = [code, code.flip(1, 2)] if network.half_turn else [code]
            if network.reads_latent:
                views = [self.vae.encode(view)[0] for view in views]
            return self._consensus(readout, views, ohms)

        return answer

    def _consensus(
        self, readout: Readout, views: list[torch.Tensor], ohms: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        opinions = torch.stack(
            [readout.reflection(member(view, ohms)) for member in self.predictors for view in views]
        )
        mean = opinions.mean(dim=0)
        if len(opinions) == 1:
            return mean, torch.zeros_like(ohms)
        squares = torch.view_as_real(opinions - mean).square().sum(dim=(0, 3)).mean(dim=1)
        return mean, (squares / (len(opinions) - 1) + 1e-20).sqrt()

    def predict(
        self, patterns: np.ndarray, freq_hz: np.ndarray, stack: Stack | None = None
    ) -> np.ndarray:
        """Γ ``(..., n_freq)`` of whole cells ``(..., N, N)``. Refuses what is out of range."""
        return self.estimate(patterns, freq_hz, stack).gamma

    def estimate(
        self, patterns: np.ndarray, freq_hz: np.ndarray, stack: Stack | None = None
    ) -> Estimate:
        """As `predict`, with each cell's uncertainty."""
        stack = stack or self.recipe.dataset.stack
        freq_hz = checked_frequencies(freq_hz, stack)
        band_ghz = (freq_hz.min() / 1e9, freq_hz.max() / 1e9)
        self.recipe.check_covers(self.name, stack, [stack.sheet_ohms], band_ghz)
        quarters = quarter_of(patterns)
        codes = [self.as_code(each) for each in quarters.reshape(-1, *quarters.shape[-2:])]
        if any(code is None for code in codes):
            raise InputError(
                f"the model takes cells that equal their transpose and can be drawn on "
                f"{2 * self.pixels} x {2 * self.pixels} pixels; use the solver for others"
            )
        gamma, uncertainty = self.estimate_codes(
            np.array(codes), np.full(len(codes), stack.sheet_ohms), freq_hz
        )
        shape = quarters.shape[:-2]
        return Estimate(gamma.reshape(*shape, len(freq_hz)), uncertainty.reshape(shape))

    def as_code(self, quarter: np.ndarray) -> np.ndarray | None:
        """One quarter on the model's own pixels, if it is p4m and they can draw it exactly."""
        code = quarter if len(quarter) == self.pixels else coarsest(quarter)
        if self.pixels % len(code) or (code != code.T).any():
            return None
        return subdivide(code, self.pixels // len(code))

    def estimate_codes(
        self, codes: np.ndarray, sheet_ohms: np.ndarray, freq_hz: np.ndarray
    ) -> Estimate:
        gamma, uncertainty = self._batched(self.code_map(freq_hz), codes, sheet_ohms)
        return Estimate(gamma.astype(complex), uncertainty.astype(float))

    def predict_codes(
        self, codes: np.ndarray, sheet_ohms: np.ndarray, freq_hz: np.ndarray
    ) -> np.ndarray:
        return self.estimate_codes(codes, sheet_ohms, freq_hz).gamma

    def encode(self, codes: np.ndarray) -> np.ndarray:
        return self._batched(self.vae.encode, codes)[0]

    def decode(self, latents: np.ndarray) -> np.ndarray:
        """Boolean codes ``(batch, n, n)``, before any repair."""
        return self._batched(lambda latent: (self.vae.decode(latent) > 0,), latents)[0]


def load_model(name: Path | str = "default") -> Surrogate:
    return Surrogate.load(name)
