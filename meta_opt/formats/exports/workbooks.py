"""Excel and OpenDocument workbooks, as the text that a spreadsheet would save for each sheet."""

import zipfile
from pathlib import Path

from meta_opt.errors import InputError
from meta_opt.files import check_size

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAX_CELLS, MAX_UNPACKED_BYTES = 4_000_000, 200_000_000

_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def is_workbook(path: Path) -> bool:
    """By its first bytes, since some analysers give plain text the suffix .xls."""
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open("rb") as file:
        return file.read(4) in _SIGNATURES


def read_sheets(path: Path, max_bytes: int) -> dict[str, str]:
    """Each sheet that holds anything, by name: a line for each row, with tabs between its cells.

    A formula gives the value that was saved with it. Raises `InputError` for a file that is larger
    than `max_bytes` or this module's limits, or is no workbook, or has a password.
    """
    from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum

    def text(cell: object) -> str:
        if isinstance(cell, float):
            return repr(cell).removesuffix(".0")
        return " ".join((cell.value if isinstance(cell, CellError) else str(cell)).split())

    check_size(path, max_bytes)
    sheets, cells = {}, 0
    try:
        _check_unpacked_size(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            for name in [x.name for x in book.sheets_metadata if x.typ == SheetTypeEnum.WorkSheet]:
                sheet = book.get_sheet_by_name(name, load_merged_cells=False)
                if (cells := cells + sheet.height * sheet.width) > MAX_CELLS:
                    raise InputError(f"{path}: more than the limit of {MAX_CELLS:,} cells")
                if sheet.start:
                    rows = ("\t".join(map(text, x)) for x in sheet.to_python(preserve_errors=True))
                    sheets[name] = "\n" * sheet.start[0] + "\n".join(rows)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: not readable as a workbook ({str(error)[:80]})") from None
    return sheets


def _check_unpacked_size(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(each.file_size for each in archive.infolist()) > MAX_UNPACKED_BYTES:
                limit = f"{MAX_UNPACKED_BYTES / 1e6:g} MB"
                raise InputError(f"{path}: unpacks to more than the limit of {limit}")
