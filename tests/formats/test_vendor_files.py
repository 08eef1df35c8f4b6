"""CST, HFSS and Touchstone files, as they are exported and as people save them again."""

import contextlib
import csv
import io
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import DATA, in_process
from support import read_spectrum as read_plain

from meta_opt.errors import InputError, InputWarning
from meta_opt.formats.spectra import read_spectrum, read_traces

FOLDER = DATA / "user-files"
SAMPLES = sorted(path.name for path in FOLDER.iterdir())
FREQ_HZ, GAMMA = read_plain(FOLDER / "expected.csv")
NO_PHASE = ("cst_hash_magnitude.txt", "cst_hash_sweep_db.txt")


def is_row(line):
    return bool(re.match(r"\s*\d", line))


def on_rows(change):
    return lambda text: "\n".join(
        change(each) if is_row(each) else each for each in text.split("\n")
    )


def cells_of(line):
    return re.split(r"[\s,]+", line.strip())


def european(text):
    text = on_rows(lambda line: ";".join(cells_of(line)).replace(".", ","))(text)
    return text.replace('","', '";"').replace('"\t"', '";"').replace("f_ghz,re,im", "f_ghz;re;im")


def in_megahertz(text):
    unit = re.search("(?i)g?hz", text)[0].lower()
    column, scale = int(text.startswith('"cell_pitch')), 1e3 if unit == "ghz" else 1e-6

    def scaled(line):
        cells = cells_of(line)
        cells[column] = f"{float(cells[column]) * scale:.10g}"
        return ("," if "," in line else "\t").join(cells)

    return re.sub("(?i)g?hz", "MHz", on_rows(scaled)(text))


def descending(text):
    """Each block's rows, which in HFSS's Touchstone have comments between them."""
    lines = [line for line in text.split("\n") if line.strip() and not line.startswith("!")]
    blocks = re.split(r"(^(?!\s*\d).*\n)", "\n".join(lines) + "\n", flags=re.M)
    return "".join("".join(each.splitlines(keepends=True)[::-1]) for each in blocks)


SAVED = {
    "as exported": lambda text: text,
    "semicolons and decimal commas": european,
    "byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "blank rows": lambda text: text.replace("\n", "\n\n \n"),
    "title": lambda text: "Reflection in dB of run 3, 6 to 18 GHz\n2026 10 01\n" + text,
    "megahertz": in_megahertz,
    "descending": descending,
    "upper case": str.upper,
    "all of them": lambda text: (
        "\ufeffMy cell\r\n" + european(in_megahertz(descending(text))).replace("\n", "\r\n;;\r\n")
    ),
}


def saved(folder, text, name="a.txt"):
    (folder / name).write_bytes(text.encode())
    return folder / name


@pytest.mark.parametrize("name", SAMPLES)
def test_every_sample_gives_the_closed_form_however_it_is_saved(tmp_path, name):
    for how, change in SAVED.items():
        path = saved(tmp_path, change((FOLDER / name).read_text()), name)
        freq_hz, gamma, has_phase = read_spectrum(path)
        assert has_phase == (name not in NO_PHASE), how
        np.testing.assert_allclose(freq_hz, FREQ_HZ, 1e-12, err_msg=how)
        np.testing.assert_allclose(gamma, GAMMA if has_phase else abs(GAMMA), 0, 1e-6, err_msg=how)


@pytest.mark.parametrize("name", SAMPLES)
def test_the_command_prints_it_to_six_places_and_reads_its_own_output(tmp_path, name):
    printed = in_process("spectrum", "show", FOLDER / name).stdout
    rows = list(csv.DictReader(io.StringIO(printed)))
    sizes = [10 ** (float(row["db"]) / 20) for row in rows]
    np.testing.assert_allclose(sizes, abs(GAMMA), 0, 1e-6)
    assert all(bool(row["re"] + row["im"] + row["deg"]) == (name not in NO_PHASE) for row in rows)
    again = read_spectrum(saved(tmp_path, printed)).gamma
    np.testing.assert_allclose(again, abs(GAMMA) if name in NO_PHASE else GAMMA, 0, 1e-6)


