"""One cell or a pair as a problem for any optimiser, by latents or pixels, on any evaluator."""

import contextlib
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from meta_opt.errors import ConvergenceError, InputError
from meta_opt.geometry.patterns import subdivide, whole_cell
from meta_opt.geometry.stack import Stack
from meta_opt.networks.model import Surrogate
from meta_opt.problems.cell_settings import ModelSettings
from meta_opt.problems.objectives.aims import Aim
from meta_opt.problems.refinement.verified import verify_codes
from meta_opt.problems.searchable import SearchProblem, Verification
from meta_opt.problems.spaces.cells import Latents, Pixels
from meta_opt.problems.specs import Approach

if TYPE_CHECKING:
    from meta_opt.problems.external.simulator import Simulator

_ROWS = 128  # of one pass through the model, which bounds its memory


class CellSearch(SearchProblem):
    def __init__(
        self,
        aim: Aim,
        settings: ModelSettings,
        model: Surrogate,
        approach: Approach,
        verifier: "Simulator | None" = None,
    ) -> None:
        self.aim, self._settings, self._model, self._verifier = aim, settings, model, verifier
        self._evaluator = approach.evaluated_by
        self._variables: Latents | Pixels = Latents(settings, model, aim.cells, {})
        if approach.space == "pixels":
            self._variables = Pixels(settings, approach.pixels, aim.cells)
            if self._evaluator == "surrogate" and model.pixels % approach.pixels:
                raise InputError(f"pixels: must divide the model's {model.pixels}")
        self.space, self.objectives = self._variables.space, aim.objectives
        self.cells = len(aim.cells)
        self.source = "solver" if self._evaluator == "solver" else "surrogate"
        self.source = "function" if model.is_costly else self.source
        guided = self._evaluator == "guide"
        self._map = (model.latent_map if guided else model.code_map)(aim.search_hz)

    def has(self, method: str) -> bool:
        is_smooth = isinstance(self._variables, Latents) and self.source == "surrogate"
        return method != "gradient" or (is_smooth and len(self.objectives) == 1)

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self._variables.sample(count, rng)

    def warm_up(self) -> None:
        if self._model.is_costly:
            return
        x = self.sample(1, np.random.default_rng(0))
        with contextlib.suppress(ConvergenceError):
            self.evaluate(x)
            if not self._verifier:
                self.verify(x)
        if self.has("gradient"):
            self.gradient(x)

    def decode(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The repaired codes ``(batch, cells, n, n)`` and the films ``(batch,)``."""
        return self._variables.decode(x)

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        return self._estimate(x, self._settings.caution)

    def predicted(self, x: np.ndarray, values: np.ndarray) -> np.ndarray:
        return values if self.source != "surrogate" else self._estimate(x, 0.0)

    @torch.inference_mode()
    def _estimate(self, x: np.ndarray, caution: float) -> np.ndarray:
        values = [self._values(self._answer(some), caution) for some in self._pieces(x)]
        return torch.cat(values).double().numpy()

    def _values(self, answer: tuple[torch.Tensor, torch.Tensor], caution: float) -> torch.Tensor:
        gamma, uncertainty = (each.unflatten(0, (-1, self.cells)) for each in answer)
        return self.aim.searched(gamma, caution * uncertainty)

    def _answer(self, x: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        """Every cell's Γ and its uncertainty."""
        if self._evaluator == "guide":
            return self._map(*self._latents(x))
        codes, films = self.decode(x)
        codes, films = codes.reshape(-1, *codes.shape[2:]), films.repeat(self.cells)
        if self._evaluator == "surrogate":
            codes = subdivide(codes, self._model.pixels // codes.shape[-1])
            return self._map(_floats(codes), _floats(films))
        from meta_opt.solvers.periodic.cell import solve_quarter

        stack, freq_hz = self._settings.stack, self.aim.search_hz
        gamma = [
            solve_quarter(code, freq_hz, stack.with_film(film), "draft").gamma
            for code, film in zip(codes, films, strict=True)
        ]
        return torch.tensor(np.array(gamma)), torch.zeros(len(gamma), dtype=torch.float64)

    def _latents(self, x: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        assert isinstance(self._variables, Latents)
        films = self._variables.films(x).repeat(self.cells)
        return _floats(self._variables.latents(x)), _floats(films)

    def gradient(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """On the surrogate, the value is the binary pattern's, and the slope only a direction.

        Pixels flip in jumps, so the slope passes through the decoder's grey pattern instead.
        """
        if not self.has("gradient"):
            raise InputError("a gradient needs one objective, latents and a network")
        assert isinstance(self._variables, Latents)
        values, slopes = [], []
        for some in self._pieces(x):
            latent, ohms = self._latents(some)
            given = latent.requires_grad_()
            if self._evaluator == "surrogate":
                logits = self._model.logits(latent)
                code, grey = self._variables.repaired((logits > 0).numpy()), logits.sigmoid()
                given = _floats(code) + (grey - grey.detach())
            value = self._values(self._map(given, ohms), self._settings.caution)
            slopes.append(torch.autograd.grad(value.sum(), latent)[0].reshape(len(some), -1))
            values.append(value.detach())
        slope = np.zeros(x.shape)
        slope[:, self._variables.latent_columns] = torch.cat(slopes).numpy()
        return torch.cat(values).double().numpy(), slope

    def verify(self, x: np.ndarray) -> Verification:
        """The solver at standard accuracy, or the user's verifier, on the binary patterns."""
        codes, films = self.decode(x)
        freq_hz, stack = self.aim.verify_hz, self._settings.stack

        def solve(cells: np.ndarray, stack: Stack) -> np.ndarray:
            if self._verifier:
                return self._verifier.solve([(each, stack) for each in whole_cell(cells)], freq_hz)
            return verify_codes(cells, freq_hz, stack)[0]

        gamma = np.array(list(map(solve, codes, map(stack.with_film, films))))
        values = self.aim.verified(torch.tensor(gamma)).numpy()
        values[np.isnan(gamma).any(axis=(1, 2))] = np.nan
        designs: dict[str, Any] = {"codes": codes, "sheet_ohms": films, "gamma": gamma}
        designs["freq_hz"] = np.tile(freq_hz, (len(x), 1))
        return Verification(values, designs)

    def _pieces(self, x: np.ndarray) -> list[np.ndarray]:
        return np.array_split(x, -(-len(x) // self._model.rows_a_pass(_ROWS)))


def _floats(array: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(array.astype(np.float32))
