import numpy as np
import pytest
from support import random_cell

from meta_opt.geometry import rules
from meta_opt.geometry.patterns import quarter_of
from meta_opt.problems import pair_jobs
from meta_opt.problems.pair_settings import PairSettings
from meta_opt.report.front import solved_designs
from meta_opt.solvers.periodic import sweep

CODES = quarter_of(np.array([random_cell(1), random_cell(2)]))


def reduction_db(pair):
    return pair.figures["rcs_reduction_db"]


@pytest.mark.parametrize("min_feature_mm", [0.2, 0.3, 0.5])
def test_polishing_improves_a_pair_and_keeps_the_rule(min_feature_mm):
    settings = PairSettings(
        min_feature_mm=min_feature_mm,
    )
    (start,) = pair_jobs.verify(settings, [(CODES, 25)], "candidate", 0)
    (polished,) = pair_jobs.polish(settings, [start], None, "polish 1", 0)
    (finished,) = pair_jobs.finish(settings, polished, "finish", 0) or [polished]
    assert reduction_db(polished) > max(13, reduction_db(start) + 3)
    assert reduction_db(finished) >= reduction_db(polished) - 0.05  # it samples the band
    width = rules.width_in_pixels(min_feature_mm, 8, finished.codes.shape[-1])
    assert not rules.violations(finished.codes, width).any()
    assert (finished.codes == finished.codes.swapaxes(1, 2)).all()


def test_a_failed_solve_carries_its_reason_and_is_never_reported(monkeypatch):
    settings = PairSettings()
    (sound,) = pair_jobs.verify(settings, [(CODES, 25)], "candidate", 0)
    monkeypatch.setattr(sweep, "_RESTARTS", (1,))
    failed = pair_jobs.verify(settings, [(CODES, 25)], "candidate", 0)
    failed += pair_jobs.polish(settings, [sound], None, "polish 1", 0)
    assert all("did not converge" in pair.failure for pair in failed)
    assert [design.trial for design in solved_designs([*failed, sound], settings)] == [2]
