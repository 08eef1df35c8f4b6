"""The results of an inverse design: the best cell for each target."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from meta_opt.errors import MetaOptError
from meta_opt.files import write_text
from meta_opt.problems.base import spread
from meta_opt.problems.objectives.target_constraints import Constraints
from meta_opt.problems.objectives.targets import Target, unpack_targets
from meta_opt.report.cell_files import cell_csv, write_cell
from meta_opt.report.page import report_page
from meta_opt.study.cells.outcome import CellOutcome
from meta_opt.study.inverse.jobs import ENOUGH
from meta_opt.study.inverse.plots import cell_figure, errors_figure
from meta_opt.study.inverse.rounds import unpack_cells
from meta_opt.study.inverse.settings import InverseStudy
from meta_opt.study.outcome import Row, Solved
from meta_opt.study.rounds import ROUNDS_A_RAISE
from meta_opt.study.settings import VERIFIED
from meta_opt.study.storage.store import Store

_PICTURES = 8
_MISSES = {
    "amplitude_miss": "|Γ| by up to {amplitude_miss:.2g} at {amplitude_miss_ghz:.4g} GHz",
    "phase_miss_deg": "the phase by up to {phase_miss_deg:.3g}° at {phase_miss_ghz:.4g} GHz",
}


class InverseOutcome(CellOutcome):
    def __init__(self, study: InverseStudy, store: Store) -> None:
        super().__init__(store)
        self._study, self._targets = study, unpack_targets(store.inputs())
        self._constraints = Constraints(study)
        self._cells = [cell for batch in store.batches(VERIFIED) for cell in unpack_cells(batch)]

    @cached_property
    def rows(self) -> dict[int, Row]:
        rows, cells = [], self._cells
        for trial, cell in enumerate(cells):
            if not cell.failure:
                target = self._targets[cell.target]
                figures = cell.figures(target, self._study.tolerance_mse)
                figures |= self._constraints.figures(cell.excess)
                named = {"trial": trial, "target": target.name, "sheet_ohms": cell.sheet_ohms}
                statement = self._statement(target, figures)
                figures |= self.verifier_figures(trial)
                rows.append({**named, **figures, "round": cell.origin, "statement": statement})
        if not rows:
            reason = (
                f"every solve failed: {cells[-1].failure}" if cells else "run the study to its end"
            )
            raise MetaOptError(f"no cell has been verified; {reason}")
        shortfalls = [cell.shortfall(self._targets[cell.target]) for cell in cells]
        return {row["trial"]: row for row in sorted(rows, key=lambda row: shortfalls[row["trial"]])}

    def solved(self, trial: int) -> Solved:
        cell = self._cells[trial]
        stack, freq_hz = (
            self._study.stack.with_film(cell.sheet_ohms),
            self._targets[cell.target].freq_hz,
        )
        cells = self._study.cell_symmetry.cell_of(cell.code[None])
        return Solved(cells, stack, freq_hz, cell.gamma[None])

    def _judged(self, trial: int, gamma: np.ndarray) -> Row:
        target = self._targets[self._cells[trial].target]
        reached = target.is_reached(gamma[0], self._study.tolerance_mse)
        return {"mse": float(target.mse(gamma[0])), "reached": reached}

    def _statement(self, target: Target, figures: Row) -> str:
        """Whether the design reaches its target, and if not, what it misses."""
        matched = "" if target.has_phase else " on |Γ| alone"
        if target.is_spectrum and np.isinf(target.limits[1]).all():
            matched = " on the phase alone"
        mse = f"the solver's MSE{matched} is {figures['mse']:.1e}"
        if figures["reached"]:
            held = mse if target.is_spectrum else "every limit holds, by the solver"
            kept = ", and every constraint is kept" if self._constraints.terms else ""
            return f"Reached: {held}{kept}."
        faults = self._constraints.breaches(figures)
        if misses := [text.format(**figures) for key, text in _MISSES.items() if figures[key]]:
            faults.append(f"the nearest design found misses {', and '.join(misses)}")
        against = f", against {self._study.tolerance_mse:g}" if target.is_spectrum else ""
        return f"Not reached: {'; '.join([*faults, mse])}{against}."

    def reported(self) -> list[int]:
        best: dict[int, int] = {}
        for trial in self.rows:
            best.setdefault(self._cells[trial].target, trial)
        return list(best.values())

    def ranks(self, trials: Sequence[int]) -> dict[int, Row]:
        """Among the cells for the same target."""
        places: dict[int, Iterator[int]] = defaultdict(lambda: itertools.count(1))
        return {trial: {"rank": next(places[self._cells[trial].target])} for trial in trials}

    def has_all_results(self, store: Store) -> bool:
        """Each target has a cell, and each round has a job for every target that needed one."""
        study = self._study
        counts = Counter(key[1] % ROUNDS_A_RAISE for key in store.keys(VERIFIED))
        rounds = (
            (("decoded",), study.polish.flips, ENOUGH),
            (("decoded", "polished"), study.polish.steps, 1),
        )
        for number, (origins, effort, share) in enumerate(rounds, start=1):
            reached = {
                cell.target
                for cell in self._cells
                if cell.origin in origins
                and not cell.failure
                and self._targets[cell.target].is_reached(cell.gamma, share * study.tolerance_mse)
            }
            if effort and counts[number] < len(self.reported()) - len(reached):
                return False
        return counts[0] >= len(self._targets)

    def summary(self, store: Store) -> Row:
        best = [self.rows[trial] for trial in self.reported()]
        solved = {row["target"] for row in best}
        return {
            "figures_from": "the solver at standard accuracy; surrogate_mse is a prediction",
            **self.effort(store, len(self._cells)),
            "median": {
                key: float(np.median([row[key] for row in best]))
                for key in ("surrogate_mse", "decoded_mse", "mse")
            },
            "unsolved_targets": [each.name for each in self._targets if each.name not in solved],
        }

    def page(self, summary: Row) -> str:
        designs = summary["designs"]
        shown = spread(len(designs), _PICTURES)
        return report_page(
            __package__,
            "page.html",
            settings=self._study,
            summary=summary,
            errors=partial(errors_figure, designs, self._study.tolerance_mse),
            constraints=self._constraints.terms,
            pictured=[designs[k] for k in shown],
            picture=self.picture,
            beside=self.beside_the_solver(),
        )

    def write_design(self, path: Path, trial: int) -> None:
        (cell,), stack, freq_hz, (gamma,) = self.solved(trial)
        write_cell(path / "cell", cell, stack, freq_hz, gamma)
        self.write_verifier_spectra(path, trial)
        write_text(path / "stack.yaml", stack.to_yaml())

    def picture(self, trial: int) -> Figure:
        cell = self._cells[trial]
        return cell_figure(cell, self._targets[cell.target], self._study)

    def table(self, trial: int) -> str:
        solved = self.solved(trial)
        return cell_csv(solved.freq_hz, solved.gamma[0])


outcome = InverseOutcome
