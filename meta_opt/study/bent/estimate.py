"""The time of a bent panel's study, in solves of a cell."""

from collections.abc import Iterator
from typing import Any

from meta_opt.study.estimates import Stage, solve_seconds

_TABLE, _SHAPE, _DEGREE = 250, 0.8, 0.08  # the last for each degree of a sector's cut


def stages(study: Any) -> Iterator[Stage]:
    yield Stage("Solving the cells over angle", _TABLE * solve_seconds())
    search, sector = getattr(study, "search", None), study.sector
    shapes = 4 * search.evaluations if search else getattr(study, "shapes", 0)
    degrees = (
        len(sector.phi_deg or (0, 90)) * (sector.theta_deg[1] - sector.theta_deg[0])
        if sector
        else 0
    )
    size = study.panel.rows * study.panel.columns * study.panel.supercell**2 / 48**2
    each = (_SHAPE + _DEGREE * degrees) * size * study.frequencies / 25
    yield Stage("Shapes", (shapes or len(study.radii_mm)) * each * solve_seconds())
