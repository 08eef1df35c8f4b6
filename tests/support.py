"""What several test modules share."""

import contextlib
import io
import json
import os
import re
import sqlite3
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from meta_opt.geometry import generators, rules
from meta_opt.geometry.patterns import whole_cell
from meta_opt.geometry.stack import Stack

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests" / "data"
COMMAND = str(Path(sys.executable).with_name("meta-opt"))

TWO_FILMS = Stack(
    period_mm=8,
    layers=[
        {"thickness_mm": 1.5, "eps_r": 2.2},
        {"sheet_ohms": "80+30j"},
        {"thickness_mm": 0.8, "eps_r": 3.4, "tan_delta": 0.01},
        {"sheet_ohms": 25},
        {"thickness_mm": 2, "eps_r": 1.1},
    ],
)

SMALL_STUDY = (
    "full_wave.rounds=0",
    "search={population: 16, generations: 4}",
    "polish={starts: 3, rounds: 2, steps: 30, goals: [{phase_error_deg: 45}, {sheet_ohms: 100}]}",
)
TINY_MODEL = (
    "dataset.accuracy=draft",
    "dataset.patterns.code_pixels=16",
    "network={latent: 4, vae_channels: [4, 4, 4], predictor_channels: [8, 8, 12], hidden: 16}",
    "training={samples: 256, epochs: 8, batch: 16, learning_rate: 0.01, test_samples: 32}",
)
TINY_CHANGES = (
    "changes={dataset: {accuracy: draft, sweep.count: 9, patterns.code_pixels: 16}, "
    "network: {latent: 4, vae_channels: [4, 4, 4], predictor_channels: [8, 8, 12], hidden: 16}, "
    "training: {samples: 128, epochs: 4, batch: 16, test_samples: 16}}"
)
TINY_SHEET = (
    "dataset.sheet.cells=[2, 2]",
    "dataset.sheet.surface={control_points: [3, 4], degree: [2, 3]}",
    "dataset.sheet.mesh={strips: 0, largest_mm: 80}",
    "dataset.theta_step_deg=5",
    "network={modes: 32, hidden: 16, channels: 8, encoder_layers: 1, heads: 2}",
    "training={samples: 40, test_samples: 10, epochs: 3, batch: 16, learning_rate: 0.01}",
)


def require(is_present, what):
    """Skips a test that lacks a program or a reference. In CI that is a failure."""
    if not is_present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def shared(path):
    """A file or folder of outside data, which lies beside the clone."""
    found = ROOT.parent / "shared" / path
    require(found.exists(), f"../shared/{path}")
    return found


def as_options(overrides):
    return [word for each in overrides for word in ("--set", each)]


def meta_opt(*words, cwd=None):
    return subprocess.run([COMMAND, *map(str, words)], capture_output=True, text=True, cwd=cwd)


def kill_when(condition, *words):
    """Start a command, and SIGKILL it as soon as `condition()` holds."""
    with subprocess.Popen(
        [COMMAND, *map(str, words)], stderr=subprocess.PIPE, text=True
    ) as process:
        while not condition():
            assert process.poll() is None, f"ended before the kill: {process.stderr.read()}"
            time.sleep(0.02)
        process.kill()
        process.stderr.read()  # ends only when the workers have gone too


TOY_CODE = """
import os, time
import numpy as np
from meta_opt.optimisers import loop
from meta_opt.problems.base import Objective, Space
from meta_opt.problems.searchable import SearchProblem

class Toy(SearchProblem):
    space, objectives = Space.box([-2] * 3, [2] * 3), (Objective("height", True),)

    def __init__(self, pause=0.0):
        self.pause, loop.CHUNK_S = pause, 0.05  # so that short runs are stored in many chunks

    def evaluate(self, x):
        if (x[:, 0] > 1.8).any():
            raise RuntimeError("<b>no mesh</b> & 100%")
        time.sleep(self.pause * len(x) * ("TOY_LOG" in os.environ))
        if "TOY_LOG" in os.environ:
            with open(os.environ["TOY_LOG"], "a") as log:
                log.write("." * len(x))
        return np.where(x[:, 1] > 1.8, np.nan, np.cos(5 * x).sum(axis=1) - (x * x).sum(axis=1))

    def gradient(self, x):
        return self.evaluate(x), -5 * np.sin(5 * x) - 2 * x
"""
TOY_STUDY = """
problems: [{function: "toy.py:Toy", options: {pause: 0.003}}]
optimisers: [adam, PSO, DE, tpe]
seeds: 5
budget: {evaluations: 150}
tuning: {trials: 2, seeds: 1, budget: {evaluations: 50}}
"""


