"""The solver's part in a study of shapes: which ones it solves."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from meta_opt.networks.sheets.model import SheetModel
from meta_opt.problems.base import Objective, Search, as_columns
from meta_opt.problems.sector import SectorSearch, shape_space
from meta_opt.problems.sheet_settings import (
    AIMS,
    SheetModelSettings,
    UncertaintySettings,
    WorstCaseSettings,
)
from meta_opt.problems.spaces.shapes import Solved, solve_shape, unpack_solved
from meta_opt.progress import Progress
from meta_opt.solvers.surface.directions import total_dbsm
from meta_opt.study.sheets.mesh_error import affordable_splits, edge_weights
from meta_opt.study.sheets.uncertainty import Spread, pilot_sample, predicted_spread

_SOLVED, _PREDICTED = 3, 4  # random streams, after those of datasets
_UNLIKE = 0.1  # the RMS difference of two shapes, as a share of the range of heights


class _ShapeProblem(ABC):
    rounds: tuple[str, ...] = ("shapes",)
    unpack = staticmethod(unpack_solved)

    def __init__(self, settings: SheetModelSettings, model: SheetModel) -> None:
        self.model, self.space = model, shape_space(settings, model)
        self.splits = affordable_splits(model.recipe.dataset)
        """Of the finest mesh of one cell, on which the correction of the mesh is found."""

    @abstractmethod
    def _chosen(self, search: Search) -> Iterator[tuple[str, np.ndarray]]:
        """Each shape to solve, with its role."""

    @abstractmethod
    def _value(self, rcs_dbsm: np.ndarray) -> float:
        """The objective."""

    def plan(
        self, round_number: int, search: Search, earlier: Sequence[Solved]
    ) -> list[Callable[[], list[Solved]]]:
        roles, shapes = zip(*self._chosen(search), strict=True)
        rows = zip(roles, shapes, self.model.predict_shapes(np.array(shapes)), strict=True)
        data = self.model.recipe.dataset
        weights = edge_weights(data, self.splits)
        return [partial(solve_shape, data, weights, *row) for row in rows]

    def pack(self, designs: Sequence[Solved]) -> dict[str, np.ndarray]:
        """With the objective, so that a report needs no torch."""
        values = [[*map(self._value, (total_dbsm(s.field_m), s.predicted_dbsm))] for s in designs]
        return {**as_columns(designs, Solved._fields), "values": np.array(values)}


class UncertaintyProblem(_ShapeProblem):
    """The solver's shapes are drawn apart from the surrogate's, so that their statistics can be
    compared."""

    objectives: tuple[Objective, ...] = (Objective("departure_db", True),)

    def __init__(self, settings: UncertaintySettings, model: SheetModel, seed: int) -> None:
        super().__init__(settings, model)
        self._settings, self._seed = settings, seed
        self._mean_dbsm = pilot_sample(model, self.space).mean(axis=0)

    def spread(self, progress: Progress) -> Spread:
        settings, rng = self._settings, np.random.default_rng([_PREDICTED, self._seed])
        return predicted_spread(
            self.model, self.space, settings.shapes, settings.quantiles, rng, progress
        )

    def _chosen(self, search: Search) -> Iterator[tuple[str, np.ndarray]]:
        rng = np.random.default_rng([_SOLVED, self._seed])
        return (("random", each) for each in self.space.uniform(self._settings.solver_shapes, rng))

    def _value(self, rcs_dbsm: np.ndarray) -> float:
        return float(np.sqrt(np.square(rcs_dbsm - self._mean_dbsm).mean()))


class WorstCaseProblem(_ShapeProblem):
    objectives: tuple[Objective, ...] = (Objective("sector_dbsm", True),)

    def __init__(self, settings: WorstCaseSettings, model: SheetModel) -> None:
        super().__init__(settings, model)
        self.searches = [SectorSearch(settings, settings.sector, aim, model) for aim in AIMS]
        self._candidates = settings.candidates

    def _chosen(self, search: Search) -> Iterator[tuple[str, np.ndarray]]:
        """From the points of both searches. Each half of them, by value, serves one aim."""
        yield "flat", (self.space.lower + self.space.upper) / 2
        ranked = search.x[np.argsort(-search.values[:, 0], kind="stable")]
        half, span = -(-len(ranked) // 2), self.space.upper - self.space.lower
        for aim, left in zip(AIMS, (ranked[:half], ranked[::-1][:half]), strict=True):
            for _ in range(self._candidates):
                if len(left):
                    yield aim, left[0].clip(self.space.lower, self.space.upper)
                    left = left[np.square((left - left[0]) / span).mean(axis=1) > _UNLIKE**2]

    def _value(self, rcs_dbsm: np.ndarray) -> float:
        return float(self.searches[0].level_dbsm(rcs_dbsm[None]))

    def pack(self, designs: Sequence[Solved]) -> dict[str, np.ndarray]:
        levels = [self._value(total_dbsm(each.converged_m)) for each in designs]
        return {**super().pack(designs), "converged_dbsm": np.array(levels)}
