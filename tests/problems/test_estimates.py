"""The quick estimates that lead a polish, against the solvers that they stand in for."""

from dataclasses import replace

import numpy as np
import pytest

from meta_opt.errors import InputError
from meta_opt.geometry import rules
from meta_opt.geometry.patterns import coarsest, quarter_of
from meta_opt.geometry.symmetry import P4M
from meta_opt.problems.design_settings import Goal
from meta_opt.problems.refinement import jobs
from meta_opt.problems.refinement.assessment import assessment
from meta_opt.problems.refinement.estimates import corrected, with_spread, with_stripes
from meta_opt.problems.refinement.front import best_for, loss_for
from meta_opt.problems.refinement.recombining import crossed, placements
from meta_opt.problems.refinement.stored import pack_designs, unpack_designs
from meta_opt.problems.refinement.stripes import stripe_coupling
from meta_opt.problems.refinement.verifying import verify
from meta_opt.solvers.periodic.board import solve_board
from meta_opt.solvers.periodic.layers import ALONG_Y, NORMAL
from meta_opt.study.coding import read_pair
from meta_opt.study.design.settings import PairSettings

ANY, TOLERANT = Goal(), Goal(within_tolerances=True)


def kept(name, **keys):
    cells, stack = read_pair(name)
    codes = quarter_of(coarsest(cells))[:, None]
    return verify(PairSettings(**keys), [(codes, stack)], "candidate", 0)[0]


def rms(values):
    return np.sqrt(np.mean(abs(values) ** 2))


@pytest.mark.slow
@pytest.mark.parametrize("wave", [NORMAL, ALONG_Y])
def test_stripes_give_most_of_a_chessboards_coupling(wave):
    """One cell is cut across, so that the two fields see unlike boards."""
    (cells, stack), freq_hz = read_pair("opposite_phase"), np.linspace(6e9, 18e9, 8)
    cells = coarsest(cells)
    cells[0, 17:23] = False
    stack = stack.with_corners("open")
    board = solve_board(*cells, freq_hz, stack, 4, "draft", wave)
    coupling = board.gamma - board.local.mean(axis=0)
    estimate = stripe_coupling(cells[:, None], stack, 4, freq_hz, wave)
    assert rms(coupling) > 0.02 and rms(estimate - coupling) < 0.3 * rms(coupling)


def test_moving_a_cell_keeps_its_reflection_and_the_rule_and_changes_the_coupling():
    pair = kept("opposite_phase")
    options = placements(pair.codes, P4M)
    moved = verify(pair.settings, [(each, pair.stack) for each in options], "", 0)
    assert len({each.key for each in moved}) == 4
    for each in moved:
        assert not rules.violations(each.codes, 1).any()
        assert not rules.seam_contacts(*each.codes).any()
        assert rms(each.gamma - pair.gamma) < 0.02
    first, *others = (with_stripes(each, ANY).stripes for each in moved)
    assert max(rms(each - first) for each in others) > rms(first) / 4


def test_a_cell_is_crossed_with_the_partner_that_cancels_it():
    good = kept("opposite_phase")
    blank = np.zeros_like(good.codes[0])
    starts = [(np.array([cell, blank]), good.stack) for cell in good.codes]
    poor, other = verify(good.settings, starts, "", 0)
    best = best_for(ANY, crossed(poor, [poor, other], ANY), 1)[0]
    assert np.array_equal(best.codes[0], good.codes[0])
    np.testing.assert_allclose(best.vectors, good.vectors)
    elsewhere = replace(other, stack=other.stack.with_film(50))
    assert not any(
        np.allclose(each.vectors, good.vectors) for each in crossed(poor, [poor, elsewhere], ANY)
    )


def test_an_estimate_is_corrected_by_the_most_like_design_that_was_solved():
    pairs = [with_stripes(kept(name), ANY) for name in ("opposite_phase", "published_stack")]
    solved = [
        replace(each, full_wave=(each.gamma.mean(axis=0) + each.stripes + rim)[::2])
        for each, rim in zip(pairs, (0.03, -0.02j), strict=True)
    ]
    *_, first, second = corrected([*solved, *pairs])
    np.testing.assert_allclose(first.correction, 0.03, atol=1e-3)
    np.testing.assert_allclose(second.correction, -0.02j, atol=1e-3)
    assert loss_for(ANY, first) == pytest.approx(loss_for(ANY, solved[0]), abs=1e-6)
    swapped = replace(pairs[0], codes=pairs[0].codes[::-1], vectors=pairs[0].vectors[::-1])
    measured = replace(pairs[0], rim=np.full(241, 0.01))
    np.testing.assert_allclose(corrected([solved[1], measured, swapped])[-1].correction, 0.01)


def test_a_design_with_no_estimate_comes_after_one_with_it_and_both_are_stored():
    plain = kept("published_stack", polish={"goals": [TOLERANT]})
    other = replace(plain, codes=~plain.codes, stripes=np.full(241, 0.5j), supercell=4)
    other = with_spread(other)
    assert best_for(ANY, [plain, other], 2) == [other, plain]
    batch = pack_designs([replace(each, predicted=each.gamma) for each in (plain, other)])
    first, second = unpack_designs(batch, plain.settings)
    assert first.stripes is first.spread is None and second.key == other.key
    np.testing.assert_allclose(second.spread, other.spread, atol=1e-7)
    np.testing.assert_allclose(second.stripes, other.stripes)


@pytest.mark.slow
def test_flips_within_the_tolerances_raise_what_90_percent_of_boards_keep():
    """By the assessment, which redraws etched cells and samples 4,000 boards."""
    keys = {"polish": {"goals": [TOLERANT], "flips": 4}, "full_wave": {"rounds": 0}}
    start = with_spread(kept("opposite_phase", **keys))
    (finished,) = jobs.finish(start, "finish", 0)
    before, after = (assessment(d)["tolerance"]["kept_by_90_percent_db"] for d in (start, finished))
    assert after > before + 0.2
    assert -loss_for(TOLERANT, start) == pytest.approx(before, abs=0.4)
    assert -loss_for(TOLERANT, finished) == pytest.approx(after, abs=0.4)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"supercells": [4, 5]},
            r"5 does not fit the panel of 48 x 48 cells.*\[1, 2, 3, 4, 6, 8, 12\]",
        ),
        ({"supercells": [4], "cells": 1}, "needs two cells"),
        ({"supercells": [4], "full_wave": {"rounds": 0}}, "full_wave.rounds"),
        (
            {"objectives": [{"maximise": "absorption"}], "polish": {"goals": [TOLERANT]}},
            "within_tolerances needs rcs_reduction_db",
        ),
    ],
)
def test_a_supercell_or_a_goal_that_cannot_work_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        PairSettings(**keys)
