"""The files of a curved target: its shape, its mesh with its materials, and its RCS."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from meta_opt.errors import InputError
from meta_opt.files import check_together, read_text, write_text
from meta_opt.formats.numbers import as_number
from meta_opt.formats.obj import write_obj
from meta_opt.geometry.materials import METAL, Material, MaterialsFile
from meta_opt.geometry.mesh import Mesh
from meta_opt.geometry.nurbs import Surface
from meta_opt.settings import validated
from meta_opt.solvers.surface.directions import POLARISATIONS, dbsm, total_dbsm

MAX_SHAPE_BYTES = 1_000_000
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*")  # not a spreadsheet's error value
_OTHER_UNITS = re.compile(r"(?<![a-z])([cm]m|(centi|milli)met\w*|inch\w*)(?![a-z])", re.IGNORECASE)


def read_shape(path: Path | str, surface: Surface) -> np.ndarray:
    """Heights in metres: a row for each control point along x, or all in one row or column."""
    rows = _rows_of_heights(Path(path), surface.heights)
    count, lengths = surface.heights, set(map(len, rows))
    shape = (len(rows), max(lengths, default=0))
    if len(lengths) > 1 or shape not in (surface.control_points, (1, count), (count, 1)):
        raise InputError(
            "{}: needs {} rows of {} heights, a row for each control point along x; ".format(
                path, *surface.control_points
            )
            + f"found {len(rows)} rows of {' or '.join(map(str, sorted(lengths))) or 0}"
        )
    return np.ravel(rows)


def read_net(path: Path | str) -> tuple[Surface, np.ndarray]:
    """As `read_shape`, on the plain cubic net that has as many points as the file has heights."""
    rows = _rows_of_heights(Path(path), None)
    points = len(rows), max(map(len, rows), default=0)
    if min(points) < 2:
        raise InputError(f"{path}: needs 2 x 2 heights or more, a row for each point along x")
    net = {"control_points": points, "degree": [min(3, each - 1) for each in points]}
    return (surface := validated(Surface, net, str(path))), read_shape(path, surface)


def _rows_of_heights(path: Path, count: int | None) -> list[list[float]]:
    lines, rows = read_text(path, MAX_SHAPE_BYTES).splitlines(), list[list[float]]()
    is_column = sum(as_number(line) is not None for line in lines) == count
    for place, line in enumerate(lines, start=1):
        if unit := _OTHER_UNITS.search(line):
            raise InputError(f"{path}, line {place}: heights are in metres, not {unit[0]}")
        cells = _cells(_COMMENT.sub("", line), is_column)
        values = [value for cell in cells if (value := as_number(cell)) is not None]
        if len(values) < len(cells) and (rows or len(values) > len(cells) / 2):  # else a title
            found = next(cell for cell in cells if as_number(cell) is None)
            raise InputError(f"{path}, line {place}: expected a number, found {found[:40]!r}")
        rows += [values] * (0 < len(values) == len(cells))
    return rows


def _cells(line: str, is_column: bool) -> list[str]:
    """A comma is a decimal mark only where something else parts the numbers."""
    line = re.sub(r'"([-+]?\d+),([\deE+-]+)"', r"\1.\2", line)
    line = re.sub(r"[\"\[\]]", "", line).strip()
    is_parted = (is_column and line.count(",") == 1) or re.search(r"[;\t]|\d +[-+\d]", line)
    return re.findall(r"[^\s;]+" if is_parted else r"[^\s,]+", line)


def write_shape(path: Path, surface: Surface, heights_m: np.ndarray) -> None:
    rows = heights_m.reshape(surface.control_points).tolist()
    title = "# Heights in metres. Each row runs along y, and the rows follow x.\n"
    write_text(path, title + "".join(",".join(map(repr, row)) + "\n" for row in rows))


def materials_beside(mesh_file: Path) -> Path:
    return mesh_file.with_suffix(".materials.yaml")


def write_target(path: Path | str, mesh: Mesh, materials: Mapping[str, Material]) -> None:
    """An OBJ file, and beside it the materials that `target solve` then takes by default.

    Raises `InputError`, and writes neither, if one of them may not be replaced.
    """
    check_together(Path(path), materials_beside(Path(path)))
    write_obj(path, mesh)
    write_text(materials_beside(Path(path)), MaterialsFile(materials=dict(materials)).to_yaml())


def materials_for(
    mesh_file: Path, mesh: Mesh, given: Material | None, file: Path | None
) -> Material | dict[str, Material]:
    """`given` for all of it; else those in `file` or in the one beside the mesh; else metal."""
    if given and file:
        raise InputError("give either --materials, or one material for the whole mesh")
    beside = materials_beside(mesh_file)
    if not given and (file or beside.exists()):
        return MaterialsFile.load(file or beside).materials
    if not given and len(mesh.names) > 1:
        raise InputError(
            f"{mesh_file} has the materials {', '.join(map(repr, mesh.names[:8]))}; describe them "
            "with --materials FILE, or make them all metal with --sheet-ohms 0"
        )
    return given or METAL


def angles_csv(directions_deg: np.ndarray, columns: Mapping[str, np.ndarray]) -> str:
    """``phi_deg,theta_deg`` and then `columns`, each with one value a direction."""
    table = np.c_[
        directions_deg.reshape(-1, 2)[:, ::-1], np.stack(list(map(np.ravel, columns.values())), 1)
    ]
    row = "{:.8g},{:.8g}" + ",{:.4f}" * len(columns) + "\n"
    header = ",".join(["phi_deg", "theta_deg", *columns]) + "\n"
    return header + "".join(row.format(*each) for each in table.tolist())


def by_polarisation(name: str, values: np.ndarray) -> dict[str, np.ndarray]:
    return {f"{letter}_{name}": values[..., k] for k, letter in enumerate(POLARISATIONS)}


def rcs_csv(directions_deg: np.ndarray, field_m: np.ndarray) -> str:
    """For each incident polarisation the total RCS, and then its theta and phi components."""
    parts = {
        f"{letter}_{part}_dbsm": dbsm(abs(field_m[..., k, c]) ** 2)
        for k, letter in enumerate(POLARISATIONS)
        for c, part in enumerate(("theta", "phi"))
    }
    return angles_csv(directions_deg, by_polarisation("total_dbsm", total_dbsm(field_m)) | parts)
