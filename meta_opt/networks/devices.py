"""Where the networks run: on the CPU, or on a GPU through CUDA."""

import os
from collections.abc import Callable
from typing import Any

import torch

from meta_opt.errors import InputError


def chosen_device(is_training: bool = False) -> torch.device:
    """The device that `META_OPT_DEVICE` names. Without it, only training takes a GPU that it finds.

    On a GPU, cuDNN is set to single precision and to algorithms that repeat, for the whole process.
    Raises `InputError` for a device that this machine lacks.
    """
    name = os.environ.get("META_OPT_DEVICE", "").strip().lower()
    name = name or ("cuda" if is_training and torch.cuda.is_available() else "cpu")
    if name not in ("cpu", "cuda"):
        raise InputError(f"META_OPT_DEVICE must be cpu or cuda, not '{name}'")
    if name == "cuda":
        if not torch.cuda.is_available():
            raise InputError("META_OPT_DEVICE is cuda, but torch finds no GPU here; unset it")
        torch.backends.cudnn.deterministic, torch.backends.cudnn.allow_tf32 = True, False
    return torch.device(name)


def run_on(device: torch.device, function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` for callers on any device: the tensors that it returns go back to theirs.

    Gradients pass through.
    """
    if device.type == "cpu":
        return function

    def moved(*tensors: torch.Tensor) -> Any:
        answer, home = function(*(each.to(device) for each in tensors)), tensors[0].device
        return answer.to(home) if torch.is_tensor(answer) else tuple(a.to(home) for a in answer)

    return moved
