"""Teaching a trained model a few more solved cells."""

import copy

import numpy as np
import torch

from meta_opt.datasets.samples import Samples
from meta_opt.networks.evaluation import sample_errors
from meta_opt.networks.lessons import guide_loss, half_turned, rms_errors
from meta_opt.networks.loop import Lesson, Schedule, optimise
from meta_opt.networks.model import Surrogate

_HELD_OUT = 16  # one sample in so many


def fine_tuned(
    model: Surrogate, samples: Samples, latents: np.ndarray, schedule: Schedule
) -> Surrogate:
    """A copy that has learnt `samples`, which `latents` decode to. Its autoencoder is unchanged."""
    model, freq_hz = copy.deepcopy(model), model.recipe.dataset.sweep.freq_hz
    is_taught = np.arange(len(latents)) % _HELD_OUT != _HELD_OUT - 1
    taught, held_out = samples.rows(is_taught), samples.rows(~is_taught)
    codes, gamma = torch.tensor(taught.code), torch.tensor(taught.gamma)
    ohms, latent = (torch.tensor(x).float() for x in (taught.sheet_ohms, latents[is_taught]))
    readout, reflect = model.readout(freq_hz), model.latent_map(freq_hz)

    def loss(rows: torch.Tensor, _: float) -> torch.Tensor:
        views = [half_turned(codes[rows])]
        if model.recipe.network.reads_latent:
            views = [model.vae.encode(views[0])[0], latent[rows]]
        terms = [
            rms_errors(readout.reflection(member(view, ohms[rows])), gamma[rows]).mean()
            for member in model.predictors
            for view in views
        ]
        if model.guide:
            terms.append(guide_loss(*reflect(latent[rows], ohms[rows]), gamma[rows]))
        return torch.stack(terms).sum()

    lesson = Lesson(
        "Fine-tuning",
        [*model.predictors, *([model.guide] if model.guide else [])],
        len(codes),
        loss,
        lambda: float(sample_errors(model, held_out if len(held_out.code) else taught).mean()),
        keeps_statistics=True,
    )
    list(optimise(model, lesson, schedule))
    return model
