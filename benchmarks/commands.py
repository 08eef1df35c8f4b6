"""Time the commands as a user types them, with the peak memory of all their processes.

python benchmarks/commands.py study|designs|dataset|new-stack|shapes|flexible
"""

import json
import os
import subprocess
import sys
import tempfile
import time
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


def study(folder: str, seeds: range = range(3, 6), file: str = "rcs_pair.yaml") -> None:
    for seed in seeds:
        print(run(folder, f"study run {file} --set seed={seed} --out {seed}"))
        designs = json.loads(Path(folder, str(seed), "summary.json").read_text())["designs"]
        within = [
            each for each in designs if each["phase_counts"] and each["phase_error_deg"] <= 37
        ]
        at_100 = [each for each in designs if each["sheet_ohms"] == 100]
        for name, chosen in (("best", designs), ("within 37°", within), ("at 100 Ω/sq", at_100)):
            figures = (
                "{full_wave_reduction_db:.2f} dB full-wave, {rcs_reduction_db:.2f} local, "
                "{phase_error_deg:.1f}°, |Γ| ≥ {min_gamma:.3f}"
            )
            print(f"  {name:12}", figures.format(**chosen[0]) if chosen else "none", flush=True)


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