def hash_block(w, label, values, second=0):
    rows = "".join(f"{6 + k}\t{each}\n" for k, each in enumerate(values))
    return (
        f'#Parameters = {{w={w}; Mesh Pass={second}}}\n#"Frequency / GHz"\t"{label}"\n#---\n{rows}'
    )


def dashed_block(label, values):
    rows = "".join(f"   {6 + k}     {each}\n" for k, each in enumerate(values))
    return f"   Frequency / GHz     {label}\n----------\n{rows}\n"


WIDE = (
    '"Freq [GHz]",'
    + ",".join(
        f"\"{f}(S(1,1)) [{u}] - w='{w}mm' Theta='0deg'\""
        for f, u, w in (
            ("mag", "", 2),
            ("mag", "", 2.5),
            ("cang_deg", "deg", 2.5),
            ("cang_deg", "deg", 2),
        )
    )
    + "\n6,0.1,0.5,0,90\n7,1,0.5,0,540\n"
)
SWEEPS = {
    "hash": "".join(
        hash_block(w, f"S1,1 [{part}]", values)
        for w, part, values in (
            ("2.5", "Re", [0.5, 0.5]),
            (2, "Re", [0, -1]),
            (2, "Im", [0.1, 0]),
            ("2.5", "Im", [0, 0]),
        )
    ),
    "dashed": "".join(
        dashed_block(f"SZ{port}(1),Zmax(1)_(w={w})/{kind}", values)
        for port, w, kind, values in (
            ("min", 2, "abs,dB", [-3, -3]),
            ("max", 2.5, "abs,dB", [-6.0206, -6.0206]),
            ("max", 2, "abs,dB", [-20, 0]),
            ("max", 2, "arg,degrees", [90, -180]),
            ("max", 2.5, "arg,degrees", [0, 0]),
        )
    ),
    "wide": WIDE,
    "long": '"Phase [deg]","Freq [GHz]","w [mm]","re(S(1,1)) []","im(S(1,1)) []","VSWR(1) []"\n'
    "0,6,2.5,0.5,0,3\n0,6,2,0,0.1,1.2\n0,7,2.5,0.5,0,3.1\n0,7,2,-1,0,99\n",
}


@pytest.mark.parametrize("text", SWEEPS.values(), ids=SWEEPS)
def test_a_sweep_lists_its_traces_and_takes_a_selector(tmp_path, text):
    path = saved(tmp_path, text)
    with pytest.raises(InputError, match=r"several traces.*w=2\.5") as refusal:
        read_spectrum(path)
    assert re.search(r"w=2(?!\.)", str(refusal.value))
    np.testing.assert_allclose(read_spectrum(path, "W = 2.0").gamma, [0.1j, -1], atol=1e-6)
    np.testing.assert_allclose(read_spectrum(path, "w=2.5").gamma, [0.5, 0.5], atol=1e-6)
    for number, trace in enumerate(read_traces(path), start=1):
        for selector in (number, trace.name):
            np.testing.assert_equal(read_spectrum(path, selector).gamma, trace.spectrum.gamma)
    for selector in ("w=3", 0, 9, "S33"):
        with pytest.raises(InputError, match="no trace matches"):
            read_spectrum(path, selector)


def test_two_ports_keep_their_order_and_all_their_falling_rows(tmp_path):
    rows = "".join(f"{f} 0.1{f} 0 0.2 0 0.3 0 0.4 0\n" for f in (6, 7, 9, 8, 5))
    path = saved(tmp_path, f"# ghz s ri\n{rows}4 1.2 0.5 30 0.2\n5 1.2 0.5 30 0.2\n", "a.S2P")
    found = {trace.name: trace.spectrum.gamma.real.tolist() for trace in read_traces(path)}
    assert found.pop("S11") == [0.15, 0.16, 0.17, 0.18, 0.19]
    assert found == {"S21": [0.2] * 5, "S12": [0.3] * 5, "S22": [0.4] * 5}
    with pytest.raises(InputError, match="1: S11; 4: S22"):  # either may be the lit side
        read_spectrum(path)


