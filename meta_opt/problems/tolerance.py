"""What manufacturing spread does to a design: its worst case, and its yield.

Each quantity is solved at both of its limits. A parabola through those and the nominal, summed over
the quantities, gives the yield and points to the worst corners, which are then solved outright.
"""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from meta_opt.errors import InputError
from meta_opt.geometry.deviation import Deviation
from meta_opt.geometry.lattice import Lattice, Period
from meta_opt.geometry.metals import Metal
from meta_opt.geometry.panel import Panel, alternating
from meta_opt.geometry.patterns import as_films, coarsest, on_one_grid, subdivide
from meta_opt.geometry.stack import Stack
from meta_opt.problems.bandwidth import in_db
from meta_opt.problems.design_settings import Tolerances
from meta_opt.problems.objectives.bands import Bands
from meta_opt.problems.panel_model import FinitePanelModel, PanelModel
from meta_opt.problems.worst_in_band import Band, search_bands
from meta_opt.progress import Progress, quietly
from meta_opt.solvers.periodic.board import MAX_BOARD_FREQUENCIES
from meta_opt.solvers.periodic.layers import ALONG_Y, NORMAL, checked_frequencies
from meta_opt.solvers.periodic.scattering import reflect_cell
from meta_opt.solvers.polarisation import total

SAMPLES = 4000
_MARGIN_DB = 1.0
_ETCHED_PIXELS = 320  # about the most along a cell's side
_CORNERS, _DIRECTIONS = 2, 24


class _Cut(NamedTuple):
    """How an etch is drawn along one axis."""

    mm: float
    factor: int
    """Each pixel is cut into so many."""
    steps: int
    """An edge moves by so many of those."""


