"""The kinds of shape that people give a flexible sheet, at random sizes."""

import numpy as np

from meta_opt.geometry.sheets import Sheet

KINDS = {
    "Tilts": lambda u, v, rng: u,
    "Bends": lambda u, v, rng: u**2,
    "Domes": lambda u, v, rng: u**2 + v**2,
    "Twists": lambda u, v, rng: u * v,
    "Folds": lambda u, v, rng: abs(u - rng.uniform(-0.4, 0.4)),
    "Steps": lambda u, v, rng: np.sign(u - rng.uniform(-0.4, 0.4)),
    "Waves": lambda u, v, rng: np.sin(rng.uniform(2, 12) * u + rng.uniform(0, 7)),
    "Bumps": lambda u, v, rng: np.exp(-4 * np.hypot(u - rng.uniform(-1, 1), v)),
    "Every height at a limit": lambda u, v, rng: rng.integers(0, 2, u.shape),
}


def drawn_shapes(sheet: Sheet, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """`count` shapes of each kind, half of which span all the heights allowed, and their kinds."""
    rng, shapes, (low, high) = np.random.default_rng(seed), [], sheet.heights_m
    places = np.meshgrid(
        *(np.linspace(-1, 1, n) for n in sheet.surface.control_points), indexing="ij"
    )
    for draw in KINDS.values():
        for k in range(count):
            z = rng.choice([-1, 1]) * draw(*rng.permutation(places), rng).ravel()
            span = (high - low) * (rng.uniform(0.3, 1) if k % 2 else 1)
            shapes.append(low + span * (z - z.min()) / np.ptp(z))
    return np.array(shapes), np.repeat(list(KINDS), count)
