"""Seeded random codes, of any symmetry."""

from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, Field

from meta_opt.geometry import rules
from meta_opt.geometry.lattice import Period
from meta_opt.geometry.patterns import MAX_PIXELS
from meta_opt.geometry.symmetry import P4M, SYMMETRIES, TRANSPOSE, Symmetry, SymmetryName
from meta_opt.settings import AnyCase, Number, Settings, Whole, ascending, within

FeatureMm = Annotated[Number, within(0.001, 100, "mm")]
_Ratio = Annotated[Number, within(0, 1, "")]
_Sigma = Annotated[Number, within(0.1, 100, "pixels")]


class Family(Settings):
    """One kind of pattern, and its share of a set."""

    kind: Annotated[Literal["noise", "field", "shapes"], AnyCase] = "field"
    """Independent pixels; thresholded, Gaussian-filtered noise; or overlaid rectangles."""
    share: Annotated[Number, Field(gt=0)] = 1.0
    fill: Annotated[tuple[_Ratio, _Ratio], AfterValidator(ascending)] = (0.15, 0.85)
    """The share of film before repair, drawn uniformly. Not used by `shapes`."""
    sigma_pixels: Annotated[tuple[_Sigma, _Sigma], AfterValidator(ascending)] = (2.0, 8.0)
    """A field's length scale, drawn log-uniformly."""
    min_feature_mm: FeatureMm | None = None
    """The least line and gap. Contacts at a corner are repaired even without it."""

    def __str__(self) -> str:
        kinds = {
            "noise": "Per-pixel noise",
            "shapes": "Rectangles",
            "field": "Fields, σ {:g} to {:g} px".format(*self.sigma_pixels),
        }
        rule = f", {self.min_feature_mm:g} mm rule" if self.min_feature_mm else ""
        return kinds[self.kind] + rule


class PatternSettings(Settings):
    code_pixels: Annotated[Whole, Field(ge=4, le=MAX_PIXELS // 2)] = 40
    """Along a code's side: half the cell's with both axis mirrors, and otherwise all of it."""
    symmetry: Annotated[SymmetryName, Field(exclude_if=lambda name: name == P4M.name)] = P4M.name
    families: Annotated[tuple[Family, ...], Field(min_length=1, max_length=100)] = (Family(),)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """One draw. A range of imported films may start at 0, which is drawn as 0.01, like a metal."""
    return low if low == high else float((low or 0.01) * (high / (low or 0.01)) ** rng.random())


def field_code(
    rng: np.random.Generator, n: int, fill: float, sigma_pixels: float, symmetry: Symmetry = P4M
) -> np.ndarray:
    """An ``(n, n)`` code of thresholded, smoothed noise, in which film has the share `fill`.

    `sigma_pixels` is the width of the Gaussian filter. Zero gives per-pixel noise.
    """
    from scipy import ndimage

    noise = rng.standard_normal(n * n)[symmetry.sources(n)]
    beyond_edges = "reflect" if symmetry.is_quarter else "wrap"
    field = ndimage.gaussian_filter(noise, sigma_pixels, mode=beyond_edges)
    field = symmetry.averaged(field)  # exactly symmetric, whatever the filter's rounding
    return field > np.quantile(field, 1 - fill) if fill < 1 else np.ones((n, n), bool)


def shapes_code(rng: np.random.Generator, n: int, symmetry: Symmetry = P4M) -> np.ndarray:
    """Rectangles added and cut away in turn: patches, loops, crosses, grids and their mixtures."""
    code = np.full((n, n), rng.random() < 0.2)
    for layer in range(rng.integers(1, 7)):
        (top, bottom), (left, right) = np.sort(rng.integers(-n // 4, n + n // 4, (2, 2))).clip(
            0, n - 1
        )
        if rng.random() < 0.4:  # about the cell's centre
            left = top if TRANSPOSE in symmetry.operations else left
            bottom = right = n - 1
            if not symmetry.is_quarter:
                top, left = top // 2, left // 2
                bottom, right = bottom - top, right - left
        rectangle = np.zeros_like(code)
        rectangle[top : bottom + 1, left : right + 1] = True
        film = not code.all() and (layer == 0 or rng.random() < 0.55)
        code[symmetry.completed(rectangle)] = film
    return code


def random_codes(
    settings: PatternSettings, period_mm: Period, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Repaired codes ``(count, n, n)``, each one's family, and its length scale (0 for none)."""
    n, symmetry = settings.code_pixels, SYMMETRIES[settings.symmetry]
    shares = np.array([family.share for family in settings.families])
    chosen = rng.choice(len(shares), count, p=shares / shares.sum())
    codes, sigma_pixels = np.empty((count, n, n), bool), np.zeros(count)
    for index, family in enumerate(settings.families):
        members = np.flatnonzero(chosen == index)
        for k in members:
            if family.kind == "field":
                sigma_pixels[k] = log_uniform(rng, *family.sigma_pixels)
            if family.kind == "shapes":
                codes[k] = shapes_code(rng, n, symmetry)
            else:
                codes[k] = field_code(rng, n, rng.uniform(*family.fill), sigma_pixels[k], symmetry)
        width = rules.width_in_pixels(family.min_feature_mm or 0, period_mm, n, symmetry)
        codes[members] = rules.repair(codes[members], width, symmetry)
    return codes, chosen, sigma_pixels
