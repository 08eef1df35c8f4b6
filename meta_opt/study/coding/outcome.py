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
from meta_opt.study.coding.full_wave import FIGURE, Judged, unpack
from meta_opt.study.coding.plots import bends_figure, full_wave_figure
from meta_opt.study.coding.problem import CHESSBOARD, Coded
from meta_opt.study.coding.run import stored_pair
from meta_opt.study.coding.settings import CodingStudy
from meta_opt.study.outcome import DrawnOutcome, Row, Solved
from meta_opt.study.settings import VERIFIED
from meta_opt.study.storage.store import Store

_FLAT_MODEL = "the solver's Γ of each cell, by local periodicity and physical optics"
_FULL_WAVE_MODEL = f"the finite panel, where their names begin with full_wave; else {_FLAT_MODEL}"


class CodingOutcome(DrawnOutcome):
    def __init__(self, study: CodingStudy, store: Store) -> None:
        self._study, inputs = study, store.inputs()
        self._cells, self._stack = (
            inputs["cells"],
            Stack.model_validate_json(inputs["stack"].item()),
        )
        self._freq_hz, self._gamma = stored_pair(study, store)
        stored = [each for batch in store.batches(VERIFIED) for each in unpack(batch)]
        self._made = [each for each in stored if isinstance(each, Coded)]
        judged = {each.coding.tobytes(): each for each in stored if isinstance(each, Judged)}
        found = (judged.get(each.coding.tobytes()) for each in self._made)
        self._judged = {trial: each for trial, each in enumerate(found) if each}

    @cached_property
    def rows(self) -> dict[int, Row]:
        if not self._made:
            raise MetaOptError("no arrangement has been measured; run the study to its end")
        rows: list[Row] = [
            {"trial": k, **each.figures, "origin": each.origin} for k, each in enumerate(self._made)
        ]
        for trial, each in self._judged.items():
            rows[trial] |= each.figures
        rows.sort(key=lambda row: -row["lobe_reduction_db"])
        if FIGURE in next(row for row in rows if row["origin"] == CHESSBOARD):
            rows.sort(key=lambda row: -row.get(FIGURE, -np.inf))
        return {row["trial"]: row for row in rows}

    @property
    def _figures_from(self) -> str:
        if all(FIGURE in self.rows[trial] for trial in self.reported()):
            return _FULL_WAVE_MODEL
        return MODEL if self._study.radii_mm else _FLAT_MODEL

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
            "figures_from": self._figures_from,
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
            full_wave=self._full_wave_figure,
            shares=lambda trial: self._panel(trial).shares(len(self._cells)),
        )

    def _full_wave_figure(self, trial: int) -> Figure:
        return full_wave_figure(
            self._freq_hz, self._made[trial], self._study.full_wave_hz, self._judged[trial]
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
        if FIGURE in self.rows[trial]:
            _, lobe_db, specular_db, _ = self._judged[trial]
            ghz = self._study.full_wave_hz / 1e9
            columns = {"f_ghz": ghz, "lobe_reduction_db": lobe_db, "reduction_db": specular_db}
            write_text(path / "full_wave.csv", columns_csv(columns))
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
