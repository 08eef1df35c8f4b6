"""The batch path beside stock Optuna and bare pymoo, on a sphere of 32 parameters.

python benchmarks/batch_path.py rate | million [OPTIMISER] | dashboard | plugins
"""

import io
import itertools
import sqlite3
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from shutil import which
from subprocess import DEVNULL, PIPE, Popen

import numpy as np
import optuna
import psutil
from commands import COMMAND, run
from playwright.sync_api import sync_playwright
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.algorithms.soo.nonconvex.random_search import RandomSearch
from pymoo.optimize import minimize
from pymoo.problems import get_problem

from meta_opt.optimisers.plugins import OptunaObjective, PymooProblem
from meta_opt.optimisers.samplers import LatentGradientSampler, PymooSampler
from meta_opt.problems.cell_contests import cell_problem
from meta_opt.study.run import run_study
from meta_opt.study.settings import Study

VARIABLES, POPULATION = 32, 100
FILE = f"""
problems: [{{function: sphere, options: {{n_var: {VARIABLES}}}}}]
optimisers: [{{optimiser: ga, population: {POPULATION}}}]
seeds: 1
budget: {{evaluations: 100000}}
"""


def sphere(trial: optuna.Trial) -> float:
    return sum((trial.suggest_float(f"x{k}", 0, 1) - 0.5) ** 2 for k in range(VARIABLES))


def a_second(count: int, job, *arguments, **keywords) -> float:
    start = time.perf_counter()
    job(*arguments, **keywords)
    return count / (time.perf_counter() - start)


def rate(folder: str) -> None:
    """Sustained is from the first stored chunk to the last; whole adds start-up and the report."""
    count, sampler = 100_000, optuna.samplers.RandomSampler(0)  # its quickest
    study = optuna.create_study(storage=f"sqlite:///{folder}/stock.db", sampler=sampler)
    stock = a_second(300, study.optimize, sphere, 300)
    print(f"stock study.optimize on SQLite: {stock:.1f} a second")
    problem, marks = get_problem("sphere", n_var=VARIABLES), []

    def progress(stage: str, percent: int, _: int) -> None:
        if stage.startswith("Comparing") and percent:
            marks.append((percent / 100 * count, time.perf_counter()))

    for name, kind in {"ga": GA, "pso": PSO, "random": RandomSearch}.items():
        bare = a_second(count, minimize, problem, kind(POPULATION), ("n_eval", count), seed=0)
        changes = [f"optimisers.0.optimiser={name}", f"budget.evaluations={count}"]
        ours, marks[:] = Study.find(f"{folder}/a.yaml", changes), []
        whole = a_second(count, run_study, ours, f"{folder}/{name}", progress=progress)
        sustained = np.divide(*np.subtract(marks[-1], marks[0]))
        print(f"{name}: bare pymoo {bare:,.0f} a second")
        for how, found in (("sustained", sustained), ("whole", whole)):
            # Our random search is not pymoo's, so the two give no ratio.
            ratio = "" if name == "random" else f": {found / bare:.2f} x bare"
            print(f"  {how} {found:,.0f} a second{ratio}")


@contextmanager
def memory_log(process: psutil.Popen):
    """The memory of a command with its workers, twice a second."""
    log = []

    def watch() -> None:
        while process.poll() is None:
            sizes = (each.memory_info().rss for each in [process, *process.children()])
            with suppress(psutil.Error):
                log.append(sum(sizes))
            time.sleep(0.5)

    thread = threading.Thread(target=watch)
    thread.start()
    yield log
    thread.join()


def million(folder: str, optimiser: str = "de") -> None:
    """One command. Each tenth is timed by the clock on the wall, and by the run's own."""
    line = f"study run a.yaml --set optimisers.0.optimiser={optimiser} --set budget.evaluations="
    words = [COMMAND, *f"{line}1000000".split()]
    start, marks = time.perf_counter(), []
    process = psutil.Popen(words, cwd=folder, stdout=DEVNULL, stderr=DEVNULL)
    database = Path(folder, "runs", "a", "study.db")
    with memory_log(process) as log:
        for count, clock in stored_counts(database, process):
            if count >= 100_000 * len(marks):
                marks.append((count, time.perf_counter(), clock, log[-1]))
    print(f"{time.perf_counter() - start:.0f} s, {database.stat().st_size / 1e6:.0f} MB on disk")
    for before, after in itertools.pairwise(np.array(marks)):
        count, wall, clock, _ = after - before
        print(
            f"to {after[0]:9,.0f}: {1e6 * wall / count:5.1f} µs each, of which storing "
            f"{1e6 * (wall - clock) / count:4.1f}; {after[3] / 1e6:4.0f} MB"
        )
    seconds = dashboard_seconds(database.parent, "a-sphere")
    print(f"The dashboard shows it {seconds:.1f} s after a click")
    print(run(folder, f"{line}1000100"), "(resuming)")


