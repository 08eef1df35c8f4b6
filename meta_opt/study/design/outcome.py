"""The results of a study of whole designs: a pair on a given stack, or a stack and its cells."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from meta_opt.errors import MetaOptError
from meta_opt.formats.traces import Spectrum
from meta_opt.geometry.catalogue import CATALOGUE
from meta_opt.problems import chessboard
from meta_opt.problems.bandwidth import in_db, in_words
from meta_opt.problems.base import ASSESS
from meta_opt.problems.objectives.bands import bands_in_words, in_bands
from meta_opt.problems.refinement.assessment import bandwidths_of
from meta_opt.problems.refinement.front import (
    Ranked,
    RankingFigure,
    best_for,
    listed_figures,
    ranked_designs,
    ranking_figure,
    reported_designs,
    term_in_words,
)
from meta_opt.problems.refinement.solving import BAND_POINTS, BOARD_STEP, design_hz
from meta_opt.problems.refinement.stored import NumberedDesigns, unpack_designs
from meta_opt.problems.refinement.verified import VerifiedDesign
from meta_opt.problems.refinement.yields import Yields, design_to_build, shared_yields
from meta_opt.report.page import report_page
from meta_opt.report.panel_plots import panel_figure
from meta_opt.study.cells.outcome import CellOutcome
from meta_opt.study.design.files import panel_columns, panel_of, surface_csv, write_design
from meta_opt.study.design.front_plots import front_figure, objectives_figure, rounds_figure
from meta_opt.study.design.plots import design_figure
from meta_opt.study.design.settings import PairStudy, StackStudy
from meta_opt.study.outcome import Row, Solved
from meta_opt.study.rounds import ROUNDS_A_RAISE
from meta_opt.study.settings import VERIFIED
from meta_opt.study.storage.publishing import Published
from meta_opt.study.storage.store import Store


class DesignOutcome(CellOutcome):
    def __init__(self, study: PairStudy | StackStudy, store: Store) -> None:
        super().__init__(store)
        self._study, self._freq_hz = study, design_hz(study.band_pieces)
        self._stocks = study.materials if isinstance(study, StackStudy) else CATALOGUE
        self._panel_columns = cache(panel_columns)
        self._results = [
            each for batch in store.batches(VERIFIED) for each in unpack_designs(batch, study)
        ]
        self._numbered = NumberedDesigns(self._results)
        self._designs = self._numbered.designs

    @cached_property
    def _ranked(self) -> list[Ranked]:
        if ranked := ranked_designs(self._results):
            return ranked
        made = self._designs
        reason = f"every solve failed: {made[-1].failure}" if made else "run the study to its end"
        raise MetaOptError(f"no design has been verified; {reason}")

    @cached_property
    def _reported(self) -> list[Ranked]:
        return reported_designs(self._ranked)

    @cached_property
    def _yields(self) -> Yields:
        return shared_yields(self._reported, self._study)

    @cached_property
    def _to_build(self) -> tuple[Ranked, str]:
        return design_to_build(self._reported, self._study)

    @cached_property
    def _figure(self) -> RankingFigure:
        return ranking_figure(self._study, self._ranked[0].design.is_checked)

    def has_all_results(self, store: Store) -> bool:
        """Whether each design that the storing release reported, by its local front, is assessed.

        Before format 4 none was, so the last round of polishing must have been reached.
        """
        study = self._study
        if "sheet_ohms" in next(store.batches(VERIFIED), {}):
            rounds = {key[1] % ROUNDS_A_RAISE for key in store.keys(VERIFIED)}
            return study.polish.rounds + bool(study.polish.rounds) in rounds
        if not self._results or self._results[-1].origin != ASSESS:
            return False
        pool = [each.design for each in self._ranked if each.rank]
        local = [replace(each, full_wave=None) for each in pool]
        on_front = {each.design.key for each in ranked_designs(local) if each.on_front}
        wanted = [each for each in pool if study.reports_front and each.key in on_front]
        for goal in study.polish.goals if pool[0].is_checked or not study.reports_front else ():
            wanted += best_for(goal, pool, 1)
        return all(each.assessment for each in wanted)

    def standing_for(self, trial: int) -> int:
        is_solved = 0 <= trial < len(self._designs) and not self._designs[trial].failure
        return self._numbered.number_of(self._designs[trial]) if is_solved else trial

    def ranks(self, trials: Sequence[int]) -> dict[int, Row]:
        keys = ("rank", "yield", "pass_db")
        ranks = {
            trial: {key: row[key] for key in keys if row.get(key) is not None}
            for trial, row in self.rows.items()
        }
        ranks[self._to_build[0].trial]["recommended"] = True
        return ranks

    def published(self, store: Store) -> list[Published]:
        verified, *searches = super().published(store)
        first, (chosen, reason) = self._ranked[0], self._to_build
        attributes = {
            "ranked by": self._figure.words,
            "rank 1": f"trial {first.trial}, {first.value:.4g}",
            "design to build": f"trial {chosen.trial}, rank {chosen.rank}. {reason}",
        }
        note = "\n".join(f"- **{key}:** {text}" for key, text in attributes.items())
        return [verified._replace(attributes=attributes, note=note), *searches]

    @cached_property
    def rows(self) -> dict[int, Row]:
        return {each.trial: self._row(each) for each in self._ranked}

    def _row(self, ranked: Ranked) -> Row:
        stack, study = ranked.design.stack, self._study
        row: Row = {"trial": ranked.trial, "rank": ranked.rank}
        if isinstance(study, StackStudy):
            row |= {"stack": study.in_words(stack), "films": len(stack.films_ohms)}
            row["thickness_mm"] = round(stack.thickness_mm, 6)
        else:
            row["sheet_ohms"] = stack.sheet_ohms
        if ranked.design.supercell:
            row["supercell"] = ranked.design.supercell
        if study.has_conditions and not study.objectives:
            row["objective_db" if ranked.rank else "local_objective_db"] = ranked.value
        row |= listed_figures(ranked.design)
        row |= ranked.design.figures | self.verifier_figures(ranked.trial)
        if caveat := ranked.design.caveat:
            row["caveat"] = caveat
        if ranked.trial in self._yields.shares:
            row |= {"yield": self._yields.shares[ranked.trial], "pass_db": self._yields.pass_db}
        if study.cell_count > 1:
            row["phase_counts"] = ranked.phase_counts
        row |= {"on_front": ranked.on_front, "round": ranked.design.origin}
        if assessed := ranked.design.assessment:
            lobes = [
                each["plate_dbsm"] - each["lobe_dbsm"]
                for each in self._panel_columns(ranked.design)
            ]
            row["lobe_reduction_db"] = float(np.min(lobes))
            for each in bandwidths_of(ranked.design):
                row[f"bandwidth_{each['level_db']}_db"] = each["fraction"]
                row[f"bandwidth_{each['level_db']}_db_at_least"] = each["is_cut"]
            for name in ("te", "tm"):
                angles = zip(
                    *(assessed["angles"][key][1:] for key in ("theta_deg", name)), strict=True
                )
                row |= {f"{name}_{theta:g}_deg_db": min(curve) for theta, curve in angles}
        return row

    def solved(self, trial: int) -> Solved:
        design = self._designs[trial]
        return Solved(design.cells, design.stack, self._freq_hz, design.gamma)

    def _judged(self, trial: int, gamma: np.ndarray) -> Row:
        """With the field along x, which is all that a verifier gives."""
        inside = in_bands(self._freq_hz, self._study.main_bands)
        tensor = torch.tensor(gamma[:, inside])
        figures = {"rcs_reduction_db": float(chessboard.reduction_db(tensor).min())}
        if len(gamma) > 1:
            figures["phase_error_deg"] = float(chessboard.phase_offset_deg(tensor).abs().max())
        return figures

    def _curves(self, trial: int) -> dict[str, Spectrum]:
        design = self._designs[trial]
        panel = Spectrum(self._freq_hz[::BOARD_STEP], design.specular[0, 0], True)
        return ({"solver, chessboard": panel} if len(design.gamma) > 1 else {}) | super()._curves(
            trial
        )

    def reported(self) -> list[int]:
        return [each.trial for each in self._reported]

    def summary(self, store: Store) -> Row:
        model = ", by local periodicity" * (self._study.cell_count > 1)
        if self._reported[0].design.is_checked:
            model += f"; full_wave_reduction_db from the {self._study.full_wave_model}"
        effort = self.effort(store, len(self.rows) + sum(bool(d.failure) for d in self._designs))
        # Before format 6, a design that was found twice counted twice, but not in these rounds.
        repeats = [
            d for d in self._results if d.keeps_number and d.origin in ("full wave 1", ASSESS)
        ]
        solved, repeated = (sum(not d.failure for d in each) for each in (self._designs, repeats))
        effort["evaluations"]["verified"] = solved - repeated
        chosen, reason = self._to_build
        return {
            "band_ghz": np.squeeze(self._study.main_bands).tolist(),
            "listed": self._listed(),
            "figures_from": f"the solver at standard accuracy{model}",
            "ranked_by": self._figure._asdict(),
            "recommended": {"trial": chosen.trial, "rank": chosen.rank, "reason": reason},
            **effort,
        }

    def _listed(self) -> list[Row]:
        """The objectives and constraints that the study's file lists."""
        study, is_full_wave = self._study, self._ranked[0].design.is_checked
        return [
            {
                "key": each.key,
                "name": each.name,
                "words": term_in_words(study, each, is_full_wave),
                "limit": None
                if each.limit is None
                else f"at {'least' if each.is_raised else 'most'} {each.limit:g}",
            }
            for each in (study.criteria.terms if study.objectives else study.criteria.constraints)
        ]

    def _overview(self) -> Figure:
        study, given = self._study, (self._ranked, self._reported)
        if len(study.objectives) > 1:
            return objectives_figure(*given, [each.name for each in study.criteria.objectives])
        if isinstance(study, PairStudy) and study.cell_count > 1 and not study.objectives:
            return front_figure(*given, study, self._figure.label)
        return rounds_figure(*given, self._figure.label)

    def page(self, summary: Row) -> str:
        study, (chosen, _) = self._study, self._to_build
        is_pair_study = isinstance(study, PairStudy)
        return report_page(
            __package__,
            "page.html",
            settings=study,
            summary=summary,
            points=BAND_POINTS,
            reported=self._reported,
            chosen=chosen,
            ranked_count=sum(bool(each.rank) for each in self._ranked),
            pass_db=self._yields.pass_db,
            rows=self.rows,
            is_pair_study=is_pair_study,
            bands=bands_in_words(study.main_bands),
            overview=self._overview(),
            panel=panel_figure(*panel_of(chosen.design, 0)) if study.is_about_rcs else None,
            picture=self.picture,
            predicted_db=_predicted_db,
            bandwidths=lambda design: in_words(bandwidths_of(design)),
            beside=self.beside_the_solver(),
        )

    def write_design(self, path: Path, trial: int) -> None:
        design = self._designs[trial]
        write_design(path, design, self._panel_columns(design), self._stocks)
        self.write_verifier_spectra(path, trial)

    def picture(self, trial: int) -> Figure:
        return design_figure(self._designs[trial], self._stocks)

    def table(self, trial: int) -> str:
        return surface_csv(self._designs[trial])


def _predicted_db(design: VerifiedDesign) -> str:
    assert design.predicted is not None
    inside = in_bands(design.freq_hz, design.settings.main_bands)
    worst = in_db(design.predicted.mean(axis=0))[inside].min()
    return "none" if np.isnan(worst) else f"{worst:.2f}"


outcome = DesignOutcome
