"""Which model leads to the best verified designs for its time.

python benchmarks/choose_default.py [ABLATION_FOLDER]

It takes the models of ablate_default.yaml, training them if need be, and the shipped default with
and without caution. Each does a small inverse design and a small pair study, on one core.
"""

import os

os.environ.update(LOKY_MAX_CPU_COUNT="1", OMP_NUM_THREADS="1")

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from inverse_design import unseen_spectra, write_targets

from meta_opt.study.folder import open_folder
from meta_opt.study.results import outcome_of, report_study
from meta_opt.study.run import run_study
from meta_opt.study.settings import Study

PAIR = "polish={starts: 6, rounds: 1, steps: 100, goals: [{}]}"


def measure(scratch: Path, changes: list[str]) -> list[float]:
    inverse, pair = (Path(tempfile.mkdtemp(dir=scratch)) for _ in range(2))
    start = time.process_time()
    study = Study.find("inverse_design.yaml", [f"target={scratch / 'targets'}", *changes])
    errors = run_study(study, inverse)["median"]
    middle = time.process_time()
    best = run_study(Study.find("rcs_pair.yaml", [PAIR, "full_wave.rounds=0", *changes]), pair)[
        "designs"
    ][0]
    end = time.process_time()
    with open_folder(pair, None) as store:
        start_db = next(
            row["rcs_reduction_db"]
            for row in outcome_of(store).rows.values()
            if row["round"] == "candidate"
        )
    return [
        *(errors["decoded_mse"], errors["mse"], middle - start),
        *(start_db, best["rcs_reduction_db"], end - middle),
    ]


def main(scratch: Path, folder: str | None = None) -> None:
    ablation = (
        report_study(folder)
        if folder
        else run_study(Study.find("ablate_default.yaml"), scratch / "ablation")
    )
    write_targets(scratch / "targets", unseen_spectra(10, seed=3))
    runs: dict[str, list[list[str]]] = {}
    for row in sorted(ablation["designs"], key=lambda row: row["trial"]):
        changes = [f"model={row['cached_model']}", f"seed={row['training.seed']}"]
        runs.setdefault(f"small, {row['network']}", []).append(changes)
    for caution in (0, 1):
        runs[f"shipped, caution {caution}"] = [[f"caution={caution}", f"seed={k}"] for k in (0, 1)]
    print(f"{'means of two seeds':22}  decoded    final  CPU s   candidate dB  polished dB  CPU s")
    for name, seeds in runs.items():
        means = np.mean([measure(scratch, changes) for changes in seeds], axis=0)
        print(
            f"{name:22}  " + "{:.1e}  {:.1e}  {:5.0f}  {:13.2f}  {:11.2f}  {:5.0f}".format(*means),
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory), *sys.argv[1:])
