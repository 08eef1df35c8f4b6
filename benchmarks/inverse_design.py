"""Inverse design: the speed of the latent search, and the solver's verdict on unseen spectra.

python benchmarks/inverse_design.py speed [MODEL]
python benchmarks/inverse_design.py quality [KEY=VALUE]...
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from commands import run

from meta_opt.datasets.kinds import fresh_samples
from meta_opt.datasets.samples import TEST
from meta_opt.formats.spectra import spectrum_csv
from meta_opt.formats.traces import Spectrum
from meta_opt.networks.model import load_model
from meta_opt.networks.recipe import Recipe
from meta_opt.optimisers.base import OptimiserConfig
from meta_opt.optimisers.gradient import WholeDescents
from meta_opt.problems.objectives.targets import Target
from meta_opt.progress import quietly
from meta_opt.study.inverse.problem import InverseProblem
from meta_opt.study.settings import Study


def unseen_spectra(count: int, seed: int = 1) -> list[Spectrum]:
    """Of test cells from the default model's mix of patterns, at 100 ohm per square."""
    data = Recipe.find("default", ["dataset.sheet_ohms=null", f"dataset.seed={seed}"]).dataset
    samples = fresh_samples(data, TEST, count, "", quietly)
    return [Spectrum(data.sweep.freq_hz, gamma.astype(complex), True) for gamma in samples.gamma]


def write_targets(folder: Path, spectra: list[Spectrum]) -> None:
    folder.mkdir()
    for number, (freq_hz, gamma, _) in enumerate(spectra):
        (folder / f"{number:02d}.csv").write_text(spectrum_csv(freq_hz, gamma))


def speed(model: str = "default") -> None:
    """Loading the model and 500 iterations, with no start stopped early. The first run is cold."""
    targets = [Target.of_spectrum(str(k), each) for k, each in enumerate(unseen_spectra(64))]
    for changes in ([], ["search.starts=1"]):
        study = Study.find("inverse_design.yaml", changes)
        seconds = []
        for count in (1, 1, 64):
            start = time.perf_counter()
            problem = InverseProblem(study, load_model(model), targets[:count])
            starts = problem.starts(study.search.starts, np.random.default_rng(0))
            config = OptimiserConfig(problem.space, 1, len(starts), 0, starts=starts)
            WholeDescents(config, problem.guided, [500], 0.05 / 6, threshold=0).ask()
            seconds.append(time.perf_counter() - start)
        first, one, many = seconds
        print(
            f"{study.search.starts} starts a target: one target {first:.2f} s, and again "
            f"{one:.2f} s; 64 targets {many:.2f} s, {many / one:.1f} times that"
        )


def quality(*changes: str, count: int = 50) -> None:
    """The whole command, start-up and report included."""
    with tempfile.TemporaryDirectory() as folder:
        write_targets(Path(folder, "targets"), unseen_spectra(count))
        options = "".join(f" --set {change}" for change in changes)
        for name, target in (("all", "targets"), ("one", "targets/00.csv")):
            print(
                run(
                    folder,
                    f"study run inverse_design.yaml --out {name} --set target={target}{options}",
                )
            )
        summary = json.loads(Path(folder, "all", "summary.json").read_text())
    designs = summary["designs"]
    print("median MSE:", *(f"{key} {value:.1e}" for key, value in summary["median"].items()))
    print(
        f"reached {sum(each['reached'] for each in designs)} of {count}; "
        f"the worst {designs[-1]['mse']:.1e}"
    )


if __name__ == "__main__":
    {"speed": speed, "quality": quality}[sys.argv[1]](*sys.argv[2:])
