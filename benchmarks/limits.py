"""Input past each limit, under a cap of 2 GB; and the cost of ten times the usual input.

python benchmarks/limits.py past|growth
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from meta_opt.formats.spectra import spectrum_csv
from meta_opt.geometry.generators import PatternSettings, random_codes
from meta_opt.geometry.patterns import whole_cell

COMMAND, CAP = Path(sys.executable).with_name("meta-opt"), 2 * 10**9
BOMB = "a: &a [1, 1, 1, 1, 1, 1, 1, 1, 1]\n" + "".join(
    f"{new}: &{new} [{', '.join([f'*{old}'] * 9)}]\n"
    for old, new in zip("abcdefghij", "bcdefghijk", strict=True)
)
MERGES = "a0: &a0 {k0: 1}\n" + "".join(
    f"a{k}: &a{k} {{<<: [*a{k - 1}, *a{k - 1}], k{k}: 1}}\n" for k in range(1, 900)
)


def indented(text: str) -> str:
    return "".join(f"  {line}\n" for line in text.splitlines())


def rows(count: int, form: str) -> str:
    return "".join(form.format(1 + k * 1e-4) for k in range(count))


PAST = {
    "YAML size": ("study check a.yaml", lambda: "# x\n" * 10**7),
    "YAML nesting": ("study check a.yaml", lambda: "seed: " + "[" * 40_000),
    "YAML aliases": ("study check a.yaml", lambda: "model: auto\nchanges:\n" + indented(BOMB)),
    "YAML aliases as a name": (
        "study check a.yaml",
        lambda: "changes:\n" + indented(BOMB) + "problem: *k\n",
    ),
    "YAML aliases as a film": (
        "cell solve ok.txt --stack a.yaml",
        lambda: "period_mm: 8\nlayers:\n- sheet_ohms:\n" + indented(indented(BOMB)),
    ),
    "YAML aliases as a key": ("study check a.yaml", lambda: BOMB + "? *k\n: 1\n"),
    "YAML merges": ("study check a.yaml", lambda: MERGES),
    "Pattern, text": ("cell solve a.txt", lambda: ("01" * 1000 + "\n") * 2000),
    "Pattern, PNG": ("cell solve a.png", lambda: Image.new("1", (30_000, 30_000))),
    "Frequencies": ("cell solve ok.txt --ghz 1:2:1000000000", None),
    "Spectrum size": ("spectrum show a.csv", lambda: "1,0\n" * 12 * 10**6),
    "Spectrum lines": ("spectrum show a.csv", lambda: "GHz,dB\n" + "1,0\n" * 9 * 10**6),
    "Spectrum, one line": (
        "spectrum show a.csv",
        lambda: "GHz" + ",dB" * 9 * 10**6 + "\n1" + ",0" * 10**6,
    ),
    "Spectrum, one row": ("spectrum show a.csv", lambda: "GHz,dB\n1" + ",10" * 13 * 10**6),
    "Spectrum frequencies": (
        "spectrum show a.csv",
        lambda: "GHz,re,im\n" + rows(590_000, "{:.4f},0.1,0.2\n"),
    ),
    "Touchstone frequencies": (
        "spectrum show a.s2p",
        lambda: "# GHz S RI\n" + rows(590_000, "{:.4f}" + " 0.125" * 8 + "\n"),
    ),
    "Spectrum traces": ("spectrum show a.csv", lambda: "GHz,dB\n1,0\n" * 290_000),
    "Manifest rows": (
        "dataset import a.csv --out a.h5",
        lambda: "pattern,spectrum\n" + "a,b\n" * 9 * 10**6,
    ),
    "Mesh size": ("target solve a.obj --mhz 300", lambda: "v 0 0 0\n" * 7 * 10**6),
    "Mesh triangles": (
        "target solve a.obj --mhz 300",
        lambda: "v 0 0 0\n" + "f 1 1 1\n" * 6 * 10**6,
    ),
    "Mesh, one face": ("target solve a.obj --mhz 300", lambda: "v 0 0 0\nf" + " 11" * 16 * 10**6),
    "Dataset samples": ("dataset generate default --count 1000000000 --out a.h5", None),
    "Population": ("study run rcs_pair --set search.population=1000000", None),
    "Panel": ("array rcs ok.txt ok.txt --panel 999x999", None),
}


def run(line: str, cap: int = resource.RLIM_INFINITY) -> tuple[int, str, str]:
    """The status, the cost, and the last message."""
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as messages:
        process = subprocess.Popen(
            ["timeout", "60", COMMAND, *line.split()],
            stdout=subprocess.DEVNULL,
            stderr=messages,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (cap, cap)),
        )
        process.wait()
        messages.seek(0)
        said = messages.read().splitlines()
    return process.returncode, f"{time.perf_counter() - start:5.2f} s", "".join(said[-1:])


def past() -> None:
    Path("ok.txt").write_text("1")
    for name, (line, make) in PAST.items():
        for file in [each for each in line.split() if each.startswith("a.")][: bool(make)]:
            made = make()
            made.save(file) if isinstance(made, Image.Image) else Path(file).write_text(made)
            del made
        status, cost, said = run(line, CAP)
        is_refused = status == 1 and said.startswith("error: ")
        print(
            f"{name:24} {cost} {'refused' if is_refused else 'NOT REFUSED'}: {said[7:110]}",
            flush=True,
        )


def growth() -> None:
    import tracemalloc

    from meta_opt.datasets.importing import import_dataset
    from meta_opt.formats.obj import read_obj, write_obj
    from meta_opt.formats.patterns import read_pattern, write_pattern
    from meta_opt.formats.spectra import read_spectrum
    from meta_opt.geometry.grading import Grading, plate

    def sweep(scale: int):
        lines = "".join(
            rows(1001, f"{k},{{:.4f}},-3.12345678901,45.12345678901\n") for k in range(20 * scale)
        )
        Path("a.csv").write_text(
            '"w [mm]","Freq [GHz]","dB(S(1,1)) []","ang_deg(S(1,1)) [deg]"\n' + lines
        )
        return lambda: read_spectrum("a.csv", "w=3")

    def touchstone(scale: int):
        Path("a.s2p").write_text(
            "# GHz S RI\n" + rows(5001 * scale, "{:.4f}" + " 0.125" * 8 + "\n")
        )
        return lambda: read_spectrum("a.s2p")

    def pattern(scale: int):
        write_pattern("a.txt", np.ones((round(160 * scale**0.5),) * 2))
        return lambda: read_pattern("a.txt")

    def mesh(scale: int):
        write_obj("a.obj", plate((1, 1), Grading(largest_mm=30 / scale**0.5)))
        return lambda: read_obj("a.obj")

    def cells(scale: int):
        (folder := Path(f"cells{scale}")).mkdir()
        text = spectrum_csv(np.linspace(6e9, 18e9, 1001), np.full(1001, 0.5j))
        for k, code in enumerate(
            random_codes(PatternSettings(), 8, 100 * scale, np.random.default_rng())[0]
        ):
            np.save(folder / f"{k}.npy", whole_cell(code))
            (folder / f"{k}.csv").write_text(text)
        return lambda: import_dataset(folder, folder / "a.h5", gap_mm=0)

    for make in (sweep, touchstone, pattern, mesh, cells):
        costs = []
        for scale in (1, 10):
            job = make(scale)
            tracemalloc.start()
            job()
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            start = time.perf_counter()
            job()
            costs.append((time.perf_counter() - start, peak / 1e6))
        print(
            f"{make.__name__:11}",
            *(f"{s:7.3f} s {mb:6.1f} MB" for s, mb in costs),
            sep="   ",
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        {"past": past, "growth": growth}[sys.argv[1]]()
