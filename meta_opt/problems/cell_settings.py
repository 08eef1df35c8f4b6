"""What every study of cells states: its model, stack, films and rule. This loads no solver."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from meta_opt.geometry.generators import FeatureMm
from meta_opt.geometry.stack import DEFAULT_STACK, OneFilmStack, SheetOhms
from meta_opt.geometry.symmetry import P4M, Symmetry
from meta_opt.networks.recipe import AUTO
from meta_opt.problems.external.settings import Evaluator
from meta_opt.settings import AnyCase, Changes, Count, Number, OneOrMore, Settings, Whole, within


def _distinct(values: tuple[float, ...]) -> tuple[float, ...]:
    if len(set(values)) < len(values):
        raise ValueError(f"lists a value twice: {list(values)}")
    return values


class LearningSettings(Settings):
    """Active learning: search, solve some cells, fine-tune a copy of the model, search again."""

    rounds: Annotated[Whole, Field(ge=0, le=100)] = 0
    cells: Annotated[Count, Field(ge=16, le=20_000)] = 512
    """Solved in each round."""
    choose: Annotated[Literal["search", "random"], AnyCase] = "search"
    """`random` is the control to compare with."""
    epochs: Annotated[Count, Field(le=10_000)] = 4
    learning_rate: Annotated[Number, Field(gt=0, le=1)] = 2e-4


class ModelSettings(Settings):
    model: Annotated[str, Field(min_length=1)] = "default"
    stack: OneFilmStack = DEFAULT_STACK
    films_ohms: (
        Annotated[
            tuple[SheetOhms, ...],
            Field(min_length=1, max_length=20),
            OneOrMore,
            AfterValidator(_distinct),
        ]
        | None
    ) = None
    """The films to choose from, one for a whole design. Without it, the stack's own film."""
    min_feature_mm: FeatureMm = 0.2
    caution: Annotated[Number, within(0, 100, "")] = 1.0
    """The search takes the model to be wrong by this many times its uncertainty."""
    evaluator: Evaluator | None = None
    """Your own simulator or torch module, which answers the search in the model's place."""
    changes: Changes = Field(default_factory=dict)
    """To the recipe that `model: auto` trains."""

    @property
    def cell_symmetry(self) -> Symmetry:
        """Settings that have a key `symmetry` override this."""
        return P4M

    @property
    def is_simulated(self) -> bool:
        return bool(self.evaluator and not self.evaluator.module)

    @property
    def films(self) -> tuple[float, ...]:
        return self.films_ohms or (self.stack.sheet_ohms,)

    @model_validator(mode="after")
    def _drawable(self) -> Self:
        if self.min_feature_mm > self.stack.side_mm / 8:
            raise self.fault(
                "min_feature_mm",
                f"must be at most an eighth of the {self.stack.lattice.in_words()} period",
            )
        return self

    @model_validator(mode="after")
    def _trains_only_if_asked(self) -> Self:
        if self.changes and self.model != AUTO:
            raise self.fault("changes", f"applies to 'model: {AUTO}' alone")
        if self.evaluator and self.model == AUTO:
            raise self.fault("model", "an evaluator needs no model for its stack; leave this out")
        return self


class CellSettings(ModelSettings):
    learning: LearningSettings = LearningSettings()

    @model_validator(mode="after")
    def _has_a_model_to_teach(self) -> Self:
        if self.evaluator and self.learning.rounds:
            raise self.fault("learning", "teaches the model, which an evaluator replaces")
        return self
