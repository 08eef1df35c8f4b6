"""Time all that users call, on new small and large inputs, each beside its peer or its floor.

    python benchmarks/everything.py [WORD]...

It needs Debian's python3-openems. Words keep to the rows that have them.

A command's first time is that of a new process, and its second that of the same command
again in one process. So is a call's, after its imports.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np

COMMAND = Path(sys.executable).with_name("meta-opt")
AGAIN = """
import contextlib, io, json, sys, time
setup, job, repeats = json.loads(sys.argv[1])
with contextlib.redirect_stdout(io.StringIO()):
    exec(setup)
    times = []
    for again in range(repeats):
        start = time.perf_counter()
        exec(job)
        times.append(time.perf_counter() - start)
print(json.dumps(times))
"""
IN_PROCESS = "from meta_opt.cli.main import app"
CELLS = """
import numpy as np
from meta_opt.formats.patterns import read_pattern
from meta_opt.solvers.periodic.cell import solve_cells
small, large, many = read_pattern("20.txt"), read_pattern("320.txt"), np.load("many.npy")
few, dense, usual = (np.linspace(6e9, 18e9, count) for count in (5, 1001, 81))
"""
MODEL = CELLS + "from meta_opt.networks.model import load_model; model = load_model()\n"
BARE_NETWORK = (
    MODEL + "import torch; codes = torch.tensor(many[:, :40, :40]).float(); ohms = torch.ones(128)"
)
STEPS = """
network = model.predictors[0].requires_grad_()
adam = torch.optim.AdamW(network.parameters())
def step(): network(codes[:32], ohms[:32]).log().mean().backward(); adam.step()
"""
OPENEMS = (
    CELLS
    + """
import pathlib, subprocess
from meta_opt.formats.openems import openems_script
from meta_opt.geometry.stack import DEFAULT_STACK
pathlib.Path("cell.py").write_text(openems_script(small, DEFAULT_STACK, few))
def openems(): subprocess.run(["/usr/bin/python3", "cell.py"], capture_output=True, check=True)
"""
)
PLUGINS = """
import numpy as np, optuna
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.optimize import minimize
from pymoo.problems import get_problem
from meta_opt.optimisers.samplers import PymooSampler
optuna.logging.set_verbosity(optuna.logging.WARNING)
def sphere(trial): return sum(trial.suggest_float(f"x{k}", -1, 1) ** 2 for k in range(32))
def run(sampler, count, objective=sphere):
    optuna.create_study(sampler=sampler).optimize(objective, count)
