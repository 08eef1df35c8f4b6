"""Problems that are not ours: pymoo's test problems by name, and users' own."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from pymoo.core.problem import Problem
from pymoo.problems import get_problem

from meta_opt.errors import InputError
from meta_opt.problems.base import Objective, Space
from meta_opt.problems.searchable import SearchProblem
from meta_opt.problems.specs import Approach
from meta_opt.user_code import code_hash, is_code, load_code

MAX_VARIABLES = 10_000
_EQUALITY_TOLERANCE = 1e-4  # pymoo's own


class _FromPymoo(SearchProblem):
    def __init__(self, problem: Problem) -> None:
        self._problem, count = problem, problem.n_obj
        self.space = Space.box(*problem.bounds())
        names = [f"f{k + 1}" for k in range(count)] if count > 1 else ["f"]
        self.objectives = tuple(Objective(name, False) for name in names)
        counts = {"g": problem.n_ieq_constr, "h": problem.n_eq_constr}
        self.constraints = tuple(f"{kind}{k + 1}" for kind in counts for k in range(counts[kind]))

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        if not self.constraints:
            return self._problem.evaluate(x, return_values_of=["F"])
        f, g, h = self._problem.evaluate(x, return_values_of=["F", "G", "H"])
        return np.c_[f, g, abs(h) - _EQUALITY_TOLERANCE]


def known_front(problem: SearchProblem) -> np.ndarray:
    """The true Pareto front of a ZDT problem, and else no points: pymoo downloads many others."""
    inner = getattr(problem, "_problem", None)
    is_known = type(inner).__module__ == "pymoo.problems.multi.zdt"
    return inner.pareto_front() if inner and is_known else np.zeros((0, len(problem.objectives)))


class FunctionInstances:
    """The same problem for every seed, made afresh for each run.

    `name` is one of pymoo's, or code: a problem, or what makes one from `options`.
    """

    def __init__(self, name: str, options: Mapping[str, Any]) -> None:
        self._name, self._options = name, options
        self._found = load_code(name) if is_code(name) else partial(get_problem, name)
        self._hashes = {"code_sha256": code_hash(name)} if is_code(name) else {}

    def inputs(self) -> dict[str, np.ndarray]:
        return {key: np.array(each) for key, each in self._hashes.items()}

    def facts(self) -> dict[str, Any]:
        return self._hashes

    def problem(self, approach: Approach, number: int, is_tuning: bool) -> SearchProblem:
        if not approach.is_plain:
            raise InputError("space and evaluator are for a problem of cells")
        try:
            made = self._found(**self._options) if callable(self._found) else self._found
        except Exception as error:  # pymoo raises no narrower kind
            hint = " Use pair, inverse, a pymoo problem or FILE.py:NAME." * (not self._hashes)
            raise InputError(f"{self._name}: {str(error).rstrip('.')}.{hint}") from None
        if isinstance(made, Problem):
            if not made.has_bounds() or hasattr(made, "vars"):
                raise InputError("the problem needs real variables and bounds")
            made = _FromPymoo(made)
        if not isinstance(made, SearchProblem):
            raise InputError(f"{self._name} must give a pymoo Problem or a meta-opt SearchProblem")
        names, lower, upper, _ = made.space
        if len(names) > MAX_VARIABLES:
            raise InputError(f"the problem has more than {MAX_VARIABLES:,} variables")
        if not (np.isfinite([lower, upper]).all() and (lower < upper).all()):
            raise InputError("every variable needs finite bounds, the lower under the upper")
        return made
