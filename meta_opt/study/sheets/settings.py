"""The keys of a flexible sheet's studies. Importing this loads no network."""

from typing import Annotated, Any, Literal

from meta_opt.optimisers.settings import ShapeSearch
from meta_opt.problems.sheet_settings import AIMS, UncertaintySettings, WorstCaseSettings
from meta_opt.settings import AnyCase
from meta_opt.study.paths import Beside, search_beside
from meta_opt.study.settings import PREDICTED, VERIFIED, Study

SPREAD_FILE = "spread.csv"


class UncertaintyStudy(UncertaintySettings, Study):
    budgets, outputs = ("solver_shapes",), (SPREAD_FILE,)

    problem: Annotated[Literal["uncertainty"], AnyCase] = "uncertainty"

    def _paths(self, beside: Beside) -> dict[str, Any]:
        return {"model": beside("model", self.model)}

    @property
    def trial_kinds(self) -> tuple[str, ...]:
        return (VERIFIED,)

    def rounds_kept(self, outgrown: Any) -> int:
        return 1


class WorstCaseStudy(WorstCaseSettings, Study):
    budgets = ("search.evaluations", "candidates")

    problem: Annotated[Literal["worst_case"], AnyCase] = "worst_case"
    search: ShapeSearch = ShapeSearch()

    def _paths(self, beside: Beside) -> dict[str, Any]:
        return {"model": beside("model", self.model), **search_beside(beside, self.search)}

    @property
    def trial_kinds(self) -> tuple[str, ...]:
        return (*(f"{PREDICTED}-{aim}" for aim in AIMS), VERIFIED)