"""
PAIR = """
from meta_opt.optimisers.plugins import OptunaObjective, PymooProblem
from meta_opt.problems.cell_contests import cell_problem
pair = cell_problem("pair"); x = pair.sample(100, np.random.default_rng())
"""
SPHERE = """
problems: [{function: sphere, options: {n_var: 32}}]
optimisers: [{optimiser: de, population: 100}]
seeds: 1
"""


def imports(libraries: str) -> tuple[str, str, str]:
    return f"importing {libraries}", "", f"import {libraries}"


def solving(count: int) -> tuple[str, str, str]:
    return "half as many on one core", CELLS, f"solve_cells(many[:{count // 2}], usual, threads=1)"


def lapack(size: int) -> tuple[str, str, str]:
    setup = (
        "import numpy as np; from scipy.linalg.lapack import csytrf\n"
        f"a = np.random.default_rng().random(({size}, 2 * {size}), 'f4').view('c8').T"
    )
    return "LAPACK's factorisation", setup, f"csytrf(a, lwork=64 * {size}, overwrite_a=True)"


def bare_pymoo(count: int) -> tuple[str, str, str]:
    job = f"minimize(get_problem('sphere', n_var=32), DE(100), ('n_eval', {count}))"
    return "pymoo, storing nothing", PLUGINS, job


NUMBA, TORCH = imports("numba, scipy.linalg"), imports("torch")
REPORT = imports("torch, optuna, matplotlib.figure")
COMMANDS = [
    ("--help", imports("typer")),
    ("study run rcs_pair --set sead=1", imports("typer, pydantic.main, ruamel.yaml")),
    ("study init --out new{again}.yaml", imports("typer, pydantic.main, ruamel.yaml")),
    ("study check rcs_pair", imports("torch, optuna, numba")),
    ("cell solve 20.txt --ghz 6:18:5", NUMBA),
    ("cell solve 320.txt --ghz 6:18:1001", NUMBA),
    ("cell export 20.txt --out a.gds", imports("gdstk, scipy.ndimage")),
    ("cell export 320.txt --out a.gds", imports("gdstk, scipy.ndimage")),
    ("array rcs 20.txt 20b.txt --ghz 6:18:5", NUMBA),
    ("array rcs 320.txt 320b.txt --ghz 6:18:1001", NUMBA),
    ("array rcs 20.txt 20b.txt --ghz 6:18:5 --endless", NUMBA),
    ("array rcs 40.txt 40b.txt --ghz 6:18:1001 --endless", NUMBA),
    ("array pattern 320.txt 320b.txt", NUMBA),
    ("array tolerance 20.txt 20b.txt --ghz 6:18:5", NUMBA),
    ("array tolerance 320.txt 320b.txt --ghz 6:18:1001", NUMBA),
    ("array export 20.txt 20b.txt --out a", imports("ezdxf, matplotlib.figure, scipy.ndimage")),
    ("array export 320.txt 320b.txt --out a", imports("ezdxf, matplotlib.figure, scipy.ndimage")),
    ("target solve small.obj --mhz 300", NUMBA),
    ("target solve large.obj --mhz 300", lapack(8008)),
    ("target mesh flexible-crosses --out a.obj", imports("scipy.interpolate")),
    ("spectrum show 5.csv", imports("numpy")),
    (
        "spectrum show 1001.s1p",
        ("scikit-rf's Network", "", "import skrf; skrf.Network('1001.s1p')"),
    ),
    (
        "spectrum show sweep.csv --trace w=7",
        (
            "numpy.loadtxt",
            "",
            "import numpy; numpy.loadtxt('sweep.csv', delimiter=',', skiprows=1)",
        ),
    ),
    ("spectrum measure 1001.s1p --plate 1001.s1p --plot a.png", imports("skrf, matplotlib.figure")),
    ("dataset generate default --count 1 --out one{again}.h5", NUMBA),
    ("dataset generate default --count 10000 --out all{again}.h5", solving(10_000)),
    (
        "dataset export default --count 10000 --out batch{again}",
        ("copying its files", "import shutil", "shutil.copytree('batch', f'copy{again}')"),
    ),
    (
        "dataset import own --gap-mm 0 --out own{again}.h5",
        (
            "numpy.loadtxt",
            "",
            "import glob, numpy\n"
            "for each in glob.glob('own/*.csv'): numpy.loadtxt(each, delimiter=',', skiprows=1)",
        ),
    ),
    ("surrogate predict 20.txt --ghz 6:18:5", TORCH),
    ("surrogate predict 80.txt --ghz 6:18:1001", TORCH),
    ("surrogate evaluate default --count 2000", solving(2000)),
    (
        "surrogate fine-tune default --dataset own.h5 --out tuned{again}",
        ("its network's steps alone", BARE_NETWORK + STEPS, "[step() for _ in range(12 * 26)]"),
    ),
    (
        "study run sphere.yaml --set budget.evaluations=100 --out few{again}",
        imports("optuna, pymoo.algorithms.soo.nonconvex.de, matplotlib.figure, scipy.stats"),
    ),
    (
        "study run sphere.yaml --set budget.evaluations=1000000 --out million{again}",
        bare_pymoo(10**6),
    ),
    ("study run inverse_design --out designed{again}", REPORT),
    ("study report inverse", REPORT),
    ("study export inverse", REPORT),
]
CALLS = [
    (
        "solve_cells: 20 x 20, 5 frequencies",
        CELLS,
        "solve_cells(small, few)",
        ("openEMS, 1/10 mm", OPENEMS, "openems()"),
    ),
    (
        "solve_cells: 320 x 320, 1,001 frequencies",
        CELLS,
        "solve_cells(large, dense)",
        ("as many pixels in small cells", CELLS, "solve_cells(many[:16], dense, threads=1)"),
    ),
    ("solve_cells: 10,000 cells", CELLS, "solve_cells(many, usual)", solving(10_000)),
    (
        "predict: one cell, 5 frequencies",
        MODEL,
        "model.predict(small, few)",
        ("the solver", CELLS, "solve_cells(small, few)"),
    ),
    (
        "predict: 10,000 cells",
        MODEL + "many = np.resize(many[model.is_familiar(many)], many.shape)",
        "model.predict(many, usual)",
        (
            "its network alone",
            BARE_NETWORK,
            "[model.predictors[0](each, ohms[: len(each)]) for each in 2 * codes.split(128)]",
        ),
    ),
    *(
        (
            f"Optuna: PymooSampler, {count:,} trials",
            PLUGINS,
            f"run(PymooSampler('nsga2', population=50), {count})",
            ("Optuna's NSGA-II", PLUGINS, f"run(optuna.samplers.NSGAIISampler(), {count})"),
        )
        for count in (100, 5000)
    ),
    (
        "Optuna: our pair, 300 trials",
        PLUGINS + PAIR,
        "run(PymooSampler('ga'), 300, OptunaObjective(pair))",
        ("evaluating one at a time", PLUGINS + PAIR, "[pair.evaluate(x[:1]) for _ in range(300)]"),
    ),
    *(
        (
            f"pymoo: our pair, {count:,} evaluations",
            PLUGINS + PAIR,
            f"minimize(PymooProblem(pair), GA(100), ('n_eval', {count}))",
            (
                "evaluating alone",
                PLUGINS + PAIR,
                f"[pair.evaluate(x) for _ in range({count // 100})]",
            ),
        )
        for count in (100, 10_000)
    ),
]
LONG_S = 5  # a job that takes longer is not repeated


def make_inputs() -> None:
    from meta_opt.datasets.importing import import_dataset
    from meta_opt.formats.obj import write_obj
    from meta_opt.formats.patterns import write_pattern
    from meta_opt.formats.spectra import spectrum_csv
    from meta_opt.formats.touchstone import write_touchstone
    from meta_opt.geometry.generators import Family, PatternSettings, random_codes
    from meta_opt.geometry.grading import Grading, plate
    from meta_opt.geometry.patterns import whole_cell
    from meta_opt.networks.recipe import Recipe
    from meta_opt.solvers.periodic.cell import solve_cells

    rng, freq_hz = np.random.default_rng(), np.linspace(6e9, 18e9, 1001)
    for side in (20, 40, 80, 320):
        settings = PatternSettings(
            code_pixels=side // 2, families=[Family(sigma_pixels=(side / 20,) * 2, fill=(0.4, 0.6))]
        )
        for name, code in zip(("", "b"), random_codes(settings, 8, 2, rng)[0], strict=True):
            write_pattern(f"{side}{name}.txt", whole_cell(code))
    many = whole_cell(random_codes(Recipe.find("default").dataset.patterns, 8, 10_000, rng)[0])
    np.save("many.npy", many)
    Path("own").mkdir()
    for k, gamma in enumerate(solve_cells(many[:1000], freq_hz, accuracy="draft")):
        np.save(f"own/{k}.npy", many[k])
        Path(f"own/{k}.csv").write_text(spectrum_csv(freq_hz, gamma))
    import_dataset("own", "own.h5")
    Path("5.csv").write_text(spectrum_csv(freq_hz[::250], gamma[::250]))
    write_touchstone("1001.s1p", freq_hz, gamma)
    rows = np.c_[
        np.arange(200).repeat(1001), np.tile(freq_hz / 1e9, 200), rng.random((200_200, 2)) / 2
    ]
    header = '"w [mm]","Freq [GHz]","re(S(1,1)) []","im(S(1,1)) []"'
    np.savetxt("sweep.csv", rows, "%.12g", ",", header=header, comments="")
    for name, largest_mm in (("small", 100), ("large", 20)):
        write_obj(f"{name}.obj", plate((1, 1), Grading(largest_mm=largest_mm)))
    Path("sphere.yaml").write_text(SPHERE)
    for line in (
        "study run inverse_design --out inverse",
        "target solve small.obj --mhz 300",
        "array rcs 20.txt 20b.txt --ghz 6 --endless",
    ):
        as_a_process(COMMAND, *line.split())  # these also compile any kernels that are not cached


def as_a_process(*words: object, status: int = 0) -> float:
    start = time.perf_counter()
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True)
    if done.returncode != status:
        sys.exit(f"{words} failed: {done.stderr}")
    return time.perf_counter() - start


def repeated(setup: str, job: str, repeats: int) -> list[float]:
    words = [sys.executable, "-c", AGAIN, json.dumps([setup, job, repeats])]
    return json.loads(subprocess.run(words, capture_output=True, check=True).stdout)


@cache
def beside(setup: str, job: str, is_repeated: bool) -> float:
    """With no setup, it is a new process: the least of two."""
    if setup:
        return repeated(setup, job, 1 + is_repeated)[-1]
    return min(as_a_process(sys.executable, "-c", job) for _ in range(2))


def show(
    name: str, first: float, again: float | None, other: tuple[str, str, str], ours: float
) -> None:
    theirs, second = beside(*other[1:], ours < LONG_S), "" if again is None else f"{again:.2g}"
    print(
        f"| {name} | {first:.3g} | {second} | {other[0]} | {theirs:.3g} | {ours / theirs:.2g} |",
        flush=True,
    )


def main(words: list[str]) -> None:
    make_inputs()
    print(
        "| Job | First, s | Again, s | Peer or floor | Its time, s | Ours over it |\n"
        + "|---" * 6
        + "|"
    )
    for line, other in COMMANDS:
        if not words or any(word in line for word in words):
            status, again = int("sead" in line), None
            first = as_a_process(COMMAND, *line.format(again="").split(), status=status)
            if first < LONG_S and not status:
                again = repeated(IN_PROCESS, f"app(f{line!r}.split(), standalone_mode=False)", 2)[1]
            show(f"`{line.partition(' --out')[0]}`", first, again, other, first)
    for name, setup, job, other in CALLS:
        if not words or any(word in name for word in words):
            times = repeated(setup, job, 1 if "10,000 " in name else 2)
            show(name, times[0], [*times, None][1], other, times[-1])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["META_OPT_CACHE"] = scratch
        main(sys.argv[1:])
