import io

import numpy as np
import pytest
from support import ROOT, in_process

from meta_opt.errors import InputError
from meta_opt.formats.measurements import Level, join_bands, read_simulation
from meta_opt.formats.spectra import read_spectrum, resampled

HORNS = ((5.8, 8.2, 25), (8.2, 12.4, 43), (12.4, 18, 57))


def level(ghz, db):
    return Level("a", np.array(ghz) * 1e9, np.array(db, float))


def test_three_horns_of_unlike_gain_give_the_panel_back(tmp_path):
    design = ROOT / "studies" / "designs" / "published_stack"
    truth, words = read_simulation(design), []
    for k, (start, stop, count) in enumerate(HORNS):
        ghz = np.linspace(max(start, 6), stop, count)
        plate = 20 * np.log10(ghz) + 7 * k + np.sin(9 * ghz)
        panel = plate + 20 * np.log10(abs(resampled(truth, ghz * 1e9)))
        np.savetxt(
            tmp_path / f"{k}.csv", np.c_[ghz, panel], header="Freq (GHz);RCS (dBsm)", delimiter=";"
        )
        np.savetxt(
            tmp_path / f"p{k}.txt", np.c_[ghz * 1e3, 10 ** (plate / 10)], header="MHz RCS[m^2]"
        )
        words = [tmp_path / f"{k}.csv", *words, "--plate", tmp_path / f"p{k}.txt"]
    done = in_process(
        "spectrum", "measure", *words, "--simulation", design, "--plot", tmp_path / "a.svg"
    )
    ghz, reduction, bands = np.loadtxt(io.StringIO(done.stdout), delimiter=",", skiprows=1).T
    np.testing.assert_allclose(10 ** (-reduction / 20), abs(resampled(truth, ghz * 1e9)), atol=1e-6)
    assert ghz[bands == 2].tolist() == [8.2, 12.4] and len(ghz) == 25 + 43 + 57 - 2
    assert "simulation 0.00 dB" in done.stderr and "simulated" in (tmp_path / "a.svg").read_text()
    (tmp_path / "joined.csv").write_text(done.stdout)
    np.testing.assert_allclose(
        read_spectrum(tmp_path / "joined.csv").gamma, 10 ** (-reduction / 20)
    )


def test_an_overlap_averages_powers_on_both_grids_and_a_gap_stays_empty():
    joined = join_bands([level([1, 3], [0, 0]), level([2, 4], [10, 10]), level([9], [3])])
    assert (joined.freq_hz / 1e9).tolist() == [1, 2, 3, 4, 9]
    np.testing.assert_allclose(10 ** (joined.db / 10), [1, 5.5, 5.5, 10, 10**0.3])


def test_a_plate_may_span_several_bands_or_come_in_pieces_but_must_cover_them():
    sweeps = [level([1, 2], [0, 0]), level([3, 5], [0, 0])]
    assert join_bands(sweeps, [level([1, 5], [10, 50])]).db == pytest.approx([-10, -20, -30, -50])
    pieces = [level([1, 4], [10, 10]), level([4, 6], [20, 20])]
    assert join_bands(sweeps, pieces).db == pytest.approx([-10, -10, -10, -20])
    with pytest.raises(InputError, match="no sweep of the plate covers 5 to 5 GHz"):
        join_bands(sweeps, pieces[:1])
