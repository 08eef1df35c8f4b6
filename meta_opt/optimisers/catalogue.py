"""The optimisers that a study file can name, with their options. Each loads its library on use."""

import math
import re
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, Field

from meta_opt.errors import InputError, did_you_mean
from meta_opt.optimisers.base import Optimiser, OptimiserConfig
from meta_opt.settings import Count, Number, Settings
from meta_opt.user_code import is_code

Ranges = dict[str, tuple[float, float]]
_Positive = Annotated[Number, Field(gt=0, le=1000)]
_Share = Annotated[Number, Field(gt=0, le=1)]
_POPULATIONS = (8, 64)


class Method(Settings):
    """One optimiser's options. The defaults of those from a library are the library's."""

    population: ClassVar[int] = 32
    least_population: ClassVar[int] = 4
    takes_fronts: ClassVar[bool] = False
    ranges: ClassVar[Ranges] = {}
    """What a comparison tunes unless it is told otherwise, each on a log scale."""

    def make(self, config: OptimiserConfig) -> Optimiser:
        raise NotImplementedError


class AdamMethod(Method):
    population, least_population = 2, 1
    ranges: ClassVar[Ranges] = {"population": (1, 8), "step": (0.005, 0.1), "iterations": (40, 400)}

    iterations: Count = 150
    """Of one descent, after which it restarts."""
    step: _Share = 0.02
    """The first learning rate, as a share of each variable's range."""

    def make(self, config: OptimiserConfig) -> Optimiser:
        from meta_opt.optimisers.gradient import Adam

        return Adam(config, self.iterations, self.step)


class PymooMethod(Method):
    takes_bits: ClassVar[bool] = False

    def algorithm(self, config: OptimiserConfig) -> Any:
        raise NotImplementedError

    def make(self, config: OptimiserConfig) -> Optimiser:
        from meta_opt.optimisers.from_pymoo import FromPymoo

        return FromPymoo(config, self.algorithm(config), self.takes_bits and config.space.is_binary)


class Pso(PymooMethod):
    population = 25
    ranges: ClassVar[Ranges] = {"population": _POPULATIONS, "max_velocity_rate": (0.03, 0.4)}

    w: _Positive = 0.9
    c1: _Positive = 2.0
    c2: _Positive = 2.0
    adaptive: bool = True
    max_velocity_rate: _Share = 0.2

    def algorithm(self, config: OptimiserConfig) -> Any:
        from pymoo.algorithms.soo.nonconvex.pso import PSO

        return PSO(config.population, **self.model_dump())


class Ga(PymooMethod):
    takes_bits = True
    ranges: ClassVar[Ranges] = {"population": _POPULATIONS, "mutations": (0.5, 6)}

    mutations: _Positive = 1.0
    """How many of a child's variables mutate, on average."""

    def _kind(self, config: OptimiserConfig) -> tuple[Any, tuple[Any, ...]]:
        from pymoo.algorithms.soo.nonconvex.ga import GA

        return GA, ()

    def algorithm(self, config: OptimiserConfig) -> Any:
        from pymoo.operators.crossover.ux import UniformCrossover
        from pymoo.operators.mutation.bitflip import BitflipMutation
        from pymoo.operators.mutation.pm import PM

        kind, arguments = self._kind(config)
        rate = min(0.5, self.mutations / len(config.space.names))
        operators = {"mutation": PM(prob_var=rate)}
        if config.space.is_binary:
            operators = {
                "crossover": UniformCrossover(),
                "mutation": BitflipMutation(prob_var=rate),
            }
        return kind(*arguments, pop_size=config.population, **operators)


class Nsga2(Ga):
    takes_fronts = True

    def _kind(self, config: OptimiserConfig) -> tuple[Any, tuple[Any, ...]]:
        from pymoo.algorithms.moo.nsga2 import NSGA2

        return NSGA2, ()


class Nsga3(Nsga2):
    def _kind(self, config: OptimiserConfig) -> tuple[Any, tuple[Any, ...]]:
        """With as many Das-Dennis directions as the population can follow."""
        from pymoo.algorithms.moo.nsga3 import NSGA3
        from pymoo.util.reference_direction import das_dennis

        count, parts = config.objectives, 1
        while count > 1 and math.comb(parts + count, count - 1) <= config.population:
            parts += 1
        return NSGA3, (das_dennis(parts, count),)


class De(PymooMethod):
    ranges: ClassVar[Ranges] = {"population": _POPULATIONS, "f": (0.3, 0.9), "cr": (0.1, 0.9)}

    variant: Annotated[str, Field(pattern="^DE/(rand|best|target-to-best)/1/(bin|exp)$")] = (
        "DE/best/1/bin"
    )
    f: _Positive = 0.5
    cr: _Share = 0.2

    def algorithm(self, config: OptimiserConfig) -> Any:
        from pymoo.algorithms.soo.nonconvex.de import DE

        return DE(config.population, variant=self.variant, F=self.f, CR=self.cr)


