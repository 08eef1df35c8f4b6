"""How close a surrogate is to the solver, on samples that it has never seen."""

from typing import Any

import numpy as np
import torch

from meta_opt.datasets.recipe import MAX_SAMPLES
from meta_opt.datasets.samples import TEST, Samples, chunk_numbers, joined, solve_chunks
from meta_opt.errors import InputError
from meta_opt.geometry.generators import Family, PatternSettings, random_codes
from meta_opt.networks.model import Surrogate
from meta_opt.progress import Progress, quietly

_LENGTH_SCALES_PIXELS = (1, 2, 3, 4, 6, 8)
_CODES_A_SCALE = 500


def published_outputs(gamma: torch.Tensor) -> torch.Tensor:
    """|Γ|, (1 + cos φ) / 2 and (1 + sin φ) / 2 along a new last axis: what "MSE" is taken over."""
    phase = gamma.angle()
    return torch.stack([gamma.abs(), (1 + phase.cos()) / 2, (1 + phase.sin()) / 2], dim=-1)


def evaluate_model(
    model: Surrogate, count: int = 2000, seed: int = 0, progress: Progress = quietly
) -> dict[str, Any]:
    """Solve `count` fresh samples of the model's recipe, and score the model on them."""
    if not 1 <= count <= MAX_SAMPLES // 100 or not 0 <= seed < 2**32:
        raise InputError(
            f"the count must be from 1 to {MAX_SAMPLES // 100:,}, and the seed 0 or more"
        )
    recipe = model.recipe.dataset.model_copy(update={"seed": seed})
    chunks: list[Samples] = []
    for chunk in solve_chunks(recipe, TEST, chunk_numbers(count), count):
        chunks.append(chunk)
        progress("Solving test cells", sum(len(each.code) for each in chunks), count)
    samples = joined(chunks).converged()

    predicted = model.predict_codes(samples.code, samples.sheet_ohms, recipe.sweep.freq_hz)
    truth = published_outputs(torch.tensor(samples.gamma)).numpy()
    errors = ((published_outputs(torch.tensor(predicted)).numpy() - truth) ** 2).mean(axis=(1, 2))
    baseline = float(truth.var(axis=0).mean())
    return {
        "count": len(errors),
        "seed": seed,
        "mse": float(errors.mean()),
        "median_mse": float(np.median(errors)),
        "p99_mse": float(np.quantile(errors, 0.99)),
        "mean_curve_mse": baseline,
        "skill": 1 - float(errors.mean()) / baseline if baseline else None,
        "rms_gamma_error": float(np.sqrt((abs(predicted - samples.gamma) ** 2).mean())),
        "mse_by_family": [
            float(errors[samples.family == k].mean()) if k in samples.family else None
            for k in range(len(recipe.patterns.families))
        ],
        "pixel_accuracy": _pixel_accuracy(model, samples.code),
        "pixel_accuracy_by_sigma": _by_length_scale(model, seed),
    }


def _pixel_accuracy(model: Surrogate, codes: np.ndarray) -> float:
    return float((model.decode(model.encode(codes)) == codes).mean())


def _by_length_scale(model: Surrogate, seed: int) -> dict[str, float]:
    families = {"noise": Family(kind="noise")}
    families |= {str(sigma): Family(sigma_pixels=(sigma, sigma)) for sigma in _LENGTH_SCALES_PIXELS}
    rng, period_mm = np.random.default_rng([TEST, seed]), model.recipe.dataset.stack.period_mm
    accuracy = {}
    for name, family in families.items():
        settings = PatternSettings(code_pixels=model.pixels, families=(family,))
        accuracy[name] = _pixel_accuracy(
            model, random_codes(settings, period_mm, _CODES_A_SCALE, rng)[0]
        )
    return accuracy
