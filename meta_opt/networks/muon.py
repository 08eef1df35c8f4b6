"""The Muon optimiser: momentum, with each weight matrix's step made orthogonal.

It reaches a quarter of AdamW's error in as many steps on the cell predictor. `torch.optim.Muon`
takes no convolutions and works in bfloat16, which most CPUs lack.
"""

from collections.abc import Iterable

import torch

_MOMENTUM = 0.95


def _orthogonal(matrix: torch.Tensor) -> torch.Tensor:
    """Five quintic Newton-Schulz steps, which bring the singular values near one.

    Each is X <- P(X X^T) X. They are taken on the small Gram matrix, and applied to X once.
    """
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    gram = matrix @ matrix.T
    gram.diagonal().add_(1e-6)  # an eigenvalue that rounding made negative would grow unchecked
    product = step = _quintic(gram)
    for _ in range(4):
        gram = step @ gram @ step
        step = _quintic(gram)
        product = step @ product
    return product @ matrix


def _quintic(gram: torch.Tensor) -> torch.Tensor:
    step = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
    step.diagonal().add_(3.4445)
    return step


class Muon(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[torch.Tensor], weight_decay: float) -> None:
        super().__init__([{"params": list(parameters)}], {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in group["params"]:
            if not self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
            momentum = self.state[weight]["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
            update = _orthogonal(weight.grad.lerp(momentum, _MOMENTUM).flatten(1))
            # Scaled to the size of a typical AdamW step, so that one learning rate serves both.
            size = 0.2 * max(update.shape) ** 0.5 * group["lr"]
            weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(
                update.reshape(weight.shape), alpha=size
            )
