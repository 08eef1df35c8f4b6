"""Two ways to write some cells and their film as one point: by latents, or by pixels."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from meta_opt.errors import InputError
from meta_opt.geometry import rules
from meta_opt.geometry.symmetry import P4M, Symmetry
from meta_opt.networks.model import Surrogate
from meta_opt.problems.base import BIT, Space
from meta_opt.problems.cell_settings import ModelSettings

LATENT_BOUND = 3.0


def _prefixes(cells: int) -> list[str]:
    """What begins the names of each cell's variables."""
    return [f"cell{k}_" for k in range(cells)] if cells > 1 else [""]


def recoded(codes: np.ndarray, given: Symmetry, wanted: Symmetry) -> np.ndarray:
    """The same cells as codes of the symmetry `wanted`, which they must have."""
    return codes if given == wanted else wanted.code_of(given.cell_of(codes))


def check_decodes(settings: ModelSettings, drawn: Symmetry) -> None:
    """Refuse a model whose decoder draws cells of a symmetry that the settings do not allow."""
    if not drawn.includes(settings.cell_symmetry):
        raise InputError(
            f"the model '{settings.model}' draws cells of the symmetry {drawn.name}, which are not "
            f"all {settings.cell_symmetry.name}; set symmetry: {drawn.name}, or use another model"
        )


def latent_space(cells: int, size: int, choices: Mapping[str, Sequence[Any]]) -> Space:
    """A latent vector of `size` for each cell, and then an index for each of `choices`."""
    names = [f"{prefix}z{k:02d}" for prefix in _prefixes(cells) for k in range(size)]
    bound = np.full(len(names), LATENT_BOUND)
    upper = np.r_[bound, [len(each) for each in choices.values()]]
    return Space((*names, *choices), np.r_[-bound, [0] * len(choices)], upper, choices)


class Latents:
    """A point is each cell's latent vector, and then the film's index.

    Args:
        settings: The films and the feature rule.
        model: Its decoder turns latent vectors into codes of its own symmetry.
        cells: How many cells a point stands for.
        choices: Any further categorical variables, which follow the film.
    """

    def __init__(
        self,
        settings: ModelSettings,
        model: Surrogate,
        cells: int,
        choices: Mapping[str, Sequence[Any]],
    ) -> None:
        self._model, self.cells, self.symmetry = model, cells, model.symmetry
        self.width = rules.width_in_pixels(
            settings.min_feature_mm, settings.stack.period_mm, model.pixels, model.symmetry
        )
        """The narrowest line or gap, in the model's pixels."""
        size = model.recipe.network.latent
        self.latent_columns = slice(cells * size)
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
        return rules.repair(codes, self.width, self.symmetry)

    def decode(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The repaired codes ``(batch, cells, n, n)`` and the films ``(batch,)``."""
        codes = self.repaired(self._model.decode(self.latents(x)))
        return codes.reshape(len(x), self.cells, *codes.shape[1:]), self.films(x)

    def decode_as(self, x: np.ndarray, symmetry: Symmetry) -> tuple[np.ndarray, np.ndarray]:
        """As `decode`, but the codes are those of a symmetry that the model's includes."""
        codes, films = self.decode(x)
        return recoded(codes, self.symmetry, symmetry), films


class Pixels:
    """A point is the pixels that the symmetry leaves free in each cell, and then the film's index.

    Every variable is a bit, so the index takes as many variables as it has binary digits.

    Args:
        settings: The films and the feature rule.
        pixels: Along half a side of a cell.
        cells: How many cells a point stands for.
        symmetry: Of the cells.
    """

    def __init__(
        self, settings: ModelSettings, pixels: int, cells: int, symmetry: Symmetry = P4M
    ) -> None:
        self._films, self.cells, self.symmetry = settings.films, cells, symmetry
        self._width = rules.width_in_pixels(
            settings.min_feature_mm, settings.stack.period_mm, pixels
        )
        self._is_free = symmetry.free_pixels(symmetry.code_pixels(2 * pixels))
        places = np.argwhere(self._is_free)
        names = [f"{prefix}p{y}_{x}" for prefix in _prefixes(cells) for y, x in places]
        self._pattern_bits = len(names)
        names += [f"film_bit{k}" for k in range((len(self._films) - 1).bit_length())]
        lower = np.zeros(len(names))
        self.space = Space(tuple(names), lower, lower + 2, dict.fromkeys(names, BIT))

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.space.uniform(count, rng)

    def films(self, x: np.ndarray) -> np.ndarray:
        bits = x[:, self._pattern_bits :] >= 1
        return np.take(self._films, (bits @ (1 << np.arange(bits.shape[1]))) % len(self._films))

    def decode(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The repaired codes ``(batch, cells, n, n)`` and the films ``(batch,)``."""
        codes = np.zeros((len(x), self.cells, *self._is_free.shape), bool)
        codes[..., self._is_free] = x[:, : self._pattern_bits].reshape(len(x), self.cells, -1) >= 1
        return rules.repair(self.symmetry.completed(codes), self._width, self.symmetry), self.films(
            x
        )
