"""One objective or limit of a study: its quantity, and where that is taken."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch

from meta_opt.errors import InputError
from meta_opt.problems.objectives.bands import Bands
from meta_opt.problems.objectives.quantities import Quantity, of_gamma
from meta_opt.problems.objectives.response import (
    Condition,
    Response,
)
from meta_opt.problems.objectives.settings import (
    QUANTITIES,
)
from meta_opt.user_code import is_code, load_code


@dataclass(frozen=True, eq=False)
class Term:
    """One objective, or one limit of a constraint."""

    name: str
    source: str
    """The quantity's name, or the user's code."""
    is_raised: bool
    """Whether higher is better."""
    limit: float | None
    bands: Bands
    conditions: tuple[Condition, ...]
    given: Mapping[str, Any]
    """The options as the study gives them."""

    @cached_property
    def quantity(self) -> Quantity:
        """A user's code is run only now, so that a stored study opens without it."""
        found = load_code(QUANTITIES.get(self.source, self.source))
        if not (isinstance(found, Quantity) or callable(found)):
            raise InputError("is no function or quantity")
        return found if isinstance(found, Quantity) else of_gamma(found)

    @cached_property
    def options(self) -> dict[str, Any]:
        return self.quantity.read(**self.given)

    @property
    def key(self) -> str:
        """Its name among a design's figures."""
        return f"{'objective' if self.limit is None else 'constraint'}_{self.name}"

    @property
    def is_own(self) -> bool:
        """Whether it needs a file of the user's."""
        return is_code(self.source) or "file" in self.given

    def samples(self, response: Response) -> torch.Tensor:
        """All its values for each design: ``(..., samples)``."""
        return _by_design(self.quantity.function(response, **self.options), response)

    def guards(self, response: Response) -> list[torch.Tensor]:
        guard = self.quantity.guard
        return [_by_design(guard(response, **self.options), response)] if guard else []

    def worst(self, response: Response) -> torch.Tensor:
        samples = self.samples(response)
        for excess in self.guards(response):
            samples = torch.where(excess > 0, self.quantity.meaningless, samples)
        return samples.amin(dim=-1) if self.is_raised else samples.amax(dim=-1)

    def cost_db(self, values: torch.Tensor) -> torch.Tensor:
        """Lower is better. For a constraint, it is above zero where the limit is passed."""
        level = self.quantity.in_db(values)
        if self.limit is not None:
            level = level - float(self.quantity.in_db(torch.tensor(float(self.limit))))
        return -level if self.is_raised else level

    def excess(self, value: Any) -> Any:
        """How far a constraint's worst value is past its limit, in its own unit."""
        return (self.limit - value) if self.is_raised else (value - self.limit)


def _by_design(values: torch.Tensor, response: Response) -> torch.Tensor:
    return values.reshape(*response.values.shape[:-2], -1)
