"""Verifying designs: each cell on the solver, and then the pair as a whole chessboard."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from meta_opt.errors import (
    ConvergenceError,
    EvaluationError,
    MetaOptError,
    reason_for,
)
from meta_opt.geometry.stack import Stack
from meta_opt.problems.design_settings import DesignSettings
from meta_opt.problems.objectives.bands import in_bands
from meta_opt.problems.objectives.response import Condition, Sampling
from meta_opt.problems.objectives.settings import REDUCTION
from meta_opt.problems.refinement.full_wave import FullWave
from meta_opt.problems.refinement.solving import (
    BAND_POINTS,
    BOARD_STEP,
    design_hz,
    solve_vectors,
    verified_vectors,
)
from meta_opt.problems.refinement.verified import VerifiedDesign
from meta_opt.problems.worst_in_band import BOARD, CELLS, Effort, search_bands
from meta_opt.solvers.periodic.layers import ALONG_Y, NORMAL
from meta_opt.solvers.polarisation import polarised

Start = tuple[np.ndarray, Stack]
"""A design's codes ``(cells, films, n, n)``, and its stack."""


def verify(
    settings: DesignSettings, starts: Sequence[Start], origin: str, goal: int
) -> list[VerifiedDesign]:
    """Each start with all that the study's criteria need of the solver, or with its failure."""
    sampling, made = settings.criteria.sampling(design_hz(settings.band_pieces)), []
    for codes, stack in starts:
        vectors, failure = verified_vectors(codes, stack, sampling, settings.cell_symmetry)
        design = VerifiedDesign(settings, codes, stack, vectors, origin, goal, failure)
        if not failure:
            mean = design.normal.mean(axis=0)
            local = _between_samples(design, partial(_mean, design), design.freq_hz, mean, CELLS)
            design = _measured(replace(design, between={"local": local}))
        made.append(design)
    return made


def check(pair: VerifiedDesign, origin: str, goal: int) -> list[VerifiedDesign]:
    """The same pair, solved full-wave."""
    model, freq_hz, parts = FullWave(pair), pair.freq_hz[::BOARD_STEP], pair.normal_rows.shape[1]
    try:
        boards = model.solve_all(freq_hz)
        found = _between_samples(pair, model.solve, freq_hz, boards, BOARD._replace(widest_step=1))
    except MetaOptError as error:  # perhaps a board too large
        return [failed(pair, origin, goal, error)]
    between = {**pair.between, "full_wave": {**found, "grid_change": model.change}}
    known = replace(pair, full_wave=boards[:, :parts].ravel(), between=between, assessment={})
    return [_measured(replace(known, origin=origin, goal=goal))]


def failed(parent: VerifiedDesign, origin: str, goal: int, error: Exception) -> VerifiedDesign:
    """The record of an attempt on `parent` that ended in `error`."""
    lost = parent.vectors * np.nan
    return VerifiedDesign(
        parent.settings, parent.codes, parent.stack, lost, origin, goal, str(error)
    )


def _mean(design: VerifiedDesign, wave: int, freq_hz: np.ndarray) -> np.ndarray:
    """The cells' mean reflection at normal incidence: ``(co or cross, n_freq)``."""
    waves, parts = (
        (NORMAL, ALONG_Y),
        design.settings.criteria.channels[: design.normal_rows.shape[1]],
    )
    sampling = Sampling(freq_hz, (Condition(waves[wave]),), parts)
    vectors, failure = solve_vectors(
        design.codes, design.stack, sampling, design.settings.cell_symmetry
    )
    if failure:
        raise ConvergenceError(failure)
    mean = vectors.mean(axis=0)
    return mean.reshape(2, -1) if len(parts) > 1 else polarised(mean)


def _between_samples(
    design: VerifiedDesign,
    solve: Callable[[int, np.ndarray], np.ndarray],
    freq_hz: np.ndarray,
    reflections: np.ndarray,
    effort: Effort,
) -> dict[str, Any]:
    """The further frequencies at which a panel may be worst, in the types of JSON."""
    found = search_bands(solve, freq_hz, reflections, design.settings.bands, effort)
    solved_hz = np.concatenate([each.freq_hz for each in found])
    is_new = ~np.isin(solved_hz, freq_hz)
    return {
        "freq_hz": solved_hz[is_new].tolist(),
        "reduction_db": np.concatenate([each.reduction_db for each in found])[is_new].tolist(),
        "is_resolved": all(each.is_resolved for each in found),
    }


def _measured(design: VerifiedDesign) -> VerifiedDesign:
    """With the worst of each objective and constraint, so that a report needs no user's code.

    Those that have a value at each frequency are taken between the samples too.
    """
    settings, criteria = design.settings, design.settings.criteria
    if not (settings.objectives or settings.constraints):
        return design
    freq_hz, vectors, coupling = design.freq_hz, design.vectors, design.coupling[None]

    def worst() -> np.ndarray:
        try:
            return criteria.worst(
                torch.tensor(vectors), freq_hz, coupling=torch.tensor(coupling)
            ).numpy()
        except Exception as error:
            if not any(each.is_own for each in criteria.terms):
                raise
            raise EvaluationError(reason_for(error)) from None

    try:
        values = worst()
        if len(more_hz := np.unique(design.between["local"]["freq_hz"])):
            sampling = criteria.sampling(more_hz)
            more, failure = verified_vectors(
                design.codes, design.stack, sampling, criteria.symmetry
            )
            if failure:
                raise ConvergenceError(failure)
            rows = coupling.reshape(-1, BAND_POINTS)
            coupling = np.array(
                [np.interp(np.r_[freq_hz, more_hz], freq_hz, each) for each in rows]
            )
            both = [each.reshape(len(vectors), len(rows), -1) for each in (vectors, more)]
            vectors, coupling = (
                np.concatenate(both, -1).reshape(len(vectors), -1),
                coupling.reshape(1, -1),
            )
            freq_hz = np.r_[freq_hz, more_hz]
            values = np.where(
                [each.quantity.is_pointwise for each in criteria.terms], worst(), values
            )
        if not np.isfinite(values).all():
            raise EvaluationError(
                f"{criteria.terms[np.isfinite(values).argmin()].name} is not finite"
            )
    except (EvaluationError, ConvergenceError) as error:
        return failed(design, design.origin, design.goal, error)
    more_hz, more_db = (np.array(design.best_between[key]) for key in ("freq_hz", "reduction_db"))
    for k, each in enumerate(criteria.terms):
        if each.source == REDUCTION and each.is_raised and each.conditions[0].is_plain:
            values[k] = more_db[in_bands(more_hz, each.bands)].min(initial=values[k])
    return replace(design, worst=values.tolist())
