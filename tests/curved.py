"""Independent answers for bent panels: a cylinder's exact series, and the surface solver."""

import numpy as np
from scipy.interpolate import RectBivariateSpline
from scipy.special import h2vp, jvp, yvp

from meta_opt import Stack
from meta_opt.geometry.bends import Cylinder
from meta_opt.geometry.grading import grid_triangles
from meta_opt.geometry.materials import METAL, Material
from meta_opt.geometry.mesh import Mesh
from meta_opt.geometry.panel import Panel
from meta_opt.solvers.bent.model import BentPanel
from meta_opt.solvers.periodic.layers import NORMAL
from meta_opt.solvers.surface.directions import on_cuts
from meta_opt.solvers.surface.sheet import SheetSolver

ETA0, HZ, WAVELENGTH_MM = 376.730313, 299_792_458 / 0.03, 30.0
K_PER_MM = 2 * np.pi / WAVELENGTH_MM
FILM, BARE = np.ones((2, 2), bool), np.zeros((2, 2), bool)


def impedance_face(z):
    """The field along the axis and its slope, for E and then H, on a surface of z times eta0."""
    return lambda orders, radius_mm: np.array([[z, 1j], [1, 1j * z]])[..., None]


def coated_face(stack):
    """Likewise for a stack of whole films on metal, with each layer at its own radius."""

    def face(orders, radius_mm):
        rho = radius_mm - stack.thickness_mm
        state = np.array([[0, 1], [1, 0]], complex)[..., None] * np.ones(len(orders))
        for layer in stack.layers[::-1]:
            if hasattr(layer, "sheet_ohms"):
                state[0, 1] += 1j * state[0, 0] * ETA0 / layer.sheet_ohms
                state[1, 0] -= 1j * state[1, 1] * ETA0 / layer.sheet_ohms
                continue
            index = np.sqrt(layer.eps_r * (1 - 1j * layer.tan_delta))
            inner, outer = (
                np.array([[f(orders, index * K_PER_MM * r, d) for f in (jvp, yvp)] for d in (0, 1)])
                for r in (rho, rho + layer.thickness_mm)
            )
            through = outer.transpose(2, 0, 1) @ np.linalg.inv(inner.transpose(2, 0, 1))
            scale = np.array([[1, index], [1, 1 / index]])[..., None]
            state = scale * np.einsum("nij,pjn->pin", through, state / scale)
            rho += layer.thickness_mm
        return state

    return face


def series_m(face, radius_mm, length_mm, theta_deg):
    """The far field ``(theta, E or H along the axis)`` of that length of an endless cylinder.

    Its axis is y and its top is at the origin. The wave comes from +z.
    """
    ka, theta = K_PER_MM * radius_mm, np.radians(theta_deg)[:, None]
    n = np.arange(int(ka + 4 * ka ** (1 / 3) + 4))
    value, slope = face(n, radius_mm).swapaxes(0, 1)
    a = -(slope * jvp(n, ka, 0) - value * jvp(n, ka)) / (
        slope * h2vp(n, ka, 0) - value * h2vp(n, ka)
    )
    total = (np.where(n, 2, 1) * np.cos(n * (np.pi - theta))) @ a.T * [1, -1]
    return 2e-3j * length_mm / np.sqrt(np.pi) * total * np.exp(-1j * ka * (1 + np.cos(theta)))


def whole_cylinder(stack, radius_mm, theta_deg):
    """Our co-polarised fields ``(panel or metal, theta, TE or TM)``, and the cylinder's length."""
    stack = stack.replace(period_mm=2 * np.pi * radius_mm / 256)
    panel = Panel.of(np.zeros((1, 64)), 4, stack.period_mm)
    cell = np.array([FILM] * len(stack.films)) if len(stack.films) > 1 else FILM
    model = BentPanel([cell], stack, panel, np.array([HZ]))
    fields = model.solve(Cylinder(radius_mm * (1 + 1e-12)), on_cuts(0, theta_deg)[0])
    return np.array(fields)[..., 0, 0], panel.size_mm[1]


