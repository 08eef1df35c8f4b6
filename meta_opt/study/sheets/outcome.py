"""The results of the studies of a flexible sheet."""

from functools import cached_property
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from meta_opt.errors import MetaOptError
from meta_opt.files import write_text
from meta_opt.formats.targets import angles_csv, by_polarisation, rcs_csv, write_shape, write_target
from meta_opt.geometry.sheets import Bendable
from meta_opt.problems.sheet_settings import AIMS
from meta_opt.problems.spaces.shapes import reported_values, stored_sheet, unpack_solved
from meta_opt.report.page import report_page
from meta_opt.solvers.surface.directions import total_dbsm
from meta_opt.study.outcome import DrawnOutcome, Outcome, Row
from meta_opt.study.settings import VERIFIED
from meta_opt.study.sheets.mesh_error import correction_in_words, stored_splits
from meta_opt.study.sheets.plots import (
    bands_figure,
    currents_figure,
    deviation_figure,
    extremes_figure,
)
from meta_opt.study.sheets.settings import SPREAD_FILE, UncertaintyStudy, WorstCaseStudy
from meta_opt.study.sheets.uncertainty import Spread
from meta_opt.study.storage.publishing import Published
from meta_opt.study.storage.store import SPREAD, Store


class _SheetOutcome(DrawnOutcome):
    objective: str

    def __init__(self, store: Store) -> None:
        self._inputs, batches = store.inputs(), list(store.batches(VERIFIED))
        self._data = stored_sheet(self._inputs)
        self._shapes = [shape for batch in batches for shape in unpack_solved(batch)]
        self._values = [row for batch in batches for row in batch["values"].tolist()]
        self._reported_values = [value for batch in batches for value in reported_values(batch)]
        # The surrogate learnt from the model's mesh, so it is compared with the RCS on that.
        self._mesh_rcs = np.array([total_dbsm(each.field_m) for each in self._shapes])
        self._rcs = np.array([total_dbsm(each.converged_m) for each in self._shapes])

    @cached_property
    def _bendable(self) -> Bendable:
        return self._data.sheet.meshed()

    @cached_property
    def rows(self) -> dict[int, Row]:
        if not self._shapes:
            raise MetaOptError("no shape has been verified; run the study to its end")
        rows = [
            {
                "trial": trial,
                "role": shape.role,
                self.objective: self._reported_values[trial],
                **self._on_mesh(trial),
                f"predicted_{self.objective}": self._values[trial][1],
                "model_mse": float(np.square(self._mesh_rcs[trial] - shape.predicted_dbsm).mean()),
            }
            for trial, shape in enumerate(self._shapes)
        ]
        return {row["trial"]: row for row in sorted(rows, key=lambda row: -row[self.objective])}

    def _on_mesh(self, trial: int) -> Row:
        """The objective on the model's mesh, where that is not the one reported."""
        return {}

    @cached_property
    def _correction_db(self) -> float | None:
        """The median over all solved shapes and angles. None if the study corrects no mesh."""
        if stored_splits(self._inputs) == 1:
            return None
        return float(np.median(self._rcs - self._mesh_rcs))

    def write_design(self, path: Path, trial: int) -> None:
        sheet, heights_m = self._data.sheet, self._shapes[trial].heights_m
        write_shape(path / "shape.csv", sheet.surface, heights_m)
        write_target(path / "sheet.obj", self._bendable.bent(heights_m), sheet.materials)
        write_text(path / "rcs.csv", self.table(trial))

    def picture(self, trial: int) -> Figure:
        shape = self._shapes[trial]
        return currents_figure(self._bendable.bent(shape.heights_m), shape.density, self._data)

    def table(self, trial: int) -> str:
        return rcs_csv(self._data.cut_directions_deg, self._shapes[trial].converged_m)

    def _page(self, template: str, **values: object) -> str:
        values["correction"] = correction_in_words(self._correction_db)
        return report_page(__package__, template, data=self._data, picture=self.picture, **values)


def _moments(rcs_dbsm: np.ndarray) -> np.ndarray:
    return np.array([rcs_dbsm.mean(axis=0, dtype=float), rcs_dbsm.std(axis=0, ddof=1, dtype=float)])


