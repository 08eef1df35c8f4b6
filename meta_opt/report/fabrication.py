"""What a board house is sent: layouts in three formats, a drawing of the stack, a rule report."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path

from meta_opt.errors import InputError
from meta_opt.files import write_bytes, write_text
from meta_opt.formats.layout import Layout
from meta_opt.formats.patterns import GDS_SUFFIXES
from meta_opt.formats.rule_report import rule_report
from meta_opt.geometry.catalogue import CATALOGUE, Stock
from meta_opt.geometry.stack import Stack

_WRITERS = {**dict.fromkeys(GDS_SUFFIXES, "gds"), ".dxf": "dxf", ".gbr": "gerber"}
"""By name, so that each library loads only when it is needed."""
LAYOUT_FOLDER, RULES_FILE, DRAWING_FILE = "layout", "rules.txt", "stack.svg"


def write_layout(path: Path | str, layout: Layout) -> list[Path]:
    """In the format that the name ends in. Gerber makes a file for each film."""
    path = Path(path)
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"{path}: a layout's name must end in .gds, .dxf or .gbr")
    writer = import_module(f"meta_opt.formats.{_WRITERS[path.suffix.lower()]}")
    return writer.write_layout(path, layout)


def write_fabrication(
    folder: Path | str,
    layout: Layout,
    stack: Stack,
    min_feature_mm: float = 0.2,
    stocks: Mapping[str, Stock] = CATALOGUE,
) -> str:
    """Every cell, supercell and the panel in each format. Returns the rule report."""
    from meta_opt.formats.gerber import TooManyFlashesError
    from meta_opt.report.plots import rendered
    from meta_opt.report.stack_drawing import stack_figure

    folder, panel, parts = Path(folder), layout.panel, {"panel": layout}
    for kind, cell in enumerate(layout.cells):
        label = str(kind) * (len(layout.cells) > 1)
        parts[f"cell{label}"] = Layout.of_cell(cell, panel.period_mm)
        parts[f"supercell{label}"] = Layout.of_cell(cell, panel.period_mm, panel.supercell)
    (folder / LAYOUT_FOLDER).mkdir(parents=True, exist_ok=True)
    report = rule_report(layout, min_feature_mm)
    for suffix in (".gds", ".dxf", ".gbr"):
        for name, part in parts.items():
            try:
                write_layout(folder / LAYOUT_FOLDER / f"{name}{suffix}", part)
            except TooManyFlashesError as error:
                report += f"\nNot written: {error}\n"
    write_text(folder / RULES_FILE, report)
    write_bytes(folder / DRAWING_FILE, rendered(stack_figure(stack, stocks), "svg"))
    return report
