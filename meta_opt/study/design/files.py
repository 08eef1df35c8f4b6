"""The tables and layouts in the folder of one design."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch

from meta_opt.files import write_text
from meta_opt.formats.layout import Layout
from meta_opt.formats.tables import columns_csv
from meta_opt.geometry.catalogue import Stock
from meta_opt.geometry.panel import Panel
from meta_opt.problems import chessboard
from meta_opt.problems.bandwidth import in_db
from meta_opt.problems.objectives.bands import band_hz, in_bands
from meta_opt.problems.refinement.assessment import ANGLE_POINTS
from meta_opt.problems.refinement.solving import BAND_POINTS, BOARD_STEP
from meta_opt.problems.refinement.verified import VerifiedDesign
from meta_opt.report.cell_files import write_cell
from meta_opt.report.fabrication import write_fabrication
from meta_opt.report.panel_tables import rcs_columns
from meta_opt.solvers.polarisation import total


def _layout(design: VerifiedDesign) -> Layout:
    return Layout.of(list(design.cells), design.panel.chessboard(design.stack.period_mm))


def panel_of(
    design: VerifiedDesign, wave: int
) -> tuple[Panel, np.ndarray, np.ndarray, np.ndarray | None]:
    """The arguments of `rcs_columns` in the main bands, with the field along x (0) or y (1)."""
    freq_hz, first = np.unique(design.freq_hz[::BOARD_STEP], return_index=True)
    points = first[inside := in_bands(freq_hz, design.settings.main_bands)]
    cells = design.normal[[0, -1], wave][..., BOARD_STEP * points]
    full_wave = design.specular[wave][..., points] if design.is_checked else None
    return _layout(design).panel, cells, freq_hz[inside], full_wave


def panel_columns(design: VerifiedDesign) -> list[dict[str, np.ndarray]]:
    """The panel's table for the field along x; and along y, where that differs."""
    return [rcs_columns(*panel_of(design, wave)) for wave in range(len(design.normal_rows))]


def surface_csv(design: VerifiedDesign) -> str:
    """The surface and its cells against frequency, at normal incidence with the field along x.

    `reduction_db` is by the design's best model, as in its panel's table. A chessboard is solved at
    every `BOARD_STEP`, and its coupling is interpolated in between.
    """
    cells, parts = design.normal[:, 0], design.normal_rows[0]
    best = (local := cells.mean(axis=0)).copy()
    best[: len(parts)] += design.coupling.reshape(-1, BAND_POINTS)[parts]
    columns = {"f_ghz": design.freq_hz / 1e9, "reduction_db": in_db(total(best))}
    if is_pair := len(cells) > 1:
        columns["absorption_db"] = in_db(np.sqrt((total(cells) ** 2).mean(axis=0)))
        offset_deg = chessboard.phase_offset_deg(torch.tensor(design.gamma)).numpy()
        columns["phase_difference_deg"] = 180 + offset_deg
    columns |= {f"abs_gamma{k}": abs(each) for k, each in enumerate(design.gamma)}
    columns |= {"local_reduction_db": in_db(total(local))} if is_pair else {}
    return _each_frequency_once(columns)


def _response_csv(design: VerifiedDesign, cell: int) -> str:
    """Every amplitude that was solved for the nominal cell, such as ``t_cross_te_30_0``."""
    rows = design.settings.criteria.sampling(design.freq_hz).rows
    columns = {"f_ghz": design.freq_hz / 1e9}
    solved = zip(rows, design.vectors[cell].reshape(len(rows), -1), strict=True)
    for (channel, (wave, deviation)), each in solved:
        if not any(deviation):
            name = ("t" if channel.is_transmitted else "r") + "_cross" * channel.is_cross
            name += f"_{'te' if wave.is_te else 'tm'}_{wave.theta_deg:g}_{wave.phi_deg:g}"
            columns |= {f"{name}_re": each.real, f"{name}_im": each.imag}
    return _each_frequency_once(columns)


def _each_frequency_once(columns: Mapping[str, np.ndarray]) -> str:
    first = np.unique(columns["f_ghz"], return_index=True)[1]
    return columns_csv({name: each[first] for name, each in columns.items()})


def write_design(
    folder: Path,
    design: VerifiedDesign,
    panels: Sequence[Mapping[str, np.ndarray]],
    stocks: Mapping[str, Stock],
) -> None:
    """All of a design's files, into an existing folder. `panels` are its `panel_columns`."""
    settings, layout = design.settings, _layout(design)
    names = ["cell0", "cell1"] if len(design.codes) > 1 else ["cell"]
    for k, name in enumerate(names):
        write_cell(folder / name, layout.cells[k], design.stack, design.freq_hz, design.gamma[k])
        if design.vectors.shape[1] > BAND_POINTS:
            write_text(folder / f"{name}_response.csv", _response_csv(design, k))
    if len(names) > 1:
        write_text(folder / "pair.csv", surface_csv(design))
    write_text(folder / "stack.yaml", design.stack.to_yaml())
    for name, columns in zip(("panel.csv", "panel_y.csv"), panels, strict=False):
        write_text(folder / name, columns_csv(columns))
    if angles := design.assessment.get("angles"):
        columns = {"f_ghz": band_hz(settings.main_bands, ANGLE_POINTS) / 1e9}
        for name in ("te", "tm"):
            curves = zip(angles["theta_deg"], angles[name], strict=True)
            columns |= {f"{name}_{theta:g}_deg_db": curve for theta, curve in curves}
        write_text(folder / "angles.csv", columns_csv(columns))
    write_fabrication(folder, layout, design.stack, settings.min_feature_mm, stocks)
