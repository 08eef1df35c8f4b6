"""The search for a sheet's shape with the highest or lowest RCS over a sector."""

from typing import Any

import numpy as np
import torch

from meta_opt.datasets.shapes import solve_shapes
from meta_opt.datasets.sheet_recipe import SheetData, turned
from meta_opt.errors import InputError
from meta_opt.networks.sheets.model import SheetModel, load_sheet_model
from meta_opt.networks.weights import model_hash
from meta_opt.problems.base import Objective, Space
from meta_opt.problems.searchable import SearchProblem, Verification
from meta_opt.problems.sheet_settings import Sector, SheetModelSettings
from meta_opt.problems.spaces.shapes import heights_space
from meta_opt.problems.specs import Approach, SectorSpec
from meta_opt.settings import validated

_PER_DB = np.log(10) / 10


def shape_space(settings: SheetModelSettings, model: SheetModel) -> Space:
    """`heights_space`, after refusing a range that is empty or beyond the model's."""
    low, high = settings.heights_m or model.recipe.dataset.sheet.heights_m
    model.check_covers(low, high)
    if low == high:
        raise InputError("heights_m must be a range, or every shape would be the same")
    return heights_space(model.recipe.dataset, settings.heights_m)


def in_sector(sector: Sector, data: SheetData) -> np.ndarray:
    """A mask ``(cuts, theta, V or H)`` of the model's directions that lie in the sector."""
    wanted, (low, high) = turned(np.array(sector.phi_deg or data.phi_deg)), sector.theta_deg
    if set(wanted) - set(data.cuts_deg):
        cuts = ", ".join(f"{each:g}" for each in data.phi_deg)
        raise InputError(f"sector.phi_deg: the model has only the cuts {cuts}")
    is_within = (data.theta_deg >= low - 1e-9) & (data.theta_deg <= high + 1e-9)
    if not is_within.any():
        raise InputError(
            f"sector.theta_deg holds none of the model's angles, {data.theta_step_deg:g}° apart"
        )
    is_lit = [sector.polarisation != "h", sector.polarisation != "v"]
    return np.isin(data.cuts_deg, wanted)[:, None, None] & is_within[:, None] & is_lit


class SectorSearch(SearchProblem):
    """A sheet's heights, scored by its RCS over a sector on the surrogate or on the solver."""

    def __init__(
        self,
        settings: SheetModelSettings,
        sector: Sector,
        direction: str,
        model: SheetModel,
        source: str = "surrogate",
    ) -> None:
        self.space, self.source = shape_space(settings, model), source
        self.objectives = (Objective("sector_dbsm", direction == "highest"),)
        self._model, self._data, self._measure = model, model.recipe.dataset, sector.measure
        self._counts = torch.tensor(in_sector(sector, self._data))

    def level_dbsm(self, rcs_dbsm: Any) -> torch.Tensor:
        """The objective ``(batch,)``, of the surrogate's RCS or of the solver's."""
        some = torch.as_tensor(rcs_dbsm)[:, self._counts]
        if self._measure == "peak":
            return some.amax(dim=1)
        return ((_PER_DB * some).logsumexp(dim=1) - np.log(some.shape[1])) / _PER_DB

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        if self.source == "solver":
            return self.verify(x).values
        return self.level_dbsm(self._model.predict_shapes(x)).numpy()[:, None]

    def gradient(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        heights = torch.tensor(x, dtype=torch.float32, requires_grad=True)
        level = self.level_dbsm(self._model(heights))
        return level.detach().numpy()[:, None], torch.autograd.grad(level.sum(), heights)[0].numpy()

    def verify(self, x: np.ndarray) -> Verification:
        rcs_dbsm = self._data.rcs_dbsm(solve_shapes(self._data, x).field_m)
        return Verification(self.level_dbsm(rcs_dbsm).numpy()[:, None].astype(float))

    def has(self, method: str) -> bool:
        return super().has(method) and (method, self.source) != ("gradient", "solver")

    def warm_up(self) -> None:
        self.evaluate(self.space.lower[None])


class SectorInstances:
    """A comparison's problem, which is the same for every seed."""

    def __init__(self, spec: SectorSpec) -> None:
        self._spec, self._model = spec, load_sheet_model(spec.model)
        self._sha256 = model_hash(spec.model)

    def inputs(self) -> dict[str, np.ndarray]:
        return {}

    def facts(self) -> dict[str, Any]:
        return {"model_sha256": self._sha256, "training_cells": self._model.recipe.training.samples}

    def problem(self, approach: Approach, number: int = 0, is_tuning: bool = False) -> SectorSearch:
        if approach.space != "latent" or approach.evaluator == "guide":
            raise InputError("a sheet has no pixels and no guide")
        spec = self._spec
        return SectorSearch(spec, spec.sector, spec.aim, self._model, approach.evaluated_by)


def sector_problem(evaluator: str = "surrogate", **settings: Any) -> SectorSearch:
    """With the keys of a comparison's ``problem: sector``."""
    approach = validated(Approach, {"evaluator": evaluator})
    return SectorInstances(validated(SectorSpec, settings)).problem(approach)
