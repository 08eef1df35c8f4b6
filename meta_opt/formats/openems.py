"""A script that solves one cell in openEMS, for checking the built-in solver."""

import pprint
import string
from pathlib import Path

import numpy as np

from meta_opt.errors import InputError
from meta_opt.geometry.patterns import coarsest, quarter_of
from meta_opt.geometry.stack import Stack


def openems_script(cell: np.ndarray, stack: Stack, freq_hz: np.ndarray) -> str:
    """For a whole cell ``(N, N)`` or ``(films, N, N)``, at evenly spaced frequencies."""
    if any(ohms.imag for ohms in stack.films_ohms):
        raise InputError("the openEMS script takes only films with a real sheet_ohms")
    try:
        quarters = coarsest(quarter_of(np.reshape(cell, (-1, *np.shape(cell)[-2:]))))
    except InputError as error:
        raise InputError(f"openEMS has no periodic boundary, so {error}") from None
    template = Path(__file__).with_name("openems.py.txt").read_text(encoding="utf-8")
    rows = [["".join("01"[pixel] for pixel in row) for row in film] for film in quarters.tolist()]
    return string.Template(template).substitute(
        stack=pprint.pformat(stack.model_dump(mode="json"), sort_dicts=False),
        quarters=pprint.pformat(rows, width=60),
        sweep=(float(freq_hz[0]), float(freq_hz[-1]), len(freq_hz)),
    )
