"""One pattern on one grid at every frequency: solve a few, project, and check the rest."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from meta_opt.solvers.periodic.band import Band, Port, whole_band
from meta_opt.solvers.periodic.iteration.currents import Currents, damping_ohms
from meta_opt.solvers.periodic.reduced.frequencies import farthest_four, first_four, hardest_four
from meta_opt.solvers.periodic.reduced.model import ReducedModel
from meta_opt.solvers.periodic.tables import Tables
from meta_opt.solvers.simd import FREQUENCIES, aligned

_DAMPED_OHMS = 20.0
# Near a sharp resonance, of a film or of a wave in the layers, the error estimate runs low.
_LOW_LOSS_MARGIN, _GUIDED_MARGIN = 8, 10
# Snapshots are solved more exactly than checks, so that few checks fail. A first grid that may
# resonate gains by more.
_SNAPSHOT_MARGIN, _FIRST_MARGIN = 2, 8
# The errors of a pattern and of its reverse are unlike, so their product is far under its estimate.
_TWO_COPIES_SLACK = 3
_SMALL_SHARE = 0.25  # of the currents' energy
_MOST_GROUPS, _MOST_BYTES = 12, 1 << 30  # of one model's basis
_MOST_FREQUENCIES = 1024  # that one model answers for


class Snapshot(NamedTuple):
    """Four frequencies that a model was made from."""

    places: np.ndarray
    """In the sweep."""
    drive: int
    news: np.ndarray | None = None
    """Their currents, less what the model gave for them before. A like solve starts from that."""


class Part(NamedTuple):
    """The model of one part of a sweep."""

    model: ReducedModel
    snapshots: list[Snapshot]


class Swept(NamedTuple):
    """A pattern's solution on one grid."""

    tables: Tables
    ports: tuple[Port, ...]
    parts: list[Part]
    drives: np.ndarray
    """Those of `Currents`, which the snapshots count in."""

    def amplitudes(self, band: Band | None = None) -> np.ndarray:
        """What leaves by each port, from each on the lit side: ``(n_freq, leaving, incident)``.

        That is over the whole sweep, where frequencies that were not wanted mean nothing; or else
        at a `band` that stands close to wanted ones.
        """
        whole = band or self.tables.kept(whole_band)
        values = whole.kept(_bare, self.ports).copy()
        for model, own, rows, picked in self.models(band):
            values[rows] -= model.reactions(own)[picked, :, : values.shape[2]]
        return values

    def models(self, band: Band | None) -> Iterator[tuple[ReducedModel, Band, Any, Any]]:
        """Each model, the band to ask it about, and the rows that its picked answers fill."""
        for model, _ in self.parts:
            if band is None:
                yield model, model.band, model.band.places, slice(None)
            elif (is_inside := np.isin(band.places, model.band.places)).any():
                yield model, band, is_inside, is_inside

    @property
    def gamma(self) -> np.ndarray:
        """The first port's own reflection: ``(n_freq,)``."""
        return self.amplitudes()[:, 0, 0]


def _bare(band: Band, ports: tuple[Port, ...]) -> np.ndarray:
    lit = [each for each in ports if not each.is_behind]
    return np.array([[band.bare(each, port) for port in lit] for each in ports]).transpose(2, 0, 1)


