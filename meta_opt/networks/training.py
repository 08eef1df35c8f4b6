"""The training loop. It saves a checkpoint each epoch, and uses CUDA where there is one."""

import math
from collections.abc import Callable
from pathlib import Path

import torch

from meta_opt.datasets.generate import generate_dataset
from meta_opt.datasets.hdf5 import describe_dataset, read_dataset
from meta_opt.datasets.samples import Samples
from meta_opt.errors import ConvergenceError, InputError
from meta_opt.files import sole_writer, write_text
from meta_opt.networks.card import model_card
from meta_opt.networks.evaluation import evaluate_model, published_outputs
from meta_opt.networks.model import Surrogate, load_model, read_tensors, write_tensors
from meta_opt.networks.muon import Muon
from meta_opt.networks.recipe import CARD_FILE, RECIPE_FILE, WEIGHTS_FILE, Recipe
from meta_opt.progress import Progress, quietly
from meta_opt.settings import refuse_changes

_WARM_UP = 0.05


def train_model(
    recipe: Recipe, out: Path | str, dataset: Path | str | None = None, progress: Progress = quietly
) -> Surrogate:
    """Write recipe, weights and card into the folder `out`, resuming any earlier attempt.

    Without `dataset`, the samples are solved into ``out/dataset.h5``.
    """
    recipe.check_trainable()
    out = Path(out)
    weights, checkpoint = out / WEIGHTS_FILE, out / "checkpoint.safetensors"
    with sole_writer(out):
        stored = [read_tensors(path)[0] for path in (weights, checkpoint) if path.exists()]
        stored += [Recipe.load(path) for path in [out / RECIPE_FILE] if path.exists()]
        for each in stored:
            refuse_changes(each, recipe, f"{out} holds another model; use another --out")
        if not weights.exists():
            samples = _samples(recipe, out, dataset, progress)
            write_tensors(weights, recipe, fit(recipe, samples, checkpoint, progress).state_dict())
        if not (out / RECIPE_FILE).exists():
            write_text(out / RECIPE_FILE, recipe.to_yaml())
        checkpoint.unlink(missing_ok=True)
        model = load_model(out)
        if not (out / CARD_FILE).exists():
            scores = evaluate_model(model, recipe.training.test_samples, progress=progress)
            write_text(out / CARD_FILE, model_card(model, scores))
    return model


def _samples(recipe: Recipe, out: Path, dataset: Path | str | None, progress: Progress) -> Samples:
    count = recipe.training.samples
    if dataset is None:
        dataset = out / "dataset.h5"
        generate_dataset(recipe.dataset, count, dataset, progress)
    made_from, stored, _ = describe_dataset(dataset)
    refuse_changes(made_from, recipe.dataset, f"{dataset} does not match the recipe's dataset")
    if stored < count:
        raise InputError(f"{dataset} holds {stored:,} samples; add --set training.samples={stored}")
    samples = read_dataset(dataset, slice(count)).converged()
    if len(samples.code) < count / 2:
        raise ConvergenceError(
            f"{dataset}: most cells did not converge; try dataset.accuracy=draft"
        )
    return samples


