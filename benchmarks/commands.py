"""Time the commands as a user types them, with the peak memory of all their processes.

python benchmarks/commands.py study|designs|dataset|new-stack|shapes|flexible

`study` takes seeds, and `designs` and `shapes` take names.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import psutil

COMMAND = Path(sys.executable).with_name("meta-opt")
DATA = Path(__file__).resolve().parents[1] / "tests" / "data"
FILES = {"PLATE": DATA / "bempp" / "bent.obj"}


def run(folder: str, line: str) -> str:
    words = [COMMAND, *(FILES.get(word, word) for word in line.split())]
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(words, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while True:
        try:
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children()]))
            process.wait(timeout=0.2)
            break
        except psutil.TimeoutExpired, psutil.NoSuchProcess:
            continue
    if process.returncode:
        sys.exit(f"meta-opt {line} ended with status {process.returncode}")
    return f"{time.perf_counter() - start:7.2f} s {peak / 1e9:5.2f} GB  meta-opt {line}"


def pair_figures(summary: dict) -> dict[str, float]:
    """The full-wave reductions that a pair study is judged by. Minus infinity where it has none."""
    designs, chosen = summary["designs"], summary["recommended"]["trial"]

    def best(is_wanted: Callable[[dict], bool]) -> float:
        return max(
            (d["full_wave_reduction_db"] for d in designs if is_wanted(d)), default=-math.inf
        )

    return {
        "best": best(lambda _: True),
        "within 37°": best(lambda d: d["phase_counts"] and d["phase_error_deg"] <= 37),
        "at 100 Ω/sq": best(lambda d: d["sheet_ohms"] == 100),
        "90% keep": next(d["kept_by_90_percent_db"] for d in designs if d["trial"] == chosen),
    }


def study(folder: str, seeds: Iterable[int] = range(101, 111), file: str = "rcs_pair.yaml") -> None:
    """Ten seeds that the file's settings were not chosen on, or those named after the job."""

    def show(figures: dict[str, float]) -> None:
        print(" ", ", ".join(f"{name} {each:.2f} dB" for name, each in figures.items()), flush=True)

    found = []
    for seed in sys.argv[2:] or seeds:
        print(run(folder, f"study run {file} --set seed={seed} --out {seed}"))
        found.append(pair_figures(json.loads(Path(folder, str(seed), "summary.json").read_text())))
        show(found[-1])
    print("The worst of each:")
    show({name: min(each[name] for each in found) for name in found[0]})


def designs(folder: str) -> None:
    """The studies of whole designs, or those named after the job."""
    for name in sys.argv[2:] or ("coding_sequence", "absorber", "published_stack", "rcs_record"):
        print(run(folder, f"study run {name}"))
        print(json.loads(Path(folder, "runs", name, "summary.json").read_text())["designs"][0])


def new_stack(folder: str) -> None:
    """From an empty cache, then again with another seed on the cached model."""
    study(folder, seeds=range(2), file="new_stack.yaml")
    print(Path(folder, "0", "auto-model", "card.md").read_text("utf-8").partition("| All")[2][:80])


def dataset(folder: str) -> None:
    print(run(folder, "dataset generate default --count 70000 --out data.h5"))
    print(f"{Path(folder, 'data.h5').stat().st_size / 1e6:.0f} MB on disk")


def shapes(folder: str) -> None:
    for name in sys.argv[2:] or ("flexible-crosses", "flexible-loops"):
        print(run(folder, f"dataset generate {name} --count 1000 --out {name}.h5"), flush=True)


def flexible(folder: str) -> None:
    run(folder, "target solve PLATE --mhz 300")  # compiles the kernels, if they are not cached
    for line in (
        "target solve PLATE --mhz 300",
        "study run flexible_worst_case.yaml",
        "study run flexible_uncertainty.yaml",
        "target mesh flexible-crosses --out a.obj",
        "target solve a.obj --mhz 300",
    ):
        print(run(folder, line), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["META_OPT_CACHE"] = str(Path(scratch, "cache"))
        jobs = (study, designs, dataset, new_stack, shapes, flexible)
        {job.__name__.replace("_", "-"): job for job in jobs}[sys.argv[1]](scratch)
