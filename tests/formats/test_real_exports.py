"""Imitations of real simulators' and analysers' tables: read right, or refused with the cause."""

import contextlib
import io
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import DATA, in_process
from support import read_spectrum as read_plain

from meta_opt.errors import InputError, InputWarning
from meta_opt.formats.exports.labels import read_labels
from meta_opt.formats.spectra import read_spectrum, read_traces

FOLDER = DATA / "faults" / "files"
FREQ_HZ, GAMMA = read_plain(DATA / "user-files" / "expected.csv")
DB, DEG, OHMS = 20 * np.log10(abs(GAMMA)), np.angle(GAMMA, deg=True), 50 * (1 + GAMMA) / (1 - GAMMA)
COLUMNS = {
    **{"hz": FREQ_HZ, "mhz": FREQ_HZ / 1e6, "ghz": FREQ_HZ / 1e9, "n": np.arange(21) + 1},
    **{"re": GAMMA.real, "im": GAMMA.imag, "mag": abs(GAMMA), "power": abs(GAMMA) ** 2},
    **{"db": DB, "loss": -DB, "deg": DEG, "rad": np.radians(DEG), "r": OHMS.real, "x": OHMS.imag},
    **{"other": DB / 3 - 30, "turn": DEG / 2 + 7, "swr": (1 + abs(GAMMA)) / (1 - abs(GAMMA))},
}


def table(header, row):
    """`row` is a format, in the names of `COLUMNS`."""
    rows = (row.format(**{key: each[k] for key, each in COLUMNS.items()}) for k in range(21))
    return "\n".join([header, *rows, ""])


