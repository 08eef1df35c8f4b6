"""Spectra and manifests that were saved as workbooks."""

import zipfile
from xml.sax.saxutils import escape

import numpy as np
import pytest
from support import DATA

from meta_opt.datasets.manifest import rows_of
from meta_opt.errors import InputError, InputWarning
from meta_opt.formats.exports import workbooks
from meta_opt.formats.spectra import read_spectrum, read_traces

SIZES, PHASES = [["GHz", "dB"], [6, -20], [7.5, 0]], [["GHz", "deg"], [6, 90], [7.5, 180]]
BOTH = [[*size, phase] for size, (_, phase) in zip(SIZES, PHASES, strict=True)]


def xlsx_cell(value, place):
    if not isinstance(value, str):
        return f'<c r="{place}"><v>{value}</v></c>' * (value is not None)
    if value.startswith("#"):
        return f'<c r="{place}" t="e"><v>{value}</v></c>'
    return f'<c r="{place}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'


def xlsx(path, **sheets):
    """The least that Excel opens, written apart from the reader. A sheet is its rows or its XML."""
    with zipfile.ZipFile(path, "w") as book:
        listed = links = ""
        for k, (name, rows) in enumerate(sheets.items(), start=1):
            listed += f'<sheet name="{name}" sheetId="{k}" r:id="r{k}"/>'
            links += f'<Relationship Id="r{k}" Type="x/worksheet" Target="worksheets/{k}.xml"/>'
            if not isinstance(rows, str):
                rows = "".join(
                    f'<row r="{n}">'
                    + "".join(xlsx_cell(x, f"{chr(65 + m)}{n}") for m, x in enumerate(row))
                    + "</row>"
                    for n, row in enumerate(rows, start=1)
                )
            sheet = f"<worksheet><sheetData>{rows}</sheetData></worksheet>"
            book.writestr(f"xl/worksheets/{k}.xml", sheet)
        book.writestr("xl/workbook.xml", f"<workbook><sheets>{listed}</sheets></workbook>")
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        with zipfile.ZipFile(DATA / "faults" / "files" / "excel_a.xlsx") as sample:
            book.writestr("_rels/.rels", sample.read("_rels/.rels"))
    return path


@pytest.mark.parametrize(
    "sheets",
    [
        {"a": BOTH, "empty": []},
        {"a": [[], [None, "My cell"], [], *([None, *row] for row in BOTH)]},
        {"a": [[str(cell).replace(".", ",") for cell in row] for row in BOTH]},
        {"a": [[",".join(map(str, row))] for row in BOTH]},
        {"magnitude": SIZES, "phase": PHASES},
        {"S21": [["GHz", "dB"], [6, -3]], "S11": BOTH},
    ],
    ids=["plain", "moved", "as text", "in one column", "a sheet each", "named by sheet"],
)
@pytest.mark.filterwarnings("error::meta_opt.errors.InputWarning")
def test_a_workbook_reads_as_its_table(tmp_path, sheets):
    found = read_spectrum(xlsx(tmp_path / "a.xlsx", **sheets))
    np.testing.assert_allclose(found[:2], ([6e9, 7.5e9], [0.1j, -1]), atol=1e-12)


def test_several_sheets_are_several_traces_and_one_of_notes_is_named(tmp_path):
    path = xlsx(tmp_path / "a.xlsx", notes=[["Measured on Monday"]], thin=BOTH, thick=SIZES)
    with pytest.warns(InputWarning, match="left out: the sheet 'notes'"):
        assert [each.name for each in read_traces(path)] == ["sheet=thin", "sheet=thick"]
        assert not read_spectrum(path, "sheet=thick").has_phase
        with pytest.raises(InputError, match="several traces"):
            read_spectrum(path)


def test_a_remark_beside_the_table_is_named_and_left_out(tmp_path):
    path = xlsx(tmp_path / "a.xlsx", a=[BOTH[0], [*BOTH[1], None, "the dip"], BOTH[2]])
    with pytest.warns(InputWarning, match="left out: 'column 5'"):
        np.testing.assert_allclose(read_spectrum(path).gamma, [0.1j, -1], atol=1e-12)


def test_a_bad_cell_is_placed_by_its_sheet_and_row(tmp_path):
    path = xlsx(tmp_path / "a.xlsx", good=BOTH, bad=[[], *SIZES, [8, "#DIV/0!"]])
    with pytest.raises(InputError, match="sheet 'bad', line 5: expected a number, found '#DIV/0!'"):
        read_traces(path)


def test_text_that_is_named_as_a_workbook_is_text(tmp_path):
    (tmp_path / "a.xls").write_text("GHz\tdB\n6\t-20\n")
    assert read_spectrum(tmp_path / "a.xls").gamma == pytest.approx([0.1])


def test_a_damaged_or_huge_workbook_is_refused(tmp_path, monkeypatch):
    path = xlsx(tmp_path / "a.xlsx", a=BOTH)
    (tmp_path / "b.xlsx").write_bytes(path.read_bytes()[:300])
    with pytest.raises(InputError, match="not readable as a workbook"):
        read_traces(tmp_path / "b.xlsx")
    for limit in ("MAX_CELLS", "MAX_UNPACKED_BYTES"):
        with monkeypatch.context() as patch, pytest.raises(InputError, match="the limit of"):
            patch.setattr(workbooks, limit, 8)
            read_traces(path)


def test_a_manifest_may_be_a_workbook(tmp_path):
    header = ["Pattern", "Spectrum", "trace", "Sheet ohms"]
    first, second = [header, ["a.png", "a, b.csv", 2, 12.5]], [[], header, ["c.png", "c.csv"]]
    xlsx(tmp_path / "manifest.xlsx", notes=[["Batch 1"]], one=first, two=second)
    found = [(x.place, x.spectrum.name, x.trace, x.sheet_ohms) for x in rows_of(tmp_path)[0]]
    assert found == [
        ("sheet 'one', line 2", "a, b.csv", "2", "12.5"),
        ("sheet 'two', line 3", "c.csv", "", ""),
    ]
    (tmp_path / "manifest.csv").touch()
    with pytest.raises(InputError, match="holds both"):
        rows_of(tmp_path)


def test_in_a_folder_a_workbook_is_a_spectrum_unless_an_export_has_its_name(tmp_path):
    for name in ("a.png", "a.xlsx", "~$a.xlsx", "b.png", "b.xlsx", "b.s1p"):
        (tmp_path / name).touch()
    found = [(row.spectrum.name, row.fault) for row in rows_of(tmp_path)[0]]
    assert found == [("a.xlsx", ""), ("b.s1p", "")]
