"""Free space."""

from typing import Any

C0_M_PER_S = 299_792_458.0
ETA0_OHM = 376.730313412


def per_eta0(sheet_ohms: Any) -> Any:
    """The one conversion of a film's impedance, for the cell solver and all that imitates it."""
    return sheet_ohms / ETA0_OHM
