"""The results of a study of whole designs: a pair on a given stack, or a stack and its cells."""

from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from meta_opt.errors import MetaOptError
from meta_opt.files import write_text
from meta_opt.formats.layout import Layout
from meta_opt.formats.tables import columns_csv
from meta_opt.formats.traces import Spectrum
from meta_opt.geometry.catalogue import CATALOGUE
from meta_opt.geometry.patterns import whole_cell
from meta_opt.problems import chessboard
from meta_opt.problems.bandwidth import in_db, in_words
from meta_opt.problems.front import Ranked, ranked_designs, reported_designs
from meta_opt.problems.refinement import REPEATING_ROUNDS
from meta_opt.problems.verified import (
    BAND_POINTS,
    BOARD_STEP,
    VerifiedDesign,
    band_hz,
    unpack_designs,
)
from meta_opt.report.design_plots import design_figure, front_figure, rounds_figure
from meta_opt.report.fabrication import write_fabrication
from meta_opt.report.page import report_page
from meta_opt.report.panel_plots import panel_figure
from meta_opt.report.panel_tables import rcs_columns
from meta_opt.study.outcome import CellOutcome, Row, Solved, write_cell
from meta_opt.study.settings import VERIFIED, PairStudy, StackStudy
from meta_opt.study.store import Store


