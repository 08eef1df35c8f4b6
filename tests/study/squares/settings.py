from typing import Literal

from meta_opt import Study


class SquaresStudy(Study):
    budgets = ("squares",)

    problem: Literal["squares"] = "squares"
    squares: int

    @property
    def trial_kinds(self):
        return ("squared",)
