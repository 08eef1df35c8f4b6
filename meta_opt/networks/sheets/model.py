"""A surrogate of the surface solver, for one sheet, frequency and incidence."""

from pathlib import Path

import numpy as np
import torch

from meta_opt.errors import InputError
from meta_opt.networks.base import Model
from meta_opt.networks.sheets.field import FieldNetwork
from meta_opt.networks.sheets.published import PublishedNetwork
from meta_opt.networks.sheets.recipe import SheetRecipe

_NETWORKS: dict[str, tuple[type, int]] = {
    "field": (FieldNetwork, 512),
    "published": (PublishedNetwork, 64),
}
_ROUNDING = 1e-6  # of the range of heights


class SheetModel(Model):
    recipe_kind = SheetRecipe
    recipe: SheetRecipe

    def __init__(self, recipe: SheetRecipe, name: str = "") -> None:
        super().__init__(recipe, name)
        kind, self.rows_at_once = _NETWORKS[recipe.network.predictor]
        self.network: FieldNetwork | PublishedNetwork = kind(recipe.dataset, recipe.network)

    def standardised(self, heights_m: torch.Tensor) -> torch.Tensor:
        """With a mean of 0 and a deviation of 1 over random shapes."""
        low, high = self.recipe.dataset.sheet.heights_m
        return (heights_m - (low + high) / 2) * (12**0.5 / (high - low))

    def forward(self, heights_m: torch.Tensor) -> torch.Tensor:
        """`predict` on a tensor ``(batch, heights)``, with a gradient and with no check."""
        return self.network(self.standardised(heights_m))

    def predict(self, heights_m: np.ndarray) -> np.ndarray:
        """RCS in dBsm ``(..., cuts, theta, V or H)`` of shapes ``(..., heights)``."""
        heights = self.recipe.dataset.sheet.checked_shapes(heights_m)
        if heights.size:
            self.check_covers(heights.min(), heights.max())
        return self.predict_shapes(heights)

    def predict_shapes(self, heights_m: np.ndarray) -> np.ndarray:
        """`predict` for studies, whose results the solver checks: it refuses nothing."""
        rows = heights_m.reshape(-1, heights_m.shape[-1])
        (rcs,) = self._batched(lambda some: (self(some),), rows)
        return rcs.reshape(*heights_m.shape[:-1], *rcs.shape[1:])

    def check_covers(self, lowest_m: float, highest_m: float) -> None:
        low, high = self.recipe.dataset.sheet.heights_m
        if max(low - lowest_m, highest_m - high) > _ROUNDING * (high - low):
            raise InputError(
                f"the model '{self.name}' covers heights from {low:g} to {high:g} m, not "
                f"{lowest_m:g} to {highest_m:g}; use the solver, or train one with "
                "--set 'dataset.sheet.heights_m=[LOW, HIGH]'"
            )


def load_sheet_model(name: Path | str = "flexible-crosses") -> SheetModel:
    return SheetModel.load(name)
