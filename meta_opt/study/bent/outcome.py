"""The results of a bent panel's studies."""

import math
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from meta_opt.errors import MetaOptError
from meta_opt.files import write_text
from meta_opt.formats.tables import columns_csv
from meta_opt.formats.targets import write_shape
from meta_opt.problems.sheet_settings import quantiles_of
from meta_opt.report.bent_plots import Columns, bent_figure
from meta_opt.report.page import report_page
from meta_opt.solvers.bent.limits import MODEL
from meta_opt.study.bent.plots import radius_figure, spread_figure
from meta_opt.study.bent.settings import RADII_FILE, SPREAD_FILE
from meta_opt.study.bent.stored import curves, figures, random_shapes, stored_panel
from meta_opt.study.outcome import DrawnOutcome, Outcome, Row
from meta_opt.study.settings import VERIFIED
from meta_opt.study.storage.store import Store


class _BentOutcome(DrawnOutcome):
    def __init__(self, study: Any, store: Store) -> None:
        if not (batches := list(store.batches(VERIFIED))):
            raise MetaOptError("no shape has a result yet; run the study to its end")
        self._study, self._inputs = study, store.inputs()
        self._roles, self._points, parts_m2 = (
            np.concatenate([each[name] for each in batches])
            for name in ("role", "point", "parts_m2")
        )
        self._figures = figures(study, self._inputs, parts_m2)
        self._curves = curves(study, self._inputs, parts_m2)
        self._latest = list(range(len(self._roles)))[-len(batches[-1]["role"]) :]

    def _described(self, trial: int) -> Row:
        return {"shape": self._roles[trial].item()}

    @cached_property
    def rows(self) -> dict[int, Row]:
        rows = [{"trial": k, **self._described(k), **each} for k, each in enumerate(self._figures)]
        ranked = sorted(rows, key=lambda row: -row[self._study.objective.name])
        return {row["trial"]: row for row in ranked}

    def reported(self) -> list[int]:
        return self._latest

    def summary(self, store: Store) -> Row:
        return {"band_ghz": list(self._study.band_ghz), "figures_from": MODEL}

    def _columns(self, trial: int) -> Columns:
        return {name: each[trial] for name, each in self._curves.items()}

    def _figure(self, *trials: int) -> Figure:
        panel, shape = stored_panel(self._study, self._inputs), self._points[trials[0]]
        named = {self.rows[each]["shape"]: self._columns(each) for each in trials}
        return bent_figure(panel, self._study.shape_at(shape), named)

    def picture(self, trial: int) -> Figure:
        return self._figure(trial)

    def table(self, trial: int) -> str:
        return columns_csv(self._columns(trial))

    def write_design(self, path: Path, trial: int) -> None:
        write_text(path / "rcs.csv", self.table(trial))

    def _page(self, template: str, summary: Row, **values: Any) -> str:
        return report_page(__package__, template, settings=self._study, summary=summary, **values)


class BendOutcome(_BentOutcome):
    def _described(self, trial: int) -> Row:
        shape = self._study.shape_at(self._points[trial])
        radius_mm = shape.radius_mm if math.isfinite(shape.radius_mm) else None
        return {"shape": str(shape), "radius_mm": radius_mm}

    def reported(self) -> list[int]:
        return list(self.rows)

    def extra_files(self) -> dict[str, str]:
        radii_mm = self._points.repeat(self._study.frequencies)
        return {RADII_FILE: columns_csv({"radius_mm": radii_mm, **self._curves})}

    def page(self, summary: Row) -> str:
        against_radius = radius_figure(self._points[:, 0], self._curves)
        tightest = self.picture(int(abs(self._points).argmin()))
        return self._page("bend.html", summary, radii=against_radius, tightest=tightest)


class ExtremesOutcome(_BentOutcome):
    """It reports the shapes of the highest RCS and of the lowest, and the flat panel."""

    def summary(self, store: Store) -> Row:
        return {**super().summary(store), **self._findings(store)}

    def _findings(self, store: Store) -> Row:
        return self.search_effort(store, len(self._roles))

    def write_design(self, path: Path, trial: int) -> None:
        super().write_design(path, trial)
        write_shape(path / "shape.csv", self._study.surface, self._points[trial])
        write_text(path / "surface.yaml", self._study.surface.to_yaml())

    def page(self, summary: Row) -> str:
        return self._page("shapes.html", summary, extremes=self._figure(*self._latest), spread=None)


class SpreadOutcome(ExtremesOutcome):
    def __init__(self, study: Any, store: Store) -> None:
        super().__init__(study, store)
        self._parts_m2 = random_shapes(study, store, "parts_m2")
        self._random = curves(study, self._inputs, self._parts_m2)

    def _findings(self, store: Store) -> Row:
        worst_db, shares = self._random["plate_reduction_db"].min(axis=1), self._quantiles
        means = figures(self._study, self._inputs, self._parts_m2.mean(axis=0, keepdims=True))
        return {
            "shapes": len(worst_db),
            "kept_db": {f"{100 - 100 * q:g}": float(np.quantile(worst_db, q)) for q in shares},
            "mean_reduction_db": means[0]["reduction_db"],
            "spread": SPREAD_FILE,
        }

    @property
    def _quantiles(self) -> list[float]:
        return quantiles_of(self._study.tails)

    def extra_files(self) -> dict[str, str]:
        columns = {name: self._random[name][0] for name in ("f_ghz", "plate_dbsm")}
        for name in ("rcs", "metal"):
            sample = self._random[f"{name}_dbsm"]
            columns[f"{name}_mean_dbsm"] = sample.mean(axis=0)
            columns[f"{name}_sd_db"] = sample.std(axis=0, ddof=1)
            for share in self._quantiles:
                columns[f"{name}_q{100 * share:g}_dbsm"] = np.quantile(sample, share, axis=0)
        return {SPREAD_FILE: columns_csv(columns)}

    def page(self, summary: Row) -> str:
        bands = spread_figure(self._random, self._columns(self._latest[-1]), self._study.tails)
        return self._page(
            "shapes.html", summary, extremes=self._figure(*self._latest), spread=bands
        )


_OUTCOMES: dict[str, Callable[[Any, Store], Outcome]] = {
    "bend": BendOutcome,
    "bent_uncertainty": SpreadOutcome,
    "bent_worst_case": ExtremesOutcome,
}


def outcome(study: Any, store: Store) -> Outcome:
    return _OUTCOMES[study.problem](study, store)
