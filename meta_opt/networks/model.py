"""A surrogate of the cell solver: its networks, and what they answer."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from meta_opt.errors import InputError
from meta_opt.geometry.patterns import as_square_cells, checked_code, coarsest, subdivide
from meta_opt.geometry.stack import Stack, for_a_surrogate
from meta_opt.networks.base import Model
from meta_opt.networks.devices import run_on
from meta_opt.networks.familiarity import Familiar, Traits, own_kind, traits_of
from meta_opt.networks.predictors import CodePredictor, Guide, LatentPredictor
from meta_opt.networks.readout import CircuitReadout, Readout, TableReadout
from meta_opt.networks.recipe import FAMILIAR_FILE, Recipe
from meta_opt.networks.vae import CodeVAE
from meta_opt.solvers.periodic.layers import checked_frequencies
from meta_opt.solvers.polarisation import passive, polarised

_JUDGED_FREQUENCIES = 41
_UNRECORDED = (
    ". This model has no record of its imported cells; to make one, repeat the command that "
    "trained it, which keeps the weights"
)

LatentMap = Callable[[torch.Tensor, torch.Tensor], tuple[torch.Tensor, torch.Tensor]]
"""Latents and their films, to Γ ``(batch, n_freq)`` and its expected RMS error ``(batch,)``.

The answers are on the arguments' device, wherever the model is."""


class Estimate(NamedTuple):
    gamma: np.ndarray
    """``(..., n_freq)``."""
    uncertainty: np.ndarray
    """``(...)``: the spread of the model's predictions, as an RMS in Γ."""


