"""What must hold of any finite panel, and what it refuses."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.polynomial.legendre import leggauss
from support import random_cell

from meta_opt import AccuracyWarning, FinitePanel, InputError, Panel, Stack, Wave
from meta_opt.geometry.panel import alternating
from meta_opt.solvers.finite import panel as finite
from meta_opt.solvers.finite.basis import Size
from meta_opt.solvers.finite.far_field import FarField
from meta_opt.solvers.finite.vertical import Column
from meta_opt.solvers.periodic import layers
from meta_opt.solvers.surface.directions import on_cuts

HOOK, BAR, PATCH = np.zeros((3, 8, 8), bool)
HOOK[1:7, 1:3] = HOOK[5:7, 1:8] = BAR[4:6] = PATCH[1:7, 1:7] = True
CELLS, CODING = [HOOK, BAR, PATCH], np.array([[0, 1, 2], [1, 1, 0]])
SLAB, HZ = {"thickness_mm": 2.5, "eps_r": 2.2}, 11e9
FILM = Stack(period_mm=10, layers=[{"sheet_ohms": 30}, SLAB])
PANEL = Panel.of(CODING, 2, 10)


@pytest.fixture(scope="module")
def solver():
    return FinitePanel(CELLS, PANEL, [HZ], FILM)


def seen(solver, directions_deg, wave=None, hz=HZ):
    return solver.far_fields([hz], lambda field: field.amplitudes(directions_deg), wave)[0]


@settings(max_examples=20)
@given(st.floats(2, 30), st.sampled_from(["metal", "open", {"sheet_ohms": 20}]), st.floats(0, 1))
def test_the_columns_modes_sum_to_the_layers_impedances(ghz, backing, share):
    lossy = {"thickness_mm": 1, "eps_r": 4, "tan_delta": 0.3}
    stack = FILM.replace(layers=[*FILM.layers, {"sheet_ohms": 0}, lossy], backing=backing)
    column = Column(stack, ghz * 1e9, 20)
    modes, k0 = column.layers(), column.k0
    on_films, local = (
        modes.tangential[column.films],
        modes.local[np.ix_(column.films, column.films)],
    )
    for k in (0.8 * share * k0, 2.2 * k0 + 3 * share):
        for kind, exact in enumerate(
            layers.mode_impedances(stack, np.array(k), np.array(k0))[::-1]
        ):
            weights = (modes.polarisation == kind) * k**2 / (k**2 - modes.squares)
            ours = 1j * k0 * (local + on_films * weights @ on_films.T)
            assert abs(ours - exact).max() < 0.005 * abs(exact).max()


@settings(max_examples=4)
@given(st.floats(0, 70), st.floats(0, 360), st.floats(0, 70), st.floats(0, 360), st.booleans())
def test_source_and_receiver_can_change_places(solver, theta, phi, other_theta, other_phi, is_te):
    def passed(source, receiver):
        """From one wave's own polarisation to the other's."""
        wave = Wave(source[0], source[1] - 180, is_te)
        turn = np.radians(receiver[1] - wave.phi_deg) * (-1 if is_te else 1)
        return seen(solver, np.array(receiver), wave) @ [np.cos(turn), np.sin(turn)]

    first, second = (theta, phi), (other_theta, other_phi)
    assert abs(passed(first, second) - passed(second, first)) < 0.005


@pytest.mark.slow
@pytest.mark.parametrize(("backing", "wave"), [("metal", Wave()), ("open", Wave(40, 30, True))])
def test_a_lossless_panel_scatters_what_it_takes_from_the_wave(backing, wave):
    solver = FinitePanel(CELLS, PANEL, [HZ], FILM.with_film(0).replace(backing=backing), wave=wave)
    cosines, weights = leggauss(24)
    sphere = on_cuts(np.arange(0, 360, 10), np.degrees(np.arccos(cosines)))
    mean_power = ((abs(seen(solver, sphere)) ** 2).sum(axis=-1) @ weights).mean() / 2
    forward = seen(solver, np.array([180 - wave.theta_deg, wave.phi_deg]))[0]
    in_wavelengths = PANEL.size_mm.area_mm2 * (HZ / 299.792458e9) ** 2
    extinction = 2 * forward.real * (-1 if wave.is_te else 1)  # the optical theorem
    assert extinction > 0.1
    assert 4 * np.pi * in_wavelengths * mean_power == pytest.approx(
        extinction, abs=2 * solver.change
    )


@pytest.mark.slow
def test_a_turned_panel_scatters_alike(solver):
    turned = FinitePanel(
        np.rot90(CELLS, axes=(1, 2)), Panel.of(np.rot90(CODING), 2, 10), [HZ], FILM
    )
    directions = on_cuts([0, 70, 200], [0, 25, 60])
    after = seen(turned, directions + np.array([0, 90]), Wave(30, 100))
    assert abs(after - seen(solver, directions, Wave(30, 10))).max() < 0.005


def test_the_largest_lobe_is_the_top_of_the_pattern(solver):
    wave, everywhere = Wave(25, 60), on_cuts(np.arange(0, 360, 4), np.arange(0, 90, 2))
    ((direction, top),) = solver.far_fields([HZ], FarField.largest_lobe, wave)
    assert top == pytest.approx(seen(solver, direction, wave), abs=1e-5)
    highest = np.linalg.norm(seen(solver, everywhere, wave), axis=-1).max()
    assert np.linalg.norm(top) == pytest.approx(highest, abs=2e-3)


def test_the_currents_lie_on_the_films_as_seen_from_the_lit_side(solver):
    (density,) = solver.currents(HZ)
    drawn = (
        np.block([[np.tile(CELLS[code], (2, 2)) for code in row] for row in CODING])
        .repeat(4, 0)
        .repeat(4, 1)
    )
    assert density.shape == drawn.shape and not density[~drawn].any()
    assert 1e-3 < density.mean() < 1e-2  # a metal plate has 2 / eta0
    (blocks,) = solver.currents(HZ, pixels=24)
    assert blocks.shape == (16, 24) and (blocks**2).mean() == pytest.approx((density**2).mean())


@pytest.mark.slow
def test_interpolated_frequencies_match_solved_ones():
    freq_hz, stages = np.linspace(8e9, 14e9, 61), []
    panel = Panel.of(alternating(2, 2), 4, 10)
    solver = FinitePanel(
        [HOOK, PATCH], panel, freq_hz, FILM, progress=lambda *at: stages.append(at)
    )
    swept = solver.specular(freq_hz)
    assert stages[-1] == ("Finite panel", 61, 61)
    solved = solver.monostatic(freq_hz[1::4], [Wave()])[:, 0].T
    assert abs(swept[:, 1::4] - solved).max() < 0.003
    with pytest.raises(InputError, match="set up for 8 to 14 GHz"):
        solver.specular([15e9])


@pytest.mark.slow
def test_a_panel_of_sixteen_kinds_scatters_as_its_mirror_image():
    sizes = [(y, x) for y in (2, 4, 6, 8) for x in (3, 5, 7, 8)]
    cells = np.array([np.pad(np.ones(size, bool), [(0, 8 - n) for n in size]) for size in sizes])
    coding, stack = (
        np.random.default_rng(0).permutation(16).reshape(4, 4),
        FILM.with_corners("open"),
    )
    given, mirrored = (
        FinitePanel(cells[..., ::step], Panel.of(coding[:, ::step], 2, 10), [HZ], stack)
        for step in (1, -1)
    )
    theta_deg = np.arange(-60, 61, 5)
    ours, image = seen(given, on_cuts(0, theta_deg)), seen(mirrored, on_cuts(0, -theta_deg))
    assert abs(ours - ours[:, ::-1]).max() > 0.05
    assert abs(abs(ours) - abs(image)).max() < given.change + mirrored.change < 0.02


@pytest.mark.slow
def test_standard_is_within_its_estimate_of_fine():
    panel = Panel.of(CODING, 5, 10)
    usual, fine = (FinitePanel(CELLS, panel, [HZ], FILM, each) for each in ("standard", "fine"))
    assert (
        abs(usual.specular([HZ]) - fine.specular([HZ])).max() < usual.change + fine.change < 0.014
    )


@pytest.mark.slow
def test_a_poor_basis_is_enlarged_or_warned_of(monkeypatch):
    cells = [np.roll(random_cell(seed, 2, n=16), (3, 5), (0, 1)) for seed in range(3)]
    stack = FILM.with_corners("open")
    right = FinitePanel(cells, PANEL, [HZ], stack).specular([HZ])
    poor = finite._LEVELS["standard"]._replace(size=Size(96, 0.9))
    monkeypatch.setitem(finite._LEVELS, "standard", poor)
    assert abs(FinitePanel(cells, PANEL, [HZ], stack).specular([HZ]) - right).max() < 0.01
    monkeypatch.setattr(finite, "_MOST_MODELS", 1)
    with pytest.warns(AccuracyWarning, match="good to"):
        assert abs(FinitePanel(cells, PANEL, [HZ], stack).specular([HZ]) - right).max() > 0.01


@pytest.mark.slow
def test_contacts_between_unlike_cells_are_asked_about():
    cells, panel = (
        [np.ones((2, 2), bool), np.zeros((2, 2), bool)],
        Panel.of(alternating(4, 4), 1, 10),
    )
    stack = FILM.with_film(10).replace(backing="open")
    with pytest.raises(InputError, match="corner alone in the panel"):
        FinitePanel(cells, panel, [2e9], stack)
    joined, apart = (
        abs(FinitePanel(cells, panel, [2e9], stack.with_corners(each), "draft").specular([2e9])[0])
        for each in ("joined", "open")
    )
    assert joined > 1.5 * apart  # one large conductor is far more polarisable than its parts


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"freq_hz": [0, 9e9]}, "start above 1.25 GHz"),
        ({"freq_hz": np.linspace(6e9, 9e9, 2002)}, "at most 2,001"),
        ({"panel": Panel.of(alternating(64, 64), 64, 10)}, "4096 x 4096 cells is too large"),
        ({"panel": Panel.of(alternating(), 1, 8)}, "stack's differs"),
        ({"cells": CELLS[:2]}, "code 2 has no cell"),
        ({"cells": [np.eye(300, dtype=bool)] * 3}, "300 pixels"),
        ({"stack": FILM.replace(layers=[*FILM.layers, SLAB | {"thickness_mm": 400}])}, "too thick"),
        ({"accuracy": "best"}, "accuracy must be"),
    ],
)
def test_what_is_past_a_limit_is_refused(changes, words):
    with pytest.raises(InputError, match=words):
        FinitePanel(**{"cells": CELLS, "panel": PANEL, "freq_hz": [HZ], "stack": FILM} | changes)


def test_cells_that_need_more_memory_than_is_free_are_refused(monkeypatch):
    monkeypatch.setattr("meta_opt.solvers.finite.neighbours.available_bytes", lambda: 10**7)
    with pytest.raises(InputError, match="GB of memory as a finite panel"):
        FinitePanel(CELLS, PANEL, [HZ], FILM, "draft")