class Cmaes(PymooMethod):
    population = 16
    ranges: ClassVar[Ranges] = {"population": (8, 48), "sigma": (0.03, 0.3)}

    sigma: _Share = 0.1
    """The first step size, as a share of each variable's range."""

    def algorithm(self, config: OptimiserConfig) -> Any:
        from pymoo.algorithms.soo.nonconvex.cmaes import CMAES

        return CMAES(sigma=self.sigma, pop_size=config.population)


class BinaryPso(Method):
    population = 20
    ranges: ClassVar[Ranges] = {"population": _POPULATIONS, "max_velocity": (2.5, 8)}

    w: _Positive = 1.0
    c1: _Positive = 2.0
    c2: _Positive = 2.0
    max_velocity: Annotated[Number, Field(gt=0, le=100)] = 4.0

    def make(self, config: OptimiserConfig) -> Optimiser:
        from meta_opt.optimisers.simple import BinarySwarm

        if not config.space.is_binary:
            raise InputError("binary-pso searches bits; give it 'space: pixels'")
        return BinarySwarm(config, **self.model_dump())


class Random(Method):
    least_population, takes_fronts = 1, True

    def make(self, config: OptimiserConfig) -> Optimiser:
        from meta_opt.optimisers.simple import RandomSearch

        return RandomSearch(config)


class OptunaMethod(Method):
    least_population, takes_fronts = 1, True

    def sampler(self, samplers: Any, config: OptimiserConfig) -> tuple[Any, int]:
        """The sampler, and how many trials it would begin by drawing uniformly."""
        return samplers.RandomSampler(config.seed), 0

    def make(self, config: OptimiserConfig) -> Optimiser:
        from optuna import samplers

        from meta_opt.optimisers.from_optuna import FromOptuna

        return FromOptuna(config, *self.sampler(samplers, config))


class Tpe(OptunaMethod):
    population = 8
    ranges: ClassVar[Ranges] = {"population": (4, 16), "startup_trials": (10, 100)}

    startup_trials: Count = 10
    candidates: Annotated[Count, Field(le=10_000)] = 24

    def sampler(self, samplers: Any, config: OptimiserConfig) -> tuple[Any, int]:
        options = {"n_startup_trials": self.startup_trials, "n_ei_candidates": self.candidates}
        return samplers.TPESampler(seed=config.seed, **options), self.startup_trials


class Gp(OptunaMethod):
    population = 1
    ranges: ClassVar[Ranges] = {"startup_trials": (5, 50)}

    startup_trials: Count = 10

    def sampler(self, samplers: Any, config: OptimiserConfig) -> tuple[Any, int]:
        count = self.startup_trials
        return samplers.GPSampler(seed=config.seed, n_startup_trials=count), count


class OptunaCmaes(OptunaMethod):
    population, least_population, takes_fronts = 16, 4, False
    ranges: ClassVar[Ranges] = {"population": Cmaes.ranges["population"]}

    def sampler(self, samplers: Any, config: OptimiserConfig) -> tuple[Any, int]:
        options = {"popsize": config.population, "warn_independent_sampling": False}
        return samplers.CmaEsSampler(seed=config.seed, **options), 0


class OptunaNsga2(OptunaMethod):
    least_population = 2
    ranges: ClassVar[Ranges] = {"population": _POPULATIONS}

    def sampler(self, samplers: Any, config: OptimiserConfig) -> tuple[Any, int]:
        size = config.population
        return samplers.NSGAIISampler(population_size=size, seed=config.seed), size


METHODS: dict[str, type[Method]] = {
    "adam": AdamMethod,
    "pso": Pso,
    "ga": Ga,
    "de": De,
    "cmaes": Cmaes,
    "nsga2": Nsga2,
    "nsga3": Nsga3,
    "binary-pso": BinaryPso,
    "random": Random,
    "tpe": Tpe,
    "gp": Gp,
    "optuna-cmaes": OptunaCmaes,
    "optuna-nsga2": OptunaNsga2,
    "optuna-random": OptunaMethod,
}


def spelt(name: str) -> str:
    """``CMA-ES`` and ``NSGA_II`` as the catalogue spells them. Any other name stays as it is."""

    def bare(text: str) -> str:
        return re.sub(r"[-_ ]", "", text.lower()).replace("iii", "3").replace("ii", "2")

    return {bare(each): each for each in METHODS}.get(bare(name), name)


def _known(name: str) -> str:
    if is_code(name) or name in METHODS:
        return name
    hint = did_you_mean(name, [*METHODS, "FILE.py:NAME"])
    raise ValueError(f"unknown optimiser; {hint}")


OptimiserName = Annotated[
    str, Field(max_length=1000), AfterValidator(spelt), AfterValidator(_known)
]