def impedance_stack(z):
    """A film on a layer so dense that the impedance is z times eta0 at every angle."""
    index, admittance = 14, 1 / z
    turn = np.arctan2(index, -admittance.imag)
    slab = {"thickness_mm": turn / index / K_PER_MM, "eps_r": index**2}
    return Stack(period_mm=2, layers=[{"sheet_ohms": ETA0 / admittance.real}, slab])


def tiled_sheets(shape, coding, tile_mm, ohms, gap_mm, wave=NORMAL, parts=6):
    """Our RCS and the surface solver's, ``(ours or its, panel or metal, theta, TE or TM)``.

    Film fills the tiles of code 1, and is held `gap_mm` above metal. The cut is the XZ plane.
    """
    theta = np.arange(-60, 61.0)
    layers = [{"sheet_ohms": ohms}, {"thickness_mm": gap_mm, "eps_r": 1}]
    stack = Stack(period_mm=tile_mm / 16, layers=layers)
    panel = Panel.of(coding, 16, stack.period_mm)
    ours = BentPanel([BARE, FILM], stack, panel, np.array([HZ]), wave)
    ours = ours.solve(shape, on_cuts(0, theta)[0])

    corners, (rows, columns) = shape.corners_m(panel, 4.0), panel.coding.shape
    down, across = np.linspace(0, rows, len(corners)), np.linspace(0, columns, corners.shape[1])
    order = {"kx": min(3, len(down) - 1), "ky": min(3, len(across) - 1)}
    splines = [
        RectBivariateSpline(down, across, each, **order) for each in corners.transpose(2, 0, 1)
    ]
    steps = round(parts * tile_mm / WAVELENGTH_MM / 2) * 2
    in_tile = np.unique([*range(steps), 0.2, steps - 0.2]) / steps  # with a strip along each edge
    lines = (np.append(np.add.outer(range(count), in_tile), count) for count in (columns, rows))
    places, triangles = grid_triangles(*lines, 1)

    def face(step):
        return np.transpose([each.ev(*(places + step).T[::-1]) for each in splines])

    top = face(0)
    normal = np.cross(*(face(1e-4 * each) - face(-1e-4 * each) for each in np.eye(2)))
    ground = top - gap_mm * 1e-3 * normal / np.linalg.norm(normal, axis=1, keepdims=True)
    x, y = places[triangles].mean(axis=1).astype(int).T
    tiles = triangles[panel.coding[::-1][y, x] == 1]
    material = np.r_[np.zeros(len(triangles), int), np.ones(len(tiles), int)]
    both = np.r_[triangles + len(top), tiles]
    mesh = Mesh(np.r_[top, ground], both, ("metal", "film"), material, has_designed_gaps=True)
    materials, directions = (
        {"metal": METAL, "film": Material(sheet_ohms=ohms)},
        np.c_[abs(theta), 180 * (theta < 0)],
    )
    solved = [
        SheetSolver(*each).solve((wave.theta_deg, wave.phi_deg + 180)).far_field(directions)
        for each in ((mesh, HZ, materials), (Mesh(top, triangles), HZ))
    ]
    solved = np.square(np.abs(solved)).sum(axis=-1)[..., ::-1]
    return np.array([[ours.rcs_m2[..., 0], ours.metal_m2[..., 0]], solved])


def main_lobe_errors_db(ours_m2, reference_m2):
    """Where the reference is within 3 dB of its peak: the error of the mean, and the largest."""
    is_main = reference_m2 >= reference_m2.max(axis=-2, keepdims=True) / 2
    mean = (ours_m2 * is_main).sum(axis=-2) / (reference_m2 * is_main).sum(axis=-2)
    largest = abs(np.log10(ours_m2 / reference_m2) * is_main).max(axis=-2)
    return 10 * abs(np.log10(mean)), 10 * largest