def sweep(
    tables: Tables,
    pattern: np.ndarray,
    films_ohms: Sequence[complex] | np.ndarray,
    tolerance: float,
    ports: Sequence[Port],
    like: Swept | None = None,
    wanted: np.ndarray | None = None,
    advance: Callable[[int], None] = lambda _: None,
) -> Swept:
    """Solve a pattern over the tables' sweep.

    Four frequencies are solved, and a `ReducedModel` of them answers for the rest. It is checked at
    four more, and takes those in too, until four pass.

    Args:
        tables: The grid and the sweep.
        pattern: The solved pixels ``(films, y, x)``.
        films_ohms: ``(films,)``, or ``(films, n_freq)``.
        tolerance: The estimated error in an amplitude between two of the ports.
        ports: Those on the lit side first. Where the grid has a mirror, all must have the field
            along x.
        like: A solution to start from, for the same ports: of this pattern on half the grid, or of
            one that differs in a few pixels on this grid.
        wanted: A mask of the frequencies to solve; by default all.
        advance: Is told how many more frequencies are done.

    Raises:
        ConvergenceError: The iteration does not converge.
    """
    ports, ohms = tuple(ports), np.reshape(films_ohms, (tables.films, -1))
    ohms = ohms[:, :1] if (ohms == ohms[:, :1]).all() else ohms
    places = np.arange(len(tables.k0)) if wanted is None else np.flatnonzero(wanted)
    currents, parts = Currents(tables, pattern, ohms, ports), list[Part]()
    # A finer grid or a few flips keep the resonances, so broad ones need no new check.
    is_damped = damping_ohms(ohms) >= _DAMPED_OHMS and tables.wavelengths < 1
    is_flip = like is not None and like.tables is tables  # then both copies err where it differs
    if is_damped and currents.network.factor.copies > 1 and not is_flip:
        tolerance *= _TWO_COPIES_SLACK
    modeller = _Modeller(tables, currents, ports, tolerance, is_damped, advance)
    if like and not np.array_equal(like.drives, currents.drives):
        like = None  # a flip has made or broken a diagonal mirror
    if not currents.network.factor.size:
        advance(len(places))
    elif like and like.parts and like.parts[0].model.copies == currents.network.factor.copies:
        for part in like.parts:
            theirs = part.model.band.places
            if len(inside := theirs if wanted is None else theirs[wanted[theirs]]):
                parts += modeller.parts(inside, part)
    else:
        for some in _in_ranges(tables, places, -(-len(places) // _MOST_FREQUENCIES)):
            parts += modeller.parts(some)
    return Swept(tables, ports, parts, currents.drives)


def _in_ranges(tables: Tables, places: np.ndarray, count: int) -> list[np.ndarray]:
    """`places` cut into so many ranges of frequency."""
    if count == 1:
        return [places]
    return [np.sort(each) for each in np.array_split(places[tables.k0[places].argsort()], count)]


class _Modeller:
    """Makes the models of one pattern on one grid, each until it passes its checks."""

    def __init__(
        self,
        tables: Tables,
        currents: Currents,
        ports: tuple[Port, ...],
        tolerance: float,
        trusts_earlier: bool,
        advance: Callable[[int], None],
    ) -> None:
        self._tables, self._currents, self._ports = tables, currents, ports
        self._whole, self._shape = tables.kept(whole_band), currents.network.conductance.shape
        self._trusts_earlier, self._advance = trusts_earlier, advance
        self._is_reported = np.zeros(len(tables.k0), bool)
        guides_waves = tables.wavelengths >= 1  # then a higher mode can resonate in the layers
        margin = _GUIDED_MARGIN if guides_waves else _LOW_LOSS_MARGIN if currents.is_low_loss else 1
        self._tolerance, self._passes = tolerance / margin, 1 + guides_waves
        self._may_resonate = margin > 1 or tables.is_oblique
        # Off normal, a current's conjugate is that of the opposite wave. It pays only without loss.
        self._is_real = currents.is_low_loss or not tables.is_oblique
        fitting = _MOST_BYTES // (4 * 8 * FREQUENCIES * currents.network.conductance.size)
        self._most_groups = max(2 * len(currents.drives), min(_MOST_GROUPS, fitting))

    def parts(self, places: np.ndarray, earlier: Part | None = None) -> list[Part]:
        """Models for these places in the sweep, given a like one or one of a wider band."""
        band, currents = self._whole.some(places), self._currents
        model = ReducedModel(band, currents.network, currents.sheets, self._ports, self._is_real)
        part, is_settled = Part(model, []), np.zeros(len(places), bool)
        same = earlier if earlier and len(places) == len(earlier.model.band.places) else None
        same = same if same and len(same.model.basis.groups) <= self._most_groups else None
        trusted = same.model if same and self._trusts_earlier else None
        margin = _FIRST_MARGIN if self._may_resonate and not earlier else _SNAPSHOT_MARGIN
        allowed = np.full(FREQUENCIES, self._tolerance / (1 if trusted else margin))
        for snapshot in same.snapshots if same else self._first_snapshots(band, earlier):
            is_begun = len({each.drive for each in part.snapshots}) == len(currents.drives)
            if trusted and is_begun and self._takes_the_rest(model, trusted):
                break
            self._improve(part, snapshot, allowed, is_check=False)
            is_settled[places.searchsorted(snapshot.places)] = True

        passes = 0
        while not (trusted or is_settled.all() or passes == self._passes):
            if len(model.basis.groups) > self._most_groups:
                halves = _in_ranges(self._tables, places, 2)
                return [each for half in halves for each in self.parts(half, part)]
            if self._may_resonate:
                chosen = hardest_four(model, is_settled)
            else:
                chosen = band.kept(farthest_four, is_settled.tobytes())
            checks = [Snapshot(places[chosen], drive) for drive in range(len(currents.drives))]
            failed = [self._improve(part, each, self._allowed(model, chosen)) for each in checks]
            passes, is_settled[chosen] = 0 if any(failed) else passes + 1, True
        self._report(places)
        return [part]

    def _first_snapshots(self, band: Band, earlier: Part | None) -> Iterator[Snapshot]:
        places = band.places[band.kept(first_four)]
        for number, drive in enumerate(self._currents.drives):
            start = None
            if earlier:
                theirs = earlier.model.band.tables.kept(whole_band).some(places)
                start = earlier.model.currents(theirs, drive)
            yield Snapshot(places, number, start)

    def _takes_the_rest(self, model: ReducedModel, coarse: ReducedModel) -> bool:
        """Add the coarser grid's further vectors unsolved, if they carry little of the currents.

        That little then keeps the coarser grid's error.
        """
        groups, sizes = len(model.basis.groups), abs(coarse.coefficients(coarse.band)[0]) ** 2
        rest = sizes[..., np.count_nonzero(coarse.basis.strengths[: groups * coarse.basis.width]) :]
        is_small = (rest.sum(axis=-1) <= _SMALL_SHARE * sizes.sum(axis=-1)).all()
        if not is_small or coarse.band.tables is self._tables:
            return False
        for group in coarse.basis.groups[groups:]:
            fine = aligned(self._shape)
            self._currents.add_to(fine, np.concatenate(group).view(np.complex64))
            model.add(fine)
        return True

    def _allowed(self, model: ReducedModel, chosen: np.ndarray) -> np.ndarray:
        """The tolerances of a check. At a sharp resonance, they grow with the energy it stores.

        The error over that energy is about the share by which the resonance is out of place.
        """
        if not self._currents.is_low_loss:
            return np.full(FREQUENCIES, self._tolerance)
        squares = (abs(model.coefficients(model.band)[0, chosen]) ** 2).sum(axis=2).max(axis=1)
        loops = abs(model.band.typical[chosen // FREQUENCIES, :, 0, chosen % FREQUENCIES])
        return self._tolerance * (squares * loops.min(axis=1) / self._tables.grid.pixels).clip(1)

    def _improve(
        self, part: Part, snapshot: Snapshot, allowed: np.ndarray, is_check: bool = True
    ) -> bool:
        """Solve four frequencies, and add them to a model unless it passes them as a check."""
        (places, drive, news), model, currents = snapshot, part.model, self._currents
        band, weights = self._whole.some(places), currents.drives[drive]
        is_known = any(each.drive == drive for each in part.snapshots)
        current = model.currents(band, weights) if is_known else aligned(self._shape)
        if news is not None:
            currents.add_to(current, news)
        taken = currents.improve(band, drive, current, allowed, is_known or news is not None)
        self._report(places)
        if taken or not is_check:
            news = current - model.currents(band, weights) if is_known else current
            part.snapshots.append(Snapshot(places, drive, news))
            for each in currents.with_images(current):
                model.add(each)
        return taken > 0

    def _report(self, places: np.ndarray) -> None:
        before = np.count_nonzero(self._is_reported)
        self._is_reported[places] = True
        self._advance(int(np.count_nonzero(self._is_reported) - before))
