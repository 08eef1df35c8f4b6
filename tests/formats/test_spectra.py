import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meta_opt.errors import InputError
from meta_opt.formats.spectra import read_spectrum, spectrum_csv
from meta_opt.formats.tables import table_csv

CLEAN = "f_ghz,re,im\n6.5,0,0.1\n7,-1,0\n"


def read(folder, text):
    (folder / "spectrum.csv").write_bytes(text.encode())
    return read_spectrum(folder / "spectrum.csv")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.upper().replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        "\ufeff" + CLEAN.replace("\n", "\r\n" + ",,\r\n" * 9),
        "Reflection in dB, 6 to 18 GHz\n\n" + CLEAN,
        "Sweep 3 of magnitude against GHz\nRun,12\n" + CLEAN,
        CLEAN.replace("im\n", "im\n# in GHz, not dB, mind\n"),
        "GHz;S11 (dB);S11 (°)\n6,5;-20;90\n7;0;180",
        "# f_ghz re im\n# a remark\n6.5 0 0.1\n7 -1 0\n",
        'note,"Freq [MHz]","im(S(1,1))","re(S(1,1))"\na,7000,0,\N{MINUS SIGN}1\nb,6500,0.1,0',
        "Frequency (Hz)  Magnitude (dB)  Phase (deg)\n6.5e9 -20 90\n7e9 0 -180",
        f"f_ghz,mag,rad,\n6.5,0.1,{np.pi / 2},\n7,1,{np.pi},",
    ],
)
def test_a_spectrum_reads_the_same_however_it_is_saved(tmp_path, text):
    freq_hz, gamma, has_phase = read(tmp_path, text)
    np.testing.assert_allclose(freq_hz, [6.5e9, 7e9])
    np.testing.assert_allclose(gamma, [0.1j, -1], atol=1e-12)
    assert has_phase


def test_a_magnitude_alone_has_no_phase(tmp_path):
    _, gamma, has_phase = read(tmp_path, "f_ghz,Theta [deg],db\n6,30,-20")
    assert (gamma.tolist(), has_phase) == ([pytest.approx(0.1)], False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("6,0.1,0.2\n7,0.1,0.2", "no header"),
        ("freq,re,im\n6,0.1,0.2", "frequency's unit"),
        ("f_ghz,re,im\n", "no header over rows"),
        ("f_ghz,re,im\n6,5,0,1,0,2", "line 2: 6 values under 3 names"),
        ("f_ghz,re,im\n6,0,0\n7,0", "line 3: 2 values under 3 names"),
        ("f_ghz,re,im\n6,nan,0", "line 2: expected a number, found 'nan'"),
        ("f_ghz,re,im\n6,0,0\n#REF!,0,0", "line 3: expected a number, found '#REF!'"),
        ("f_ghz,re,im\n6,0,0\n6,1,0", "6 GHz appears twice"),
        ("f_ghz,db(S11),db(S22)\n6,-3,-4", "several traces"),
        ("f_ghz,db,db\n6,0,0", "more than one 'db'"),
        ("f_ghz,mag,phase\n6,1,3", "phase has no unit"),
        ("f_ghz,mag\n6,-10", "if it is in dB"),
        ("f_ghz,re\n6,1", "needs the columns"),
        ("f_ghz,db\n" + "1,0\n" * 100_002, "more than the limit"),
    ],
    ids=lambda value: value[:24],
)
def test_what_is_ambiguous_gets_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@given(st.lists(st.complex_numbers(max_magnitude=1), min_size=1, max_size=20))
def test_a_written_spectrum_reads_back(tmp_path_factory, gamma):
    freq_hz = np.arange(len(gamma)) * 0.25e9
    back = read(tmp_path_factory.getbasetemp(), spectrum_csv(freq_hz, np.array(gamma)))
    np.testing.assert_allclose((back.freq_hz, back.gamma), (freq_hz, gamma), atol=1e-8)


@given(st.integers(0, len(CLEAN)), st.integers(0, 6), st.text(',;\t\n "#.e-9(\0', max_size=5))
def test_a_damaged_file_gives_a_spectrum_or_an_input_error(tmp_path_factory, start, cut, insert):
    with contextlib.suppress(InputError):
        spectrum = read(
            tmp_path_factory.getbasetemp(), CLEAN[:start] + insert + CLEAN[start + cut :]
        )
        assert np.isfinite(spectrum.gamma).all()
        assert (np.diff(spectrum.freq_hz) > 0).all()


def test_a_name_in_a_table_stays_text():
    assert table_csv([{"a": "=1+1", "b": -2}, {"c": "x,y"}]) == 'a,b,c\n\'=1+1,-2,\n,,"x,y"\n'
