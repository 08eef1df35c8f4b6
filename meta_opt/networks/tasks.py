"""What a surrogate's networks learn, as losses for the training loop."""

import math

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from meta_opt.datasets.samples import Samples
from meta_opt.geometry import rules
from meta_opt.geometry.generators import log_uniform
from meta_opt.geometry.symmetry import Symmetry
from meta_opt.networks.evaluation import sample_errors
from meta_opt.networks.loop import TrainingTask, split
from meta_opt.networks.model import Surrogate
from meta_opt.networks.predictors import Guide
from meta_opt.networks.readout import published_mse, published_outputs
from meta_opt.progress import Progress

_EVERY_FREQUENCY_FROM = 0.9  # of the training
_GUIDE_FREQUENCIES, _GUIDE_CHUNK = 25, 4096
_UNCERTAINTY_WEIGHT = 0.05


def rms_errors(predicted: torch.Tensor, solved: torch.Tensor) -> torch.Tensor:
    """Each sample's RMS error: unlike its square, a few hard samples do not drown the rest."""
    return (torch.view_as_real(predicted - solved).square().mean(dim=(1, 2)) + 1e-5).sqrt()


def half_shifted(codes: torch.Tensor, symmetry: Symmetry) -> torch.Tensor:
    """A batch with its second half moved by half a period, which changes no cell's Γ."""
    half = len(codes) // 2
    return torch.cat([codes[:half], symmetry.shifted(codes[half:])]).float()


def dataset_task(model: Surrogate, samples: Samples) -> TrainingTask:
    """The autoencoder and predictors together: λ1 BCE + λ2 KL + λ3 (the spectrum's error)."""
    settings, network = model.recipe.training, model.recipe.network
    taught, held_out = split(samples, settings.validation_share)
    codes = torch.tensor(taught.code, device=model.device)
    ohms = torch.tensor(taught.sheet_ohms, dtype=torch.float32, device=model.device)
    gamma = torch.tensor(taught.gamma, device=model.device)
    readout = model.readout(model.recipe.dataset.sweep.freq_hz)
    redrawn = slice(None, None, round(1 / settings.vae_share))
    stride = settings.frequency_stride if network.predictor == "transformer" else 1
    stride = min(stride, gamma.shape[1])

    def miss(answer: torch.Tensor, solved: torch.Tensor) -> torch.Tensor:
        if settings.spectrum_loss == "mse":
            return (readout.outputs(answer) - published_outputs(solved)).square().mean()
        return rms_errors(readout.reflection(answer), solved).mean()

    def loss(rows: torch.Tensor, elapsed: float) -> torch.Tensor:
        seen, solved = half_shifted(codes[rows], model.symmetry), gamma[rows]
        if network.reads_latent:
            latent, divergence = model.vae.draw(seen)
            step = stride if elapsed < _EVERY_FREQUENCY_FROM else 1
            some = slice(int(torch.randint(step, ())), None, step)
            answers = [member(latent, ohms[rows], some) for member in model.predictors]
            latent, solved = latent[redrawn], solved[:, some]
        else:
            latent, divergence = model.vae.draw(seen[redrawn])
            answers = [member(seen, ohms[rows]) for member in model.predictors]
        pixels = binary_cross_entropy_with_logits(model.vae.decode(latent), seen[redrawn])
        return (
            settings.bce_weight * pixels
            + settings.kl_weight * min(1, elapsed / settings.kl_ramp) * divergence
            + settings.spectrum_weight * sum(miss(answer, solved) for answer in answers)
        )

    return TrainingTask(
        "Training",
        [model.vae, *model.predictors],
        len(codes),
        loss,
        lambda: float(sample_errors(model, held_out).mean()),
    )


def guide_loss(predicted: torch.Tensor, expected: torch.Tensor, true: torch.Tensor) -> torch.Tensor:
    """The RMS error, plus a term that is least where `expected` is that error's mean."""
    errors = rms_errors(predicted, true)
    return (errors + _UNCERTAINTY_WEIGHT * (errors.detach() / expected + expected.log())).mean()


def guide_task(model: Surrogate, guide: Guide, count: int, progress: Progress) -> TrainingTask:
    """Latents from the prior, labelled by decoding them and asking the trained predictor."""
    data, rng = model.recipe.dataset, np.random.default_rng(model.recipe.training.seed)
    freq_hz = np.linspace(data.sweep.start_ghz, data.sweep.stop_ghz, _GUIDE_FREQUENCIES) * 1e9
    rule_mm = max(family.min_feature_mm or 0 for family in data.patterns.families)
    width = rules.width_in_pixels(rule_mm, data.stack.lattice, model.pixels, model.symmetry)
    drawn = rng.standard_normal((count, model.recipe.network.latent), np.float32)
    films = np.array([log_uniform(rng, *data.sheet_range_ohms) for _ in range(count)], np.float32)
    labels = np.empty((count, len(freq_hz)), np.complex64)
    for first in range(0, count, _GUIDE_CHUNK):
        rows = slice(first, first + _GUIDE_CHUNK)
        codes = rules.repair(model.decode(drawn[rows]), width, model.symmetry)
        labels[rows] = model.predict_codes(codes, films[rows], freq_hz)
        progress("Labelling latents", first + len(codes), count)
    latents, ohms, gamma = (torch.tensor(x, device=model.device) for x in (drawn, films, labels))
    reflect, held_out = model.latent_map(freq_hz), slice(-math.ceil(0.01 * count), None)

    def error() -> float:
        predicted = reflect(latents[held_out], ohms[held_out])[0]
        return float(published_mse(predicted, gamma[held_out]).mean())

    return TrainingTask(
        "Training the guide",
        [guide],
        count + held_out.start,
        lambda rows, _: guide_loss(*reflect(latents[rows], ohms[rows]), gamma[rows]),
        error,
    )
