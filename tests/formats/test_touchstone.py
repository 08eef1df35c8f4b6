"""Touchstone files, against closed forms."""

import re

import numpy as np
import pytest
from support import DATA
from support import read_spectrum as read_plain

from meta_opt.formats.spectra import read_spectrum
from meta_opt.formats.touchstone import write_touchstone
from meta_opt.solvers.periodic.layers import Wave

FREQ_HZ, GAMMA = read_plain(DATA / "user-files" / "expected.csv")


@pytest.mark.parametrize(
    ("wave", "ohms", "words"),
    [
        (Wave(60, 0, True), 753.4606, "TE, theta 60 deg, phi 0 deg"),
        (Wave(60, 45, False), 188.3652, "TM, theta 60 deg, phi 45 deg"),
        (Wave(82.373, 0, False), 50.0, "TM, theta 82.373 deg"),
    ],
)
def test_our_file_has_its_waves_impedance_and_reads_back(tmp_path, wave, ohms, words):
    write_touchstone(tmp_path / "a.s1p", FREQ_HZ, GAMMA, wave)
    text = (tmp_path / "a.s1p").read_text()
    assert float(re.search(r"# GHz S RI R (\S+)", text)[1]) == pytest.approx(ohms, rel=1e-4)
    assert words in text
    np.testing.assert_allclose(read_spectrum(tmp_path / "a.s1p").gamma, GAMMA, atol=1e-12)
