"""The kinds of study. The engine finds each one here, and names none.

A kind is a package with a subclass of `Study` in its module ``settings``, and with the modules of
`Part`. Each is imported only when it is needed, so that no command loads more than it uses.
"""

from collections.abc import Collection
from importlib import import_module
from pkgutil import resolve_name
from types import ModuleType
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from meta_opt.study.settings import Study

Part = Literal["run", "trials", "outcome", "terminal", "estimate"]
"""What each offers is in `docs/architecture.md`."""


class Kind(NamedTuple):
    package: str
    settings: str
    """The name of its class in the package's module ``settings``."""
    implied_by: tuple[str, ...] = ()
    """A study file with one of these keys need not name its kind. The first kind to match wins."""


DEFAULT_KIND = "pair"
KINDS = {
    "pair": Kind("meta_opt.study.design", "PairStudy"),
    "inverse": Kind("meta_opt.study.inverse", "InverseStudy", ("target",)),
    "stack": Kind("meta_opt.study.design", "StackStudy", ("max_thickness_mm",)),
    "coding": Kind("meta_opt.study.coding", "CodingStudy", ("pair",)),
    "tune": Kind("meta_opt.study.tuning", "TuningStudy", ("space",)),
    "compare": Kind("meta_opt.study.comparison", "ComparisonStudy", ("optimisers", "problems")),
    "search": Kind("meta_opt.study.search", "SearchStudy", ("variables",)),
    "worst_case": Kind("meta_opt.study.sheets", "WorstCaseStudy", ("sector",)),
    "uncertainty": Kind("meta_opt.study.sheets", "UncertaintyStudy", ("shapes", "solver_shapes")),
    "bend": Kind("meta_opt.study.bent", "BendStudy", ("radii_mm",)),
    "bent_uncertainty": Kind("meta_opt.study.bent", "BentUncertaintyStudy"),
    "bent_worst_case": Kind("meta_opt.study.bent", "BentWorstCaseStudy"),
}
"""By the value of a study file's key `problem`."""


def implied_kind(keys: Collection[str]) -> str:
    """The kind of a study file that has these lower-case keys, and no `problem`."""
    matches = (name for name, kind in KINDS.items() if any(key in keys for key in kind.implied_by))
    return next(matches, DEFAULT_KIND)


def settings_of(problem: str) -> type[Study]:
    """The class of a kind's settings."""
    return resolve_name(f"{KINDS[problem].package}.settings:{KINDS[problem].settings}")


def part_of(problem: str, part: Part) -> ModuleType:
    """One module of a kind's package."""
    return import_module(f"{KINDS[problem].package}.{part}")