@pytest.mark.parametrize(("ports", "version"), [(2, "2.0"), (4, "1.0"), (4, "2.1"), (5, "1.0")])
def test_what_scikit_rf_writes_reads_back(tmp_path, ports, version):
    import skrf

    s = np.random.default_rng(0).uniform(-0.5, 0.5, (3, ports, ports, 2)) @ [1, 1j]
    network = skrf.Network(frequency=skrf.Frequency(6, 8, 3, "GHz"), s=s)
    text = network.write_touchstone("a", return_string=True, form="db", version=version)
    path = saved(tmp_path, text, f"a.s{ports}p" if version == "1.0" else "a.ts")
    np.testing.assert_allclose(read_spectrum(path, "s21").gamma, s[:, 1, 0], atol=1e-9)


def test_a_reference_plane_in_the_air_moves_back_to_a_short(tmp_path):
    turn = np.exp(-2j * 2 * np.pi * FREQ_HZ / 299_792_458 * 0.0125)
    rows = "".join(f"{f},{g.real},{g.imag}\n" for f, g in zip(FREQ_HZ, -turn, strict=True))
    shifted = read_spectrum(saved(tmp_path, "Hz,re,im\n" + rows), gap_mm=12.5)
    np.testing.assert_allclose(shifted.gamma, -1, atol=1e-9)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (hash_block(1, "S1,1 [Magnitude]", [-20, 0]), {}),
        ("GHz,Return loss (dB)\n6,20\n7,0", {}),
        ("GHz,Reflection loss (dB)\n6,-20\n7,0", {}),
        ("f_ghz,reduction_db,bands\n6,20,1\n7,0,2", {}),
        ("Freq (GHz);RCS (m²)\n6;0,01\n7;1", {}),
        ('"Freq [GHz]","dB10(S(1,1)) []"\n6,-10\n7,0', {}),
        ("6\t0.1\t0\t376\t0\n7\t0\t1\t376\t0", {"columns": "f_ghz,re,im,-,-"}),
        ("freq,S11\n6000,-20\n7000,0", {"columns": "mhz,db"}),
        ("BEGIN CH1_DATA\nFreq(Hz),S11(DB)\n6e9,-20\n7e9,0\n7e9,0\nEND", {}),
        ("angle (deg),f_ghz,db\n30,6,-20\n30,7,0", {}),
        ("GHz,S21 (dB),GHz,S11 (dB)\n1,-3,6,-20\n2,-3,7,0\n3,-3,,", {}),
        ("GHz,dB\n6,-20\n# marker: 3 dB at 9 GHz\n7,0", {}),
    ],
    ids=lambda each: str(each)[-30:],
)
def test_other_ways_to_state_a_magnitude(tmp_path, text, options):
    freq_hz, gamma, has_phase = read_spectrum(saved(tmp_path, text), **options)
    np.testing.assert_allclose((freq_hz, abs(gamma)), ([6e9, 7e9], [0.1, 1]))
    assert has_phase == ("re,im" in str(options))


def test_a_phase_may_come_in_its_own_file_on_a_rounded_grid(tmp_path):
    size = saved(tmp_path, "GHz,S11 (dB)\n6.3333333333,-20\n7,0")
    phase = saved(tmp_path, "GHz,S11 (deg)\n6.33333,90\n7,180", "b.txt")
    np.testing.assert_allclose(read_spectrum(size, phase_file=phase).gamma, [0.1j, -1], atol=1e-9)


