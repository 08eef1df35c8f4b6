"""New pairs from the cells that a study has found."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from meta_opt.geometry import rules
from meta_opt.geometry.symmetry import Symmetry
from meta_opt.problems.design_settings import Goal
from meta_opt.problems.refinement.coupling import Coupling
from meta_opt.problems.refinement.verified import VerifiedDesign

_UNLIKE = 0.12  # the share of pixels in which a new partner differs from the old


def placements(codes: np.ndarray, symmetry: Symmetry) -> list[np.ndarray]:
    """A pair's codes, and the same with one cell or both moved by half a period.

    Each cell reflects as before, but the seams differ, which can change the panel by 3 dB. They are
    mended where they would break the rule, whose width the pixels must have.
    """
    both = np.array([codes, symmetry.shifted(codes)])
    moved = (both[each, [0, 1]] for each in ([0, 1], [1, 0], [1, 1]))
    return [codes, *(rules.repair_together(each, 1, symmetry) for each in moved)]


def crossed(
    pair: VerifiedDesign, others: Sequence[VerifiedDesign], goal: Goal
) -> list[VerifiedDesign]:
    """The pair with either cell replaced by the best unlike one of `others`, on the same stack.

    The new cell comes as it is, and moved by half a period. These pairs are only starts, with no
    `stripes` yet, and their seams may break the rule.
    """
    fit = [d for d in others if d.stack == pair.stack and d.codes.shape == pair.codes.shape]
    codes, vectors = np.concatenate([d.codes for d in fit]), np.vstack([d.vectors for d in fit])
    placed = np.array([codes, pair.settings.cell_symmetry.shifted(codes)])
    criteria, coupling, made = pair.settings.criteria, Coupling.of([pair], goal), []
    for k, cell in enumerate(pair.codes):
        differing = (placed != cell).mean(axis=(2, 3, 4))
        if not len(unlike := np.flatnonzero(differing.min(axis=0) > _UNLIKE)):
            continue
        tried = torch.tensor(pair.vectors).repeat(len(unlike), 1, 1)
        tried[:, k] = torch.tensor(vectors[unlike])
        best = criteria.loss(tried, pair.freq_hz, goal.preference, **coupling.on(tried)).argmin()
        for partner in placed[:, unlike[best]]:
            new = pair.codes.copy()
            new[k] = partner
            made.append(
                replace(pair, codes=new, vectors=tried[best].numpy(), full_wave=None, stripes=None)
            )
    return made
