"""Numbers as people and their programs write them."""


def as_number(cell: str) -> float | None:
    """With a decimal point or comma. None if it is no number, or not a finite one."""
    try:
        value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None
    return value if abs(value) < 1e30 else None