def _consensus(readout: Readout, answers: list[torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor]:
    """The mean of the answers' Γ, and their RMS spread, which is zero for a lone answer."""
    predictions = torch.stack([readout.reflection(each) for each in answers])
    mean = predictions.mean(dim=0)
    if len(predictions) == 1:
        return mean, answers[0].new_zeros(len(mean))
    squares = torch.view_as_real(predictions - mean).square().sum(dim=(0, 3)).mean(dim=1)
    return mean, (squares / (len(predictions) - 1) + 1e-20).sqrt()


class Surrogate(Model):
    recipe_kind = Recipe
    recipe: Recipe
    is_costly = False
    """Whether each answer is a simulation, so that a study asks no more than its search does."""

    def __init__(self, recipe: Recipe, name: str = "") -> None:
        super().__init__(recipe, name)
        network, frequencies = recipe.network, recipe.dataset.sweep.count
        self.pixels = recipe.dataset.patterns.code_pixels
        self.symmetry = recipe.dataset.symmetry
        """That of the cells which it takes and draws. Its codes are `pixels` a side."""
        self.vae = CodeVAE(self.pixels, network, self.symmetry)
        self.predictors = nn.ModuleList(
            LatentPredictor(frequencies, network)
            if network.reads_latent
            else CodePredictor(self.pixels, frequencies, network, self.symmetry)
            for _ in range(network.members)
        )
        self.guide = Guide(network, network.guide) if network.guide else None
        self.to(memory_format=torch.channels_last)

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

            return run_on(self.device, guided)
        readout = self.readout(freq_hz)

        def direct(latent: torch.Tensor, ohms: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
            view = latent if self.recipe.network.reads_latent else self.binary_codes(latent)
            return _consensus(readout, self._answers([view], ohms))

        return run_on(self.device, direct)

    def logits(self, latent: torch.Tensor) -> torch.Tensor:
        """The decoder's output ``(batch, n, n)``, which is positive on film. It has a gradient."""
        return run_on(self.device, self.vae.decode)(latent)

    def binary_codes(self, latent: torch.Tensor) -> torch.Tensor:
        """Decoded, with the gradient of the grey codes."""
        grey = self.logits(latent).sigmoid()
        return grey + (grey.round() - grey).detach()

    def code_map(self, freq_hz: np.ndarray) -> LatentMap:
        """As `latent_map`, but from codes, and with the model's full accuracy."""
        readout, network = self.readout(freq_hz), self.recipe.network

        def answer(code: torch.Tensor, ohms: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
            return _consensus(readout, self._answers(self._views(code, network.half_turn), ohms))

        return run_on(self.device, answer)

    def _answers(self, views: list[torch.Tensor], ohms: torch.Tensor) -> list[torch.Tensor]:
        """Each member's answer to each view of the same cells."""
        return [member(view, ohms) for member in self.predictors for view in views]

    def _views(self, code: torch.Tensor, half_turn: bool) -> list[torch.Tensor]:
        """What the predictors read of a code and, perhaps, of it moved by half a period."""
        views = [code, self.symmetry.shifted(code)] if half_turn else [code]
        if self.recipe.network.reads_latent:
            return [self.vae.encode(view)[0] for view in views]
        return views

    def predict(
        self, patterns: np.ndarray, freq_hz: np.ndarray, stack: Stack | None = None
    ) -> np.ndarray:
        """Γ ``(..., n_freq)`` of whole cells ``(..., N, N)``, on `stack` or on the model's own.

        Γ is co-polarised, at normal incidence with the field along x. Raises `InputError` for a
        stack, film, frequency or symmetry that the model does not cover, and if any pattern is
        unlike those that it learnt from. `is_familiar` tells which are.
        """
        return self.estimate(patterns, freq_hz, stack).gamma

    def estimate(
        self, patterns: np.ndarray, freq_hz: np.ndarray, stack: Stack | None = None
    ) -> Estimate:
        """As `predict`, with each cell's uncertainty, which is at least the model's usual one."""
        (gamma, spread), faults = self._examined(patterns, freq_hz, stack)
        if len(unlike := np.argwhere(faults)):
            first = tuple(unlike[0].tolist())
            which = f"pattern {list(first)}, one of {len(unlike)} such," if first else "the pattern"
            is_unrecorded = self.recipe.dataset.imported and not self._familiar_file()
            raise InputError(
                f"{which} is unlike those that the model '{self.name}' learnt from: it "
                f"{faults[first]}. Use the solver: meta-opt cell solve"
                + ". `is_familiar` tells which patterns the model takes" * bool(first)
                + _UNRECORDED * bool(is_unrecorded)
            )
        return Estimate(gamma, np.maximum(spread, self.familiar.usual_spread))

    def is_familiar(self, patterns: np.ndarray, stack: Stack | None = None) -> np.ndarray:
        """Which of the whole cells ``(..., N, N)`` `predict` would take, as booleans ``(...)``.

        Raises `InputError` for a stack, film, symmetry or size that the model does not cover.
        """
        return self._examined(patterns, self.recipe.dataset.sweep.freq_hz[-1:], stack)[1] == ""

    def _examined(
        self, patterns: np.ndarray, freq_hz: np.ndarray, stack: Stack | None
    ) -> tuple[Estimate, np.ndarray]:
        """Each pattern's estimate, and the way in which it is unfamiliar, if it is."""
        stack = for_a_surrogate(stack or self.recipe.dataset.stack)
        freq_hz = checked_frequencies(freq_hz, stack)
        band_ghz = (freq_hz.min() / 1e9, freq_hz.max() / 1e9)
        self.recipe.check_covers(self.name, stack, [stack.sheet_ohms], band_ghz)
        codes, shape = self._codes_of(patterns), np.shape(patterns)[:-2]
        gamma, spread, traits = self._judged(codes, np.full(len(codes), stack.sheet_ohms), freq_hz)
        gamma = passive(polarised(gamma, 1))[:, 0]  # a spline can overshoot
        estimate = Estimate(gamma.reshape(*shape, len(freq_hz)), spread.reshape(shape))
        return estimate, np.array(self.familiar.faults(traits)).reshape(shape)

    def _codes_of(self, patterns: np.ndarray) -> np.ndarray:
        """Whole cells ``(..., N, N)`` as the model's codes ``(count, n, n)``."""
        cells = as_square_cells(patterns)
        try:
            codes = checked_code(cells, self.symmetry)
        except InputError as error:
            raise InputError(
                f"the model takes cells of the symmetry {self.symmetry.name}, so {error}; use the "
                "solver, or train a model with another dataset.patterns.symmetry"
            ) from None
        found = [self.as_code(each) for each in codes.reshape(-1, *codes.shape[-2:])]
        if any(code is None for code in found):
            side = self.recipe.dataset.cell_pixels
            raise InputError(
                f"the model takes cells that can be drawn on {side} x {side} pixels; use the "
                "solver for others"
            )
        return np.array(found)

    def _judged(
        self, codes: np.ndarray, sheet_ohms: np.ndarray, freq_hz: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, Traits]:
        """Γ, the spread of the predictions, and the traits, which do not depend on `freq_hz`.

        Every model learns from lattices moved by half a period, so each gives two predictions.
        """
        own_hz, step = self.recipe.dataset.sweep.freq_hz, 2 - self.recipe.network.half_turn
        own_hz = own_hz[:: -(-len(own_hz) // _JUDGED_FREQUENCIES)]
        asked, own = self.readout(freq_hz), self.readout(own_hz)

        def answer(code: torch.Tensor, ohms: torch.Tensor) -> tuple[torch.Tensor, ...]:
            answers = self._answers(self._views(code, half_turn=True), ohms)
            gamma = _consensus(asked, answers[::step])[0]
            return gamma, _consensus(asked, answers)[1], _consensus(own, answers)[1]

        gamma, spread, own_spread = self._batched(run_on(self.device, answer), codes, sheet_ohms)
        traits = traits_of(codes, own_spread, self.symmetry)
        return gamma.astype(complex), spread.astype(float), traits

    def familiar_with(self, codes: np.ndarray, sheet_ohms: np.ndarray) -> Familiar:
        """The limits that admit cells like these."""
        freq_hz = self.recipe.dataset.sweep.freq_hz[-1:]
        return Familiar.like(self._judged(codes, sheet_ohms, freq_hz)[2])

    @cached_property
    def familiar(self) -> Familiar:
        """From the model's folder or, if that has no record, from fresh cells of its recipe."""
        file = self._familiar_file()
        return Familiar.read(file) if file else self.familiar_with(*own_kind(self.recipe))

    def _familiar_file(self) -> Path | None:
        file = self.folder / FAMILIAR_FILE if self.folder else None
        return file if file and file.exists() else None

    def as_code(self, code: np.ndarray) -> np.ndarray | None:
        """One code on the model's own pixels, if it has the symmetry and they draw it exactly."""
        code = code if len(code) == self.pixels else coarsest(code)
        if self.pixels % len(code) or (self.symmetry.completed(code) != code).any():
            return None
        return subdivide(code, self.pixels // len(code))

    def estimate_codes(
        self, codes: np.ndarray, sheet_ohms: np.ndarray, freq_hz: np.ndarray
    ) -> Estimate:
        """As `estimate`, but it refuses no code: the solver checks what a search finds."""
        gamma, uncertainty = self._batched(self.code_map(freq_hz), codes, sheet_ohms)
        return Estimate(gamma.astype(complex), uncertainty.astype(float))

    def predict_codes(
        self, codes: np.ndarray, sheet_ohms: np.ndarray, freq_hz: np.ndarray
    ) -> np.ndarray:
        return self.estimate_codes(codes, sheet_ohms, freq_hz).gamma

    def encode(self, codes: np.ndarray) -> np.ndarray:
        return self._batched(run_on(self.device, self.vae.encode), codes)[0]

    def decode(self, latents: np.ndarray) -> np.ndarray:
        """Boolean codes ``(batch, n, n)``, before any repair."""
        is_film = run_on(self.device, lambda latent: (self.vae.decode(latent) > 0,))
        return self._batched(is_film, latents)[0]


def load_model(name: Path | str = "default") -> Surrogate:
    """Load a trained surrogate, whose `predict` gives cells' Γ.

    Args:
        name: A bundled model's name, or a model's folder.

    Returns:
        The model.

    Raises:
        InputError: If there is no such model, or its files are damaged or from a later release.
    """
    return Surrogate.load(name)
