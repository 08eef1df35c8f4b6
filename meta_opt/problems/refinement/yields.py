"""A study's designs under its tolerances: their yields at one threshold, and which to build."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from meta_opt.problems.design_settings import DesignSettings
from meta_opt.problems.refinement.front import Ranked
from meta_opt.problems.refinement.verified import VerifiedDesign


class Yields(NamedTuple):
    pass_db: float | None
    """The reduction that a board must keep across the band. None if no design has a yield."""
    shares: dict[int, float]
    """The share of boards that keep it, by trial."""


def kept_db(design: VerifiedDesign) -> float:
    """The reduction that 90% of an assessed design's boards keep across the band."""
    return design.assessment["tolerance"]["kept_by_90_percent_db"]


def has_any_yield(design: VerifiedDesign) -> bool:
    """Whether its assessment gives the yield at any threshold, as those from format 6 on do."""
    return "worst_quantiles_db" in design.assessment.get("tolerance", {})


def shared_yields(reported: Sequence[Ranked], settings: DesignSettings) -> Yields:
    """At the study's `pass_db`, or else at the most that 90% of any one design's boards keep.

    Designs that were assessed before format 6 have yields only if their thresholds happen to agree.
    """
    assessed = {each.trial: each.design for each in reported if each.design.assessment}
    spreads = {trial: each.assessment["tolerance"] for trial, each in assessed.items()}
    thresholds = {each["pass_db"] for each in spreads.values()}
    is_open = settings.tolerances.pass_db is None and all(map(has_any_yield, assessed.values()))
    if assessed and is_open:
        pass_db = math.floor(10 * max(map(kept_db, assessed.values()))) / 10
        shares = {k: _share(each["worst_quantiles_db"], pass_db) for k, each in spreads.items()}
        return Yields(pass_db, shares)
    if len(thresholds) != 1:
        return Yields(None, {})
    return Yields(thresholds.pop(), {trial: each["yield"] for trial, each in spreads.items()})


def _share(quantiles_db: Sequence[float], pass_db: float) -> float:
    if pass_db <= quantiles_db[0]:
        return 1.0
    return float(np.interp(pass_db, quantiles_db, np.linspace(1, 0, len(quantiles_db))))


def design_to_build(reported: Sequence[Ranked], settings: DesignSettings) -> tuple[Ranked, str]:
    """The reported design with the best yield, and the reason in a sentence or two.

    Yields are at normal incidence, so a study with angles or corners in its figure keeps to rank 1.
    """
    first, (pass_db, shares) = reported[0], shared_yields(reported, settings)
    if not first.is_feasible:
        return first, "No design keeps all the constraints. This one comes nearest."
    if not settings.is_about_rcs:
        return first, "It ranks first" + ", among those that keep the constraints" * bool(
            settings.constraints
        ) + "."
    if settings.has_conditions:
        return (
            first,
            "It ranks first under the conditions that the study asks for.",
        )
    if not first.design.assessment:
        return first, "It ranks first. Its tolerances have not been assessed."

    def merit(each: Ranked) -> tuple[float, float]:
        return round(shares.get(each.trial, 0.0), 2), kept_db(each.design)

    best = max((each for each in reported if each.design.assessment), key=merit)
    kept = f"90% of its boards keep {kept_db(best.design):.2f} dB"
    is_by_yield = merit(best)[0] > (0 if best is first else merit(first)[0])
    if is_by_yield:
        kept = f"{shares[best.trial]:.0%} of its boards keep {pass_db:.1f} dB"
    if best is first:
        return (
            best,
            f"It ranks first, and no reported design does better within the tolerances: {kept}.",
        )
    other = f"{shares[first.trial]:.0%}" if is_by_yield else f"{kept_db(first.design):.2f} dB"
    return best, (
        f"Within the tolerances {kept}, against {other} for rank 1, {first.name}, which reaches "
        f"{first.value:.2f} dB only when it is made exactly."
    )
