"""What a board house is sent: layouts in three formats, a drawing of the stack, a rule report."""

import re
from collections.abc import Mapping
from pathlib import Path

from meta_opt.errors import InputError
from meta_opt.files import check_replaceable, output_folder, remove_own, write_bytes, write_text
from meta_opt.formats.layout import Layout
from meta_opt.formats.patterns import GDS_SUFFIXES
from meta_opt.formats.rule_report import rule_report
from meta_opt.geometry.catalogue import CATALOGUE, Stock
from meta_opt.geometry.stack import Stack

LAYOUT_FOLDER, RULES_FILE, DRAWING_FILE = "layout", "rules.txt", "stack.svg"
_LAYOUT_NAME = re.compile(r"(panel|(super)?cell\d{0,2})(-film\d|-ground|-profile)?\.(gds|dxf|gbr)")


def write_layout(path: Path | str, layout: Layout, stack: Stack | None = None) -> list[Path]:
    """Write `layout` in the format that `path` ends in, and return the files.

    Gerber makes several, and needs `stack` to tell copper from resistive film. Raises `InputError`
    for another ending, for a panel too large for the format, or for a file that must be kept.
    """
    path = Path(path)
    if path.suffix.lower() in GDS_SUFFIXES:
        from meta_opt.formats import gds

        return gds.write_layout(path, layout)
    if path.suffix.lower() == ".dxf":
        from meta_opt.formats import dxf

        return dxf.write_layout(path, layout)
    if path.suffix.lower() == ".gbr":
        from meta_opt.formats import gerber

        return gerber.write_layout(path, layout, stack)
    raise InputError(f"{path}: a layout's name must end in .gds, .dxf or .gbr")


def write_fabrication(
    folder: Path | str,
    layout: Layout,
    stack: Stack,
    min_feature_mm: float = 0.2,
    stocks: Mapping[str, Stock] = CATALOGUE,
) -> str:
    """Write every cell, supercell and the panel in each format, and return the rule report.

    They take the place of an earlier design's layouts. Raises `InputError`, and writes nothing, if
    one of the files is the user's or has been edited; within a study's folder it is kept instead.
    """
    from meta_opt.formats.gerber import TooLargeForGerberError, file_names
    from meta_opt.report.plots import rendered
    from meta_opt.report.stack_drawing import stack_figure

    folder, written = Path(folder), list[Path]()
    layouts = {
        folder / LAYOUT_FOLDER / f"{name}{suffix}": part
        for suffix in (".gds", ".dxf", ".gbr")
        for name, part in _parts(layout).items()
    }
    with output_folder(folder) as is_whole_output:
        if is_whole_output:
            for path, part in layouts.items():
                is_gerber = path.suffix == ".gbr"
                check_replaceable(*file_names(path, part, stack).values() if is_gerber else [path])
            check_replaceable(folder / RULES_FILE, folder / DRAWING_FILE)
        (folder / LAYOUT_FOLDER).mkdir(parents=True, exist_ok=True)
        report = rule_report(layout, min_feature_mm)
        for path, part in layouts.items():
            try:
                written += write_layout(path, part, stack)
            except TooLargeForGerberError as error:
                report += f"\nNot written: {error}\n"
        others = set((folder / LAYOUT_FOLDER).iterdir()) - set(written)
        remove_own(*(each for each in others if _LAYOUT_NAME.fullmatch(each.name)))
        write_text(folder / RULES_FILE, report)
        write_bytes(folder / DRAWING_FILE, rendered(stack_figure(stack, stocks), "svg"))
    return report


def _parts(layout: Layout) -> dict[str, Layout]:
    panel, parts = layout.panel, {"panel": layout}
    for kind, cell in enumerate(layout.cells):
        label = str(kind) if len(layout.cells) > 1 else ""
        parts[f"cell{label}"] = Layout.of_cell(cell, panel.period_mm)
        parts[f"supercell{label}"] = Layout.of_cell(cell, panel.period_mm, panel.supercell)
    return parts