def _cuts(period_mm: float, pixels: int, etch_mm: float) -> list[_Cut]:
    """The nearest to `etch_mm` for each factor that is allowed, coarsest first."""
    cuts = []
    for factor in range(1, 1 + max(2, _ETCHED_PIXELS // pixels)):
        fine_mm = period_mm / pixels / factor
        steps = max(1, round(etch_mm / fine_mm))
        cuts.append(_Cut(steps * fine_mm, factor, steps))
    return cuts


def etched(cells: np.ndarray, period_mm: Period, etch_mm: float) -> tuple[np.ndarray, float]:
    """Whole cells with every edge drawn back by about `etch_mm`, and by how much exactly.

    Oblong pixels are cut so that both axes are etched as nearly alike as they can be, and the
    figure is their mean.
    """
    cells, wanted_mm = coarsest(cells), abs(etch_mm)
    axes, reached_mm = list(zip(Lattice.of(period_mm)[::-1], cells.shape[-2:], strict=True)), 0.0
    for side_mm, pixels in axes:
        cuts = _cuts(side_mm, pixels, wanted_mm)
        factor = np.clip(round(side_mm / pixels / wanted_mm), 1, len(cuts))
        reached_mm = max(reached_mm, cuts[factor - 1].mm)
    y, x = (
        min(_cuts(*axis, reached_mm), key=lambda cut: round(abs(cut.mm / reached_mm - 1), 6))
        for axis in axes
    )
    morph = ndimage.minimum_filter if etch_mm > 0 else ndimage.maximum_filter
    fine, size = subdivide(cells, (y.factor, x.factor)), (2 * y.steps + 1, 2 * x.steps + 1)
    moved = morph(fine, size, mode="wrap", axes=(-2, -1))
    return moved, float(np.copysign((y.mm + x.mm) / 2, etch_mm))


def limits_of(stack: Stack, limits: Tolerances) -> dict[str, float]:
    """How far each quantity of `stack` may be off, by name, in the order that `deviation` takes."""
    spans = {
        f"resistance of film {k + 1}": 0 if isinstance(each, Metal) else limits.sheet_percent / 100
        for k, each in enumerate(stack.films)
    }
    sizes = {"thickness": limits.thickness_percent, "eps_r": limits.eps_r_percent}
    layers = itertools.product(sizes, range(len(stack.dielectrics)))
    spans["etch"] = limits.etch_mm
    return spans | {f"{of} of layer {k + 1}": sizes[of] / 100 for of, k in layers}


def deviation(stack: Stack, changes: np.ndarray) -> Deviation:
    """One change for each quantity of `limits_of`, as a deviation."""
    films, layers = len(stack.films), len(stack.dielectrics)
    sheet, (etch_mm,), *sizes = np.split(changes, [films, films + 1, films + 1 + layers])
    return Deviation(tuple(sheet), etch_mm, *map(tuple, sizes))


def analyse(
    cells: np.ndarray,
    stack: Stack,
    freq_hz: np.ndarray,
    nominal: np.ndarray,
    limits: Tolerances,
    bands: Bands,
) -> dict[str, Any]:
    """The worst case and the yield of a design, over both polarisations.

    Args:
        cells: Its whole cells ``(cells, films, rows, columns)``.
        stack: Its nominal stack.
        freq_hz: Rising frequencies that span the bands.
        nominal: Its specular reflection there, ``(waves, co or cross, n_freq)``, with the field
            along x and perhaps along y. The cells' changes, by local periodicity, are added to it.
        limits: How far each quantity may be off.
        bands: Where a corner's worst frequency is sought.

    Returns:
        The figures that `meta-opt array tolerance` prints, and two curves. `worst_quantiles_db` has
        evenly spaced quantiles of the boards' worst reductions. `spread_db` has the reductions that
        95% and 5% of boards keep at each frequency.
    """
    names, spans = zip(*limits_of(stack, limits).items(), strict=True)
    waves = (NORMAL, ALONG_Y)[: len(nominal)]
    unlike = cells[:1] if np.array_equal(cells[0], cells[-1]) else cells

    def changes_at(hz: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        """The cells' mean reflection, and what any share of each quantity's limit adds to it."""

        def mean(patterns: np.ndarray, changed: Stack, accuracy: Any = "draft") -> np.ndarray:
            solved = [
                [reflect_cell(each, hz, changed, accuracy, wave).gamma.T for wave in waves]
                for each in patterns
            ]
            return np.mean(solved, axis=0)

        coarse, converged = mean(unlike, stack), mean(unlike, stack, "standard")

        def change(signs: np.ndarray) -> np.ndarray:
            off = deviation(stack, signs * spans)
            changed, etch_mm = off.of(stack), off.etch_mm
            plain = (mean(unlike, changed) if changed != stack else coarse) - coarse
            if not etch_mm:
                return plain
            # Etched cells have fine pixels, so they are compared with the converged nominal.
            patterns, actual_mm = etched(unlike, stack.period_mm, etch_mm)
            return plain + (mean(patterns, changed) - converged - plain) * etch_mm / actual_mm

        return converged, change

    local, change = changes_at(freq_hz)
    up, down = (np.array([change(sign * row) for row in np.eye(len(spans))]) for sign in (1, -1))
    slope, bend = (up - down) / 2, (up + down) / 2

    def reduction_db(added: np.ndarray | float) -> np.ndarray:
        return in_db(np.minimum(total(nominal + added).max(axis=-2), 1))

    def modelled_db(signs: np.ndarray) -> np.ndarray:
        return reduction_db(np.tensordot(signs, slope, 1) + np.tensordot(signs**2, bend, 1))

    def solved_db(corner: np.ndarray) -> float:
        """A corner moves the resonances, so its own worst frequency is sought."""

        def solve(wave: int, hz: np.ndarray) -> np.ndarray:
            own, own_change = changes_at(hz)
            coupling = [np.interp(hz, freq_hz, part) for part in (nominal - local)[wave]]
            return (own + own_change(corner))[wave] + coupling

        found = search_bands(solve, freq_hz, nominal + change(corner), bands)
        return max(min(each.worst_db for each in found), 0.0)

    # The corner that pushes Γ furthest in some direction of the complex plane, at some frequency.
    turns = np.exp(2j * np.pi * np.arange(_DIRECTIONS) / _DIRECTIONS)[:, None, None, None, None]
    pushes = [(turns * slope.T).real, (nominal.conj() * slope).sum(axis=2).real.T]
    corners = np.unique(np.sign(np.vstack([p.reshape(-1, len(spans)) for p in pushes])), axis=0)
    corners = corners[modelled_db(corners).min(axis=1).argsort()[:_CORNERS]]
    solved = np.array([solved_db(each) for each in corners])

    sample = modelled_db(np.random.default_rng(0).uniform(-1, 1, (SAMPLES, len(spans))))
    worst, nominal_db = sample.min(axis=1), reduction_db(0).min()
    pass_db = float(nominal_db - _MARGIN_DB) if limits.pass_db is None else limits.pass_db
    alone = np.minimum(reduction_db(up), reduction_db(down)).min(axis=1)
    return {
        "worst_case_db": float(solved.min()),
        "worst_corner": dict(
            itertools.compress(zip(names, corners[solved.argmin()].tolist(), strict=True), spans)
        ),
        "pass_db": pass_db,
        "yield": float((worst >= pass_db).mean()),
        "kept_by_90_percent_db": float(np.quantile(worst, 0.1)),
        "loss_alone_db": dict(zip(names, (nominal_db - alone).tolist(), strict=True)),
        "worst_quantiles_db": np.quantile(worst, np.linspace(0, 1, 401)).round(4).tolist(),
        "spread_db": np.quantile(sample, (0.05, 0.95), axis=0).round(3).tolist(),
    }


def analyse_pair(
    cell0: np.ndarray,
    cell1: np.ndarray,
    freq_hz: np.ndarray,
    stack: Stack,
    limits: Tolerances,
    supercell: int = 0,
    progress: Progress = quietly,
    finite: Panel | None = None,
) -> dict[str, Any]:
    """`analyse` for a chessboard of two whole cells, over the band that `freq_hz` spans.

    Given its `supercell`, the nominal is the endless board's; given the `finite` panel, it is that
    panel's. The result also has `nominal_from`, which names that model, and the worst nominal
    `reduction_db` with its co- and cross-polarised parts. The field is along x; on a rectangular
    lattice, each figure is the worse of the fields along x and along y. Raises as `solve_board`
    and `FinitePanel` do.
    """
    if np.size(freq_hz) > MAX_BOARD_FREQUENCIES:
        raise InputError(f"tolerances take at most {MAX_BOARD_FREQUENCIES:,} frequencies")
    cells, freq_hz = on_one_grid([cell0, cell1]), checked_frequencies(freq_hz, stack)
    panel = finite or Panel.of(alternating(), supercell or 1, stack.period_mm)
    model: Any = partial(FinitePanelModel, band_hz=freq_hz) if finite else PanelModel
    models = [
        model((cell0, cell1), stack, panel, bool(supercell), wave=wave, progress=progress)
        for wave in ((NORMAL,) if stack.lattice.is_square else (NORMAL, ALONG_Y))
    ]
    bands = [each.band(freq_hz, each.solve(freq_hz)) for each in models]
    band = min(bands, key=lambda each: each.worst_db)
    all_hz = np.unique(np.concatenate([each.freq_hz for each in bands]))
    nominal = np.array([_filled(*each, all_hz) for each in zip(models, bands, strict=True)])
    co_db, cross_db = in_db(band.reflection[:, band.reduction_db.argmin()]).tolist()
    films = as_films(cells, len(stack.films_ohms))
    return {
        "nominal_from": models[0].name,
        "reduction_db": band.worst_db,
        "co_reduction_db": co_db,
        "cross_reduction_db": cross_db,
        **analyse(films, stack, all_hz, nominal, limits, ((all_hz[0] / 1e9, all_hz[-1] / 1e9),)),
    }


def _filled(model: PanelModel, band: Band, freq_hz: np.ndarray) -> np.ndarray:
    """The reflection at rising frequencies, of which the `band` has some already."""
    reflection, is_known = np.empty((2, len(freq_hz)), complex), np.isin(freq_hz, band.freq_hz)
    reflection[:, is_known] = band.reflection
    if not is_known.all():
        reflection[:, ~is_known] = model.solve(freq_hz[~is_known]).specular
    return reflection
