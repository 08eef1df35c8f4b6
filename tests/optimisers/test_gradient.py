import numpy as np
import pytest
import torch

from meta_opt.optimisers.base import OptimiserConfig
from meta_opt.optimisers.gradient import Adam, WholeDescents
from meta_opt.problems.base import Space

BOX = Space.box([-3, -3], [3, 3])
STARTS = np.random.default_rng(0).uniform(-3, 3, (6, 2))
CONFIG = OptimiserConfig(BOX, 1, 6, 0, starts=STARTS)


def descend(gradient, iterations=500, threshold=1e-6):
    return WholeDescents(CONFIG, gradient, [iterations], 0.01, threshold).ask()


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
    np.testing.assert_allclose(descend(bowl([5, 0], calls), 300), [[3, 0]] * 6, atol=1e-3)
    assert len(calls) == 300


def test_it_returns_the_best_point_and_not_the_last():
    def uphill(x):
        return ((x - STARTS) ** 2).sum(axis=1) + 1, np.ones_like(x)

    assert np.array_equal(descend(uphill, 20), STARTS)


def test_a_start_that_fails_does_not_spoil_the_rest():
    def gradient(x):
        cost, slope = bowl([1, -2], [])(x)
        broken = (x == STARTS[0]).all(axis=1)
        cost[broken], slope[broken] = np.nan, np.nan
        return cost, slope

    np.testing.assert_allclose(descend(gradient), [STARTS[0], *[[1, -2]] * 5], atol=2e-3)


@pytest.mark.parametrize("has_slopes", [True, False])
def test_it_steps_as_torchs_adam_does_and_then_restarts(has_slopes):
    ours, gradient = Adam(CONFIG, 30, 0.01), bowl([0.1, -0.2], [])
    x = torch.tensor(STARTS)
    theirs = torch.optim.Adam([x], 0.06, betas=(0.9, 0.99), eps=1e-12)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(theirs, 30, 0.06 * 0.02)
    for _ in range(30):
        np.testing.assert_allclose(ours.ask(), x, atol=1e-9 if has_slopes else 2e-3)
        for _ in range(1 if has_slopes else 2):
            cost, slope = gradient(ours.ask())
            ours.tell(cost[:, None], slope if has_slopes else None)
        x.grad = torch.tensor(gradient(x.numpy())[1])
        theirs.step()
        schedule.step()
    assert (abs(ours.ask() - x.numpy()).max(axis=1) > 0.1).all()