class UncertaintyOutcome(_SheetOutcome):
    objective = "departure_db"

    def __init__(self, study: UncertaintyStudy, store: Store) -> None:
        super().__init__(store)
        if len(self._shapes) < 2:
            raise MetaOptError("the solver has no sample yet; run the study to its end")
        self._study, self._spread = study, Spread(**store.batch((SPREAD, 0, 0)))
        self._sample = _moments(self._mesh_rcs)

    def reported(self) -> list[int]:
        return list(self.rows)[:1]

    def has_all_results(self, store: Store) -> bool:
        return len(self._shapes) >= self._study.solver_shapes

    def summary(self, store: Store) -> Row:
        count, spread = len(self._shapes), self._spread
        cut, angle, lit = np.unravel_index(spread.deviation_db.argmax(), spread.mean_dbsm.shape)
        return {
            "figures_from": "the solver, apart from the spread, which is a prediction",
            "evaluations": {"predicted": self._study.shapes, "verified": count},
            "mesh_correction_db": self._correction_db,
            "agreement": self._agreement(),
            "model_mse": float(np.mean([row["model_mse"] for row in self.rows.values()])),
            "widest": {
                "deviation_db": float(spread.deviation_db.max()),
                "solver_deviation_db": float(self._sample[1][cut, angle, lit]),
                "phi_deg": self._data.phi_deg[cut],
                "theta_deg": float(self._data.theta_deg[angle]),
                "polarisation": "VH"[lit],
            },
            "spread": SPREAD_FILE,
        }

    def _agreement(self) -> Row:
        """Differences in standard errors. Predicting the solver's own shapes leaves no sampling."""
        count, spread = len(self._shapes), self._spread
        errors = np.array(spread.standard_errors(count)) * np.sqrt(1 + count / self._study.shapes)
        alike = _moments(np.array([each.predicted_dbsm for each in self._shapes]))
        apart, paired = (
            np.sqrt(np.square((self._sample - each) / errors).mean(axis=(1, 2, 3))).tolist()
            for each in (np.array(spread[:2]), alike)
        )
        keys = ("rms_standard_errors", "chance", "on_the_same_shapes")
        rows = zip(("mean", "deviation"), apart, spread.chances(apart), paired, strict=True)
        return {name: dict(zip(keys, figures, strict=True)) for name, *figures in rows}

    def extra_files(self) -> dict[str, str]:
        spread, quantiles = self._spread, self._study.quantiles
        curves = {"predicted_mean_dbsm": spread.mean_dbsm, "predicted_sd_db": spread.deviation_db}
        for quantile, curve in zip(quantiles, spread.quantiles_dbsm, strict=True):
            curves[f"predicted_q{100 * quantile:g}_dbsm"] = curve
        curves |= dict(zip(("solver_mean_dbsm", "solver_sd_db"), self._sample, strict=True))
        if self._correction_db is not None:
            names = ("converged_mean_dbsm", "converged_sd_db")
            curves |= dict(zip(names, _moments(self._rcs), strict=True))
        columns = {k: v for each in curves.items() for k, v in by_polarisation(*each).items()}
        return {SPREAD_FILE: angles_csv(self._data.cut_directions_deg, columns)}

    def page(self, summary: Row) -> str:
        return self._page(
            "uncertainty.html",
            settings=self._study,
            summary=summary,
            bands=bands_figure(self._data, self._spread, self._study.quantiles, self._mesh_rcs),
            deviation=deviation_figure(self._data, self._spread, self._mesh_rcs),
        )


class WorstCaseOutcome(_SheetOutcome):
    objective = "sector_dbsm"

    def __init__(self, study: WorstCaseStudy, store: Store) -> None:
        super().__init__(store)
        self._study = study

    def _on_mesh(self, trial: int) -> Row:
        return {"mesh_sector_dbsm": self._values[trial][0]}

    def reported(self) -> list[int]:
        """The highest, the lowest and the flat sheet, each by the solver."""
        ranked, roles = list(self.rows), [each.role for each in self._shapes]
        if not set(AIMS) <= set(roles):
            raise MetaOptError("the solver has not seen both extremes; run the study to its end")
        return [ranked[0], ranked[-1], roles.index("flat")]

    def has_all_results(self, store: Store) -> bool:
        """A search may find fewer unlike shapes than `candidates`, so the two aims are compared."""
        roles = [each.role for each in self._shapes]
        return roles[-1] == AIMS[-1] and roles.count(AIMS[-1]) >= min(
            roles.count(AIMS[0]), self._study.candidates
        )

    def published(self, store: Store) -> list[Published]:
        """Optuna has one direction, so its best trial is the highest. The others are named."""
        verified, *searches = super().published(store)
        trials = (f"trial {each}" for each in self.reported())
        named = dict(zip((*AIMS, "flat"), trials, strict=True))
        return [verified._replace(attributes=named), *searches]

    def summary(self, store: Store) -> Row:
        levels = (self.rows[trial][self.objective] for trial in self.reported())
        return {
            "figures_from": "the solver, unless their names begin with predicted",
            **self.search_effort(store, len(self._shapes)),
            "mesh_correction_db": self._correction_db,
            **dict(zip((f"{name}_dbsm" for name in (*AIMS, "flat")), levels, strict=True)),
        }

    def page(self, summary: Row) -> str:
        curves = dict(zip((*AIMS, "flat"), self._rcs[self.reported()], strict=True))
        return self._page(
            "worst_case.html",
            settings=self._study,
            summary=summary,
            rows=self.rows.values(),
            curves=extremes_figure(self._data, curves, self._inputs["sector"]),
        )


def outcome(study: UncertaintyStudy | WorstCaseStudy, store: Store) -> Outcome:
    if isinstance(study, UncertaintyStudy):
        return UncertaintyOutcome(study, store)
    return WorstCaseOutcome(study, store)
