"""Teaching a trained model a few more solved cells."""

import copy

import numpy as np
import torch

from meta_opt.datasets.samples import Samples
from meta_opt.errors import InputError
from meta_opt.networks.evaluation import sample_errors
from meta_opt.networks.loop import Schedule, TrainingTask, optimise
from meta_opt.networks.model import Surrogate, load_model
from meta_opt.networks.tasks import guide_loss, half_shifted, rms_errors

_HELD_OUT = 16  # one sample in so many


def fine_tuned(
    model: Surrogate, samples: Samples, latents: np.ndarray, schedule: Schedule
) -> Surrogate:
    """A copy that has learnt `samples`, which `latents` decode to. Its autoencoder is unchanged."""
    model = copy.deepcopy(model)
    list(optimise(model, tuning_task(model, samples, latents), schedule))
    return model


def started_from(model: Surrogate, name: str) -> None:
    """Give `model` the weights of a trained one, whose stack, films and band may be others."""
    first = load_model(name)
    if first.symmetry != model.symmetry:
        raise InputError(
            f"'{name}' takes cells of the symmetry {first.symmetry.name}, but the dataset's is "
            f"{model.symmetry.name}; train a new model"
        )
    if first.pixels != model.pixels:
        raise InputError(
            f"'{name}' takes cells of {first.recipe.dataset.cell_pixels} pixels a side, which "
            f"cannot draw the dataset's {model.recipe.dataset.cell_pixels}; train a new model"
        )
    if (
        not first.recipe.network.gives_circuit
        and first.recipe.dataset.sweep != model.recipe.dataset.sweep
    ):
        sweep = "{start_ghz:g}:{stop_ghz:g}:{count}".format(
            **first.recipe.dataset.sweep.model_dump()
        )
        raise InputError(f"'{name}' has its own frequencies; import the data with --ghz {sweep}")
    if first.recipe.network != model.recipe.network:
        raise InputError(f"fine-tuning keeps the network of '{name}'; change only training's keys")
    model.load_state_dict(first.state_dict())


def tuning_task(model: Surrogate, samples: Samples, latents: np.ndarray) -> TrainingTask:
    freq_hz, device = model.recipe.dataset.sweep.freq_hz, model.device
    is_taught = np.arange(len(latents)) % _HELD_OUT != _HELD_OUT - 1
    taught, held_out = samples.rows(is_taught), samples.rows(~is_taught)
    codes, gamma = (torch.tensor(x, device=device) for x in (taught.code, taught.gamma))
    ohms, latent = (
        torch.tensor(x, device=device).float() for x in (taught.sheet_ohms, latents[is_taught])
    )
    readout, reflect = model.readout(freq_hz), model.latent_map(freq_hz)

    def loss(rows: torch.Tensor, _: float) -> torch.Tensor:
        views = [half_shifted(codes[rows], model.symmetry)]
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

    return TrainingTask(
        "Fine-tuning",
        [*model.predictors, *([model.guide] if model.guide else [])],
        len(codes),
        loss,
        lambda: float(sample_errors(model, held_out if len(held_out.code) else taught).mean()),
        keeps_statistics=True,
    )
