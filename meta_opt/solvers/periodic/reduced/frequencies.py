"""Which four frequencies of a band to solve first, and at which to check its model."""

from collections.abc import Callable

import numpy as np

from meta_opt.solvers.periodic.band import Band
from meta_opt.solvers.periodic.reduced.model import ReducedModel
from meta_opt.solvers.simd import FREQUENCIES

# As shares of the band. Its top holds more detail; off normal, its bottom has detail of its own.
_FIRST, _FIRST_OBLIQUE = (0.25, 0.55, 0.8, 1.0), (0.15, 0.55, 0.83, 1.0)
_APART = 0.1  # of the band; a frequency nearer than this to a checked one is worth less


def first_four(band: Band) -> np.ndarray:
    """Places in the band, as are all the results here. The last fills a four that falls short."""
    share = (band.k0 - band.k0.min()) / (np.ptp(band.k0) or 1)
    wanted = _FIRST_OBLIQUE if band.tables.is_oblique else _FIRST
    return _best_four(lambda chosen: -abs(share - wanted[len(chosen)]), np.ones(len(share), bool))


def farthest_four(band: Band, settled: bytes) -> np.ndarray:
    """Each as far as can be from those before it, and from those of the mask `settled`."""
    k0, is_settled = band.k0, np.frombuffer(settled, bool)

    def distances(chosen: list[int]) -> np.ndarray:
        return abs(k0 - np.r_[k0[is_settled], k0[chosen]][:, None]).min(axis=0)

    return _best_four(distances, ~is_settled)


def hardest_four(model: ReducedModel, is_settled: np.ndarray) -> np.ndarray:
    """Well apart, where a model leans most on its weakest vectors.

    Those are its resonances, and the places least like what it was made from.
    """
    k0, strengths = model.band.k0, model.basis.strengths
    weighted = abs(model.coefficients(model.band)[0]) / strengths[strengths > 0]
    strain, place = np.sqrt((weighted**2).sum(axis=(1, 2))), k0 / (_APART * np.ptp(k0) or 1)

    def merits(chosen: list[int]) -> np.ndarray:
        others = np.concatenate([place[is_settled], place[chosen]])
        return strain * abs(place - others[:, None]).min(axis=0, initial=1)

    return _best_four(merits, ~is_settled)


def _best_four(merits: Callable[[list[int]], np.ndarray], is_free: np.ndarray) -> np.ndarray:
    """The best of the free places in turn, by their merits given those before."""
    chosen, is_free = list[int](), is_free.copy()
    for _ in range(min(FREQUENCIES, is_free.sum())):
        chosen.append(int(np.where(is_free, merits(chosen), -np.inf).argmax()))
        is_free[chosen[-1]] = False
    return np.array(chosen + chosen[-1:] * (FREQUENCIES - len(chosen)))
