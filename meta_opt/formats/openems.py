"""A script that solves one cell in openEMS, for checking the built-in solver."""

import pprint
import string
from pathlib import Path

import numpy as np

from meta_opt.errors import InputError
from meta_opt.geometry.patterns import coarsest, quarter_of
from meta_opt.geometry.stack import Stack


def openems_script(cell: np.ndarray, stack: Stack, freq_hz: np.ndarray) -> str:
    """A script that solves one cell at normal incidence, with the field along x.

    Args:
        cell: The whole cell, ``(rows, columns)`` or ``(films, rows, columns)``.
        stack: A named metal gets its resistance at the middle of the sweep, and a backing that
            passes nothing is a perfect conductor.
        freq_hz: Evenly spaced frequencies.

    Returns:
        The script's text.

    Raises:
        InputError: If a sheet is reactive, or the cell lacks a mirror.
    """
    films = np.reshape(cell, (-1, *np.shape(cell)[-2:]))
    if not stack.transmits:
        stack = stack.model_copy(update={"backing": "metal"})
    elif stack.backing != "open":
        films, stack = np.r_[films, np.ones_like(films[:1])], stack.with_backing_as_film()
    if any(ohms.imag for ohms in stack.films_ohms):
        raise InputError("the openEMS script takes only films and backings with a real sheet_ohms")
    middle_ohms = stack.sheet_impedances(np.mean(freq_hz, keepdims=True))[:, 0].real
    stack = stack.with_films([0] * len(middle_ohms))  # so that no film stays a named metal
    stack = stack.with_films(middle_ohms.tolist())
    try:
        quarters = coarsest(quarter_of(films))
    except InputError as error:
        raise InputError(f"openEMS has no periodic boundary, so {error}") from None
    template = Path(__file__).with_name("openems.py.txt").read_text(encoding="utf-8")
    rows = [["".join("01"[pixel] for pixel in row) for row in film] for film in quarters.tolist()]
    return string.Template(template).substitute(
        stack=pprint.pformat(stack.model_dump(mode="json"), sort_dicts=False),
        quarters=pprint.pformat(rows, width=60),
        sweep=(float(freq_hz[0]), float(freq_hz[-1]), len(freq_hz)),
    )
