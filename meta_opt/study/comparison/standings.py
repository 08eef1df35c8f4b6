"""All runs on one problem, and what follows from them."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from meta_opt.study.comparison import statistics
from meta_opt.study.comparison.result import Result
from meta_opt.study.comparison.scores import Scoring

EFFORTS = ("spent", "seconds")
_GRID = 60


class Band(NamedTuple):
    """Over the seeds at each effort: the interquartile mean, its interval, and the median."""

    effort: np.ndarray
    middle: np.ndarray
    low: np.ndarray
    high: np.ndarray
    median: np.ndarray


class Standings:
    """`results` are by seed and then by optimiser, as are the arrays here."""

    def __init__(
        self,
        name: str,
        optimisers: Sequence[str],
        results: Sequence[Sequence[Result]],
        success: float | None,
    ) -> None:
        self.name, self.optimisers, self.results = name, optimisers, results
        self.scoring = scoring = Scoring([each for row in results for each in row])
        self.curves = [list(map(scoring.curve, row)) for row in results]
        self.returned = np.array([[each.score[-1] for each in row] for row in self.curves])
        self.scores = scoring.filled(self.returned)
        self.predicted = self.each(lambda result: scoring.score(result.counted(result.predicted)))
        self.infeasible_runs = (self.each(lambda result: result.violation) > 0).sum(axis=0)
        """For each optimiser, how many runs returned no feasible point."""
        self.success = self._median_score() if success is None else success
        self.values = scoring.reported(statistics.iqm, self.returned)
        """The one figure that ranks the optimisers. With constraints, it is NaN for one that has
        no score in over a quarter of its runs. Those rank last, by their count of such runs."""
        unscored = np.isnan(self.values) * np.isnan(self.returned).sum(axis=0)
        keys = list(zip(unscored, scoring.sign * statistics.iqm(self.scores), strict=True))
        self.ranks = [1 + sum(bool(other < key) for other in keys) for key in keys]
        """From 1. Optimisers that tie share a rank."""
        self.order = np.argsort(self.ranks, kind="stable").tolist()
        """The optimisers, best first."""

    def _median_score(self) -> float:
        """Over all runs; with constraints, over the feasible ones."""
        counted = self.scores[np.isfinite(self.returned) | (not self.scoring.is_constrained)]
        return float(np.median(counted)) if len(counted) else np.nan

    def each(self, figure: Any) -> np.ndarray:
        """What the function `figure` gives for each run's result."""
        return np.array([list(map(figure, row)) for row in self.results], float)

    @property
    def is_verified(self) -> bool:
        """Whether the searches saw estimates, and not the values reported here."""
        return bool(self.each(lambda result: result.facts["verify_calls"]).any())

    @property
    def predicted_values(self) -> np.ndarray:
        """As `values`, but by each search's own evaluator."""
        return self.scoring.reported(statistics.iqm, self.predicted)

    @property
    def intervals(self) -> np.ndarray:
        """The low and the high ends ``(2, optimisers)`` of the 95% intervals of `values`."""
        ends = self.scoring.reported(statistics.iqm_interval, self.returned)
        return np.where(np.isnan(self.values), np.nan, ends)

    def median_seed(self, optimiser: int) -> int:
        """The seed of the optimiser's middle run; of two, the worse."""
        return int(self.costs[:, optimiser].argsort(kind="stable")[len(self.scores) // 2])

    @cached_property
    def tests(self) -> list[statistics.PairTest]:
        """Of every two optimisers, in the order of the ranking."""
        return statistics.pairwise(self.costs, self.order)

    @property
    def against_first(self) -> dict[int, statistics.PairTest]:
        """Each other optimiser's test against the first."""
        return {each.behind: each for each in self.tests if each.ahead == self.order[0]}

    def source(self, optimiser: int) -> str:
        return self.results[0][optimiser].facts["source"]

    @property
    def costs(self) -> np.ndarray:
        """What the tests compare."""
        return np.log(self.scores) if self.scoring.is_log else self.scoring.sign * self.scores

    def hits(self, optimiser: int, effort: str, targets: np.ndarray) -> np.ndarray:
        """When each seed's run first met its row of `targets`."""
        sign, curves = self.scoring.sign, (row[optimiser] for row in self.curves)
        return np.array(
            [
                statistics.first_hits(getattr(curve, effort), sign * curve.score, sign * wanted)
                for curve, wanted in zip(curves, targets, strict=True)
            ]
        )

    def totals(self, optimiser: int, effort: str) -> np.ndarray:
        return np.array([getattr(row[optimiser], effort)[-1] for row in self.curves])

    def expected(self, optimiser: int, effort: str, targets: Any = None) -> tuple[int, float]:
        """The successes and the expected running time, for one target a seed or the usual one."""
        targets = np.full(len(self.curves), self.success) if targets is None else targets
        hits = self.hits(optimiser, effort, targets)
        ert = statistics.expected_running_time(hits, self.totals(optimiser, effort))
        return int(np.isfinite(hits).sum()), ert

    def ecdf_hits(self, optimiser: int, effort: str) -> np.ndarray:
        """The targets are the deciles of all runs' final scores, but none that any design meets."""
        deciles = np.quantile(self.scores, np.linspace(0.1, 0.9, 9), method="nearest")
        if (is_demanding := deciles != self.scoring.worst).any():
            deciles = deciles[is_demanding]
        return self.hits(optimiser, effort, np.tile(deciles, (len(self.curves), 1))).ravel()

    @cached_property
    def bands(self) -> dict[tuple[int, str], Band]:
        """Each optimiser's convergence, from when all its runs have had a check."""
        bands = {}
        for optimiser, curves in enumerate(zip(*self.curves, strict=True)):
            for effort in EFFORTS:
                efforts = [getattr(each, effort) for each in curves]
                first, last = (max(each[end] for each in efforts) for end in (0, -1))
                grid = np.geomspace(first, last, _GRID) if first else np.zeros(0)
                if len(marks := np.unique(np.concatenate(efforts))) <= _GRID:
                    grid = marks[(marks >= first) & (marks > 0)]
                rows = [
                    statistics.held(e, c.score, grid) for e, c in zip(efforts, curves, strict=True)
                ]
                of = partial(self.scoring.reported, scores=np.array(rows))
                low, high = of(statistics.iqm_interval) if len(grid) else (grid, grid)
                median = of(partial(np.median, axis=0))
                bands[optimiser, effort] = Band(grid, of(statistics.iqm), low, high, median)
        return bands
