"""Design metasurfaces that reduce radar cross-section, and verify each design by a solver.

    import meta_opt

    result = meta_opt.run_study(meta_opt.Study(band_ghz=(8, 12)), "x-band")
    result.best.plot("best.png")

Each name is imported when it is first used, so ``import meta_opt`` loads no numerical library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.7.0"

_MODULES = {
    "errors": (
        "AccuracyWarning",
        "ConvergenceError",
        "EvaluationError",
        "InputError",
        "InputWarning",
        "MetaOptError",
    ),
    "geometry.metals": ("Metal",),
    "geometry.panel": ("Panel",),
    "geometry.stack": ("DEFAULT_STACK", "Dielectric", "Film", "Stack"),
    "networks.model": ("load_model",),
    "optimisers.samplers": ("LatentGradientSampler", "PymooSampler"),
    "problems.objectives.quantities": ("quantity",),
    "problems.objectives.response": ("Response",),
    "solvers.finite.panel": ("FinitePanel",),
    "solvers.periodic.cell": ("solve_cells",),
    "solvers.periodic.layers": ("Wave",),
    "study.check": ("check_study",),
    "study.result": ("Design", "StudyResult", "load_result"),
    "study.run": ("run_study",),
    "study.settings": ("Study",),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

if TYPE_CHECKING:  # the same names, for type checkers and editors
    from meta_opt.errors import AccuracyWarning as AccuracyWarning
    from meta_opt.errors import ConvergenceError as ConvergenceError
    from meta_opt.errors import EvaluationError as EvaluationError
    from meta_opt.errors import InputError as InputError
    from meta_opt.errors import InputWarning as InputWarning
    from meta_opt.errors import MetaOptError as MetaOptError
    from meta_opt.geometry.metals import Metal as Metal
    from meta_opt.geometry.panel import Panel as Panel
    from meta_opt.geometry.stack import DEFAULT_STACK as DEFAULT_STACK
    from meta_opt.geometry.stack import Dielectric as Dielectric
    from meta_opt.geometry.stack import Film as Film
    from meta_opt.geometry.stack import Stack as Stack
    from meta_opt.networks.model import load_model as load_model
    from meta_opt.optimisers.samplers import LatentGradientSampler as LatentGradientSampler
    from meta_opt.optimisers.samplers import PymooSampler as PymooSampler
    from meta_opt.problems.objectives.quantities import quantity as quantity
    from meta_opt.problems.objectives.response import Response as Response
    from meta_opt.solvers.finite.panel import FinitePanel as FinitePanel
    from meta_opt.solvers.periodic.cell import solve_cells as solve_cells
    from meta_opt.solvers.periodic.layers import Wave as Wave
    from meta_opt.study.check import check_study as check_study
    from meta_opt.study.result import Design as Design
    from meta_opt.study.result import StudyResult as StudyResult
    from meta_opt.study.result import load_result as load_result
    from meta_opt.study.run import run_study as run_study
    from meta_opt.study.settings import Study as Study
else:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES})
