"""A symmetry that the package does not list is polished and verified with no other change."""

import numpy as np
import pytest

from meta_opt import DEFAULT_STACK
from meta_opt.geometry.symmetry import QUARTER_TURN, SYMMETRIES, Symmetry
from meta_opt.problems.refinement import jobs
from meta_opt.problems.refinement.verifying import verify
from meta_opt.solvers.periodic.scattering import scatter
from meta_opt.study.design.settings import PairSettings
from meta_opt.study.design.starts import random_start


@pytest.mark.slow
def test_a_symmetry_is_one_line(monkeypatch):
    monkeypatch.setitem(SYMMETRIES, "quarter_turn", Symmetry("quarter_turn", (QUARTER_TURN,)))
    settings = PairSettings(
        cells=1,
        symmetry="quarter_turn",
        min_feature_mm=0.5,
        band_ghz=(9, 12),
        objectives={"maximise": "absorption"},
        polish={"steps": 20},
    )
    codes = random_start(settings, 8, 1, np.random.default_rng(0))
    (start,) = verify(settings, [(codes, DEFAULT_STACK)], "candidate", 0)
    (polished,) = jobs.polish([start], None, "polish 1", 0)
    cell = polished.cells[0, 0]
    assert (cell == np.rot90(cell)).all() and (codes != codes.swapaxes(-1, -2)).any()
    absorbed = scatter(cell, np.linspace(9e9, 12e9, 13), DEFAULT_STACK).absorbed.min()
    assert start.worst[0] < polished.worst[0] == pytest.approx(absorbed, abs=3e-3)
