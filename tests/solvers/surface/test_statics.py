import numpy as np
import pytest
from scipy.integrate import quad

from meta_opt.geometry.mesh import Mesh, side_lengths, vector_areas
from meta_opt.solvers.surface.statics import static_moments
from meta_opt.solvers.surface.topology import topology_of


def mean_inverse_distances(vertices, triangles):
    """Between every two of up to eight triangles."""
    mesh = Mesh(np.array(vertices, float), np.array(triangles))
    topology = topology_of(mesh, np.zeros(len(triangles)))
    moments = static_moments(mesh.vertices_m[topology.triangles], topology, np.float32)
    means = np.tril(moments.mean(axis=(1, 2)).T[: len(triangles)])
    back = np.argsort(topology.order)
    return (means + np.tril(means, -1).T)[back][:, back]


@pytest.mark.parametrize("apex", [(0.5, 0.8), (0, 0.02), (1.5, 0.3)])
def test_a_triangle_with_itself_has_the_closed_form(apex):
    corners = np.array([[0, 0, 0], [1, 0, 0], [*apex, 0]])
    sides = side_lengths(corners[None])[0]
    exact = 4 / 3 * (np.log(sides.sum() / (sides.sum() - 2 * sides)) / sides).sum()
    assert mean_inverse_distances(corners, [[0, 1, 2]])[0, 0] == pytest.approx(exact, rel=1e-4)


@pytest.mark.parametrize("width", [1, 0.3, 0.05])
def test_the_triangles_of_a_rectangle_add_up_to_it(width):
    """Shared edges, shared corners and near pairs, against one integral over the separation."""
    x, y = np.meshgrid([0, 0.3, 1], [0, 0.6 * width, width], indexing="ij")
    vertices = np.c_[x.ravel(), y.ravel(), np.zeros(9)]
    triangles = np.array([[k, k + 3, k + 4, k, k + 4, k + 1] for k in (0, 1, 3, 4)]).reshape(-1, 3)
    areas = np.linalg.norm(vector_areas(vertices[triangles]), axis=1)

    def across(u):
        return (1 - u) * (width * np.arcsinh(width / u) - np.hypot(u, width) + u)

    total = areas @ mean_inverse_distances(vertices, triangles) @ areas
    assert total == pytest.approx(4 * quad(across, 0, 1)[0], rel=3e-4)
