"""One band of frequencies or several, and the frequencies that sample them."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Discriminator, Field, Tag

from meta_opt.geometry.stack import Gigahertz

MAX_BANDS = 8
_SLACK = 1e-9  # of a band's edge, for rounding

Bands = tuple[tuple[float, float], ...]
"""Each band's edges in GHz."""


def _is_band(band_ghz: tuple[float, float]) -> tuple[float, float]:
    if not 0 < band_ghz[0] < band_ghz[1]:
        raise ValueError(f"must be [low, high] with 0 < low < high, got {list(band_ghz)}")
    return band_ghz


def _how_many(given: Any) -> str:
    is_nested = isinstance(given, list | tuple) and any(isinstance(b, list | tuple) for b in given)
    return "<several>" if is_nested else "<one>"


BandGhz = Annotated[tuple[Gigahertz, Gigahertz], AfterValidator(_is_band)]
BandsGhz = Annotated[
    Annotated[BandGhz, Tag("<one>")]
    | Annotated[tuple[BandGhz, ...], Field(max_length=MAX_BANDS), Tag("<several>")],
    Discriminator(_how_many),
]
"""``[low, high]``, or a list of those."""


def as_bands(*given: Any) -> Bands:
    """Any number of `BandsGhz` as rising bands, with those that overlap or meet made one."""
    merged: list[tuple[float, float]] = []
    for low, high in sorted(tuple(b) for each in given for b in np.reshape(each, (-1, 2)).tolist()):
        if merged and low <= merged[-1][1]:
            low, high = merged[-1][0], max(merged.pop()[1], high)
        merged.append((low, high))
    return tuple(merged)


def cut_at_edges(several: Iterable[Bands]) -> Bands:
    """All that these cover, in pieces that no edge of any of them crosses."""
    bands = [band for each in several for band in each]
    pieces = itertools.pairwise(sorted({edge for band in bands for edge in band}))
    return tuple((a, b) for a, b in pieces if any(low <= a and b <= high for low, high in bands))


def shares_of(bands: Bands, count: int, least: int) -> np.ndarray:
    """How many of `count` samples each band gets, by its width; at least `least` each."""
    spare, widths = max(0, count - least * len(bands)), np.diff(bands).ravel()
    return least + np.diff(np.round(spare * widths.cumsum() / widths.sum()), prepend=0).astype(int)


def band_hz(band_ghz: Any, count: int) -> np.ndarray:
    """Rising frequencies, evenly spaced in each band, with both its edges among them."""
    bands = np.reshape(band_ghz, (-1, 2))
    counts = shares_of(tuple(bands), count, 3) if len(bands) > 1 else [count]
    return (
        np.concatenate([np.linspace(b[0], b[1], n) for b, n in zip(bands, counts, strict=True)])
        * 1e9
    )


def in_bands(freq_hz: np.ndarray, bands: Sequence[tuple[float, float]]) -> np.ndarray:
    """Whether each frequency lies in any of the bands."""
    low, high = np.transpose(bands)[..., None] * 1e9
    return ((freq_hz >= low * (1 - _SLACK)) & (freq_hz <= high * (1 + _SLACK))).any(axis=0)


def bands_in_words(bands: Bands, dash: str = "–") -> str:
    return " and ".join(f"{low:g}{dash}{high:g}" for low, high in bands) + " GHz"
