"""The results of a pair study."""

import io
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from meta_opt.errors import MetaOptError
from meta_opt.files import write_text
from meta_opt.problems import chessboard
from meta_opt.problems.verified import BAND_POINTS, band_hz, unpack_pairs
from meta_opt.report.front import Design, reported_designs, solved_designs
from meta_opt.report.page import report_page
from meta_opt.report.pair_plots import front_figure, pair_figure
from meta_opt.study.outcome import CellOutcome, Row, write_cell
from meta_opt.study.settings import VERIFIED, PairStudy
from meta_opt.study.store import Store


class PairOutcome(CellOutcome):
    def __init__(self, study: PairStudy, store: Store) -> None:
        self._study = study
        self._pairs = [pair for batch in store.batches(VERIFIED) for pair in unpack_pairs(batch)]

    @cached_property
    def _designs(self) -> list[Design]:
        if designs := solved_designs(self._pairs, self._study):
            return designs
        pairs = self._pairs
        reason = f"every solve failed: {pairs[-1].failure}" if pairs else "run the study to its end"
        raise MetaOptError(f"no pair has been verified; {reason}")

    @cached_property
    def rows(self) -> dict[int, Row]:
        return {
            design.trial: {
                "trial": design.trial,
                "sheet_ohms": design.pair.sheet_ohms,
                **design.pair.figures,
                "phase_counts": design.phase_counts,
                "on_front": design.on_front,
                "round": design.pair.origin,
            }
            for design in self._designs
        }

    def reported(self) -> list[int]:
        return [design.trial for design in reported_designs(self._designs, self._study)]

    def summary(self, store: Store) -> Row:
        return {
            "band_ghz": list(self._study.band_ghz),
            "figures_from": "the solver at standard accuracy, by local periodicity",
            **self.effort(store, len(self._pairs)),
        }

    def page(self, summary: Row) -> str:
        reported = reported_designs(self._designs, self._study)
        return report_page(
            "pair.html",
            settings=self._study,
            summary=summary,
            points=BAND_POINTS,
            reported=reported,
            front=front_figure(self._designs, reported, self._study),
            picture=self.picture,
            predicted_db=_predicted_db,
        )

    def write_design(self, path: Path, trial: int) -> None:
        pair, study = self._pairs[trial], self._study
        for k, (code, gamma) in enumerate(zip(pair.codes, pair.gamma, strict=True)):
            write_cell(
                path / f"cell{k}", code, study.stack.period_mm, band_hz(study.band_ghz), gamma
            )
        write_text(path / "pair.csv", self.table(trial))
        write_text(path / "stack.yaml", study.stack.with_film(pair.sheet_ohms).to_yaml())

    def picture(self, trial: int) -> Figure:
        return pair_figure(self._pairs[trial], self._study)

    def table(self, trial: int) -> str:
        """The solved chessboard and both cells against frequency."""
        gamma = torch.tensor(self._pairs[trial].gamma)
        columns = {
            "f_ghz": band_hz(self._study.band_ghz) / 1e9,
            "reduction_db": chessboard.reduction_db(gamma).numpy(),
            "absorption_db": chessboard.absorption_db(gamma).numpy(),
            "phase_difference_deg": 180 + chessboard.phase_offset_deg(gamma).numpy(),
            **{f"abs_gamma{k}": abs(each.numpy()) for k, each in enumerate(gamma)},
        }
        text, table = io.StringIO(), np.column_stack(list(columns.values()))
        np.savetxt(text, table, "%.6g", ",", header=",".join(columns), comments="")
        return text.getvalue()


def _predicted_db(design: Design) -> str:
    worst = chessboard.reduction_db(torch.tensor(design.pair.predicted)).min()
    return "none" if worst.isnan() else f"{worst:.2f}"
