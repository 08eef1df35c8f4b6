"""Orthonormal vectors that span some solved currents."""

import numpy as np

from meta_opt.solvers.periodic.reduced.projection import combine, overlaps
from meta_opt.solvers.simd import FREQUENCIES, WIDTH, aligned

_WEAKEST = 1e-5  # directions under this share of the currents are single-precision noise


class Basis:
    """Groups of vectors ``(copies, films, 2, y, x, width)``. Each copy is orthonormal alone.

    A group's strongest directions come first, and those that it lacks are zero.

    Args:
        is_real: Whether to take the currents' real and imaginary parts apart. That gives twice the
            vectors, and keeps a model of lossless layers lossless.
    """

    def __init__(self, is_real: bool) -> None:
        self.width, self._kind = (WIDTH, "f4") if is_real else (FREQUENCIES, "c8")
        self.groups: list[np.ndarray] = []
        self.strengths = np.zeros(0)
        """How much of each vector the currents held, as a share of their size; zero if none."""

    def add(self, current: np.ndarray) -> int:
        """Add what is new in four currents ``(copies, ..., 4)``. Returns how many vectors."""
        group = aligned(current.shape[:-1], current).view(self._kind)
        strengths = np.min([self._orthonormalise(*each) for each in enumerate(group)], axis=0)
        if count := int(np.count_nonzero(strengths)):
            self.groups.append(group)
            self.strengths = np.concatenate([self.strengths, strengths])
        return count

    def _orthonormalise(self, copy: int, vectors: np.ndarray) -> np.ndarray:
        known = np.zeros(self.width)
        for group in self.groups:
            parts = overlaps(group[copy], vectors)
            combine(group[copy], -parts, vectors, is_added=True)
            known += (abs(parts) ** 2).sum(axis=0)
        gram = overlaps(vectors, vectors)
        currents = (known + gram.diagonal().real).reshape(FREQUENCIES, -1).sum(axis=1)
        scale = np.maximum(currents, 1e-50).repeat(self.width // FREQUENCIES)[:, None] ** -0.5
        negated, directions = np.linalg.eigh(-scale * gram * scale.T)
        strengths = np.sqrt(np.maximum(-negated, _WEAKEST**2))
        is_kept = -negated > _WEAKEST**2
        combine(vectors, scale * directions * (is_kept / strengths), vectors)
        return strengths * is_kept
