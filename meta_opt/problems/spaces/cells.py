"""Two ways to write some cells and their film as one point: by latents, or by pixels."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from meta_opt.geometry import rules
from meta_opt.networks.model import Surrogate
from meta_opt.problems.base import BIT, Space
from meta_opt.problems.cell_settings import ModelSettings

LATENT_BOUND = 3.0


def latent_space(cells: Sequence[str], size: int, choices: Mapping[str, Sequence[Any]]) -> Space:
    """A latent of `size` for each prefix in `cells`, and then an index for each of `choices`."""
    names = [f"{cell}z{k:02d}" for cell in cells for k in range(size)]
    bound = np.full(len(names), LATENT_BOUND)
    upper = np.r_[bound, [len(each) for each in choices.values()]]
    return Space((*names, *choices), np.r_[-bound, [0] * len(choices)], upper, choices)


class Latents:
    """A point is each cell's latent, and then the film's index."""

    def __init__(
        self,
        settings: ModelSettings,
        model: Surrogate,
        cells: Sequence[str],
        choices: Mapping[str, Sequence[Any]],
    ) -> None:
        """`cells` are the prefixes of the cells' variables, and `choices` any after the film."""
        self.model = model
        self._width = rules.width_in_pixels(
            settings.min_feature_mm, settings.stack.period_mm, model.pixels
        )
        size = model.recipe.network.latent
        self.latent_columns, self.cells = slice(len(cells) * size), len(cells)
        self.space = latent_space(cells, size, {"sheet_ohms": settings.films, **choices})

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Latents from the VAE's prior, and each choice in equal shares."""
        x = rng.standard_normal((count, len(self.space.names))).clip(-LATENT_BOUND, LATENT_BOUND)
        for column in range(self.latent_columns.stop, x.shape[1]):
            x[:, column] = rng.uniform(0, self.space.upper[column], count)
        return x

    def latents(self, x: np.ndarray) -> np.ndarray:
        """``(batch * cells, latent)``."""
        return x[:, self.latent_columns].reshape(self.cells * len(x), -1)

    def films(self, x: np.ndarray) -> np.ndarray:
        return self.space.choose("sheet_ohms", x[:, self.latent_columns.stop])

    def repaired(self, codes: np.ndarray) -> np.ndarray:
        return rules.repair(codes, self._width)

    def decode(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The repaired codes ``(batch, cells, n, n)`` and the films ``(batch,)``."""
        codes = self.repaired(self.model.decode(self.latents(x)))
        return codes.reshape(len(x), self.cells, *codes.shape[1:]), self.films(x)


class Pixels:
    """A point is the bits on and above each code's diagonal, and then the film's index in bits."""

    def __init__(self, settings: ModelSettings, pixels: int, cells: Sequence[str]) -> None:
        self._films, self._pixels, self.cells = settings.films, pixels, len(cells)
        self._width = rules.width_in_pixels(
            settings.min_feature_mm, settings.stack.period_mm, pixels
        )
        self._places = np.triu_indices(pixels)
        names = [f"{cell}p{y}_{x}" for cell in cells for y, x in zip(*self._places, strict=True)]
        self._pattern_bits = len(names)
        names += [f"film_bit{k}" for k in range((len(self._films) - 1).bit_length())]
        lower = np.zeros(len(names))
        self.space = Space(tuple(names), lower, lower + 2, dict.fromkeys(names, BIT))

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.space.uniform(count, rng)

    def decode(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pattern, film = np.split(x >= 1, [self._pattern_bits], axis=1)
        codes = np.zeros((len(x), self.cells, self._pixels, self._pixels), bool)
        codes[..., *self._places] = pattern.reshape(len(x), self.cells, -1)
        index = (film @ (1 << np.arange(film.shape[1]))) % len(self._films)
        return rules.repair(codes | codes.swapaxes(2, 3), self._width), np.take(self._films, index)
