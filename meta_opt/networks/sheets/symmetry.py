"""The mirrors of a sheet and its illumination. Each turns a solved shape into another."""

from collections.abc import Iterator

import numpy as np

from meta_opt.datasets.kinds import joined
from meta_opt.datasets.shapes import Shapes
from meta_opt.datasets.sheet_recipe import SheetData, turned
from meta_opt.solvers.surface.directions import unit_vectors

_FLIPS = ((0,), (1,), (0, 1))


def with_mirror_images(data: SheetData, shapes: Shapes) -> Shapes:
    return joined([shapes, *_mirror_images(data, shapes)])


def _mirror_images(data: SheetData, shapes: Shapes) -> Iterator[Shapes]:
    bendable, cuts = data.sheet.meshed(), data.stored_cuts_deg
    flat, frame = bendable.flat, unit_vectors(np.array(data.incidence_deg))
    centres = np.c_[flat.corners_m.mean(axis=1), flat.material]
    numbers = np.arange(data.sheet.surface.heights).reshape(data.sheet.surface.control_points)
    for axes in _FLIPS:
        mirror = np.where(np.isin(range(3), axes), -1, 1)
        order, signs = np.flip(numbers, axes).ravel(), (frame * mirror * frame).sum(axis=1)
        # The wave must map onto itself, and so must the mesh, the materials and the control net.
        if not np.allclose([signs[0], *abs(signs[1:])], 1) or not (
            _same_rows(centres, centres * [*mirror, 1])
            and _same_rows(
                np.c_[flat.vertices_m, bendable.basis],
                np.c_[flat.vertices_m * mirror, bendable.basis[:, order]],
            )
        ):
            continue
        phi = np.radians(cuts)
        images = turned(np.degrees(np.arctan2(mirror[1] * np.sin(phi), mirror[0] * np.cos(phi))))
        # One mirror reverses phi-hat, and two do not.
        factor = np.outer(signs[1:].round(), [1, mirror.prod()]).astype(np.float32)
        yield Shapes(
            shapes.heights_m[:, order], shapes.field_m[:, list(map(cuts.index, images))] * factor
        )


def _same_rows(one: np.ndarray, other: np.ndarray) -> bool:
    """In any order. A fixed mixture of the columns stands for each row."""
    mixture = np.random.default_rng(0).uniform(1, 2, one.shape[1])
    return np.allclose(np.sort(one @ mixture), np.sort(other @ mixture), rtol=0, atol=1e-7)