class DesignOutcome(CellOutcome):
    def __init__(self, study: PairStudy | StackStudy, store: Store) -> None:
        super().__init__(store)
        self._study, self._freq_hz = study, band_hz(study.band_ghz)
        self._stocks = study.materials if isinstance(study, StackStudy) else CATALOGUE
        stack = study.stack if isinstance(study, PairStudy) else None
        self._panel_columns = cache(self._columns_of_panel)
        self._designs = [
            each for batch in store.batches(VERIFIED) for each in unpack_designs(batch, stack)
        ]

    @cached_property
    def _ranked(self) -> list[Ranked]:
        if ranked := ranked_designs(self._designs, self._study):
            return ranked
        made = self._designs
        reason = f"every solve failed: {made[-1].failure}" if made else "run the study to its end"
        raise MetaOptError(f"no design has been verified; {reason}")

    @cached_property
    def _reported(self) -> list[Ranked]:
        return reported_designs(self._ranked, self._study)

    @cached_property
    def rows(self) -> dict[int, Row]:
        return {each.trial: self._row(each) for each in self._ranked}

    def _row(self, ranked: Ranked) -> Row:
        stack, study = ranked.design.stack, self._study
        row: Row = {"trial": ranked.trial}
        if isinstance(study, StackStudy):
            row |= {"stack": study.in_words(stack), "films": len(stack.films_ohms)}
            row["thickness_mm"] = round(stack.thickness_mm, 6)
        else:
            row["sheet_ohms"] = stack.sheet_ohms
        if study.has_conditions:
            row["objective_db"] = ranked.objective_db
        row |= ranked.design.figures | self.verifier_figures(ranked.trial)
        if study.cell_count > 1:
            row["phase_counts"] = ranked.phase_counts
        row |= {"on_front": ranked.on_front, "round": ranked.design.origin}
        if assessed := ranked.design.assessment:
            panel = self._panel_columns(ranked.design)
            row["lobe_reduction_db"] = float((panel["plate_dbsm"] - panel["lobe_dbsm"]).min())
            row |= {
                f"bandwidth_{each['level_db']}_db": each["fraction"]
                for each in assessed["bandwidths"]
            }
            for name in ("te", "tm"):
                angles = zip(
                    *(assessed["angles"][key][1:] for key in ("theta_deg", name)), strict=True
                )
                row |= {f"{name}_{theta:g}_deg_db": min(curve) for theta, curve in angles}
        return row

    def solved(self, trial: int) -> Solved:
        design = self._designs[trial]
        return Solved(whole_cell(design.codes), design.stack, self._freq_hz, design.gamma)

    def _judged(self, trial: int, gamma: np.ndarray) -> Row:
        figures = replace(self._designs[trial], gamma=gamma).figures
        return {
            key: figures[key] for key in ("rcs_reduction_db", "phase_error_deg") if key in figures
        }

    def _curves(self, trial: int) -> dict[str, Spectrum]:
        design = self._designs[trial]
        panel = Spectrum(self._freq_hz[::BOARD_STEP], design.specular, True)
        return ({"solver, chessboard": panel} if len(design.gamma) > 1 else {}) | super()._curves(
            trial
        )

    def reported(self) -> list[int]:
        return [each.trial for each in self._reported]

    def summary(self, store: Store) -> Row:
        model = ", by local periodicity" * (self._study.cell_count > 1)
        if self._reported[0].design.is_checked:
            model += "; full_wave_reduction_db from the endless chessboard"
        effort = self.effort(store, len(self._designs))
        repeats = sum(each.design.origin in REPEATING_ROUNDS for each in self._ranked)
        effort["evaluations"]["verified"] -= repeats
        return {
            "band_ghz": list(self._study.band_ghz),
            "figures_from": f"the solver at standard accuracy{model}",
            **effort,
        }

    def page(self, summary: Row) -> str:
        study, best = self._study, self._reported[0].design
        is_pair_study = isinstance(study, PairStudy)
        return report_page(
            "design.html",
            settings=study,
            summary=summary,
            points=BAND_POINTS,
            reported=self._reported,
            rows=self.rows,
            is_pair_study=is_pair_study,
            overview=front_figure(self._ranked, self._reported, study)
            if is_pair_study
            else rounds_figure(self._ranked),
            panel=panel_figure(
                self._layout(best).panel,
                best.gamma[[0, -1], ::BOARD_STEP],
                self._freq_hz[::BOARD_STEP],
                best.full_wave if best.is_checked else None,
            ),
            picture=self.picture,
            predicted_db=_predicted_db,
            bandwidths=in_words,
            beside=self.beside_the_solver(),
        )

    def _layout(self, design: VerifiedDesign) -> Layout:
        panel = self._study.panel.chessboard(design.stack.period_mm)
        return Layout.of(list(whole_cell(design.codes)), panel)

    def _columns_of_panel(self, design: VerifiedDesign) -> dict[str, np.ndarray]:
        return rcs_columns(
            self._layout(design).panel,
            design.gamma[[0, -1], ::BOARD_STEP],
            self._freq_hz[::BOARD_STEP],
            design.full_wave if design.is_checked else None,
        )

    def write_design(self, path: Path, trial: int) -> None:
        design, study = self._designs[trial], self._study
        layout, is_pair = self._layout(design), len(design.codes) > 1
        for k, (cell, gamma) in enumerate(zip(layout.cells, design.gamma, strict=True)):
            write_cell(path / f"cell{str(k) * is_pair}", cell, design.stack, self._freq_hz, gamma)
        self.write_opinion(path, trial)
        if is_pair:
            write_text(path / "pair.csv", self.table(trial))
        write_text(path / "stack.yaml", design.stack.to_yaml())
        write_text(path / "panel.csv", columns_csv(self._panel_columns(design)))
        if angles := design.assessment.get("angles"):
            columns = {"f_ghz": np.linspace(*study.band_ghz, len(angles["te"][0]))}
            for name in ("te", "tm"):
                curves = zip(angles["theta_deg"], angles[name], strict=True)
                columns |= {f"{name}_{theta:g}_deg_db": curve for theta, curve in curves}
            write_text(path / "angles.csv", columns_csv(columns))
        write_fabrication(path, layout, design.stack, study.min_feature_mm, self._stocks)

    def picture(self, trial: int) -> Figure:
        return design_figure(self._designs[trial], self._study, self._stocks)

    def table(self, trial: int) -> str:
        """The solved surface by local periodicity, and its cells, against frequency."""
        gamma = torch.tensor(self._designs[trial].gamma)
        columns = {
            "f_ghz": self._freq_hz / 1e9,
            "reduction_db": chessboard.reduction_db(gamma).numpy(),
        }
        if len(gamma) > 1:
            columns["absorption_db"] = chessboard.absorption_db(gamma).numpy()
            columns["phase_difference_deg"] = 180 + chessboard.phase_offset_deg(gamma).numpy()
        return columns_csv(
            columns | {f"abs_gamma{k}": abs(each.numpy()) for k, each in enumerate(gamma)}
        )


def _predicted_db(design: VerifiedDesign) -> str:
    assert design.predicted is not None
    worst = in_db(design.predicted.mean(axis=0)).min()
    return "none" if np.isnan(worst) else f"{worst:.2f}"
