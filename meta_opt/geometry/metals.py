"""Metals by name, and the impedance that the skin effect gives a sheet of one."""

from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, ConfigDict, WithJsonSchema

from meta_opt.settings import Number, Settings, within

CONDUCTIVITIES_S_PER_M = {
    "copper": 5.8e7,
    "aluminium": 3.8e7,
    "silver": 6.1e7,
    "gold": 4.1e7,
    "brass": 1.5e7,
    "tin": 8.7e6,
    "zinc": 1.7e7,
    "platinum": 9.4e6,
    "tungsten": 1.8e7,
    "titanium": 2.4e6,
}
"""Of the bulk metal at room temperature. None of these is magnetic."""
NOMINAL_HZ = 10e9

_OTHER_NAMES = {
    "aluminum": "aluminium",
    "cu": "copper",
    "al": "aluminium",
    "ag": "silver",
    "au": "gold",
}
_MU0_H_PER_M = 1.25663706127e-6


def metal_named(name: Any) -> str | None:
    """The key of `CONDUCTIVITIES_S_PER_M` that `name` spells, in any letter case; else None."""
    spelt = str(name).strip().lower()
    return spelt if spelt in CONDUCTIVITIES_S_PER_M else _OTHER_NAMES.get(spelt)


def _known(name: Any) -> str:
    if known := metal_named(name):
        return known
    raise ValueError(
        f"must be a metal ({', '.join(CONDUCTIVITIES_S_PER_M)}); give a dielectric by its eps_r, "
        "and another conductor by its sheet_ohms"
    )


class Metal(Settings):
    """A sheet of a named metal, as a patterned film or as a backing.

    Args:
        material: Such as ``copper``, ``aluminium``, ``silver`` or ``gold``.
        thickness_mm: Sets the impedance alone: in the stack, the sheet has no thickness.

    Raises:
        InputError: For an unknown metal, or a thickness out of range.
    """

    model_config = ConfigDict(defer_build=False)  # or `help` would not know its keys

    material: Annotated[
        str,
        BeforeValidator(_known),
        WithJsonSchema({"type": "string", "examples": list(CONDUCTIVITIES_S_PER_M)}),
    ]
    thickness_mm: Annotated[Number, within(1e-6, 10, "mm")] = 0.035

    @property
    def conductivity_s_per_m(self) -> float:
        return CONDUCTIVITIES_S_PER_M[self.material]

    @property
    def dc_ohms(self) -> float:
        """The sheet resistance at 0 Hz."""
        return 1 / (self.conductivity_s_per_m * self.thickness_mm * 1e-3)

    @property
    def sheet_ohms(self) -> float:
        """A nominal value for labels and thresholds: the sheet resistance at 10 GHz."""
        return float(self.impedance(NOMINAL_HZ).real)

    def impedance(self, freq_hz: np.ndarray | complex) -> np.ndarray:
        """The surface impedance (g / sigma) coth(g t), where g = (1 + j) / skin depth.

        Args:
            freq_hz: Frequencies of any shape, which may be complex.

        Returns:
            Complex ohms per square, in the same shape.
        """
        g = np.sqrt(2j * np.pi * np.asarray(freq_hz) * _MU0_H_PER_M * self.conductivity_s_per_m)
        depths = np.where(g == 0, 1e-9, g * self.thickness_mm * 1e-3)
        return self.dc_ohms * depths / np.tanh(depths)

    def in_words(self) -> str:
        """Such as ``35 µm copper``."""
        return f"{self.thickness_mm * 1e3:g} µm {self.material}"
