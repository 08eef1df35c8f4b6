"""The problems of a comparison, and the ways to approach them. This loads no solver."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from meta_opt.networks.recipe import AUTO
from meta_opt.problems.cell_settings import ModelSettings
from meta_opt.problems.design_settings import PhaseLimit
from meta_opt.problems.external.settings import External
from meta_opt.problems.objectives.settings import CriteriaSettings, ObjectiveSettings
from meta_opt.problems.objectives.target_settings import TargetConstraintSettings, Targets
from meta_opt.problems.sheet_settings import Sector, SheetModelSettings
from meta_opt.settings import (
    AnyCase,
    Count,
    Label,
    Number,
    Options,
    OrText,
    Settings,
    Text,
    label_for,
    lowered,
)
from meta_opt.solvers.periodic.layers import passed_share


class Approach(Settings):
    """What an optimiser varies in a problem of cells, and what answers it."""

    space: Annotated[Literal["latent", "pixels"], AnyCase] = "latent"
    evaluator: Annotated[Literal["guide", "surrogate", "solver"], AnyCase] | None = None
    """Without it, the surrogate for latents and the solver for pixels."""
    pixels: Annotated[Count, Field(ge=2, le=64)] = 10
    """Along half a side of the cell."""

    @property
    def evaluated_by(self) -> str:
        return self.evaluator or ("solver" if self.space == "pixels" else "surrogate")

    @property
    def is_plain(self) -> bool:
        """Whether it says nothing that only a problem of cells could follow."""
        return (self.space, self.evaluator) == ("latent", None)

    @model_validator(mode="after")
    def _answerable(self) -> Self:
        if (self.space, self.evaluator) == ("pixels", "guide"):
            raise self.fault("evaluator", "the guide reads latents, not pixels")
        return self


class _ProblemSpec(Settings):
    name: Label = "problem"
    """For tables and legends. Without it, its function's name or its kind."""
    success: Number | None = None
    """The value that counts as solving it. Without it, the median over all runs."""

    @model_validator(mode="before")
    @classmethod
    def _named(cls, data: Any) -> Any:
        if not isinstance(data, Mapping) or "name" in (given := lowered(data)):
            return data
        named = str(
            given.get("function") or given.get("objective") or cls.model_fields["problem"].default
        )
        return {**data, "name": label_for(named)}


class FunctionSpec(_ProblemSpec):
    problem: Annotated[Literal["function"], AnyCase] = "function"
    function: Annotated[str, Field(min_length=1, max_length=1000)]
    """One of pymoo's test problems, or code."""
    options: Options = Field(default_factory=dict)


def _is_range(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] >= pair[1]:
        raise ValueError(f"must be [low, high], got {list(pair)}")
    return pair


_Variable = Annotated[str, Field(pattern=r"^[A-Za-z_]\w{0,59}$")]
_Direction = Annotated[Literal["minimise", "maximise", "minimize", "maximize"], AnyCase]


class ParametricSpec(_ProblemSpec):
    problem: Annotated[Literal["parametric"], AnyCase] = "parametric"
    variables: Annotated[
        dict[_Variable, Annotated[tuple[Number, Number], AfterValidator(_is_range)]],
        Field(min_length=1, max_length=1000),
    ]
    """Each one's range."""
    objectives: Annotated[dict[Label, _Direction], Field(min_length=1, max_length=4)] = Field(
        {"cost": "minimise"}
    )
    """In the order in which the evaluator gives them."""
    evaluator: External


class CellSpec(ModelSettings, _ProblemSpec):
    verifier: External | None = None
    """Your own simulator, which judges each run's design in the solver's place."""


class CriteriaSpec(CriteriaSettings, CellSpec):
    """A problem that takes a design study's objectives, constraints, bands and symmetry."""

    cells: Count

    @property
    def cell_count(self) -> int:
        return self.cells

    @property
    def passed_share(self) -> float:
        """The stack's, if a listed quantity may read the transmission. Otherwise none is solved."""
        return passed_share(self.stack) if self.objectives or self.constraints else 0.0


