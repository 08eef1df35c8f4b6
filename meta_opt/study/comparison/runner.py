"""One run of a comparison, as a worker makes it: search, then verify what was found."""

import timeit
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, cast

import numpy as np

from meta_opt.errors import InputError
from meta_opt.optimisers.base import OptimiserConfig
from meta_opt.optimisers.evaluations import Evaluations
from meta_opt.optimisers.loop import Loop
from meta_opt.optimisers.settings import Budget
from meta_opt.problems.functions import FunctionInstances, known_front
from meta_opt.problems.searchable import SearchProblem
from meta_opt.problems.specs import (
    Approach,
    FunctionSpec,
    ParametricSpec,
    ProblemSpec,
    SectorSpec,
)
from meta_opt.progress import Progress, quietly
from meta_opt.study.comparison.judging import judge
from meta_opt.study.comparison.result import Result
from meta_opt.study.comparison.settings import ComparisonSettings, OptimiserSpec, auto_model_folder
from meta_opt.study.comparison.trace import Check, Trace
from meta_opt.user_code import is_code, load_code
from meta_opt.workers.machine import describe_machine

if TYPE_CHECKING:
    from meta_opt.problems.cell_contests import CellInstances

_TIMINGS = 3


class Instances(Protocol):
    """A benchmark problem, made anew for each seed."""

    def problem(self, approach: Approach, number: int, is_tuning: bool) -> SearchProblem: ...

    def inputs(self) -> dict[str, np.ndarray]:
        """What it read from other files, which must not change while a study lasts."""

    def facts(self) -> dict[str, Any]: ...


class Run(NamedTuple):
    problem: int
    """Its index among the study's problems."""
    optimiser: OptimiserSpec
    repeat: int
    """Which of the seeds."""
    budget: Budget
    is_tuning: bool = False


def _instances(
    spec: ProblemSpec, seed: int, kept_model: Path | None, progress: Progress
) -> Instances:
    if isinstance(spec, FunctionSpec):
        return FunctionInstances(spec.function, spec.options)
    if isinstance(spec, ParametricSpec):
        from meta_opt.problems.external.parametric import ParametricProblem

        return ParametricProblem(spec)
    if isinstance(spec, SectorSpec):
        from meta_opt.problems.sector import SectorInstances

        return SectorInstances(spec)
    from meta_opt.problems.cell_contests import CellInstances

    return CellInstances(spec, seed, kept_model, progress, is_dry_run=kept_model is None)


class Runner:
    """It reads models, targets and code when it is made, so a worker needs none of the files.

    Args:
        settings: The comparison.
        seed: The study's.
        out: The study's folder. Without it, a `model: auto` is left untrained, which serves only
            to check and to time the runs.
        progress: Told how the training of a `model: auto` goes.
    """

    def __init__(
        self,
        settings: ComparisonSettings,
        seed: int,
        out: Path | None = None,
        progress: Progress = quietly,
    ) -> None:
        self._settings, self._seed = settings, seed
        self.instances = [
            _instances(each, seed, out and auto_model_folder(out, number), progress)
            for number, each in enumerate(settings.problems)
        ]
        self.auto_models = {
            number: cast("CellInstances", self.instances[number]).model
            for number in settings.auto_problems
        }
        """The model of each problem that has `model: auto`, by the problem's index."""
        names = (each.optimiser for each in settings.optimisers)
        self._code = {name: load_code(name) for name in names if is_code(name)}

    def loop(self, run: Run) -> tuple[SearchProblem, Loop, int]:
        """Refuses a run that cannot be made. All optimisers get the same seed in one repeat."""
        chosen, spec = run.optimiser, self._settings.problems[run.problem]
        entropy = [self._seed, run.is_tuning, run.problem, run.repeat]
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        try:
            problem = self.instances[run.problem].problem(chosen, run.repeat, run.is_tuning)
            sample = problem.sample if problem.has("sample") else None
            config = OptimiserConfig.of(problem, chosen.population, seed)._replace(sample=sample)
            optimiser = chosen.make(config, self._code.get(chosen.optimiser))
            loop = Loop(problem, optimiser, run.budget, self._settings.gradient_cost)
        except InputError as error:
            raise InputError(f"{chosen.name} on {spec.name}: {error}") from None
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
        returned, judged = checks[-1], judge(problem, checks)
        source = "gradient" if self._loop.with_slopes else problem.source
        return Result(
            spent=np.array([each.spent for each in checks]),
            seconds=np.array([each.seconds for each in checks]),
            sizes=np.array([len(each) for each in judged.values]),
            values=np.concatenate(judged.values),
            x=returned.x,
            predicted=judged.predicted,
            true_front=known_front(problem),
            designs=judged.designs,
            facts={
                "seed": self._run_seed,
                "settings": self._run.optimiser.chosen,
                "objectives": problem.objectives,
                "constraints": problem.constraints,
                "variables": len(problem.space.names),
                "names": problem.space.names,
                "choices": {k: np.asarray(v).tolist() for k, v in problem.space.choices.items()},
                "params": [] if judged.designs else list(map(problem.space.named, returned.x)),
                "source": problem.source,
                "calls": {source: trace.count * problem.cells},
                "verify_calls": judged.calls,
                "verify_seconds": judged.seconds_a_call,
                "failures": dict(trace.failures + judged.failures),
                "gradient_ratio": self._gradient_ratio(returned),
                **self.instances[self._run.problem].facts(),
                "machine": describe_machine(),
            },
        )

    def _gradient_ratio(self, returned: Check) -> float | None:
        """The time of a value with its gradient, over that of a value, on the run's own batch."""
        problem = self._problem
        if not (self._loop.with_slopes and problem.source == "surrogate" and len(returned.x)):
            return None
        x = returned.x.repeat(self._run.optimiser.population, axis=0)
        slow, quick = (
            min(timeit.repeat(partial(call, x), number=1, repeat=_TIMINGS))
            for call in (problem.gradient, problem.evaluate)
        )
        return slow / quick
