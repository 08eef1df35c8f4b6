"""What several test modules share."""

import contextlib
import re
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from meta_opt.geometry import generators, rules
from meta_opt.geometry.patterns import whole_cell

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests" / "data"
COMMAND = str(Path(sys.executable).with_name("meta-opt"))

SMALL_STUDY = (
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
