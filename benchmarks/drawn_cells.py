"""The kinds of cell that people draw, at random sizes, as 40 x 40 codes."""

from pathlib import Path

import numpy as np

from meta_opt.formats.patterns import read_pattern
from meta_opt.geometry import rules
from meta_opt.geometry.generators import field_code
from meta_opt.geometry.patterns import subdivide

N = 40
Y, X = N - 0.5 - np.indices((N, N))  # from the cell's centre, in pixels
FAR, NEAR, RADIUS = np.maximum(X, Y), np.minimum(X, Y), np.hypot(X, Y)
DESIGNS = Path(__file__).parents[1] / "studies" / "designs"
ONE_FILM = ("opposite_phase", "published_stack")


def width(rng, most=12):
    """Narrow more often than wide."""
    return int((most + 1) ** rng.random())


def loop(rng, distance=FAR, outer=None):
    outer = outer or N - width(rng, 20)
    return (distance < outer) & (distance > outer - width(rng))


def nested_loops(rng):
    edges = N - np.cumsum([width(rng, 8) for _ in range(rng.integers(3, 8))])
    return (FAR[..., None] < edges).sum(axis=-1) % 2 == 1


def cross(rng):
    return (width(rng, 16) > NEAR) & (N - width(rng, 20) > FAR)


def jerusalem_cross(rng):
    arm = N - width(rng)
    caps = loop(rng, outer=arm) & (rng.integers(6, arm) > NEAR)
    return caps | (width(rng, 6) > NEAR) & (arm > FAR)


def split_loop(rng):
    cut = NEAR if rng.random() < 0.5 else FAR - NEAR
    return loop(rng) & (cut > width(rng, 6) - 0.25)


def small_patches(rng):
    pitch = rng.choice([8, 10, 16, 20, 40])
    gap = width(rng, pitch // 2)
    return (
        (X % pitch > gap // 2)
        & (Y % pitch > gap // 2)
        & (np.maximum(X % pitch, Y % pitch) < pitch - (gap + 1) // 2)
    )


def checker(rng):
    side, offset = rng.choice([1, 2, 4, 5, 8, 10, 20, 20]), rng.integers(0, 4) * rng.integers(0, 2)
    return ((X + offset) // side + (Y + offset) // side) % 2 == rng.integers(2)


def corner_contact(rng):
    side = rng.integers(4, N - 4)
    return (side > FAR) | (side < NEAR) & (rng.choice([N, rng.integers(side + 1, N + 1)]) > FAR)


def coarse_pixels(rng):
    n = rng.choice([4, 5, 8, 10, 20])
    return subdivide(field_code(rng, n, rng.uniform(0.2, 0.8), 0), N // n)


def polished(rng):
    """A kept design, in which a few pixels on the edges have moved."""
    code = read_pattern(DESIGNS / rng.choice(ONE_FILM) / f"cell{rng.integers(2)}.txt")[:N, :N]
    moved = np.triu(rng.random((N, N)) < rng.uniform(0, 0.2))
    return rules.repair(np.where(moved | moved.T, np.pad(code, 1, "edge")[2:, 2:], code), 2)


KINDS = {
    "Patches": lambda rng: N - width(rng, 36) > FAR,
    "Discs and diamonds": lambda rng: (
        (RADIUS if rng.random() < 0.5 else X + Y) < N + 4 - width(rng, 30)
    ),
    "Square loops": loop,
    "Rings": lambda rng: loop(rng, RADIUS),
    "Nested loops": nested_loops,
    "Split loops": split_loop,
    "Crosses": cross,
    "Jerusalem crosses": jerusalem_cross,
    "Grids, alone or round a patch": lambda rng: (
        (N - width(rng) < FAR) | (rng.integers(-10, N - 2) > FAR)
    ),
    "Slots": lambda rng: ~(loop, cross, jerusalem_cross)[rng.integers(3)](rng),
    "Several patches a cell": small_patches,
    "Checkers": checker,
    "Corner contacts": corner_contact,
    "Fine noise": lambda rng: field_code(rng, N, rng.uniform(0.1, 0.9), rng.uniform(0, 1.2)),
    "Coarse pixels": coarse_pixels,
    "Coarse pixels, corners mended": lambda rng: rules.repair(coarse_pixels(rng), 1),
    "Nearly empty or full": lambda rng: (
        field_code(rng, N, rng.uniform(0, 0.08), 8 ** rng.random()) ^ (rng.random() < 0.5)
    ),
    "Polished designs": polished,
}


def drawn_cells(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` codes of each kind, no two alike, and each one's kind."""
    rng, found = np.random.default_rng(seed), {}
    for kind, draw in KINDS.items():
        for _ in range(count):
            code = draw(rng)
            assert (code == code.T).all(), kind
            found.setdefault(code.tobytes(), (code, kind))
    codes, kinds = zip(*found.values(), strict=True)
    return np.array(codes), np.array(kinds)
