"""Spectra as CSV."""

import numpy as np


def spectrum_csv(freq_hz: np.ndarray, gamma: np.ndarray) -> str:
    """The columns ``f_ghz,re,im,db,deg``."""
    decibels = 20 * np.log10(np.maximum(abs(gamma), 1e-20))
    rows = zip(
        freq_hz / 1e9, gamma.real, gamma.imag, decibels, np.angle(gamma, deg=True), strict=True
    )
    return "f_ghz,re,im,db,deg\n" + "".join(
        "{:.10g},{:.8f},{:.8f},{:.4f},{:.3f}\n".format(*row) for row in rows
    )
