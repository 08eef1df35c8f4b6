"""The results of a tuning study or an ablation."""

import json
from functools import cached_property
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from meta_opt.errors import MetaOptError
from meta_opt.files import write_text
from meta_opt.formats.tables import columns_csv
from meta_opt.networks.recipe import RECIPE_FILE
from meta_opt.networks.sheets.recipe import SheetRecipe, recipe_from_json
from meta_opt.report.page import report_page
from meta_opt.study.outcome import Outcome, Row
from meta_opt.study.storage.store import Store
from meta_opt.study.tuning.plots import curves_figure
from meta_opt.study.tuning.problem import unpack_trained
from meta_opt.study.tuning.settings import BEST_RECIPE_FILE, TRAINED, TuningStudy

_AVERAGED = (
    *("test_mse", "test_median_mse", "test_pixel_accuracy", "test_skill"),
    *("own_test_mse", "own_test_skill", "own_test_pixel_accuracy", "seconds"),
)


class TuningOutcome(Outcome):
    def __init__(self, study: TuningStudy, store: Store) -> None:
        records = [each for batch in store.batches(TRAINED) for each in unpack_trained(batch)]
        self._study = study
        self._trials = [each for each in records if each.state != "tested"]
        self._tests = {each.trial: each.figures for each in records if each.state == "tested"}

    @cached_property
    def rows(self) -> dict[int, Row]:
        ranked = sorted(
            (each for each in self._trials if not each.failure),
            key=lambda each: (each.state != "complete", each.curve[-1]),
        )
        if not ranked:
            trials = self._trials
            reason = f"all failed: {trials[-1].failure}" if trials else "run the study to its end"
            raise MetaOptError(f"no trial has been trained; {reason}")
        return {
            each.trial: {
                "trial": each.trial,
                **json.loads(each.params),
                "state": each.state,
                "validation_error": float(each.curve[-1]),
                "epochs": len(each.curve),
                "seconds": each.seconds,
                **json.loads(each.figures),
                **json.loads(self._tests.get(each.trial, "{}")),
                "cached_model": each.folder if each.state == "complete" else None,
            }
            for each in ranked
        }

    def reported(self) -> list[int]:
        """The best, and any others that were tested."""
        return [trial for k, trial in enumerate(self.rows) if not k or trial in self._tests]

    def has_all_results(self, store: Store) -> bool:
        complete = [trial for trial, row in self.rows.items() if row["state"] == "complete"]
        to_test = complete if self._study.sampler == "grid" else complete[:1]
        return len(self._trials) >= self._study.trial_count and set(to_test) <= self._tests.keys()

    def _variant(self, row: Row) -> str:
        """What a trial varies, its seeds apart."""
        keys = [each.key for each in self._study.space if not each.key.endswith(".seed")]
        return ", ".join(f"{key.rpartition('.')[2]}: {row[key]}" for key in keys) or "all"

    def _variants(self) -> list[Row]:
        groups: dict[str, list[Row]] = {}
        for trial in sorted(self._tests) if self._study.sampler == "grid" else ():
            groups.setdefault(self._variant(self.rows[trial]), []).append(self.rows[trial])

        def mean(values: list[float | None]) -> float | None:
            return None if None in values else float(np.mean(np.array(values)))

        return [
            {
                "variant": name,
                "seeds": len(rows),
                **{key: mean([row[key] for row in rows]) for key in _AVERAGED if key in rows[0]},
                "test_mse_range": [end(row["test_mse"] for row in rows) for end in (min, max)],
            }
            for name, rows in groups.items()
        ]

    def summary(self, store: Store) -> Row:
        states = [each.state for each in self._trials]
        return {
            "objective": self._study.objective,
            "keys": [each.key for each in self._study.space],
            "evaluations": {
                state: states.count(state) for state in ("complete", "pruned", "failed")
            },
            "best_recipe": BEST_RECIPE_FILE,
            "variants": self._variants(),
        }

    def page(self, summary: Row) -> str:
        groups: dict[str, list[np.ndarray]] = {}
        for place, (trial, row) in enumerate(self.rows.items()):
            name = row["state"] if place else f"best: trial {trial}"
            name = self._variant(row) if self._study.sampler == "grid" else name
            groups.setdefault(name, []).append(self._trials[trial].curve)
        is_sheet = isinstance(
            recipe_from_json(self._trials[self.reported()[0]].recipe), SheetRecipe
        )
        label = "MSE" if self._study.objective == "mse" else "share of wrong pixels"
        return report_page(
            __package__,
            "page.html",
            settings=self._study,
            summary=summary,
            rows=self.rows.values(),
            curves=curves_figure(groups, "pruned", f"Validation {label}{' (dB²)' * is_sheet}"),
            noun="shape" if is_sheet else "cell",
        )

    def _recipe(self, trial: int) -> str:
        return recipe_from_json(self._trials[trial].recipe).to_yaml()

    def write_design(self, path: Path, trial: int) -> None:
        write_text(path / RECIPE_FILE, self._recipe(trial))

    def picture(self, trial: int) -> Figure:
        return curves_figure(
            {f"trial {trial}": [self._trials[trial].curve]}, "", "Validation error"
        )

    def table(self, trial: int) -> str:
        curve = self._trials[trial].curve
        return columns_csv({"epoch": np.arange(len(curve)) + 1, "validation_error": curve})

    def extra_files(self) -> dict[str, str]:
        return {BEST_RECIPE_FILE: self._recipe(self.reported()[0])}


outcome = TuningOutcome
