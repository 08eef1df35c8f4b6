import numpy as np

from meta_opt.optimisers.gradient import LatentGradient
from meta_opt.optimisers.settings import GradientSettings
from meta_opt.problems.base import Space

BOX = Space(("a", "b"), np.full(2, -3.0), np.full(2, 3.0), {})
STARTS = np.random.default_rng(0).uniform(-3, 3, (6, 2))


def descend(gradient, **settings):
    return LatentGradient(BOX, gradient, STARTS, GradientSettings(**settings)).ask()


def bowl(centre, calls):
    def gradient(x):
        calls.append(len(x))
        return ((x - centre) ** 2).sum(axis=1), 2 * (x - centre)

    return gradient


def test_starts_leave_the_batch_at_the_threshold():
    calls = []
    best = descend(bowl([1, -2], calls), threshold=1e-4)
    assert (((best - [1, -2]) ** 2).sum(axis=1) <= 1e-4).all()
    assert calls[0] == 6 > calls[-1]
    assert len(calls) < 500


def test_it_stays_in_the_box_and_within_its_iterations():
    calls = []
    np.testing.assert_allclose(
        descend(bowl([5, 0], calls), iterations=300), [[3, 0]] * 6, atol=1e-3
    )
    assert len(calls) == 300


def test_it_returns_the_best_point_and_not_the_last():
    def uphill(x):
        return ((x - STARTS) ** 2).sum(axis=1) + 1, np.ones_like(x)

    assert np.array_equal(descend(uphill, iterations=20), STARTS)


def test_a_start_that_fails_does_not_spoil_the_rest():
    def gradient(x):
        cost, slope = bowl([1, -2], [])(x)
        broken = (x == STARTS[0]).all(axis=1)
        cost[broken], slope[broken] = np.nan, np.nan
        return cost, slope

    np.testing.assert_allclose(descend(gradient), [STARTS[0], *[[1, -2]] * 5], atol=2e-3)
