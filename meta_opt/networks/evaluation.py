"""How close a surrogate is to the solver, on samples that it has never seen."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from meta_opt.datasets.hdf5 import describe_dataset, read_dataset
from meta_opt.datasets.recipe import DatasetRecipe
from meta_opt.datasets.samples import TEST, Samples
from meta_opt.errors import InputError
from meta_opt.geometry.generators import Family, random_codes
from meta_opt.networks.cache import held_out_samples
from meta_opt.networks.model import Surrogate
from meta_opt.networks.readout import published_mse, published_outputs
from meta_opt.networks.recipe import MAX_TEST_SAMPLES
from meta_opt.progress import Progress, quietly

_LENGTH_SCALES_PIXELS = (1, 2, 3, 4, 6, 8)
_CODES_A_SCALE = 500


def evaluate_model(
    model: Surrogate, count: int = 2000, seed: int = 0, progress: Progress = quietly
) -> dict[str, Any]:
    """Solve `count` fresh samples of the model's recipe, and score the model on them."""
    if not 1 <= count <= MAX_TEST_SAMPLES or not 0 <= seed < 2**32:
        raise InputError(
            f"the count must be from 1 to {MAX_TEST_SAMPLES:,}, and the seed 0 or more"
        )
    recipe = model.recipe.dataset.model_copy(update={"seed": seed})
    return evaluate_on(model, held_out_samples(recipe, TEST, count, progress), seed)


def evaluate_dataset(model: Surrogate, dataset: Path | str) -> dict[str, Any]:
    """On every cell of a file."""
    data = describe_dataset(dataset)[0]
    if not isinstance(data, DatasetRecipe):
        raise InputError(f"{dataset} holds shapes, and this needs cells")
    if data.imported and data == model.recipe.dataset:
        raise InputError(f"'{model.name}' learnt from {dataset}; its card scores the held-out rows")
    band_ghz = (data.sweep.start_ghz, data.sweep.stop_ghz)
    model.recipe.check_covers(model.name, data.stack, data.sheet_range_ohms, band_ghz)
    if data.symmetry != model.symmetry:
        raise InputError(
            f"{dataset} holds cells of the symmetry {data.symmetry.name}, but the model's is "
            f"{model.symmetry.name}"
        )
    if data.cell_pixels != (side := model.recipe.dataset.cell_pixels):
        raise InputError(f"{dataset} is drawn on other pixels than the model's {side}")
    samples = read_dataset(dataset).converged()
    return {"count": len(samples.code), **scores(model, samples, data.sweep.freq_hz)}


def evaluate_on(model: Surrogate, samples: Samples, seed: int = 0) -> dict[str, Any]:
    recipe = model.recipe.dataset
    by_family = [
        {"family": str(family), "count": len(some.code), **scores(model, some)}
        if len((some := samples.rows(samples.family == k)).code)
        else None
        for k, family in enumerate(recipe.patterns.families)
    ]
    return {
        "count": len(samples.code),
        "seed": seed,
        **scores(model, samples),
        "mse_by_family": [each and each["mse"] for each in by_family],
        "by_family": list(filter(None, by_family)),
        "pixel_accuracy_by_sigma": _by_length_scale(model, seed),
    }


def scores(model: Surrogate, samples: Samples, freq_hz: np.ndarray | None = None) -> dict[str, Any]:
    """How well the model does on cells that were solved at these frequencies, or at its own."""
    freq_hz = model.recipe.dataset.sweep.freq_hz if freq_hz is None else freq_hz
    predicted, uncertainty = model.estimate_codes(samples.code, samples.sheet_ohms, freq_hz)
    errors = published_mse(torch.tensor(predicted), torch.tensor(samples.gamma)).numpy()
    baseline = float(published_outputs(torch.tensor(samples.gamma)).numpy().var(axis=0).mean())
    rms = np.sqrt((abs(predicted - samples.gamma) ** 2).mean(axis=1))
    return {
        "mse": float(errors.mean()),
        "median_mse": float(np.median(errors)),
        "p99_mse": float(np.quantile(errors, 0.99)),
        "mean_curve_mse": baseline,
        "skill": 1 - float(errors.mean()) / baseline if baseline else None,
        "rms_gamma_error": float(np.sqrt((rms**2).mean())),
        "uncertainty_rank_correlation": _rank_correlation(uncertainty, rms),
        "pixel_accuracy": pixel_accuracy(model, samples.code),
    }


def sample_errors(model: Surrogate, samples: Samples) -> np.ndarray:
    """Each sample's MSE."""
    freq_hz = model.recipe.dataset.sweep.freq_hz
    predicted = model.predict_codes(samples.code, samples.sheet_ohms, freq_hz)
    return published_mse(torch.tensor(predicted), torch.tensor(samples.gamma)).numpy()


def _rank_correlation(uncertainty: np.ndarray, error: np.ndarray) -> float | None:
    if not (np.ptp(uncertainty) and np.ptp(error)):
        return None
    from scipy.stats import spearmanr

    return float(spearmanr(uncertainty, error).statistic)


def pixel_accuracy(model: Surrogate, codes: np.ndarray) -> float:
    return float((model.decode(model.encode(codes)) == codes).mean())


def _by_length_scale(model: Surrogate, seed: int) -> dict[str, float]:
    families = {"noise": Family(kind="noise")}
    families |= {str(sigma): Family(sigma_pixels=(sigma, sigma)) for sigma in _LENGTH_SCALES_PIXELS}
    rng, data = np.random.default_rng([TEST, seed]), model.recipe.dataset
    accuracy = {}
    for name, family in families.items():
        settings = data.patterns.model_copy(update={"families": (family,)})
        accuracy[name] = pixel_accuracy(
            model, random_codes(settings, data.stack.lattice, _CODES_A_SCALE, rng)[0]
        )
    return accuracy
