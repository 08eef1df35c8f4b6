"""Whether a Touchstone file's S parameters are those of free space, judged from its comments.

An analyser writes ``R 50`` over data that its calibration has already referred to free space. A
simulator writes it after renormalising its ports, which changes every value.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from meta_opt.errors import InputError
from meta_opt.formats.numbers import as_number
from meta_opt.solvers.vacuum import ETA0_OHM

_WRITER = re.compile(
    r"(?i)(?P<simulator>HFSS|Ansys|Ansoft|FEKO|COMSOL|(?:modal|terminal) data exported|FloquetPort"
    r"|\bCST (?:microwave|studio|mws|design)|\b(?:by|from) CST\b)"
    r"|Keysight|Agilent|Rohde|Anritsu|Copper Mountain|VNA|network analy[sz]er"
)
_FLOQUET_MODE = re.compile(
    r"(?im)^\W*(?:Port\[\d+\] ?= ?FloquetPort\w*:[12]"
    r"|Touchstone port \d+ ?=.*\bZm(?:ax|in)\W*(?:mode [12])?)\W*?$"
)
"""A port that is one of the two specular modes, in HFSS or in CST."""
_THETA = re.compile(r"(?i)theta\w* ?= ?([^\s;}]*)")
_STATED = re.compile(r"(?i)wave impedance\s*[=:]\s*(\d[\d.]*)")
_SOLVED = re.compile(r"(?i)port impedance\s*(\d[\d.e+-]*)")


class Renormalisation(NamedTuple):
    from_ohms: np.ndarray
    """Of each port."""
    to_ohms: float

    def applied(self, s: np.ndarray) -> np.ndarray:
        """`s` ``(n_freq, ports, ports)``, referred to the new impedance at every port."""
        from skrf.network import renormalize_s

        if not s.any(axis=(0, 1)).all():
            raise InputError(
                "a port was never excited, so its renormalisation cannot be undone; export it "
                "again without renormalising"
            )
        old = np.broadcast_to(self.from_ohms, s.shape[:2]).copy()
        return renormalize_s(s, old, np.full(old.shape, self.to_ohms))

    def __str__(self) -> str:
        return f"its ports' {self.from_ohms[0]:g} ohms are converted to the wave's {self.to_ohms:g}"


def change_of_reference(
    comments: Sequence[str], ohms: np.ndarray | None, ports: int, is_scattering: bool
) -> Renormalisation | None:
    """What turns a file's S parameters into those of free space; None if they already are.

    Args:
        comments: Those of the header and of the first frequency.
        ohms: The reference of each port, if the file states one.
        ports: How many the file has.
        is_scattering: False for Y, Z, G or H parameters, which have no reference of their own.

    Raises:
        InputError: If a simulator renormalised the data, and the wave's impedance is not certain.
    """
    text = "\n".join(comments)
    writer, stated, solved = _WRITER.search(text), _STATED.search(text), _SOLVED.search(text)
    is_simulated, floquet_modes = writer and writer["simulator"], len(_FLOQUET_MODE.findall(text))
    solved_ohms = as_number(solved[1]) if solved else None
    is_raw = (ohms is None and is_simulated) or re.search("(?i)not renormali[sz]ed", text)
    ohms = np.full(ports, 50.0) if ohms is None else ohms
    if not (ohms > 0).all():  # CST's sign that each port keeps its own impedance
        if is_scattering:
            return None
        raise InputError("Y, Z, G and H parameters need a reference resistance above 0")
    if is_scattering and is_raw:
        if not (floquet_modes and solved_ohms == 50):  # else the port itself was renormalised
            return None
        ohms = np.full(ports, 50.0)
    if stated and (wave_ohms := as_number(stated[1])):
        return None if (ohms == wave_ohms).all() else Renormalisation(ohms, wave_ohms)
    if not is_simulated and (is_scattering or (ohms != 1).all()):  # R 1 stands over plain ohms
        return None
    angles = [as_number(re.sub("(?i)deg|rad", "", each)) for each in _THETA.findall(text)]
    is_free_space = np.allclose(ohms, ETA0_OHM, rtol=1e-3)
    if is_free_space and not (floquet_modes and any(angles)):
        return None
    is_consistent = solved_ohms is None or np.isclose(solved_ohms, ohms[0]) or not is_scattering
    if floquet_modes == ports and set(angles) == {0} and is_consistent:
        return Renormalisation(ohms, ETA0_OHM)
    raise InputError(
        f"{'a simulator renormalised it' if is_scattering else 'it is normalised'} to "
        f"{ohms[0]:g} ohms, so it is not the reflection in free space; export S parameters "
        "without renormalising, or give the wave's impedance, which its header does not settle: "
        "the line '! Wave impedance = 376.73' converts it for normal incidence, and "
        f"'! Wave impedance = {ohms[0]:g}' keeps it as it is"
    )
