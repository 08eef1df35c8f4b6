"""One run of a comparison, as a worker plays it: search, then have the solver judge."""

import json
import time
import timeit
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from meta_opt.errors import InputError
from meta_opt.optimisers.base import Brief
from meta_opt.optimisers.comparison_settings import ComparisonSettings, Entrant
from meta_opt.optimisers.evaluations import Evaluations, reason
from meta_opt.optimisers.loop import Loop
from meta_opt.optimisers.settings import Budget
from meta_opt.optimisers.trace import Check, Trace
from meta_opt.problems.contest_settings import Approach, Contest, FunctionContest
from meta_opt.problems.functions import FunctionInstances, known_front
from meta_opt.problems.searchable import SearchProblem, Verification
from meta_opt.user_code import is_code, load_code
from meta_opt.workers.machine import describe_machine

_DESIGN = "design/"
_TIMINGS = 3


class Instances(Protocol):
    """A contest's problem for each seed."""

    def problem(self, approach: Approach, number: int, is_tuning: bool) -> SearchProblem: ...

    def inputs(self) -> dict[str, np.ndarray]:
        """What it read from other files, which must not change while a study lasts."""

    def facts(self) -> dict[str, Any]: ...


class Run(NamedTuple):
    contest: int
    entrant: Entrant
    repeat: int
    """Which of the seeds."""
    budget: Budget
    is_tuning: bool = False


class Result(NamedTuple):
    """A finished run. Its checks are in order, and the last is what it returned."""

    spent: np.ndarray
    seconds: np.ndarray
    sizes: np.ndarray
    """How many points each check has: one, or a front, or none if all had failed."""
    values: np.ndarray
    """Of all checks' points, by the solver."""
    x: np.ndarray
    predicted: np.ndarray
    """What the search's own evaluator says of the returned points."""
    true_front: np.ndarray
    designs: dict[str, np.ndarray]
    facts: dict[str, Any]

    @property
    def fronts(self) -> list[np.ndarray]:
        return np.split(self.values, np.cumsum(self.sizes)[:-1])

    def packed(self) -> dict[str, np.ndarray]:
        designs = {_DESIGN + key: each for key, each in self.designs.items()}
        arrays = {name: getattr(self, name) for name in self._fields[:-2]}
        return {**arrays, **designs, "facts": np.array(json.dumps(self.facts))}

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray]) -> "Result":
        designs = {key.removeprefix(_DESIGN): arrays[key] for key in arrays if _DESIGN in key}
        columns = {name: arrays[name] for name in cls._fields[:-2]}
        return cls(**columns, designs=designs, facts=json.loads(arrays["facts"].item()))


def _instances(contest: Contest, seed: int) -> Instances:
    if isinstance(contest, FunctionContest):
        return FunctionInstances(contest.function, contest.options)
    from meta_opt.problems.cell_contests import CellInstances

    return CellInstances(contest, seed)


