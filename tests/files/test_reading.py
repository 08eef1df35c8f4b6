import pytest

from meta_opt.files import read_text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("f_ghz,db\n6,\N{MINUS SIGN}3\n", "utf-8"),
        ("f_ghz,db\n6,\N{MINUS SIGN}3\n", "utf-16"),
        ("f_ghz,|Γ|\n6,0.5\n", "utf-8-sig"),
        ("f_ghz,phase (°)\n6,30\n", "cp1252"),
    ],
)
def test_text_is_read_as_it_was_saved(tmp_path, text, encoding):
    (tmp_path / "a.csv").write_text(text, encoding, newline="\r\n")
    assert read_text(tmp_path / "a.csv", 100) == text
