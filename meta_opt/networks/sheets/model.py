"""A surrogate of the surface solver, for one sheet, frequency and incidence."""

from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from meta_opt.errors import InputError
from meta_opt.networks.base import Model
from meta_opt.networks.devices import run_on
from meta_opt.networks.familiarity import limit_of
from meta_opt.networks.sheets.field import FieldNetwork
from meta_opt.networks.sheets.published import PublishedNetwork
from meta_opt.networks.sheets.recipe import SheetRecipe

_NETWORKS: dict[str, tuple[type, int]] = {
    "field": (FieldNetwork, 512),
    "published": (PublishedNetwork, 64),
}
_ROUNDING = 1e-6  # of the range of heights
_OWN_SHAPES, _CHANCE = 20_000, 1e-6  # that a random shape passes a trait's limit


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
        return run_on(self.device, self.network)(self.standardised(heights_m))

    def predict(self, heights_m: np.ndarray) -> np.ndarray:
        """RCS in dBsm ``(..., cuts, theta, V or H)`` of shapes ``(..., heights)``.

        Raises `InputError` for heights out of the model's range, and if any shape is unlike those
        that it learnt from. `is_familiar` tells which are.
        """
        heights = self.recipe.dataset.sheet.checked_shapes(heights_m)
        if heights.size:
            self.check_covers(heights.min(), heights.max())
        if not self.is_familiar(heights).all():
            raise InputError(
                f"a shape is unlike the random ones that the model '{self.name}' learnt from: it "
                "is flatter, rougher, or more of one tilt, bend or wave. Use the solver (meta-opt "
                "target solve), or a model with the predictor 'field'"
            )
        return self.predict_shapes(heights)

    def is_familiar(self, heights_m: np.ndarray) -> np.ndarray:
        """Which of the shapes ``(..., heights)`` in range `predict` would take: booleans ``(...)``.

        The field network follows physical optics, and takes all. The published one knows only
        shapes whose heights are independent.
        """
        heights = self.recipe.dataset.sheet.checked_shapes(heights_m)
        if isinstance(self.network, FieldNetwork):
            return np.ones(heights.shape[:-1], bool)
        return np.asarray((self._traits(heights) <= self._limits).all(axis=-1))

    def _traits(self, heights_m: np.ndarray) -> np.ndarray:
        """``(..., 6)``: how rough and how flat a shape is, and how much it is one smooth wave."""
        from scipy.fft import dctn

        rows, columns = self.recipe.dataset.sheet.surface.control_points
        net = heights_m.reshape(*heights_m.shape[:-1], rows, columns)
        power = dctn(net, axes=(-2, -1), norm="ortho") ** 2
        power[..., 0, 0] = 0  # lifting a whole sheet changes no RCS
        whole, strongest = power.sum(axis=(-2, -1)) + 1e-30, power.max(axis=(-2, -1))
        along_one_axis = np.maximum(power[..., 0, :].sum(axis=-1), power[..., 0].sum(axis=-1))
        long = power[..., : rows // 2 + 1, : columns // 2 + 1].sum(axis=(-2, -1))
        sizes = np.sqrt([whole, strongest, along_one_axis, along_one_axis / whole, long / whole])
        return np.stack([*sizes, -np.log(whole)], axis=-1)

    @cached_property
    def _limits(self) -> np.ndarray:
        shapes = self.recipe.dataset.sheet.random_shapes(_OWN_SHAPES, np.random.default_rng(0))
        return np.array([limit_of(trait, _CHANCE) for trait in self._traits(shapes).T])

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