class Runner:
    """It reads models, targets and code when it is made, so a worker needs none of the files."""

    def __init__(self, settings: ComparisonSettings, seed: int) -> None:
        self._settings, self._seed = settings, seed
        self.instances = [_instances(each, seed) for each in settings.problems]
        names = (each.optimiser for each in settings.optimisers)
        self._code = {name: load_code(name) for name in names if is_code(name)}

    def loop(self, run: Run) -> tuple[SearchProblem, Loop, int]:
        """Refuses a run that cannot be made. All optimisers get the same seed in one repeat."""
        entrant, contest = run.entrant, self._settings.problems[run.contest]
        entropy = [self._seed, run.is_tuning, run.contest, run.repeat]
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        try:
            problem = self.instances[run.contest].problem(entrant, run.repeat, run.is_tuning)
            sample = problem.sample if problem.has("sample") else None
            brief = Brief(problem.space, len(problem.objectives), entrant.population, seed, sample)
            optimiser = entrant.make(brief, self._code.get(entrant.optimiser))
            loop = Loop(problem, optimiser, run.budget, self._settings.gradient_cost)
        except InputError as error:
            raise InputError(f"{entrant.name} on {contest.name}: {error}") from None
        return problem, loop, seed

    def begin(self, run: Run) -> None:
        self._run = run
        self._problem, self._loop, self._run_seed = self.loop(run)
        self._problem.warm_up()
        self._trace = Trace(self._problem, self._loop, self._settings.checks * (not run.is_tuning))

    def replay(self, chunk: Evaluations) -> bool:
        """Whether the optimiser asked for these points again."""
        is_same = self._loop.replay(chunk)
        self._trace.add(chunk)
        return is_same

    def advance(self) -> tuple[Evaluations | None, float]:
        """A chunk, or None at the end; and the share of the budget that is spent."""
        if chunk := self._loop.advance():
            self._trace.add(chunk)
        return chunk, self._loop.share_spent

    def finish(self) -> Result:
        problem, trace, checks = self._problem, self._trace, self._trace.checks()
        returned, failures = checks[-1], trace.failures
        values, designs, predicted = (
            [each.values for each in checks],
            dict[str, Any](),
            returned.values,
        )
        facts = {"verify_calls": 0, "verify_seconds": None}
        if problem.has("verify") and len(returned.x):
            values, designs, facts = self._verified(checks)
            predicted = problem.predicted(returned.x, returned.values)
        spent = trace.count * problem.cells
        source = "gradient" if self._loop.with_slopes else problem.source
        return Result(
            np.array([each.spent for each in checks]),
            np.array([each.seconds for each in checks]),
            np.array([len(each) for each in values]),
            np.concatenate(values),
            returned.x,
            predicted,
            known_front(problem),
            designs,
            {
                "seed": self._run_seed,
                "settings": self._run.entrant.chosen,
                "objectives": problem.objectives,
                "variables": len(problem.space.names),
                "params": [problem.space.named(x) for x in returned.x] if not designs else [],
                "source": problem.source,
                "calls": {source: spent},
                "failures": dict(failures),
                "gradient_ratio": self._gradient_ratio(returned),
                **facts,
                **self.instances[self._run.contest].facts(),
                "machine": describe_machine(),
            },
        )

    def _verified(self, checks: list[Check]) -> tuple[list[np.ndarray], Any, Any]:
        """Each check's values, solving no point twice; the last one's designs; and the cost."""
        problem, known = self._problem, dict[bytes, Verification]()
        start = time.perf_counter()
        for x in (x for each in checks for x in each.x if x.tobytes() not in known):
            try:
                known[x.tobytes()] = problem.verify(x[None])
            except Exception as error:
                self._trace.failures[f"in verification, {reason(error)}"] += 1
                nothing = np.full((1, len(problem.objectives)), np.nan)
                known[x.tobytes()] = Verification(nothing)
        seconds = (time.perf_counter() - start) / len(known) / problem.cells
        found = [[known[x.tobytes()] for x in each.x] for each in checks]
        values = [
            np.concatenate([check.values[:0], *(each.values for each in some)])
            for check, some in zip(checks, found, strict=True)
        ]
        last = found[-1]
        if unsolved := int(np.isnan(values[-1]).any(axis=1).sum()):
            self._trace.failures["a returned design could not be verified"] += unsolved
        designs = {
            key: np.concatenate([each.designs[key] for each in last])
            for key in last[0].designs
            if all(each.designs for each in last)
        }
        cost = {"verify_calls": len(last) * problem.cells, "verify_seconds": seconds}
        return values, designs, cost

    def _gradient_ratio(self, returned: Check) -> float | None:
        """The time of a value with its gradient, over that of a value, on the run's own batch."""
        problem = self._problem
        if not (self._loop.with_slopes and problem.source == "surrogate" and len(returned.x)):
            return None
        x = returned.x.repeat(self._run.entrant.population, axis=0)
        slow, quick = (
            min(timeit.repeat(partial(call, x), number=1, repeat=_TIMINGS))
            for call in (problem.gradient, problem.evaluate)
        )
        return slow / quick
