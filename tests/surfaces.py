"""Bodies and closed forms for the surface solver, shared by its tests and its benchmark."""

import numpy as np
from scipy.spatial import ConvexHull
from scipy.special import spherical_jn, spherical_yn
from support import DATA, ROOT

from meta_opt.formats.obj import read_obj
from meta_opt.geometry.grading import Grading, plate
from meta_opt.geometry.materials import METAL, Material
from meta_opt.geometry.mesh import Mesh
from meta_opt.solvers.surface.directions import dbsm, on_cuts, total_dbsm
from meta_opt.solvers.surface.sheet import SheetSolver
from meta_opt.solvers.vacuum import C0_M_PER_S, ETA0_OHM

AUSTIN = ROOT.parent / "shared" / "reference" / "surface" / "austin"
CUTS = on_cuts([0, 90], np.arange(181))
BEMPP_CASES = [("flat", 0, "flat_pec"), ("bent", 0, "bent_pec"), ("bent", 100, "bent_100ohm")]
_ACRYLIC = Material(layers=[{"thickness_mm": 1.5, "eps_r": 2.61, "tan_delta": 0.036 / 2.61}])
AUSTIN_PLATES = {
    "II.A.s1.f10": ((0.1778, 0.1016), [0, 1, 2], 5120e6, 80, METAL),
    "II.A.sx1.f9": ((0.2667, 0.1524), [2, 0, 1], 2560e6, 90, METAL),
    "II.C.sx1.f9": ((0.2667, 0.1524), [2, 0, 1], 2560e6, 90, _ACRYLIC),
}


def sphere(radius_m, vertices):
    """On a Fibonacci lattice, and enclosing the true sphere's volume. Its windings are mixed."""
    z = (2 * np.arange(vertices) + 1) / vertices - 1
    around = np.sqrt(1 - z * z) * np.exp(1j * np.pi * (5**0.5 - 1) * np.arange(vertices))
    hull = ConvexHull(np.c_[around.real, around.imag, z])
    return Mesh(hull.points * radius_m * (4 * np.pi / 3 / hull.volume) ** (1 / 3), hull.simplices)


def bempp_difference(mesh, ohms, name):
    """The largest in dB, over every column, wherever it is within 40 dB of its peak."""
    table = np.loadtxt(DATA / "bempp" / f"{name}.csv", delimiter=",", skiprows=1)
    theirs = table[:, 2:].reshape(2, 181, 2, 3)
    solver = SheetSolver(read_obj(DATA / "bempp" / f"{mesh}.obj"), 300e6, Material(sheet_ohms=ohms))
    field = solver.solve().far_field(CUTS)
    ours = np.concatenate([total_dbsm(field)[..., None], dbsm(abs(field) ** 2)], axis=-1)
    return abs(ours - theirs)[theirs > theirs.max(axis=(0, 1, 3), keepdims=True) - 40].max()


def austin_errors(case, field, step=1):
    """The suite's own measure, for V and H: the mean difference in dB, above a floor."""
    errors = []
    for k, letter in enumerate("VH"):
        theirs = np.loadtxt(AUSTIN / f"ref_rcs.{case}.{letter}.txt")[::step, 3]
        floor, ours = theirs.max() - 80, dbsm(abs(field[:, k, k]) ** 2)
        errors.append(abs(np.maximum(ours, floor) - np.maximum(theirs, floor)).mean())
    return errors


def austin_plate(case, cells=10, narrower=4, strips=1):
    """With `cells` a wavelength, and a first edge strip that is `narrower` times as narrow."""
    size_m, axes, freq_hz, theta, material = AUSTIN_PLATES[case]
    largest_mm = 1e3 * C0_M_PER_S / freq_hz / cells
    flat = plate(
        size_m, Grading(largest_mm=largest_mm, edge_mm=largest_mm / narrower, strips=strips)
    )
    solver = SheetSolver(Mesh(flat.vertices_m[:, axes], flat.triangles), freq_hz, material)
    field = solver.monostatic(on_cuts(np.arange(181) / 2, [theta])[:, 0])
    return solver.unknowns, austin_errors(case, field)


def austin_sphere(vertices=400):
    solver = SheetSolver(sphere(0.3, vertices), 320e6)
    field = solver.solve((90, 0)).far_field(on_cuts(np.arange(721) / 2, [90])[:, 0])
    return solver.unknowns, austin_errors("I.A.s2.f6", field, 5)


def _riccati(n, x):
    """x j_n and x h_n of the second kind, each with its derivative: ``(kind, 2, n)``."""
    j, y = ([f(n, x), f(n, x, derivative=True)] for f in (spherical_jn, spherical_yn))
    return np.array([[x * z, z + x * dz] for z, dz in (j, np.array(j) - 1j * np.array(y))])


def film_coefficients(ka, ohms, orders=14):
    """Mie's a_n and b_n for a spherical sheet, from E continuous and a jump of E / Z in H."""
    (psi, dpsi), (xi, dxi) = _riccati(np.arange(1, orders), ka)
    z = ohms / ETA0_OHM
    return dpsi**2 / (z + dpsi * dxi), psi**2 / (z + psi * xi)


def shell_coefficients(inner_ka, outer_ka, eps, orders=14):
    """The same for a hollow dielectric sphere of any thickness."""
    n, index, found = np.arange(1, orders), np.sqrt(eps), []
    for factor in (index, 1 / index):
        (psi, dpsi), _ = _riccati(n, inner_ka)
        (u, du), (v, dv) = _riccati(n, index * inner_ka)
        share = (du - factor * dpsi / psi * u) / (dv - factor * dpsi / psi * v)
        (u, du), (v, dv) = _riccati(n, index * outer_ka)
        slope = (du - share * dv) / (u - share * v) / factor
        (psi, dpsi), (xi, dxi) = _riccati(n, outer_ka)
        found.append((slope * psi - dpsi) / (slope * xi - dxi))
    return found


def mie_field(coefficients, k, theta_deg):
    """Our far field for a wave from +z along x: its theta part at phi = 0, and phi at 90."""
    mu, (a, b) = -np.cos(np.radians(theta_deg)), coefficients
    before, pi, s1, s2 = 0 * mu, 1 + 0 * mu, 0j, 0j
    for n, (a_n, b_n) in enumerate(zip(a, b, strict=True), start=1):
        tau, weight = n * mu * pi - (n + 1) * before, (2 * n + 1) / (n * (n + 1))
        s1, s2 = s1 + weight * (a_n * pi + b_n * tau), s2 + weight * (a_n * tau + b_n * pi)
        before, pi = pi, ((2 * n + 1) * mu * pi - (n + 1) * before) / n
    return 1j * np.sqrt(4 * np.pi) / k * np.array([s2, s1])
