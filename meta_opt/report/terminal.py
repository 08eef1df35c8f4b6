"""Plain tables for the terminal."""

from typing import Any

Summary = dict[str, Any]
"""A study's summary, as `summary.json` holds it."""


def print_table(header: list[str], rows: list[list[str]]) -> None:
    """The first column to the left, and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(header, *rows, strict=True))
    for name, *cells in (header, *rows):
        print(name.ljust(first), *map(str.rjust, cells, widths, strict=False), sep="  ")
