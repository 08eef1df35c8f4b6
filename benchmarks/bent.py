"""The bent panel's speed, and its errors against a cylinder's series and the surface solver.

python benchmarks/bent.py shapes | series | surface [WORDS OF A CASE]
"""

import sys
import time
from pathlib import Path

import numpy as np

from meta_opt import DEFAULT_STACK, Wave
from meta_opt.geometry.bends import Cylinder, NurbsShape
from meta_opt.geometry.nurbs import Surface
from meta_opt.geometry.panel import Panel, alternating
from meta_opt.solvers.bent.model import BentPanel
from meta_opt.study.coding import read_pair

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
import curved

HUMP = NurbsShape(
    Surface(control_points=(4, 4)),
    np.array([[0, 1, -1, 0], [1, 3, 2, -1], [0, 3, 3, 1], [-1, 0, 1, 0]]) * 2e-3,
)
FILM, BOARD = np.ones((2, 2)), alternating(2, 2)
SHEETS = {
    "4 x 4, radius 3: film": (Cylinder(90), FILM, 60, 150, 5),
    "4 x 4, radius 3: chessboard": (Cylinder(90), BOARD, 60, 150, 5),
    "6 x 6, radius 3: film": (Cylinder(90), FILM, 90, 150, 5),
    "6 x 6, radius 3: chessboard": (Cylinder(90), BOARD, 90, 150, 5),
    "6 x 6, radius 3: half film": (Cylinder(90), [[1, 1], [0, 0]], 90, 377, 5),
    "8 x 4, radius 3: film": (Cylinder(90), [[1, 1]], 120, 150, 5),
    "6 x 3, radius 3: Salisbury screen": (Cylinder(90), [[1, 1]], 90, 600, 7.5),
    "6 x 2, radius 3: at 20 degrees": (Cylinder(90), [[1, 1, 0]], 60, 250, 6, Wave(20)),
    "6 x 2, radius 5: a stripe": (Cylinder(150), [[0, 1, 0]], 60, 40, 7.5),
    "4 x 4, radius 5: concave": (Cylinder(-150), FILM, 60, 200, 3),
    "6 x 6, radius 10: chessboard": (Cylinder(300), BOARD, 90, 150, 5),
    "4 x 4, NURBS: three tiles": (HUMP, [[1, 0], [1, 1]], 60, 250, 6),
}
"""Sizes are in wavelengths of 30 mm. Each is what `curved.tiled_sheets` takes."""


def shapes() -> None:
    """A thousand random shapes of the 384 mm panel at 25 frequencies, each with its metal sheet."""
    cells, stack = read_pair("published_stack")
    model = BentPanel(cells, stack, Panel.of(alternating()), np.linspace(6e9, 18e9, 25))
    net, start = Surface(control_points=(5, 5)), time.process_time()
    model.admit(NurbsShape(net, np.zeros(25)).severity(model.panel.size_mm, 0.004))
    print(f"The table of {len(model.table.values)} cells: {time.process_time() - start:.1f} CPU s")
    for heights_m in np.random.default_rng(0).uniform(-0.004, 0.004, (1000, 25)):
        model.solve(NurbsShape(net, heights_m))
    print(f"With 1,000 shapes: {time.process_time() - start:.1f} CPU s")


def series() -> None:
    """The larger error of the two polarisations in dB: at the source, to 30 and to 60 degrees."""
    theta = np.arange(61.0)
    surfaces = {
        f"Z = {z}": (curved.impedance_stack(z), curved.impedance_face(z))
        for z in (0.5 + 0j, 0.7 + 0.2j, 1.3 + 0j, 0.1 - 1j)
    }
    surfaces["The default stack"] = DEFAULT_STACK, curved.coated_face(DEFAULT_STACK)
    for name, (stack, face) in surfaces.items():
        for wavelengths in (3, 10):
            radius_mm = wavelengths * curved.WAVELENGTH_MM
            ours, length_mm = curved.whole_cylinder(stack, radius_mm, theta)
            exact = curved.series_m(face, radius_mm, length_mm, theta)
            errors = abs(20 * np.log10(abs(ours[0] / exact)))
            worst = ", ".join(f"{errors[: last + 1].max():.2f}" for last in (0, 30, 60))
            print(f"{name}, radius {wavelengths}: {worst}", flush=True)


def surface(words: str = "") -> None:
    """The larger error of the two polarisations, over the main lobe."""
    for name in (each for each in SHEETS if words in each):
        errors = curved.main_lobe_errors_db(*curved.tiled_sheets(*SHEETS[name]))
        mean, largest = ("{:.2f} (metal {:.2f})".format(*each.max(axis=1)) for each in errors)
        print(f"{name}: its mean is {mean} dB off, and its worst angle {largest}", flush=True)


if __name__ == "__main__":
    jobs = {each.__name__: each for each in (shapes, series, surface)}
    if sys.argv[1:2] not in [[name] for name in jobs]:
        sys.exit(__doc__)
    jobs[sys.argv[1]](*sys.argv[2:])
