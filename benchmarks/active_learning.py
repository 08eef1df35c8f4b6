"""Active learning against random sampling, at an equal number of solver calls.

python benchmarks/active_learning.py [pair | inverse] [SEEDS] [KEY=VALUE]...

The figure is the last model's MSE against the solver on the cells that the last search returns for
verifying. Cells that the model was fine-tuned on are left out, and counted.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from inverse_design import unseen_spectra, write_targets

from meta_opt.datasets.samples import solve_samples
from meta_opt.geometry.stack import Stack
from meta_opt.networks.evaluation import sample_errors
from meta_opt.networks.model import load_model
from meta_opt.study.cells.settings import LEARNT_MODEL_FOLDER
from meta_opt.study.folder import open_folder
from meta_opt.study.run import run_study
from meta_opt.study.settings import VERIFIED, Study
from meta_opt.study.storage.store import LEARNT

STUDIES = {
    "pair": ("rcs_pair.yaml", "polish.rounds=0", "full_wave.rounds=0"),
    "inverse": ("inverse_design.yaml", "polish={flips: 0, steps: 0}"),
}
WAYS = {
    "none": ["learning.rounds=0"],
    "random": ["learning.rounds=3", "learning.choose=random"],
    "search": ["learning.rounds=3", "learning.choose=search"],
}


def cells_of(folder: Path, kind: str) -> dict[tuple[bytes, float], np.ndarray]:
    cells = {}
    with open_folder(folder, None) as store:
        for batch in store.batches(kind):
            codes = batch["codes" if "codes" in batch else "code"]
            stacks = map(Stack.model_validate_json, batch.get("stack", ()))
            films = batch.get("sheet_ohms", [each.sheet_ohms for each in stacks])
            for design, film in zip(codes, films, strict=True):
                for code in design.reshape(-1, *design.shape[-2:]):
                    cells[code.tobytes(), film] = code
    return cells


def trial(study: Study, folder: Path) -> list[float]:
    """The MSE on returned cells, how many were learnt, and the best design's verified figure."""
    summary = run_study(study, folder)
    model = load_model(folder / LEARNT_MODEL_FOLDER if study.learning.rounds else study.model)
    returned, learnt = cells_of(folder, VERIFIED), cells_of(folder, LEARNT)
    new = {key: code for key, code in returned.items() if key not in learnt}
    codes, films = np.array(list(new.values())), np.array([film for _, film in new])
    errors = sample_errors(model, solve_samples(model.recipe.dataset, codes, films).converged())
    best = (
        summary["median"]["mse"]
        if "median" in summary
        else summary["designs"][0]["rcs_reduction_db"]
    )
    return [errors.mean(), np.median(errors), len(new), len(returned) - len(new), best]


def main(problem: str = "pair", seeds: str = "5", *changes: str) -> None:
    file, *fixed = STUDIES[problem]
    results: dict[str, list[list[float]]] = {way: [] for way in WAYS}
    print("seed  way     MSE      median   new  learnt  verified, before polishing")
    with tempfile.TemporaryDirectory() as scratch:
        if problem == "inverse":
            write_targets(Path(scratch, "targets"), unseen_spectra(8, seed=2))
            fixed.append(f"target={Path(scratch, 'targets')}")
        for seed in range(int(seeds)):
            for way, settings in WAYS.items():
                study = Study.find(file, [*fixed, f"seed={seed}", *changes, *settings])
                results[way].append(trial(study, Path(scratch, f"{way}-{seed}")))
                row = "{:.1e}  {:.1e}  {:3}  {:6}  {:.4g}".format(*results[way][-1])
                print(f"{seed:4}  {way:6}  {row}", flush=True)
    means = {way: np.mean(rows, axis=0) for way, rows in results.items()}
    for way, row in means.items():
        print("mean  {:6}  {:.1e}  {:.1e}  {:3.0f}  {:6.0f}  {:.4g}".format(way, *row))
    ratios = np.array(results["search"])[:, 0] / np.array(results["random"])[:, 0]
    print(
        f"search / random: {means['search'][0] / means['random'][0]:.2f}; by seed", ratios.round(2)
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
