"""From a code and its film to an equivalent circuit: passive, and good on any frequency grid."""

import torch
from torch import nn

from meta_opt.networks.recipe import NetworkSettings
from meta_opt.networks.vae import convolution
from meta_opt.solvers.periodic.layers import ETA0_OHM


class _Residual(nn.Sequential):
    def __init__(self, channels: int) -> None:
        super().__init__(convolution(channels, channels), convolution(channels, channels))

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return input + super().forward(input)


class CircuitPredictor(nn.Module):
    def __init__(self, pixels: int, settings: NetworkSettings) -> None:
        super().__init__()
        (fine, middle, coarse), hidden = settings.predictor_channels, settings.hidden
        self.shape = nn.Sequential(
            *(convolution(1, fine, 2), convolution(fine, fine)),
            *(convolution(fine, middle, 2), _Residual(middle)),
            *(convolution(middle, coarse, 2), _Residual(coarse)),
            *(nn.Flatten(), nn.Linear(coarse * (pixels // 8) ** 2, hidden), nn.LayerNorm(hidden)),
        )
        self.circuit = nn.Sequential(
            *(nn.Linear(hidden + 1, hidden), nn.SiLU(), nn.Linear(hidden, hidden), nn.SiLU()),
            nn.Linear(hidden, 3 * settings.branches),
        )
        # Logarithms of R / Zs, L and 1 / C: the branches start with their resonances spread out.
        spread = torch.linspace(0, 1, settings.branches)
        start = torch.stack([1.5 + 2 * spread, -1 + 1.5 * spread, -1 + 6 * spread])
        self.register_buffer("start", start, persistent=False)

    def forward(
        self, code: torch.Tensor, sheet_ohms: torch.Tensor, k0: torch.Tensor
    ) -> torch.Tensor:
        """The film's admittance times eta0, ``(batch, n_freq)``. `k0` is per period."""
        resistance = torch.log((sheet_ohms[:, None] + 0.1) / ETA0_OHM)
        hidden = torch.cat([self.shape(2 * code[:, None].float() - 1), 2 * (resistance + 2)], dim=1)
        logs = self.circuit(hidden).unflatten(1, (3, -1)) + self.get_buffer("start")
        r, inductance, elastance = logs.clamp(-15, 15).exp()[..., None].unbind(dim=1)
        # Y = sum 1 / (R + j X), times k0 above and below so that zero frequency is harmless.
        r, x = r * resistance.exp()[..., None] * k0, inductance * k0**2 - elastance
        scale = k0 / (r * r + x * x)
        return torch.complex((r * scale).sum(dim=1), -(x * scale).sum(dim=1))
