"""Training and searching on a GPU, beside the same machine's CPU.

python benchmarks/gpu.py [training] [search]
"""

import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch

from meta_opt.datasets.hdf5 import read_dataset
from meta_opt.networks.cache import cached_dataset
from meta_opt.networks.evaluation import sample_errors
from meta_opt.networks.fine_tuning import fine_tuned
from meta_opt.networks.loop import Schedule, optimise
from meta_opt.networks.model import load_model
from meta_opt.networks.predictors import Guide
from meta_opt.networks.sheets.recipe import AnyRecipe
from meta_opt.networks.tasks import guide_task
from meta_opt.networks.training import build_model
from meta_opt.problems.cell_contests import CellInstances
from meta_opt.problems.sector import sector_problem
from meta_opt.problems.specs import Approach, PairSpec
from meta_opt.progress import quietly

DEVICES = ("cpu", "cuda")
BATCHES, LEAST_S = (128, 4096), 0.5


def epochs(run) -> tuple[float, float]:
    """The median seconds of the epochs after the first, and the last one's held-out error."""
    ends = []
    run(lambda epoch: ends.append((time.perf_counter(), epoch.validation_error)))
    return float(np.median(np.diff([when for when, _ in ends]))), ends[-1][1]


def training(name: str, samples: int, count: int, *changes: str) -> tuple[float, float]:
    changes = (f"training.samples={samples}", f"training.epochs={count}", *changes)
    recipe = AnyRecipe.find(name, changes)
    dataset = cached_dataset(recipe, quietly)
    with tempfile.TemporaryDirectory() as folder:
        return epochs(partial(build_model, recipe, Path(folder), dataset, quietly))


def guide(latents: int) -> tuple[float, float]:
    model = load_model()
    torch.manual_seed(0)
    model.guide = Guide(model.recipe.network, model.recipe.network.guide).to(model.device)
    task = guide_task(model, model.guide, latents, quietly)
    return epochs(
        lambda watch: [*map(watch, optimise(model, task, Schedule(0, 5, 2048, 6e-3, 0.05)))]
    )


def fine_tuning(cells: int) -> tuple[float, float]:
    """All 12 epochs, for another period. The error is on as many other cells."""
    changes = ["dataset.stack.period_mm=10", f"training.samples={2 * cells}"]
    samples = read_dataset(cached_dataset(AnyRecipe.find("default", changes), quietly))
    taught, model = samples.rows(slice(cells)), load_model()
    model.recipe, latents = AnyRecipe.find("default", changes), model.encode(taught.code)
    start = time.perf_counter()
    model = fine_tuned(model, taught, latents, Schedule(0, 12, 32, 3e-4, 0))
    seconds = time.perf_counter() - start
    return seconds, float(sample_errors(model, samples.rows(slice(cells, None))).mean())


TRAINING = {
    "`default`, an epoch of 32,768 cells": partial(
        training, "default", 32_768, 3, "network.guide=null"
    ),
    "Its guide, an epoch of 65,536 latents": partial(guide, 65_536),
    "`published`, an epoch of 8,192 cells": partial(training, "published", 8192, 4),
    "Fine-tuning `default` on 512 cells, in all": partial(fine_tuning, 512),
    "`flexible-loops`, an epoch of 160 shapes": partial(training, "flexible-loops", 160, 20),
    "`flexible-loops-published`, likewise": partial(training, "flexible-loops-published", 160, 20),
}


def shapes(model: str):
    return sector_problem(model=model, sector={"theta_deg": [25, 35]})


def pairs(model: str, evaluator: str):
    return CellInstances(PairSpec(model=model)).problem(Approach(evaluator=evaluator))


SEARCHES = {
    "Pairs, `default`": partial(pairs, "default", "surrogate"),
    "Pairs, its guide": partial(pairs, "default", "guide"),
    "Pairs, `published`": partial(pairs, "published", "surrogate"),
    "Shapes, `flexible-loops`": partial(shapes, "flexible-loops"),
    "Shapes, `flexible-loops-published`": partial(shapes, "flexible-loops-published"),
}


def searching(make, method: str, batch: int) -> tuple[float, np.ndarray]:
    """Points a second, from NumPy arrays to NumPy arrays, and the values or slopes."""
    problem = make()
    x, job = problem.sample(batch, np.random.default_rng(0)), getattr(problem, method)
    answer, times = job(x), []
    while sum(times) < LEAST_S:
        start = time.perf_counter()
        job(x)
        times.append(time.perf_counter() - start)
    return batch / float(np.median(times)), answer[1] if method == "gradient" else answer


def on_both(job, *arguments) -> list:
    results = []
    for device in DEVICES:
        os.environ["META_OPT_DEVICE"] = device
        results.append(job(*arguments))
    return results


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def training_table() -> None:
    row("Job", "CPU, s", "GPU, s", "Times as fast", "Held-out MSE, CPU", "GPU")
    row(*["---"] * 6)
    for name, job in TRAINING.items():
        (cpu_s, cpu), (gpu_s, gpu) = on_both(job)
        row(
            name, f"{cpu_s:.2g}", f"{gpu_s:.2g}", f"{cpu_s / gpu_s:.1f}", f"{cpu:.2e}", f"{gpu:.2e}"
        )


def search_table() -> None:
    row("Points", "Asked for", "Batch", "CPU, a second", "GPU", "Times as fast", "Difference")
    row(*["---"] * 7)
    for name, make in SEARCHES.items():
        for method, batch in ((m, b) for m in ("evaluate", "gradient") for b in BATCHES):
            (cpu_rate, cpu), (gpu_rate, gpu) = on_both(searching, make, method, batch)
            rates = (f"{cpu_rate:,.0f}", f"{gpu_rate:,.0f}", f"{gpu_rate / cpu_rate:.1f}")
            difference = np.linalg.norm(gpu - cpu) / np.linalg.norm(cpu)
            row(name, method, str(batch), *rates, f"{difference:.0e}")


if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("This needs a GPU with CUDA.")
    print(
        torch.cuda.get_device_name(),
        f"{torch.get_num_threads()} threads, torch {torch.__version__}",
    )
    tables = {"training": training_table, "search": search_table}
    for table in sys.argv[1:] or tables:
        print()
        tables[table]()