def dashboard(folder: str) -> None:
    """A pair study publishes the most trials, of the most parameters, however long its search."""
    run(folder, "study run rcs_pair.yaml --out pair --set polish.rounds=0 --set full_wave.rounds=0")
    seconds = dashboard_seconds(Path(folder, "pair"), "rcs_pair-predicted")
    print(f"The dashboard shows it {seconds:.1f} s after a click")


def stored_counts(database: Path, process: psutil.Popen):
    """The evaluations in the database and the run's clock, each time that more arrive."""
    count = rows = 0
    query = "select arrays from meta_opt_batches where kind = 'searched' and number = ?"
    while True:
        is_running, row = process.poll() is None, None
        with (
            suppress(sqlite3.Error),
            closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as db,
        ):
            row = db.execute(query, (rows,)).fetchone()
        if row:
            clock = np.load(io.BytesIO(row[0]))["seconds"]
            count, rows = count + len(clock), rows + 1
            yield count, clock[-1]
        elif not is_running:
            return
        else:
            time.sleep(0.05)


def dashboard_seconds(folder: Path, name: str) -> float:
    """From the click on a study's name until its plot is drawn, in a browser with no cache."""
    words = [COMMAND, "study", "dashboard", folder, "--port", "0"]
    with (
        Popen(words, stdout=PIPE, stderr=DEVNULL, text=True) as server,
        sync_playwright() as driver,
    ):
        try:
            url, quiet = server.stdout.readline().strip(), ["--disable-background-networking"]
            page = driver.chromium.launch(executable_path=which("chromium"), args=quiet).new_page()
            page.route(lambda address: not address.startswith(url), lambda route: route.abort())
            page.goto(url)
            page.get_by_text(name).wait_for()
            start = time.perf_counter()
            page.get_by_text(name).click()
            page.locator(".scatterlayer .point").first.wait_for(state="attached")
            return time.perf_counter() - start
        finally:
            server.terminate()


def plugins(folder: str) -> None:
    """In memory: the samplers on the sphere, then the pair through each stock interface."""
    samplers = {
        "RandomSampler": optuna.samplers.RandomSampler(0),
        "NSGAIISampler": optuna.samplers.NSGAIISampler(seed=0),
        "PymooSampler nsga2": PymooSampler("nsga2", population=50, seed=0),
        "CmaEsSampler": optuna.samplers.CmaEsSampler(seed=0),
        "PymooSampler cmaes": PymooSampler("cmaes", seed=0),
        "LatentGradientSampler": LatentGradientSampler(seed=0),
    }
    for name, sampler in samplers.items():
        study = optuna.create_study(sampler=sampler)
        rates = [a_second(count, study.optimize, sphere, count) for count in (500, 4500)]
        print("{:7,.0f} trials a second, then {:,.0f} up to 5,000:".format(*rates), name)
    problem = cell_problem("pair")
    problem.warm_up()
    study = optuna.create_study(sampler=PymooSampler("ga", seed=0), direction="maximize")
    x = problem.sample(POPULATION, np.random.default_rng(0))
    for name, found in {
        "evaluate alone": a_second(1000, lambda: [problem.evaluate(x) for _ in range(10)]),
        "minimize": a_second(
            1000, minimize, PymooProblem(problem), GA(POPULATION), ("n_eval", 1000)
        ),
        "study.optimize": a_second(300, study.optimize, OptunaObjective(problem), 300),
    }.items():
        print(f"{found:7,.0f} pairs a second: {name}")


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "a.yaml").write_text(FILE)
        {job.__name__: job for job in (rate, million, dashboard, plugins)}[sys.argv[1]](
            scratch, *sys.argv[2:]
        )
