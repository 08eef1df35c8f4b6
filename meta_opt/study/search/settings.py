"""The keys of a plain search. Importing this runs none of the user's code."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, model_validator

from meta_opt.errors import InputError
from meta_opt.optimisers.catalogue import METHODS, Method, OptimiserName, spelt
from meta_opt.optimisers.settings import PlainSearch, Population
from meta_opt.problems.base import Objective
from meta_opt.problems.external.settings import External, VariableName
from meta_opt.problems.objectives.settings import Direction, Limits
from meta_opt.settings import AnyCase, Count, OneOrMore, OrList, lowered
from meta_opt.study.paths import Beside, search_beside
from meta_opt.study.search.variables import Variable
from meta_opt.study.settings import Study

EVALUATED = "evaluated"
"""The kind of its trials."""
MAX_EVALUATIONS = 100_000
_RESERVED = ("trial", "path", "feasible", "failure", "out")
"""Columns of the results, and the placeholder of a command's output file."""


class Limit(NamedTuple):
    """One side of a constraint. Its excess is ``sign * (value - bound)``."""

    quantity: str
    bound: float
    sign: int

    @property
    def name(self) -> str:
        return f"{self.quantity} {'<=' if self.sign > 0 else '>='} {self.bound:.12g}"


class VariableSearch(PlainSearch):
    optimiser: OptimiserName = "tpe"
    population: Population = METHODS["tpe"].population
    """Without it, the optimiser's usual one."""
    evaluations: Annotated[Count, Field(le=MAX_EVALUATIONS)] = 100

    @model_validator(mode="before")
    @classmethod
    def _usual_population(cls, data: Any) -> Any:
        given = lowered(data)
        if not isinstance(data, Mapping) or "population" in given or "optimiser" not in given:
            return data
        method = METHODS.get(spelt(str(given["optimiser"])), Method)
        return {**data, "population": method.population}


_Variable = Annotated[
    Variable,
    BeforeValidator(lambda each: {"range": each} if isinstance(each, list | tuple) else each),
    OrList,
]


class SearchStudy(Study):
    budgets = ("search.evaluations",)

    problem: Annotated[Literal["search"], AnyCase] = "search"
    variables: Annotated[dict[VariableName, _Variable], Field(min_length=1, max_length=1000)]
    """Each one's range or choices, by its name."""
    objectives: Annotated[tuple[Direction, ...], OneOrMore, Field(min_length=1, max_length=4)] = (
        Direction(minimise="cost"),
    )
    """In the order in which the evaluator gives them. The first names the best point."""
    constraints: Annotated[tuple[Limits, ...], OneOrMore, Field(max_length=8)] = ()
    """The evaluator gives their quantities after the objectives, unless they are among those."""
    evaluator: External
    """Your function of the variables, or a command with their names in braces."""
    search: VariableSearch = VariableSearch()

    @property
    def directions(self) -> tuple[Objective, ...]:
        """The objectives, as optimisers and Optuna take them."""
        return tuple(Objective(each.quantity, bool(each.maximise)) for each in self.objectives)

    @property
    def limits(self) -> list[Limit]:
        sides = (
            Limit(each.quantity, bound, sign)
            for each in self.constraints
            for bound, sign in ((each.min, -1), (each.max, 1))
            if bound is not None
        )
        return list(dict.fromkeys(sides))

    @property
    def quantities(self) -> list[str]:
        """The names of the numbers that the evaluator gives, in order."""
        names = [each.name for each in self.directions] + [each.quantity for each in self.limits]
        return list(dict.fromkeys(names))

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        taken = set(_RESERVED)
        objectives = [each.name for each in self.directions]
        for key, names in (
            ("variables", self.variables),
            ("objectives", objectives),
            ("constraints", [each for each in self.quantities if each not in objectives]),
        ):
            for name in names:
                if name in taken:
                    raise self.fault(key, f"the name '{name}' is already in use; choose another")
                taken.add(name)
        if shared := sorted(set(self.variables) & set(self.evaluator.options)):
            raise self.fault("evaluator.options", f"'{shared[0]}' is a variable too")
        return self

    def refuse_unless_grown(self, stored: Study, message: str) -> None:
        super().refuse_unless_grown(stored, message)
        assert isinstance(stored, SearchStudy)
        if list(stored.variables) != list(self.variables):  # a stored point has no names
            raise InputError(f"{message} (its variables were in another order)")

    def _paths(self, beside: Beside) -> dict[str, Any]:
        evaluator = self.evaluator.beside(beside, "evaluator")
        return {"evaluator": evaluator, **search_beside(beside, self.search)}

    @property
    def trial_kinds(self) -> tuple[str, ...]:
        return (EVALUATED,)

    @property
    def result_noun(self) -> str:
        return "evaluation"
