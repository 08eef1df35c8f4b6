"""What the models of cells and of sheets share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import nn

from meta_opt.errors import InputError
from meta_opt.networks.devices import chosen_device
from meta_opt.networks.recipe import BaseRecipe
from meta_opt.networks.weights import read_tensors, weights_file

_MORE_ROWS_ON_A_GPU = 32


class Model(nn.Module):
    """Its figures are predictions. The NumPy methods take any number of rows."""

    recipe_kind: ClassVar[type[BaseRecipe]]
    rows_at_once: int = 128
    """So few that the activations stay in a CPU's cache."""

    def __init__(self, recipe: Any, name: str = "") -> None:
        super().__init__()
        self.recipe, self.name = recipe, name
        self.folder: Path | None = None

    @classmethod
    def load(cls, name: Path | str) -> Self:
        """A shipped model or a model's folder. Its range is the one stored inside the weights."""
        recipe, tensors = read_tensors(file := weights_file(name))
        if not isinstance(recipe, cls.recipe_kind):
            raise InputError(
                f"'{name}' is a model of {recipe.subject}, not of {cls.recipe_kind.subject}"
            )
        model = cls(recipe, str(name))
        model.folder = file.absolute().parent
        try:
            model.load_state_dict(tensors)
        except RuntimeError:
            raise InputError(f"'{name}' is damaged: its weights do not fit its recipe") from None
        return model.to(chosen_device()).eval().requires_grad_(False)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def parameter_count(self) -> int:
        return sum(each.numel() for each in self.parameters())

    def rows_a_pass(self, on_a_cpu: int) -> int:
        """How many rows to put through the model at once. A GPU needs more to keep it busy."""
        return on_a_cpu * (_MORE_ROWS_ON_A_GPU if self.device.type == "cuda" else 1)

    @torch.inference_mode()
    def _batched(
        self, function: Callable[..., tuple[torch.Tensor, ...]], *columns: np.ndarray
    ) -> list[np.ndarray]:
        """`function` takes and returns tensors on the CPU."""
        rows = self.rows_a_pass(self.rows_at_once)
        pieces = zip(*(torch.tensor(each).split(rows) for each in columns), strict=True)
        answers = [function(*(each.float() for each in piece)) for piece in pieces]
        return [torch.cat(each).numpy() for each in zip(*answers, strict=True)]
