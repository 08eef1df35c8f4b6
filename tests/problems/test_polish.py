import numpy as np
import pytest
from support import random_cell

from meta_opt.formats.layout import Layout
from meta_opt.formats.rule_report import check_layout
from meta_opt.geometry import rules
from meta_opt.geometry.panel import Panel, alternating
from meta_opt.geometry.patterns import quarter_of, whole_cell
from meta_opt.geometry.stack import DEFAULT_STACK
from meta_opt.problems.refinement import jobs
from meta_opt.problems.refinement.assessment import assessment
from meta_opt.problems.refinement.front import ranked_designs, values_of
from meta_opt.problems.refinement.verifying import verify
from meta_opt.solvers.periodic.iteration import krylov
from meta_opt.study.design.settings import PairSettings

START = quarter_of(np.array([[random_cell(1)], [random_cell(2)]])), DEFAULT_STACK.with_film(25)


def reduction_db(pair):
    return pair.figures["rcs_reduction_db"]


@pytest.mark.slow
@pytest.mark.parametrize("min_feature_mm", [0.2, 0.3, 0.5])
def test_polishing_improves_a_pair_and_keeps_the_rule(min_feature_mm):
    settings = PairSettings(
        min_feature_mm=min_feature_mm,
    )
    (start,) = verify(settings, [START], "candidate", 0)
    (polished,) = jobs.polish([start], None, "polish 1", 0)
    (finished,) = jobs.finish(polished, "finish", 0) or [polished]
    assert reduction_db(polished) > max(13, reduction_db(start) + 3)
    assert reduction_db(finished) >= reduction_db(polished) - 0.05  # it samples the band
    width = rules.width_in_pixels(min_feature_mm, 8, finished.codes.shape[-1])
    assert not rules.violations(finished.codes, width).any()
    assert (finished.codes == finished.codes.swapaxes(2, 3)).all()
    layout = Layout.of(list(whole_cell(finished.codes)), Panel.of(alternating()))
    assert check_layout(layout, min_feature_mm)[0].passes


def test_a_failed_solve_carries_its_reason_and_is_never_reported(monkeypatch):
    settings = PairSettings()
    (sound,) = verify(settings, [START], "candidate", 0)
    monkeypatch.setattr(krylov, "RESTARTS", (1,))
    failed = verify(settings, [START], "candidate", 0)
    failed += jobs.polish([sound], None, "polish 1", 0)
    assert all("did not converge" in pair.failure for pair in failed)
    assert [design.trial for design in ranked_designs([*failed, sound])] == [2]


@pytest.mark.slow
@pytest.mark.parametrize("asked", [{"angles_deg": [60]}, {"tolerances": {"optimise": True}}])
def test_an_angle_or_a_worst_case_in_the_objective_is_what_improves(asked):
    """By the assessment, which shares neither the polish's grid nor its model of etching.

    One descent's end turns on rounding, and so on the processor. This takes the mean of three.
    """
    codes = [*START[0][:, None], quarter_of(random_cell(0))[None, None]]
    found = []
    for keys in ({}, asked):
        settings = PairSettings(polish={"steps": 60}, **keys)
        starts = verify(settings, [(each, DEFAULT_STACK) for each in codes], "", 0)
        designs, figures = jobs.polish(starts, None, "polish 1", 0), []
        for notes in (assessment(design) for design in designs):
            oblique = min(np.min(notes["angles"][name][-1]) for name in ("te", "tm"))
            figures.append(
                oblique if "angles_deg" in asked else notes["tolerance"]["worst_case_db"]
            )
        found.append(np.mean(figures))
    assert found[1] > found[0] + 0.3
    assert np.mean([values_of(each)[0] for each in designs]) == pytest.approx(found[1], abs=0.5)
