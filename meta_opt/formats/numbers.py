"""Numbers as people and their programs write them."""

import re

_AS_PYTHON = str.maketrans(",iI\N{MINUS SIGN}", ".jj-")


def as_number(cell: str) -> float | None:
    """With a decimal point or comma. None if it is no number, or not a finite one."""
    try:
        value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None
    return value if abs(value) < 1e30 else None


def as_complex(cell: str) -> complex | None:
    """A number such as ``0.1 - 0.2i``, ``(0.1-0.2j)`` or ``0.1``. None as for `as_number`."""
    if (real := as_number(cell)) is not None:
        return complex(real)
    try:
        value = complex(re.sub(r"\s*([-+])\s*", r"\1", cell).translate(_AS_PYTHON))
    except ValueError:
        return None
    return value if abs(value.real) < 1e30 and abs(value.imag) < 1e30 else None
