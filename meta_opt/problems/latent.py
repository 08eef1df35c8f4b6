"""What the problems on a surrogate share: a point is some cells' latents, and then the film."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from meta_opt.geometry import rules
from meta_opt.networks.model import Surrogate
from meta_opt.problems.base import Objective, Space
from meta_opt.problems.cell_settings import CellSettings

LATENT_BOUND = 3.0


class LatentProblem(ABC):
    """A problem with a cheap search before its rounds."""

    objectives: tuple[Objective, ...]

    def __init__(
        self,
        settings: CellSettings,
        model: Surrogate,
        cells: Sequence[str],
        choices: Mapping[str, Sequence[Any]],
    ) -> None:
        """`cells` are the prefixes of the cells' variables, and `choices` any after the film."""
        self.model = model
        self._width = rules.width_in_pixels(
            settings.min_feature_mm, settings.stack.period_mm, model.pixels
        )
        names = [f"{cell}z{k:02d}" for cell in cells for k in range(model.recipe.network.latent)]
        self.latent_columns, self._cells = slice(len(names)), len(cells)
        choices, bound = (
            {"sheet_ohms": settings.films, **choices},
            np.full(len(names), LATENT_BOUND),
        )
        self.space = Space(
            (*names, *choices),
            np.r_[-bound, [0] * len(choices)],
            np.r_[bound, [len(each) for each in choices.values()]],
            choices,
        )

    def use(self, model: Surrogate) -> None:
        """Change to another model with the same decoder, as active learning does."""
        self.model = model

    @abstractmethod
    def evaluate(self, x: np.ndarray) -> np.ndarray:
        """The predicted objectives ``(batch, objectives)`` of points ``(batch, dim)``."""

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Latents from the VAE's prior, and each choice in equal shares."""
        x = rng.standard_normal((count, len(self.space.names))).clip(-LATENT_BOUND, LATENT_BOUND)
        for column in range(self.latent_columns.stop, x.shape[1]):
            x[:, column] = rng.uniform(0, self.space.upper[column], count)
        return x

    def starts(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Where a search begins: `count` points for each group."""
        return self.sample(count, rng)

    def latents(self, x: np.ndarray) -> np.ndarray:
        """``(batch * cells, latent)``."""
        return x[:, self.latent_columns].reshape(self._cells * len(x), -1)

    def films(self, x: np.ndarray) -> np.ndarray:
        return self.space.choose("sheet_ohms", x[:, self.latent_columns.stop])

    def decode(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The repaired codes ``(batch, cells, n, n)`` and the films ``(batch,)``."""
        codes = rules.repair(self.model.decode(self.latents(x)), self._width)
        return codes.reshape(len(x), self._cells, *codes.shape[1:]), self.films(x)

    def groups(self, x: np.ndarray) -> np.ndarray:
        """A label for each point. Points compete only with those of the same label."""
        return np.zeros(len(x), int)
