"""The one training loop. Every network, and every fine-tuning, goes through `optimise`."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import nn

from meta_opt.errors import ConvergenceError
from meta_opt.networks.base import Model
from meta_opt.networks.muon import Muon
from meta_opt.networks.weights import read_tensors, write_tensors
from meta_opt.progress import Progress, quietly

_WARM_UP = 0.05


class Schedule(NamedTuple):
    seed: int
    epochs: int
    batch: int
    learning_rate: float
    weight_decay: float


class Epoch(NamedTuple):
    validation_error: float
    seconds: float
    """Of processor time, which other work on the machine hardly changes."""


class TrainingTask(NamedTuple):
    name: str
    networks: Sequence[nn.Module]
    """The parts of the model that learn."""
    samples: int
    """How many there are to learn from."""
    loss: Callable[[torch.Tensor, float], torch.Tensor]
    """Of a batch of sample numbers, given the share of the training that has passed."""
    error: Callable[[], float]
    """After an epoch, on samples that are held out: an MSE, as a rule."""
    keeps_statistics: bool = False
    """Leave batch normalisation as it is, since the samples are few or unlike the dataset's."""


def split(samples: Any, validation_share: float) -> tuple[Any, Any]:
    """The samples to train on, and those held out."""
    held_out = math.ceil(validation_share * len(samples[0]))
    return samples.rows(slice(held_out, None)), samples.rows(slice(held_out))


def optimise(
    model: Model,
    task: TrainingTask,
    schedule: Schedule,
    checkpoint: Path | None = None,
    progress: Progress = quietly,
) -> Iterator[Epoch]:
    """Train `model` in place, yielding each epoch's result. Stop iterating to stop early.

    An existing `checkpoint` gives its epochs again, and then the same weights as a run
    that was never interrupted.
    """
    optimisers = _optimisers(task.networks, schedule.weight_decay)
    batch = min(schedule.batch, task.samples)
    steps = task.samples // batch
    last_step, stage = steps * schedule.epochs, task.name
    curve = _restore(checkpoint, model, optimisers) if checkpoint and checkpoint.exists() else []
    yield from list(curve)
    for epoch in range(len(curve), schedule.epochs):
        started = time.process_time()
        torch.manual_seed(schedule.seed * 100_003 + epoch + 1)
        order = torch.randperm(task.samples).to(model.device)  # the same order on any device
        for network in task.networks:
            network.train(not task.keeps_statistics).requires_grad_(True)
        for step, rows in enumerate(order[: steps * batch].split(batch), start=epoch * steps):
            elapsed = (step + 0.5) / last_step
            rate = schedule.learning_rate * min(elapsed / _WARM_UP, (1 - elapsed) / (1 - _WARM_UP))
            model.zero_grad()
            task.loss(rows, elapsed).backward()
            for network in task.networks:
                nn.utils.clip_grad_norm_(network.parameters(), 0.1)
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = rate
                optimiser.step()
            progress(stage, step + 1, last_step)
        model.eval().requires_grad_(False)
        error = task.error()
        if not math.isfinite(error):
            raise ConvergenceError("training diverged; lower the learning_rate")
        curve.append(Epoch(error, time.process_time() - started))
        stage = f"{task.name} (validation error {error:.2e})"
        progress(stage, (epoch + 1) * steps, last_step)
        if checkpoint:
            _save(checkpoint, model, optimisers, curve)
        yield curve[-1]


def _optimisers(networks: Sequence[nn.Module], weight_decay: float) -> list[torch.optim.Optimizer]:
    """Muon for the weight matrices; AdamW for biases, scales, heads and layers with few outputs."""
    is_matrix = {
        each: each.ndim > 1 and len(each) > 8 and not name.startswith("head.")
        for network in networks
        for name, each in network.named_parameters()
    }
    rest = [each for each, matrix in is_matrix.items() if not matrix]
    return [
        Muon([each for each, matrix in is_matrix.items() if matrix], weight_decay),
        torch.optim.AdamW(rest, betas=(0.9, 0.98), weight_decay=0, foreach=True),
    ]


def _save(
    path: Path, model: Model, optimisers: list[torch.optim.Optimizer], curve: list[Epoch]
) -> None:
    moments = {
        f"optimiser/{which}/{index}/{name}": value
        for which, optimiser in enumerate(optimisers)
        for index, state in optimiser.state_dict()["state"].items()
        for name, value in state.items()
    }
    epochs = torch.tensor(curve, dtype=torch.float64)
    write_tensors(path, model.recipe, {**model.state_dict(), **moments, "curve": epochs})


def _restore(path: Path, model: Model, optimisers: list[torch.optim.Optimizer]) -> list[Epoch]:
    tensors = read_tensors(path)[1]
    model.load_state_dict({key: tensors[key] for key in model.state_dict()})
    states = [optimiser.state_dict() for optimiser in optimisers]
    for key, value in tensors.items():
        if key.startswith("optimiser/"):
            _, which, index, name = key.split("/")
            states[int(which)]["state"].setdefault(int(index), {})[name] = value
    for optimiser, state in zip(optimisers, states, strict=True):
        optimiser.load_state_dict(state)
    return [Epoch(*row) for row in tensors["curve"].tolist()]
