"""A surrogate of the cell solver: its networks, what they answer, and their file."""

import hashlib
from collections.abc import Callable
from dataclasses import astuple
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import nn

from meta_opt.errors import InputError
from meta_opt.files import check_format, replacing
from meta_opt.geometry.patterns import coarsest, quarter_of, subdivide
from meta_opt.geometry.stack import Stack
from meta_opt.networks.predictor import CircuitPredictor
from meta_opt.networks.recipe import WEIGHTS_FILE, Recipe, model_folder
from meta_opt.networks.vae import CodeVAE
from meta_opt.solvers.periodic.layers import Specular, checked_frequencies, wavenumber

FORMAT_VERSION = 1
_BATCH = 128  # keeps the activations in cache


class Surrogate(nn.Module):
    """Its figures are predictions. The NumPy methods take any number of rows."""

    def __init__(self, recipe: Recipe, name: str = "") -> None:
        super().__init__()
        self.recipe, self.name = recipe, name
        self.pixels = recipe.dataset.patterns.code_pixels
        self.vae = CodeVAE(self.pixels, recipe.network.vae_channels, recipe.network.latent)
        self.predictor = CircuitPredictor(self.pixels, recipe.network)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def reflection_at(
        self, freq_hz: np.ndarray
    ) -> Callable[[torch.Tensor, torch.Tensor], torch.Tensor]:
        """A differentiable map from codes and their films to Γ ``(batch, n_freq)``."""
        stack, device = self.recipe.dataset.stack, next(self.parameters()).device
        k0 = torch.tensor(wavenumber(stack, freq_hz), dtype=torch.float32, device=device)
        parts = np.array(astuple(Specular.of(stack, freq_hz)), np.complex64)
        specular = Specular(*torch.tensor(parts, device=device))
        return lambda codes, ohms: specular.from_admittance(self.predictor(codes, ohms, k0))

    def predict(
        self, patterns: np.ndarray, freq_hz: np.ndarray, stack: Stack | None = None
    ) -> np.ndarray:
        """Γ ``(..., n_freq)`` of whole cells ``(..., N, N)``. Refuses what is out of range."""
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
        gamma = self.predict_codes(np.array(codes), np.full(len(codes), stack.sheet_ohms), freq_hz)
        return gamma.reshape(*quarters.shape[:-2], len(freq_hz))

    def as_code(self, quarter: np.ndarray) -> np.ndarray | None:
        """One quarter on the model's own pixels, if it is p4m and they can draw it exactly."""
        code = quarter if len(quarter) == self.pixels else coarsest(quarter)
        if self.pixels % len(code) or (code != code.T).any():
            return None
        return subdivide(code, self.pixels // len(code))

    def predict_codes(
        self, codes: np.ndarray, sheet_ohms: np.ndarray, freq_hz: np.ndarray
    ) -> np.ndarray:
        reflect = self.reflection_at(freq_hz)
        return self._batched(reflect, codes, sheet_ohms.astype(np.float32)).astype(complex)

    def encode(self, codes: np.ndarray) -> np.ndarray:
        return self._batched(lambda code: self.vae.encode(code.float())[0], codes)

    def decode(self, latents: np.ndarray) -> np.ndarray:
        """Boolean codes ``(batch, n, n)``, before any repair."""
        return self._batched(lambda latent: self.vae.decode(latent.float()) > 0, latents)

    @torch.inference_mode()
    def _batched(self, function: Callable[..., torch.Tensor], *columns: np.ndarray) -> np.ndarray:
        device = next(self.parameters()).device
        pieces = zip(
            *(torch.tensor(each, device=device).split(_BATCH) for each in columns), strict=True
        )
        return torch.cat([function(*piece) for piece in pieces]).cpu().numpy()


def write_tensors(path: Path, recipe: Recipe, tensors: dict[str, torch.Tensor]) -> None:
    metadata = {"format_version": str(FORMAT_VERSION), "recipe": recipe.model_dump_json()}
    with replacing(path) as scratch:
        scratch.write_bytes(
            save({key: value.cpu().contiguous() for key, value in tensors.items()}, metadata)
        )


def read_tensors(path: Path) -> tuple[Recipe, dict[str, torch.Tensor]]:
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            check_format(path, metadata["format_version"], FORMAT_VERSION)
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
            return Recipe.model_validate_json(metadata["recipe"]), tensors
    except (SafetensorError, KeyError):
        raise InputError(f"{path}: not a meta-opt model, or a damaged one") from None


def _weights(name: Path | str) -> Path:
    path = model_folder(name) / WEIGHTS_FILE
    if not path.is_file():
        raise InputError(f"{name}: not trained yet; finish it with meta-opt surrogate train")
    return path


def load_model(name: Path | str = "default") -> Surrogate:
    """A shipped model or a model's folder. Its range is the one stored inside the weights."""
    recipe, tensors = read_tensors(_weights(name))
    model = Surrogate(recipe, str(name))
    model.load_state_dict(tensors)
    return model.eval()


def model_hash(name: Path | str) -> str:
    return hashlib.sha256(_weights(name).read_bytes()).hexdigest()
