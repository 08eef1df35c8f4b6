"""The air round the column: a strip beyond each wall, and four corners between the strips.

Each is a series of lateral times vertical modes, between magnetic walls. The currents that join a
corner to its two strips are eliminated. In air, each vertical mode does that by itself.
"""

import numpy as np

from meta_opt.solvers.finite.lateral import Side
from meta_opt.solvers.finite.vertical import TE, Column, Modes
from meta_opt.solvers.finite.walls import HANDS, WallModes, own_impedance


def _crossing(
    modes: Modes, k: np.ndarray, trace: np.ndarray, other_k: np.ndarray, other_trace: np.ndarray
) -> np.ndarray:
    """Between two walls of a region that meet at a corner: ``(mode, ..., len(k), other)``."""
    other_k, other_trace = other_k[..., None, :], other_trace[..., None, :]
    squares, is_te = (
        each.reshape(-1, *[1] * other_k.ndim) for each in (modes.squares, modes.polarisation == TE)
    )
    hands = np.where(is_te, np.prod(HANDS) * k[:, None] * other_k, 1)
    return hands * trace[:, None] * other_trace / (k[:, None] ** 2 + other_k**2 - squares)


class Air:
    """Its impedance on the column's walls. Lists hold the walls that x crosses, then the others.

    Args:
        sides: Those that run along each pair of walls.
        column: The elements in z.
    """

    def __init__(self, sides: tuple[Side, Side], column: Column) -> None:
        modes, (k, trace), k0 = column.air(), column.outward(), column.k0
        self._shapes = [WallModes(modes, side.wall_k) for side in sides]
        self._strips = [
            (1j * k0 * own_impedance(modes, k, trace, side.wall_k))[:, None].astype(np.complex64)
            for side in sides
        ]
        self._to_corner = [
            _crossing(modes, k, trace, side.k[:, : side.on_walls], side.trace[:, : side.on_walls])
            .astype(np.complex64)[:, None]
            for side in sides
        ]  # fmt: skip
        corner, count = own_impedance(modes, k, trace, k)[:, None], len(k)
        first, second = (own_impedance(modes, side.k, side.trace, k) + corner for side in sides)
        joints = np.zeros((len(corner), 2, 2, 2 * count, 2 * count), complex)  # x's parity, y's
        joints[..., :count, count:] = _crossing(modes, k, trace, k, trace)[:, None, None]
        joints += joints.mT
        joints[..., range(count), range(count)] = first[:, None]
        joints[..., range(count, 2 * count), range(count, 2 * count)] = second[:, :, None]
        self._joints = (-1j * k0 * np.linalg.inv(joints)).astype(np.complex64)

    def strip_matrices(self, walls: int) -> np.ndarray:
        """The impedance of the strips beyond one pair of walls, for each mode along them."""
        return self._shapes[walls].matrices(self._strips[walls])

    def fields(self, currents: list[np.ndarray], with_strips: bool = True) -> list[np.ndarray]:
        """Minus the field of currents on the walls; or only what the corners add to that."""
        amplitudes = [shapes.of(each) for shapes, each in zip(self._shapes, currents, strict=True)]
        first, second = (
            np.matvec(to_corner, each.reshape(len(each), 2, 2, -1))
            for to_corner, each in zip(self._to_corner, amplitudes, strict=True)
        )
        answer = np.matvec(self._joints, np.concatenate([first, second.swapaxes(1, 2)], axis=-1))
        first, second = np.split(answer, 2, axis=-1)
        fields = []
        for walls, joint in enumerate((first, second.swapaxes(1, 2))):
            back = np.matvec(self._to_corner[walls].mT, joint).reshape(amplitudes[walls].shape)
            if with_strips:
                back += self._strips[walls] * amplitudes[walls]
            fields.append(self._shapes[walls].field(back))
        return fields
