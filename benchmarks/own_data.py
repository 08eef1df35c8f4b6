"""Fine-tuning beside training from nothing, on imported cells of a stack that no model has seen.

python benchmarks/own_data.py
"""

import os
import tempfile
import time
from pathlib import Path

import numpy as np

from meta_opt.datasets.importing import import_dataset
from meta_opt.datasets.kinds import fresh_samples
from meta_opt.datasets.samples import TEST, TRAINING
from meta_opt.formats.spectra import spectrum_csv
from meta_opt.geometry.patterns import whole_cell
from meta_opt.networks.evaluation import scores
from meta_opt.networks.own_data import recipe_for
from meta_opt.networks.recipe import Recipe
from meta_opt.networks.training import train_model
from meta_opt.progress import quietly

SPACER = "{thickness_mm: 4.5, eps_r: 2.2, tan_delta: 0.001}"
CHANGES = [
    f"dataset.stack={{period_mm: 10, layers: [{SPACER}, {{sheet_ohms: 150}}, {SPACER}]}}",
    "dataset.sheet_ohms=null",
    "dataset.sweep={start_ghz: 5, stop_ghz: 15, count: 41}",
]

if __name__ == "__main__":
    data = Recipe.find("default", CHANGES).dataset
    tested = fresh_samples(data, TEST, 1000, "", quietly)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for count in (50, 200, 1000):
            (folder := Path(str(count))).mkdir()
            own = fresh_samples(data, TRAINING, count, "", quietly)
            for k, (code, gamma) in enumerate(zip(own.code, own.gamma, strict=True)):
                np.save(folder / f"{k}.npy", whole_cell(code))
                (folder / f"{k}.csv").write_text(spectrum_csv(data.sweep.freq_hz, gamma))
            import_dataset(folder, file := f"{count}.h5", data.stack)
            for name in ("fine-tuned", "trained"):
                start, recipe = (
                    time.perf_counter(),
                    recipe_for("default", file, (), name != "trained"),
                )
                model = train_model(recipe, f"{name}-{count}", file)
                seconds, found = time.perf_counter() - start, scores(model, tested)
                print(
                    f"{count:5} cells, {name:10} MSE {found['mse']:.1e} in {seconds:3.0f} s",
                    flush=True,
                )
