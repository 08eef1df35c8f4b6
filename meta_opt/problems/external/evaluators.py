"""A user's simulator or torch module in the place of a model's predictor."""

import hashlib
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from meta_opt.errors import InputError, reason_for
from meta_opt.networks.model import LatentMap, Surrogate
from meta_opt.problems.cell_settings import ModelSettings
from meta_opt.problems.external.simulator import Simulator
from meta_opt.user_code import code_hash, load_callable


class _Evaluated(Surrogate):
    """A model whose predictor is the user's. It keeps the autoencoder, and takes any stack."""

    digest: str

    def __init__(self, model: Surrogate) -> None:
        super().__init__(model.recipe, model.name)
        self.vae, self.guide = model.vae, None
        self.eval()

    @abstractmethod
    def _answer(self, codes: torch.Tensor, ohms: torch.Tensor, freq_hz: np.ndarray) -> torch.Tensor:
        """Γ ``(batch, n_freq)``."""

    def code_map(self, freq_hz: np.ndarray) -> LatentMap:
        return lambda codes, ohms: (
            self._answer(codes, ohms, freq_hz).to(torch.complex64),
            torch.zeros_like(ohms),
        )

    def latent_map(self, freq_hz: np.ndarray) -> LatentMap:
        return lambda latent, ohms: self.code_map(freq_hz)(self.binary_codes(latent), ohms)


class _Simulated(_Evaluated):
    is_costly = True

    def __init__(self, model: Surrogate, simulator: Simulator, settings: ModelSettings) -> None:
        super().__init__(model)
        self._simulator, self.digest = simulator, simulator.digest
        self.rows_at_once = 4096  # so that no worker waits for the end of a piece
        self._stacks = {np.float32(each): settings.stack.with_film(each) for each in settings.films}

    def _answer(self, codes: torch.Tensor, ohms: torch.Tensor, freq_hz: np.ndarray) -> torch.Tensor:
        stacks = [self._stacks[each] for each in ohms.numpy()]
        cells = list(zip(self.symmetry.cell_of((codes > 0.5).numpy()), stacks, strict=True))
        return torch.tensor(self._simulator.solve(cells, freq_hz))


class _OwnModule(_Evaluated):
    def __init__(self, model: Surrogate, module: torch.nn.Module, digest: str) -> None:
        super().__init__(model)
        self.module, self.digest = module.eval().requires_grad_(False), digest

    def _answer(self, codes: torch.Tensor, ohms: torch.Tensor, freq_hz: np.ndarray) -> torch.Tensor:
        cells = codes
        if self.symmetry.is_quarter:
            half = torch.cat([codes, codes.flip(2)], dim=2)
            cells = torch.cat([half, half.flip(1)], dim=1)
        gamma = self.module(cells, ohms, torch.tensor(freq_hz, dtype=torch.float32))
        if not (
            torch.is_tensor(gamma)
            and gamma.is_complex()
            and gamma.shape == (len(codes), len(freq_hz))
        ):
            raise InputError("the module must return a complex tensor (batch, n_freq)")
        return gamma


def with_evaluator(model: Surrogate, settings: ModelSettings, freq_hz: np.ndarray) -> _Evaluated:
    """`freq_hz` are all that the study will ask about. It refuses a module that cannot answer."""
    evaluator = settings.evaluator
    assert evaluator is not None
    if not evaluator.module:
        return _Simulated(model, Simulator(evaluator, "evaluator", freq_hz), settings)
    try:
        made, files = load_callable(evaluator.module), list(filter(None, [evaluator.weights]))
        with torch.random.fork_rng():  # so that a module with no weights is the same on resuming
            torch.manual_seed(0)
            module = made if isinstance(made, torch.nn.Module) else made(**evaluator.options)
        if not isinstance(module, torch.nn.Module):
            raise InputError(f"{evaluator.module} must be a torch module, or make one")
        for file in files:
            module.load_state_dict(load_file(file))
        wrapped = _OwnModule(model, module, _digest(evaluator.module, files))
        codes = np.ones((2, model.pixels, model.pixels))
        wrapped.predict_codes(codes, np.full(2, settings.films[0]), freq_hz)
    except SafetensorError:
        raise InputError(f"evaluator: {evaluator.weights} is no safetensors file") from None
    except Exception as error:
        raise InputError(f"evaluator: {reason_for(error)}") from None
    return wrapped


def _digest(name: str, files: Sequence[str]) -> str:
    weights = b"".join(Path(each).read_bytes() for each in files)
    return hashlib.sha256(code_hash(name).encode() + weights).hexdigest()