class PairSpec(CriteriaSpec):
    problem: Annotated[Literal["pair"], AnyCase] = "pair"
    cells: Annotated[Count, Field(le=2)] = 2
    """Two make a chessboard. One is an absorber, a converter or a filter on its own."""
    phase_error_deg: PhaseLimit | None = None
    """The objective is then the reduction, less a price for each degree past this limit."""
    front: bool = False
    """Two objectives: the reduction and the phase error."""

    @property
    def listed_objectives(self) -> tuple[ObjectiveSettings, ...]:
        has_phase = self.front or self.phase_error_deg
        return self.objectives or super().listed_objectives[: 2 if has_phase else 1]

    @model_validator(mode="after")
    def _says_what_is_wanted_once(self) -> Self:
        if self.front and self.phase_error_deg:
            raise self.fault("phase_error_deg", "a front has no limit on the phase")
        for key in ("front", "phase_error_deg"):
            if getattr(self, key) and self.objectives:
                raise self.fault(key, "with objectives, list the phase error or a constraint on it")
            if getattr(self, key) and self.cells == 1:
                raise self.fault(key, "a phase error needs two cells")
        return self


class InverseSpec(TargetConstraintSettings, CellSpec):
    problem: Annotated[Literal["inverse"], AnyCase] = "inverse"
    target: Targets | None = None
    """Seeds take these in turn. Without it, each seed gets the spectrum of a fresh random cell."""

    @model_validator(mode="after")
    def _has_a_band_to_train_for(self) -> Self:
        if self.model == AUTO and not self.target:
            raise self.fault("model", f"{AUTO} needs a target, whose band it is trained for")
        return self


class ObjectiveSpec(CriteriaSpec):
    problem: Annotated[Literal["objective"], AnyCase] = "objective"
    objective: Text
    """FILE.py:NAME, a torch function of the cells' reflections and their frequencies."""
    options: Options = Field(default_factory=dict)
    maximise: bool = False
    cells: Annotated[Count, Field(le=8)] = 1
    frequencies: Annotated[Count, Field(ge=2, le=1001)] = 49

    @property
    def listed_objectives(self) -> tuple[ObjectiveSettings, ...]:
        # Not validated again: a name that is no code is refused when it is loaded.
        own = ObjectiveSettings.model_construct(
            maximise=self.objective if self.maximise else None,
            minimise=None if self.maximise else self.objective,
            theta_deg=(0.0, *self.angles_deg),
            options=self.options,
        )
        return (own,)

    @model_validator(mode="after")
    def _has_one_objective(self) -> Self:
        if self.objectives:
            raise self.fault("objectives", "give either objective or objectives, not both")
        return self


class SectorSpec(SheetModelSettings, _ProblemSpec):
    problem: Annotated[Literal["sector"], AnyCase] = "sector"
    sector: Sector
    aim: Annotated[Literal["highest", "lowest"], AnyCase] = "highest"


def _spelt_out(entry: Any) -> Any:
    if not isinstance(entry, str):
        return entry
    return {"problem" if entry.lower() in ("pair", "inverse") else "function": entry}


def _kind(entry: Any) -> str:
    given = lowered(entry)
    kinds = {"function": "function", "target": "inverse", "sector": "sector"}
    kinds |= {"objective": "objective", "variables": "parametric", "objectives": "pair"}
    implied = next((kind for key, kind in kinds.items() if key in given), None)
    return f"<{str(given.get('problem', implied))[:20].lower()}>"


ProblemSpec = Annotated[
    Annotated[FunctionSpec, Tag("<function>")]
    | Annotated[PairSpec, Tag("<pair>")]
    | Annotated[InverseSpec, Tag("<inverse>")]
    | Annotated[ObjectiveSpec, Tag("<objective>")]
    | Annotated[ParametricSpec, Tag("<parametric>")]
    | Annotated[SectorSpec, Tag("<sector>")],
    Discriminator(
        _kind,
        custom_error_type="kind",
        custom_error_message="needs problem, target, sector, function, objective or variables",
    ),
    BeforeValidator(_spelt_out),
    OrText,
]