def saved(folder, text, name="a.csv", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


def show(*words):
    """`spectrum show`, with its warnings among its messages."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        done = in_process("spectrum", "show", *words)
    done.stderr += "".join(f"{each.message}\n" for each in caught)
    return done


def check_printed(done, has_phase):
    assert not done.returncode, done.stderr
    printed = np.genfromtxt(io.StringIO(done.stdout), delimiter=",", names=True)
    np.testing.assert_allclose((printed["f_ghz"], printed["db"]), (FREQ_HZ / 1e9, DB), atol=1e-5)
    np.testing.assert_allclose(printed["deg"], DEG if has_phase else np.nan, atol=1e-4)


@pytest.mark.parametrize(
    ("words", "has_phase", "said"),
    [
        ("cst_run_suffix_a.txt", True, ""),
        ("cst_shallow_db_a.txt --trace rs=100", False, ""),
        ("hfss_suffix_a.csv", False, "This is S(1,1)_1"),
        ("hfss_expression_a.csv", False, 'left out: "-arg(S(FloquetPort1:1'),
        ("phase_abbrev_a.csv", True, "taken as degrees"),
        ("hfss_complex_a.csv", True, ""),
        ("anritsu_a.csv", False, "This is S11"),
        ("excel_a.xlsx", True, ""),
        ("latin1_a.csv", True, ""),
        ("pna_log_mag_a.csv", True, ""),
        ("log_mag_linear_a.csv --columns f_mhz,loss_db", False, ""),
        ("header_message_a.txt --columns f_hz,db,deg", True, ""),
        (
            "columns_lose_phase_a.txt --columns f_ghz,db --trace arm=2 "
            "--phase-file columns_lose_phase_a_phase.txt",
            True,
            "",
        ),
        ("bare_pair_a.txt --columns f_ghz,db --phase-file bare_pair_a_phase.txt", True, "degrees"),
        ("bare_pair_a.txt --columns f_ghz,db,deg --phase-file bare_pair_a_phase.txt", True, ""),
    ],
)
def test_a_stored_export_gives_the_closed_form(monkeypatch, words, has_phase, said):
    monkeypatch.chdir(FOLDER)
    check_printed(done := show(*words.split()), has_phase)
    assert said in done.stderr


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("log_mag_linear_a.csv", "a positive return loss in dB"),
        ("smith_ohms_a.csv", "'S11 SMITH Real(Ohm)' (an impedance"),
        ("header_message_a.txt", "line 1: the header gives 'freq' no unit"),
    ],
)
def test_a_stored_export_that_is_no_reflection_is_refused_with_the_cause(name, cause):
    done = show(FOLDER / name)
    assert (done.returncode, done.stdout) == (1, "") and cause in done.stderr


def test_an_export_with_a_runs_number_is_a_target(monkeypatch):
    monkeypatch.chdir(FOLDER)
    done = in_process("study", "check", "cst_run_suffix_a.yaml")
    assert not done.returncode, done.stderr


def test_shallow_decibels_stay_decibels(tmp_path):
    shallow = read_spectrum(FOLDER / "cst_shallow_db_a.txt", "rs=1").gamma
    assert abs(shallow[0]) == pytest.approx(10 ** (-0.08 / 20))
    header = '#Parameters = {{a={}}}\n#"Frequency / GHz"\t"S1,1 [Magnitude]"\n#---\n6\t{}\n7\t{}\n'
    path = saved(tmp_path, header.format(1, -0.1, -0.2) + header.format(2, 1e-9, 0))
    np.testing.assert_allclose(read_spectrum(path, "a=2").gamma, 1)


def cst(*labels):
    return "#" + "\t".join(f'"{each}"' for each in ("Frequency / GHz", *labels)) + "\n#-----"


FIELDFOX = "! FILETYPE CSV\n! CORRECTION ON\n! DATA Freq,{}\n! FREQ UNIT Hz\n! DATA UNIT {}\nBEGIN"
ANRITSU = "MS4644B\n!TRACE: ,TRACE.1,TRACE.2\n!PARAMETER: ,{}\n!IF.BANDWIDTH: 1KHZ\nPNT,"
COMSOL = (
    "% Model:              cell.mph\n% Version:            COMSOL 6.1.0.252\n% Table: Table 1\n"
)
WITH_PHASE = {
    "CST, mesh passes": table(cst("S1,1 (Mesh Pass=3) [Magnitude / dB]"), "{ghz}\t{db}")
    + table(cst("S1,1 (Mesh Pass=3) [Phase in Degrees]"), "{ghz}\t{deg}"),
    "CST, a copied curve": table(
        cst("SZmax(2),Zmax(2)_1 [Re]", "SZmax(2),Zmax(2)_1 [Im]", "Ref.Imp. [Re]", "Ref.Imp. [Im]"),
        "{ghz}\t{re}\t{im}\t376.7\t0",
    ),
    "CST, with its transmission": table(cst("SZmin(1),Zmax(1) (2) [Magnitude]"), "{ghz}\t{other}")
    + table(cst("SZmax(1),Zmax(1) (2) [Real Part]"), "{ghz}\t{re}")
    + table(cst("SZmax(1),Zmax(1) (2) [Imaginary Part]"), "{ghz}\t{im}"),
    "HFSS, radians": table('"Freq [GHz]","mag(S(1,1)) []","arg(S(1,1))_1 []"', "{ghz},{mag},{rad}"),
    "HFSS, terminals": table(
        '"f0 [GHz]","Freq [MHz]","Phase [deg]","dB20(St(T1,T1)) []","cang_rad(St(T1,T1)) [rad]"',
        "10,{mhz},0,{db},{rad}",
    ),
    "HFSS, renamed": table('"Freq [GHz]","S11_dB []","ang_deg(S(1,1)) [deg]"', "{ghz},{db},{deg}"),
    "COMSOL, described": table(
        COMSOL
        + '% freq (GHz),"S-parameter, dB, 21 component (dB)","S-parameter, 11 component (1)"',
        "{ghz},{other},{re}{im:+}i",
    ),
    "COMSOL, expressions": table(
        COMSOL + "% freq (Hz)     abs(emw.S11) (1)     arg(emw.S11) (rad)", "{hz}   {mag}   {rad}"
    ),
    "FEKO": table(
        '"Frequency [Hz]"\t"Reflection coefficient [dB]"\t"Reflection coefficient phase [deg]"',
        "{hz:E}\t{db}\t{deg}",
    ),
    "PNA": table("BEGIN CH1_DATA\nFreq(Hz),S11 Lin Mag(U),S11 Phase(°)", "{hz},{mag},{deg}")
    + "END",
    "PNA, two channels": table("BEGIN CH1_DATA\nFreq(Hz),S11(DB)", "{hz},{db}")
    + table("END\n\nBEGIN CH2_DATA\nFreq(Hz),S11(DEG)", "{hz},{deg}"),
    "FieldFox": table(FIELDFOX.format("S11 Real,S11 Imag", "U"), "{hz},{re},{im}") + "END",
    "R&S": table("# Version 1.00\n#\nfreq[Hz];db:Trc1_S11;ang:Trc2_S11;", "{hz};{db};{deg};"),
    "R&S, spaces": table(
        "freq[Hz] re:Trc1_S21 im:Trc1_S21 re:Trc2_S11 im:Trc2_S11", "{hz} {im} {re} {re} {im}"
    ),
    "Anritsu": table(
        ANRITSU.format("S11,S11") + "FREQ1.GHZ,LOGMAG1,FREQ2.GHZ,PHASE2.DEG",
        "{n},{ghz},{db},{ghz},{deg}",
    ),
    "Anritsu, parts": table(
        ANRITSU.format("S21,S11") + "FREQ1.GHZ,LINMAG1,FREQ2.GHZ,REAL2,IMAG2",
        "{n},{ghz},{power},{ghz},{re},{im}",
    ),
    "Copper Mountain": table(
        "! COPPER MOUNTAIN TECHNOLOGIES, S5085, 0001, 21.1/1\n! Stimulus(Hz), S11(Real), S11(Imag)",
        "{hz:+E}, {re}, {im}",
    ),
    "miniVNA": table('"Frequency(Hz)","Return Loss(dB)","Phase(deg)"', "{hz},{loss},{deg}"),
    "NumPy": table("f_ghz gamma", "{ghz} ({re}{im:+}j)"),
    "joined words": table("FreqGHz,S11MagdB,S11PhaseDeg", "{ghz},{db},{deg}"),
    "parted words": table("Freq GHz,S11 d B,S11 deg", "{ghz},{db},{deg}"),
    "symbols": table("f/GHz,|Γ|,∠Γ (°)", "{ghz},{mag},{deg}"),
    "units under names": table(
        "Frequency,S21,,S11,\nGHz,dB,deg,dB,deg", "{ghz},{other},{turn},{db},{deg}"
    ),
    "forms under units": table("Freq,Magnitude,Phase\n[GHz],-,[deg]", "{ghz},{mag},{deg}"),
}
WITHOUT_PHASE = {
    "FieldFox": table(FIELDFOX.format("S21,S11", "dB"), "{hz},{other},{db}") + "END",
    "a power": table('"Freq [GHz]","mag(S(1,1))^2 []"', "{ghz},{power}"),
    "a reflectance": table(COMSOL + '% freq (GHz),"Reflectance, port 1 (1)"', "{ghz},{power}"),
    "a logarithm": table("freq (GHz)\t20*log10(abs(S11))", "{ghz}\t{db}"),
    "polarisations": table("GHz,Ryx (dB),Rxx (dB),Txx (dB)", "{ghz},{other},{db},{other}"),
    "a gain": table("GHz,Realized gain (dB),Reflection (dB)", "{ghz},{other},{db}"),
    "a film's name": table("GHz,Absorber of 100 ohm/sq (dB)", "{ghz},{db}"),
    "a fixed angle": table("GHz,dB,rotation (deg)", "{ghz},{db},45"),
}


@pytest.mark.filterwarnings("error::meta_opt.errors.InputWarning")
@pytest.mark.parametrize(
    ("text", "has_phase"),
    [
        pytest.param(text, texts is WITH_PHASE, id=name)
        for texts in (WITH_PHASE, WITHOUT_PHASE)
        for name, text in texts.items()
    ],
)
def test_a_layout_gives_the_closed_form_with_no_warning(tmp_path, text, has_phase):
    for encoding in ("utf-8", "utf-16"):
        found = read_spectrum(saved(tmp_path, text, encoding=encoding))
        np.testing.assert_allclose(found.freq_hz, FREQ_HZ)
        np.testing.assert_allclose(found.gamma, GAMMA if has_phase else abs(GAMMA), atol=1e-9)


@pytest.mark.parametrize(
    ("label", "column", "said"),
    [
        ("S11 SWR", "swr", "'S11 SWR' .a standing-wave ratio"),
        ("1-mag(S(1,1))^2", "power", "a formula"),
        ("ang_deg(conjg(S(1,1)))", "turn", "a formula"),
        ("Temp (°C)", "turn", "left out: 'Temp"),
        ("S11 wobble", "turn", "left out: 'S11 wobble'"),
        ("S21 (deg)", "turn", "half a trace.*S21"),
        ("Transmission phase (deg)", "turn", "half a trace.*Transmission"),
        ("re(S11)", "re", "S11 re, which lacks its pair"),
        ("re(Z(1,1))", "r", "an impedance"),
    ],
)
def test_a_column_that_is_left_out_is_named(tmp_path, label, column, said):
    path = saved(tmp_path, table(f"GHz;S11 (dB);{label}", f"{{ghz}};{{db}};{{{column}}}"))
    with pytest.warns(InputWarning, match=f"a.csv: .*{said}"):
        np.testing.assert_allclose(read_spectrum(path).gamma, abs(GAMMA))


def test_an_empty_column_is_named(tmp_path):
    with pytest.warns(InputWarning, match=r"left out: 'deg' \(empty\)"):
        read_spectrum(saved(tmp_path, table("GHz,dB,deg", "{ghz},{db},")))


def test_an_s_parameter_with_no_unit_is_decibels_only_if_nothing_else_could_be(tmp_path):
    with pytest.warns(InputWarning, match="taken as dB"):
        found = read_spectrum(saved(tmp_path, table("Freq (GHz),S11", "{ghz},{db}")))
    np.testing.assert_allclose(found.gamma, abs(GAMMA))
    with pytest.raises(InputError, match=r"'S11' \(no unit\); name the columns"):
        read_spectrum(saved(tmp_path, table("Freq (GHz),S11", "{ghz},{mag}")))


@pytest.mark.parametrize(
    ("header", "row", "cause"),
    [
        ('"Freq [GHz]","re(Z(1,1)) []","im(Z(1,1)) []"', "{ghz},{r},{x}", "an impedance"),
        (cst("ZZmax(1),Zmax(1) [Re]", "ZZmax(1),Zmax(1) [Im]"), "{ghz}\t{r}\t{x}", "an impedance"),
        (cst("Y1,1 [Magnitude]"), "{ghz}\t{power}", "admittance"),
        ("freq[Hz];re:Trc1_Z<-S11;im:Trc1_Z<-S11", "{hz};{r};{x}", "an impedance"),
        ("GHz,Zin real,Zin imag", "{ghz},{re},{im}", "an impedance"),
        ("GHz,S11 Real (Ω),S11 Imag (Ω)", "{ghz},{r},{x}", "an impedance"),
        ("GHz,S11 Real,S11 Imag", "{ghz},{r},{x}", "may be ohms"),
        ("GHz,S11 magnitude", "{ghz},{loss}", "decibels read as linear"),
        ("GHz,S11 magnitude (%)", "{ghz},{mag}", "in per cent"),
        (FIELDFOX.format("S11", "VSWR"), "{hz},{swr}", "standing-wave"),
        (FIELDFOX.format("S21", "dB"), "{hz},{db}", "no reflection"),
        (ANRITSU.format("S21") + "FREQ1.GHZ,LOGMAG1", "{n},{ghz},{db}", "no reflection"),
        ("GHz,S11\nNaN,0.1+0.2i", "{ghz},{re}{im:+}i", "line 2: expected numbers"),
        (
            cst("S1,1 [dB]") + '\n5\t-3\n#"Theta / deg"\t"S1,1 [dB]"',
            "{n}0\t{db}",
            "line 4: expected",
        ),
        ("GHz,S11 X", "{ghz},{db}", "no unit"),
        ("Freq,S21\nGHz,dB", "{ghz},{db}", "no reflection"),
        ('"# Trace 1"\nFrequency, Formatted Data, Formatted Data', "{hz}, {db}, 0", "no unit"),
        (
            cst("SZmax(1),Zmax(1) [Re]", "SZmax(1),Zmax(1) [Im]", "Ref.Imp. [Re]"),
            "{ghz}\t{re}\t{im}\t50",
            "renormalised to 50 ohms",
        ),
    ],
    ids=lambda each: each[-24:],
)
def test_what_is_no_reflection_is_refused_with_the_cause(tmp_path, header, row, cause):
    with pytest.raises(InputError, match=cause):
        read_spectrum(saved(tmp_path, table(header, row)))


def test_a_transmission_is_shown_only_with_a_notice(tmp_path):
    done = show(saved(tmp_path, table("GHz,S11 (SWR),S21 (dB)", "{ghz},{swr},{db}")))
    assert "S21 is no co-polarised reflection" in done.stderr and "'S11 (SWR)'" in done.stderr


def test_one_bad_trace_spoils_no_other_and_no_other_stands_in_for_it(tmp_path):
    path = saved(tmp_path, table("GHz,S11 mag,S21 mag", "{ghz},{db},{mag}"))
    np.testing.assert_allclose(read_spectrum(path, "S21").gamma, abs(GAMMA))
    assert "S11: a magnitude is negative" in show(path).stderr
    assert "Trace 1 cannot be used" in in_process("spectrum", "list", path).stderr


def test_given_columns_keep_the_files_own_names_and_phases(tmp_path):
    blocks = {"S2,1 [Magnitude]": "other", "S1,1 [Magnitude]": "db", "S1,1 [Phase / deg]": "deg"}
    text = "".join(table(cst(label), f"{{ghz}}\t{{{key}}}") for label, key in blocks.items())
    check_printed(show(saved(tmp_path, text), "--columns", "f_ghz,db"), has_phase=True)
    text = table('"Freq [GHz]","mag(S(1,1)) []","arg(S(1,1)*1) []"', "{ghz},{mag},{rad}")
    check_printed(show(saved(tmp_path, text), "--columns", "f_ghz,mag,rad"), has_phase=True)


@pytest.mark.filterwarnings("ignore::meta_opt.errors.InputWarning")
@pytest.mark.parametrize(
    ("phases", "cause"),
    [
        ("#Parameters = {w=3}\n" + cst("S1,1 [Phase / deg]"), "other quantities or parameters"),
        (cst("S2,1 [Phase / deg]"), "other quantities"),
        (cst("S1,1 [Magnitude]"), "no column is named as a phase"),
    ],
)
def test_a_phase_file_of_something_else_is_refused(tmp_path, phases, cause):
    sizes = saved(tmp_path, table("#Parameters = {w=2}\n" + cst("S1,1 [dB]"), "{ghz}\t{db}"))
    with pytest.raises(InputError, match=cause):
        read_traces(sizes, phase_file=saved(tmp_path, table(phases, "{ghz}\t{deg}"), "b.txt"))


@pytest.mark.parametrize(("reduction", "gamma"), [(20, 0.1j), (0, 1)])
def test_our_panels_table_gives_both_polarisations_together(tmp_path, reduction, gamma):
    text = f"f_ghz,reduction_db,rcs_dbsm,re,im,lobe_phi_deg\n6,{reduction},3,0,0.1,45\n"
    assert read_spectrum(saved(tmp_path, text)).gamma == pytest.approx([gamma])


WORDS = "S11 S(1,1) S2,1 GHz dB re im mag phase deg Z ( ) [ ] | ^2 * - = w 1 é ٣ ² (7) ohm"


@pytest.mark.filterwarnings("ignore::meta_opt.errors.InputWarning")
@given(
    st.lists(st.lists(st.sampled_from([*WORDS.split(), " "])).map("".join), min_size=2, max_size=2),
    st.sampled_from([None, "f_ghz,db,deg", "f_ghz,-,re", "db"]),
)
def test_any_labels_give_a_spectrum_or_an_input_error(tmp_path_factory, labels, columns):
    assert len(read_labels(labels)) == 2
    text = ";".join(["GHz", *labels]) + "\n6;-5;0.1+0.2i\n7;-4;0.3\n"
    with contextlib.suppress(InputError):
        found = read_spectrum(saved(tmp_path_factory.getbasetemp(), text), columns=columns)
        assert np.isfinite(found.gamma).all()