def fit(
    recipe: Recipe, samples: Samples, checkpoint: Path, progress: Progress = quietly
) -> Surrogate:
    """Train from the recipe's seed, or from `checkpoint` if it exists, to the same weights."""
    settings = recipe.training
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.manual_seed(settings.seed)
    model = Surrogate(recipe).to(device)
    reflect = model.reflection_at(recipe.dataset.sweep.freq_hz)
    optimisers = _optimisers(model, settings.weight_decay)
    codes = torch.tensor(samples.code, device=device)
    ohms = torch.tensor(samples.sheet_ohms, dtype=torch.float32, device=device)
    gamma = torch.tensor(samples.gamma, device=device)
    held_out = math.ceil(settings.validation_share * len(gamma))
    batch = min(settings.batch, len(gamma) - held_out)
    steps = (len(gamma) - held_out) // batch
    last_step = steps * settings.epochs

    stage = "Training"
    first_epoch = _restore(checkpoint, model, optimisers) if checkpoint.exists() else 0
    for epoch in range(first_epoch, settings.epochs):
        torch.manual_seed(settings.seed * 100_003 + epoch + 1)
        order = held_out + torch.randperm(len(gamma) - held_out, device=device)
        model.train()
        for step, rows in enumerate(order[: steps * batch].split(batch), start=epoch * steps):
            elapsed = (step + 0.5) / last_step
            rate = settings.learning_rate * min(elapsed / _WARM_UP, (1 - elapsed) / (1 - _WARM_UP))
            # Turned half round, a quarter is the same lattice moved by half a period.
            seen = torch.cat(
                [codes[rows[: batch // 2]], codes[rows[batch // 2 :]].flip(1, 2)]
            ).float()
            loss = _spectrum_loss(reflect(seen, ohms[rows]), gamma[rows])
            kl_weight = settings.kl_weight * min(1, 4 * elapsed)
            loss = loss + model.vae.loss(seen[:: round(1 / settings.vae_share)], kl_weight)
            model.zero_grad()
            loss.backward()
            for network in (model.vae, model.predictor):
                torch.nn.utils.clip_grad_norm_(network.parameters(), 0.1)
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = rate
                optimiser.step()
            progress(stage, step + 1, last_step)
        model.eval()
        error = _validate(reflect, codes[:held_out], ohms[:held_out], gamma[:held_out])
        if not math.isfinite(error):
            raise ConvergenceError("training diverged; lower training.learning_rate")
        stage = f"Training (validation MSE {error:.2e})"
        progress(stage, (epoch + 1) * steps, last_step)
        _save(checkpoint, model, optimisers, epoch + 1)
    return model.cpu().eval()


def _optimisers(model: Surrogate, weight_decay: float) -> list[torch.optim.Optimizer]:
    """Muon for the weight matrices; AdamW for biases, scales and the layers with few outputs."""
    head = model.predictor.circuit[-1].weight
    is_matrix = {
        each: each.ndim > 1 and len(each) > 8 and each is not head for each in model.parameters()
    }
    rest = [each for each, matrix in is_matrix.items() if not matrix]
    return [
        Muon([each for each, matrix in is_matrix.items() if matrix], weight_decay),
        torch.optim.AdamW(rest, betas=(0.9, 0.98), weight_decay=0, foreach=True),
    ]


def _spectrum_loss(predicted: torch.Tensor, solved: torch.Tensor) -> torch.Tensor:
    """Each sample's RMS error: unlike its square, a few hard samples do not drown the rest."""
    miss = torch.view_as_real(predicted - solved)
    return (miss.square().mean(dim=(1, 2)) + 1e-5).sqrt().mean()


@torch.no_grad()
def _validate(
    reflect: Callable[[torch.Tensor, torch.Tensor], torch.Tensor],
    codes: torch.Tensor,
    ohms: torch.Tensor,
    gamma: torch.Tensor,
) -> float:
    predicted = torch.cat(list(map(reflect, codes.split(512), ohms.split(512))))
    return float((published_outputs(predicted) - published_outputs(gamma)).square().mean())


def _save(
    path: Path, model: Surrogate, optimisers: list[torch.optim.Optimizer], epochs: int
) -> None:
    moments = {
        f"optimiser/{which}/{index}/{name}": value
        for which, optimiser in enumerate(optimisers)
        for index, state in optimiser.state_dict()["state"].items()
        for name, value in state.items()
    }
    write_tensors(
        path, model.recipe, {**model.state_dict(), **moments, "epochs": torch.tensor(epochs)}
    )


def _restore(path: Path, model: Surrogate, optimisers: list[torch.optim.Optimizer]) -> int:
    tensors = read_tensors(path)[1]
    model.load_state_dict({key: tensors[key] for key in model.state_dict()})
    states = [optimiser.state_dict() for optimiser in optimisers]
    for key, value in tensors.items():
        if key.startswith("optimiser/"):
            _, which, index, name = key.split("/")
            states[int(which)]["state"].setdefault(int(index), {})[name] = value
    for optimiser, state in zip(optimisers, states, strict=True):
        optimiser.load_state_dict(state)
    return int(tensors["epochs"])
