"""Laminates and foams that can be bought. `docs/stacks.md` gives the sources.

A laminate's permittivity is its maker's design value, not the process value that it is sold by.
"""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field

from meta_opt.geometry.materials import EpsR, TanDelta
from meta_opt.geometry.stack import Dielectric, ThicknessMm
from meta_opt.settings import AnyCase, OneOrMore, Settings

FOILS_OHMS = (25.0, 50.0, 100.0, 250.0)


class Stock(Settings):
    """A dielectric and the thicknesses that it comes in. Only a laminate can carry a film."""

    kind: Annotated[Literal["laminate", "foam"], AnyCase] = "laminate"
    eps_r: EpsR
    tan_delta: TanDelta = 0.0
    thicknesses_mm: Annotated[
        tuple[ThicknessMm, ...], OneOrMore, Field(min_length=1, max_length=500)
    ]

    def layer(self, thickness_mm: float) -> Dielectric:
        return Dielectric(thickness_mm=thickness_mm, eps_r=self.eps_r, tan_delta=self.tan_delta)


def _laminate(eps_r: float, tan_delta: float, *thicknesses_mm: float) -> Stock:
    return Stock(eps_r=eps_r, tan_delta=tan_delta, thicknesses_mm=thicknesses_mm)


def _foam(eps_r: float, tan_delta: float) -> Stock:
    milled = tuple(tenths / 10 for tenths in range(10, 201))
    return Stock(kind="foam", eps_r=eps_r, tan_delta=tan_delta, thicknesses_mm=milled)


CATALOGUE = {
    "RT/duroid 5880": _laminate(2.2, 0.0009, 0.127, 0.254, 0.381, 0.508, 0.787, 1.575, 3.175),
    "RO3003": _laminate(3.0, 0.001, 0.127, 0.254, 0.508, 0.762, 1.524),
    "RO4003C": _laminate(3.55, 0.0027, 0.203, 0.305, 0.406, 0.508, 0.813, 1.524),
    "RO3006": _laminate(6.5, 0.002, 0.127, 0.254, 0.635, 1.27),
    "Rohacell 31": _foam(1.05, 0.0005),
    "Rohacell 71": _foam(1.1, 0.0007),
}
_EARLIER_FIGURES = {"RO3003": (3.0, 0.0011), "RO4003C": (3.38, 0.0029), "RO3006": (6.15, 0.002)}
EARLIER_CATALOGUE = {
    name: _laminate(*figures, *CATALOGUE[name].thicknesses_mm)
    for name, figures in _EARLIER_FIGURES.items()
}
"""What these names meant up to release 0.6, and still mean in the studies that it began."""


def name_of(layer: Dielectric, stocks: Mapping[str, Stock] = CATALOGUE) -> str | None:
    """The stock that `layer` is cut from, if there is one."""
    for name, stock in stocks.items():
        if layer.thickness_mm in stock.thicknesses_mm and stock.layer(layer.thickness_mm) == layer:
            return name
    return None
