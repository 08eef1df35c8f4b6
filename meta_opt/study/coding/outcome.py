"""The results of a study of coding sequences."""

from functools import cached_property
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from meta_opt.errors import MetaOptError
from meta_opt.files import write_text
from meta_opt.formats.layout import Layout
from meta_opt.formats.patterns import write_pattern
from meta_opt.formats.tables import columns_csv
from meta_opt.geometry.panel import Panel
from meta_opt.geometry.stack import Stack
from meta_opt.report.cell_files import write_cell
from meta_opt.report.fabrication import write_fabrication
from meta_opt.report.page import report_page
from meta_opt.report.panel_plots import panel_figure
from meta_opt.report.panel_tables import rcs_columns
from meta_opt.solvers.bent.limits import MODEL
from meta_opt.study.coding.plots import bends_figure
from meta_opt.study.coding.problem import CHESSBOARD, CodingProblem
from meta_opt.study.coding.run import stored_pair
from meta_opt.study.coding.settings import CodingStudy
from meta_opt.study.outcome import DrawnOutcome, Row, Solved
from meta_opt.study.settings import VERIFIED
from meta_opt.study.storage.store import Store

_FLAT_MODEL = "the solver's Γ of each cell, by local periodicity and physical optics"


class CodingOutcome(DrawnOutcome):
    def __init__(self, study: CodingStudy, store: Store) -> None:
        self._study, inputs = study, store.inputs()
        self._cells, self._stack = (
            inputs["cells"],
            Stack.model_validate_json(inputs["stack"].item()),
        )
        self._freq_hz, self._gamma = stored_pair(study, store)
        self._made = [
            each for batch in store.batches(VERIFIED) for each in CodingProblem.unpack(batch)
        ]

    @cached_property
    def rows(self) -> dict[int, Row]:
        if not self._made:
            raise MetaOptError("no arrangement has been measured; run the study to its end")
        rows: list[Row] = [
            {"trial": k, **each.figures, "origin": each.origin} for k, each in enumerate(self._made)
        ]
        return {
            row["trial"]: row for row in sorted(rows, key=lambda row: -row["lobe_reduction_db"])
        }

    def reported(self) -> list[int]:
        """The best, and the chessboard to compare it with."""
        board = next(k for k, row in self.rows.items() if row["origin"] == CHESSBOARD)
        return list(dict.fromkeys([next(iter(self.rows)), board]))

    def has_all_results(self, store: Store) -> bool:
        panel = self._study.panel
        return len(self._made) > min(self._study.candidates, 2 ** (panel.rows * panel.columns) - 1)

    def summary(self, store: Store) -> Row:
        return {
            "band_ghz": list(self._study.band_ghz),
            "figures_from": MODEL if self._study.radii_mm else _FLAT_MODEL,
            **({"radii_mm": list(self._study.radii_mm)} if self._study.radii_mm else {}),
            **self.search_effort(store, len(self._made)),
        }

    def page(self, summary: Row) -> str:
        return report_page(
            __package__,
            "page.html",
            settings=self._study,
            summary=summary,
            picture=self.picture,
            shares=lambda trial: self._panel(trial).shares(len(self._cells)),
        )

    def _panel(self, trial: int) -> Panel:
        return Panel.of(
            self._made[trial].coding, self._study.panel.supercell, self._stack.period_mm
        )

    def write_design(self, path: Path, trial: int) -> None:
        for k, (cell, gamma) in enumerate(zip(self._cells, self._gamma[:, 0], strict=True)):
            write_cell(path / f"cell{k}", cell, self._stack, self._freq_hz, gamma)
        write_pattern(path / "coding.txt", self._made[trial].coding)
        write_text(path / "stack.yaml", self._stack.to_yaml())
        write_text(path / "panel.csv", self.table(trial))
        if self._study.radii_mm:
            write_text(path / "bends.csv", self._bends_csv(trial))
        layout = Layout.of(list(self._cells), self._panel(trial))
        write_fabrication(path, layout, self._stack, self._study.min_feature_mm)

    def _bends_csv(self, trial: int) -> str:
        coded, radii_mm = self._made[trial], [each.radius_mm for each in self._study.cylinders]
        ghz, radius_mm = np.meshgrid(self._study.bent_hz / 1e9, radii_mm)
        reductions = {"lobe_reduction_db": coded.lobe_db, "rcs_reduction_db": coded.specular_db}
        return columns_csv({"radius_mm": radius_mm, "f_ghz": ghz, **reductions})

    def solved(self, trial: int) -> Solved:
        return Solved(self._cells, self._stack, self._freq_hz, self._gamma[:, 0])

    def picture(self, trial: int) -> Figure:
        study, panel = self._study, self._panel(trial)
        if study.radii_mm:
            return bends_figure(panel, study.cylinders, study.bent_hz, self._made[trial])
        return panel_figure(panel, self._gamma, self._freq_hz)

    def table(self, trial: int) -> str:
        return columns_csv(rcs_columns(self._panel(trial), self._gamma, self._freq_hz))


outcome = CodingOutcome
