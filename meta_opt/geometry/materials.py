"""What a triangle of a curved sheet is made of."""

import cmath
import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainSerializer, model_validator

from meta_opt.settings import Number, OrNumber, Settings, validated, within

MAX_OHMS = 1e9


def as_ohms(value: Any, most: float = MAX_OHMS) -> complex:
    """Engineers also write ``30 + j40`` and ``30+40i``."""
    text = re.sub(r"\s", "", str(value).lower().replace("\N{MINUS SIGN}", "-"))
    try:
        ohms = complex(re.sub(r"[ij]\*?([\d.]+(e[+-]?\d+)?)?(?=\)?$)", r"\1j", text))
    except ValueError:
        raise ValueError("must be a number such as 100 or 30+40j, with no unit") from None
    if not (cmath.isfinite(ohms) and ohms.real >= 0 and abs(ohms) <= most):
        raise ValueError(f"must be from 0 to {most:g} ohm per square, with no negative real part")
    return ohms


def _written(ohms: complex) -> float | str:
    return str(ohms).strip("()") if ohms.imag else ohms.real


Ohms = Annotated[
    complex,
    BeforeValidator(lambda value: as_ohms(value)),
    PlainSerializer(_written),
    OrNumber,
]
"""Per square. With e^{+jwt}, an inductive sheet has a positive imaginary part."""
EpsR = Annotated[Number, within(1, 200, "")]
TanDelta = Annotated[Number, within(0, 10, "")]


class ThinLayer(Settings):
    """Its permittivity is eps_r (1 - j tan_delta) - j conductivity / (w eps0)."""

    thickness_mm: Annotated[Number, within(1e-6, 500, "mm")]
    eps_r: EpsR
    tan_delta: TanDelta = 0.0
    conductivity_s_per_m: Annotated[Number, within(0, 1e8, "S/m")] = 0.0

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if (self.eps_r, self.tan_delta, self.conductivity_s_per_m) == (1, 0, 0):
            raise self.fault("eps_r", "1 with no loss is empty space, which scatters nothing")
        return self


class Material(Settings):
    """A film of no thickness, thin layers, or both. Their admittances add."""

    sheet_ohms: Ohms | None = None
    """Zero is a perfect conductor."""
    layers: Annotated[tuple[ThinLayer, ...], Field(max_length=64)] = ()

    @model_validator(mode="after")
    def _is_something(self) -> Self:
        if self.sheet_ohms is None and not self.layers:
            raise ValueError("needs sheet_ohms, or layers")
        return self


METAL = Material(sheet_ohms=0j)


def one_material(sheet_ohms: Any = None, **layer: float | None) -> Material | None:
    """From a command's options: a film, one layer's keys, or both. None if all are None."""
    keys = {key: value for key, value in layer.items() if value is not None}
    layers = [validated(ThinLayer, keys)] if keys else []
    is_given = keys or sheet_ohms is not None
    return validated(Material, {"sheet_ohms": sheet_ohms, "layers": layers}) if is_given else None


class MaterialsFile(Settings):
    materials: dict[Annotated[str, BeforeValidator(str)], Material]
    """By the names in a mesh's ``usemtl`` lines."""
