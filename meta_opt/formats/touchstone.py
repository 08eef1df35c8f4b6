"""Spectra as Touchstone files, referred to the impedance of free space."""

from pathlib import Path

import numpy as np

from meta_opt.errors import InputError
from meta_opt.files import write_text
from meta_opt.solvers.vacuum import ETA0_OHM

_COMMENT = "Specular S parameters of an endless array, exp(+jwt), at the stack's outer faces."


def ports_of(path: Path) -> int:
    if path.suffix.lower() not in (".s1p", ".s2p"):
        raise InputError(f"{path}: a Touchstone file's name must end in .s1p or .s2p")
    return int(path.suffix[2])


def write_touchstone(path: Path | str, freq_hz: np.ndarray, s: np.ndarray) -> None:
    """`s` is Γ ``(n_freq,)``, or ``(n_freq, 2, 2)`` with port 1 on the lit side."""
    import skrf

    ports = ports_of(Path(path))
    if np.size(s) != len(freq_hz) * ports**2:
        raise InputError(f"{path}: the name is of {ports} ports, and the data is not")
    frequency = skrf.Frequency.from_f(np.asarray(freq_hz) / 1e9, unit="GHz")
    network = skrf.Network(frequency=frequency, s=np.reshape(s, (-1, ports, ports)), z0=ETA0_OHM)
    network.comments = _COMMENT
    text = network.write_touchstone("cell", return_string=True, skrf_comment=False, form="ri")
    write_text(Path(path), str(text))
