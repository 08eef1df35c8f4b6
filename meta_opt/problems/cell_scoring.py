"""Scoring the points of a search of cells on a surrogate, with or without the gradient."""

from collections.abc import Callable

import numpy as np
import torch

from meta_opt.geometry.patterns import subdivide
from meta_opt.networks.model import Surrogate
from meta_opt.problems.spaces.cells import Latents, Pixels, recoded

Score = Callable[[np.ndarray, torch.Tensor, torch.Tensor], torch.Tensor]
"""Takes points, their cells' Γ ``(batch, cells, n_freq)`` and its uncertainty ``(batch, cells)``.

It returns real values ``(batch, columns)``."""


class SurrogateScorer:
    """Asks a model about the cells that points stand for, and scores its answers.

    Args:
        variables: How a point becomes cells and a film.
        model: The surrogate, or a user's evaluator in its place.
        freq_hz: The frequencies to ask about.
        caution: The model is taken to be wrong by this many times its uncertainty.
        is_guided: Whether to use the model's quickest map from the latents themselves, in place
            of its full accuracy on the decoded and repaired patterns.
        points_a_pass: How many points go through the model at once, which bounds its memory.
    """

    def __init__(
        self,
        variables: Latents | Pixels,
        model: Surrogate,
        freq_hz: np.ndarray,
        caution: float,
        is_guided: bool = False,
        points_a_pass: int = 128,
    ) -> None:
        self._variables, self._model = variables, model
        self._caution, self._is_guided = caution, is_guided
        self._map = (model.latent_map if is_guided else model.code_map)(freq_hz)
        self._rows = model.rows_a_pass(model.rows_at_once if model.is_costly else points_a_pass)

    @torch.no_grad()
    def estimate(self, x: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        """The arguments that a `Score` takes after the points `x`."""
        answers = (self._answer(self._inputs(some), some) for some in self._pieces(x))
        gamma, uncertainty = map(torch.cat, zip(*answers, strict=True))
        return gamma, uncertainty

    @torch.no_grad()  # not inference mode: a score may cache tensors that a gradient then uses
    def values(self, x: np.ndarray, score: Score) -> np.ndarray:
        """The `score` ``(batch, columns)`` of the points `x`."""
        scores = [score(some, *self._answer(self._inputs(some), some)) for some in self._pieces(x)]
        return torch.cat(scores).double().numpy()

    def gradient(
        self,
        x: np.ndarray,
        score: Score,
        followed: Callable[[torch.Tensor], torch.Tensor] = lambda values: values[:, 0],
    ) -> tuple[np.ndarray, np.ndarray]:
        """`values`, and the slope ``(batch, dim)`` of the one figure that `followed` makes of them.

        Unless it is guided, the value is the binary pattern's, and the slope is only a direction:
        pixels flip in jumps, so the slope passes through the decoder's grey pattern instead.
        """
        assert isinstance(self._variables, Latents)
        values, slopes = [], []
        for some in self._pieces(x):
            inputs = latent = _floats(self._variables.latents(some)).requires_grad_()
            if not self._is_guided:
                logits = self._model.logits(latent)
                code, grey = self._variables.repaired((logits > 0).numpy()), logits.sigmoid()
                inputs = _floats(code) + (grey - grey.detach())
            value = score(some, *self._answer(inputs, some))
            (latent_slope,) = torch.autograd.grad(followed(value).sum(), latent)
            slopes.append(latent_slope.reshape(len(some), -1))
            values.append(value.detach())
        slope = np.zeros(x.shape)
        slope[:, self._variables.latent_columns] = torch.cat(slopes).numpy()
        return torch.cat(values).double().numpy(), slope

    def _inputs(self, x: np.ndarray) -> torch.Tensor:
        """What the model reads of each cell: its latent, or its code on the model's pixels."""
        if self._is_guided:
            assert isinstance(self._variables, Latents)
            return _floats(self._variables.latents(x))
        codes = recoded(
            self._variables.decode(x)[0], self._variables.symmetry, self._model.symmetry
        )
        codes = codes.reshape(-1, *codes.shape[2:])
        return _floats(subdivide(codes, self._model.pixels // codes.shape[-1]))

    def _answer(self, inputs: torch.Tensor, x: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        cells = self._variables.cells
        gamma, uncertainty = self._map(inputs, _floats(self._variables.films(x).repeat(cells)))
        return gamma.unflatten(0, (-1, cells)), self._caution * uncertainty.unflatten(
            0, (-1, cells)
        )

    def _pieces(self, x: np.ndarray) -> list[np.ndarray]:
        return np.array_split(x, -(-len(x) // self._rows))


def _floats(array: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(array.astype(np.float32))