@pytest.mark.parametrize(
    ("name", "text", "message", "sizes"),
    [
        ("a.s1p", "# GHz S MA\n0 1 180\n6 0.5 0", "0 Hz is left out", [0.5]),
        ("a.csv", "GHz,mag\n6,1.1", "reaches 1.1", [1.1]),
        ("a.txt", hash_block(1, "S1,1 [dB]", [0]) + hash_block(1, "VSWR1", [3]), "left out", [1]),
    ],
)
def test_what_is_left_out_or_unlikely_is_said(tmp_path, name, text, message, sizes):
    with pytest.warns(InputWarning, match=message):
        assert abs(read_spectrum(saved(tmp_path, text, name)).gamma).tolist() == pytest.approx(
            sizes
        )


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "GHz,S21 (dB)\n6,-3", "no reflection"),
        ("a.csv", "GHz,dB\n6e9,-3", "unit must be wrong"),
        ("a.csv", "Hz,dB\n6,-3", "unit must be wrong"),
        ("a.csv", "GHz,RCS magnitude\n6,0.3", "dBsm or m2"),
        ("a.csv", 'MHz,dB\n"6,500",-3.5', "thousands separator"),
        ("a.csv", "GHz,dB,deg\n6,-3,0\n7,-3,\n8,-3,0", "line 3: a cell is empty"),
        ("a.csv", "GHz,dB\n6,-3\nn/a,n/a\n8,-3", "line 3: expected numbers"),
        (
            "a.txt",
            dashed_block("S/abs,dB", [1, 2]) + dashed_block("S/arg,degrees", [1]),
            "different freq",
        ),
        ("a.txt", hash_block(1, "[dB]", [0, 1]).replace("6\t", "NaN\t"), "line 4: expected"),
        ("a.csv", "GHz,dB\n6,-3\n#VALUE!,-3", "line 3: expected numbers"),
        ("a.csv", "GHz,dB,deg\nn/a,-3,0\n7,-3,0", "line 2: expected a number"),
        ("a.s1p", "6 0.1 0", "no option line"),
        ("a.s1p", "# THz S RI\n6 0.1 0", "line 1: expected an option line"),
        ("a.s1p", "# GHz S RI\n6 0.1 0\n7 0.1", "line 3: 2 numbers"),
        ("a.s1p", "# GHz S RI\n6 0.1 0 1 0 1 0 0.1 0", "line 2: 9 numbers"),
        ("a.s2p", "# GHz S RI\n6 0.1 0\n7 0.1 0\n8 0.1 0", "line 3: 3 numbers"),
        ("a.s2p", "# GHz S RI\n6 0.1 0 1 0 1 0 0.1 0\n7 0.1 0 1 0", "line 3: 5 numbers"),
        ("a.s999p", "# GHz S RI\n6 0.1 0", "must end in"),
    ],
    ids=lambda each: each[-20:],
)
def test_what_could_be_misread_is_refused(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read_spectrum(saved(tmp_path, text, name))


PIECES = [
    *',;\t\n "#!.e-9(\0[]=',
    "GHz",
    "dB",
    "nan",
    "1e999",
    "[Version] 2.0\n",
    "# Z\n",
    "R 0",
    "²",
]


@pytest.mark.filterwarnings("ignore::meta_opt.errors.InputWarning")
@settings(max_examples=600)
@given(
    st.sampled_from(SAMPLES),
    st.integers(0, 700),
    st.integers(0, 60),
    st.lists(st.sampled_from(PIECES), max_size=4),
    st.none() | st.text("w=1.,S 2e", max_size=6),
)
def test_a_damaged_export_gives_a_spectrum_or_an_input_error(
    tmp_path_factory, name, start, cut, pieces, trace
):
    text = (FOLDER / name).read_text()
    path = saved(
        tmp_path_factory.getbasetemp(), text[:start] + "".join(pieces) + text[start + cut :], name
    )
    with contextlib.suppress(InputError):
        freq_hz, gamma, _ = read_spectrum(path, trace)
        assert (
            np.isfinite(gamma).all() and (np.diff(freq_hz) > 0).all() and len(gamma) == len(freq_hz)
        )