def toy_study(folder):
    """A comparison that fails at some points. With TOY_LOG set, it is slow and logs each point."""
    (folder / "toy.py").write_text(TOY_CODE)
    (folder / "toy.yaml").write_text(TOY_STUDY)
    return folder / "toy.yaml"


def all_but_the_clock(folder, storage=None):
    """Everything that a comparison stored and reported."""
    import optuna

    from meta_opt.optimisers.evaluations import Evaluations
    from meta_opt.study.comparison_outcome import run_evaluations
    from meta_opt.study.folder import open_folder
    from meta_opt.study.storage.database import storage_url

    summary = json.loads((folder / "summary.json").read_text())
    del summary["tables"]["time"], summary["record"]["machines"]
    summary["tables"].pop("break_even", None)
    with open_folder(folder, storage) as store:
        runs = range(summary["evaluations"]["runs"])
        points = [Evaluations.joined(run_evaluations(store, run))[:-1] for run in runs]
    url, trials = storage_url(folder, storage), []
    for name in summary["optuna_studies"].values():
        some = optuna.load_study(study_name=name, storage=url).trials
        assert [each.number for each in some] == list(range(len(some)))
        some.sort(key=lambda each: each.user_attrs.get("run", each.number))
        trials += [(t.params, t.values, t.intermediate_values, t.user_attrs) for t in some]
    return summary, points, trials


def stored_batches(folder, kind):
    """How many a study has committed so far."""
    with (
        contextlib.suppress(sqlite3.Error),
        contextlib.closing(sqlite3.connect(f"file:{folder}/study.db?mode=ro", uri=True)) as db,
    ):
        query = "select count(*) from meta_opt_batches where kind = ?"
        return db.execute(query, (kind,)).fetchone()[0]
    return 0


def check_links(folder):
    """The report, after checking that it needs nothing from outside its folder."""
    page = (folder / "report.html").read_text("utf-8")
    for link in re.findall(r'(?:src|href)="([^"]*)"', page):
        assert link.startswith(("data:", "#")) or (folder / link).is_file()
    return page


def published_mse(a, b):
    """By the definition, apart from the product's code."""
    outputs = [
        np.array([abs(g), (1 + np.cos(np.angle(g))) / 2, (1 + np.sin(np.angle(g))) / 2])
        for g in (a, b)
    ]
    return ((outputs[0] - outputs[1]) ** 2).mean(axis=(0, -1))


def random_cell(seed, sigma_pixels=3, n=40):
    rng = np.random.default_rng(seed)
    code = generators.field_code(rng, n, rng.uniform(0.25, 0.75), sigma_pixels)
    return whole_cell(rules.repair(code, 1))


def read_spectrum(source):
    table = np.loadtxt(source, delimiter=",", skiprows=1, ndmin=2)
    return table[:, 0] * 1e9, table[:, 1] + 1j * table[:, 2]


def rasterised(gds_path, pixels, period_mm):
    """How many of a layout's polygons cover each pixel's centre."""
    import gdstk

    (cell,) = gdstk.read_gds(gds_path, unit=1e-3).cells
    centres = (np.arange(pixels) + 0.5) * period_mm / pixels
    points = [(x, y) for y in centres[::-1] for x in centres]
    covered = sum(
        (np.array(each.contain(*points), int) for each in cell.polygons), np.zeros(pixels**2, int)
    )
    return covered.reshape(pixels, pixels), cell.polygons


def in_process(*words):
    """The command's status, output and messages, without the time that its imports take."""
    from meta_opt.cli.main import main

    out, messages, status = io.StringIO(), io.StringIO(), 0
    with (
        mock.patch.object(sys, "argv", ["meta-opt", *map(str, words)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(messages),
    ):
        try:
            main()
        except SystemExit as ending:
            status = ending.code
    return subprocess.CompletedProcess(words, status, out.getvalue(), messages.getvalue())


def cst_export(freq_hz, gamma):
    rows = (
        f"{f / 1e9:.8f}\t{g.real:.12f}\t{g.imag:.12f}\n"
        for f, g in zip(freq_hz, gamma, strict=True)
    )
    labels = '#"Frequency / GHz"\t"SZmax(1),Zmax(1) [Re]"\t"SZmax(1),Zmax(1) [Im]"\n'
    return "#Parameters = {p=8}\n" + labels + "#" + "-" * 40 + "\n" + "".join(rows)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.S)
